import re

from markdown_it import MarkdownIt

from rubylab_tui.core.reports.formats.markdown import markdown_parts
from rubylab_tui.core.reports.text.content import Failure, ReportContent
from rubylab_tui.core.reports.text.tables import TextTable

HOSTILE = "```\n# Title <img src=x> [a](http://x.test) @team | **b** :100: я"


def summary_of(cases, text):
    failures = [Failure(f"c{number}", HOSTILE, ":100:", {"Before": text, "After": text}) for number in range(cases)]
    table = TextTable("Cases", ("Case", "Input"), [[failure.title, HOSTILE] for failure in failures])
    content = ReportContent(
        title="T",
        lines=["Worse (p < 0.001)."],
        tables=[table],
        failures=failures,
        prompts={"prompt": text * 300},
        is_ci_summary=True,
    )
    return "".join(markdown_parts(content))


def test_a_large_summary_fits_githubs_limit_and_says_what_it_leaves_out():
    summary = summary_of(300, "я" * 5000)
    assert 900_000 < len(summary.encode()) < 1024 * 1024
    left_out = int(re.search(r"leaves out the outputs of (\d+) cases", summary)[1])
    assert summary.count("### c") + left_out == summary.count("| c") == 300
    assert "\nWorse (p < 0.001).\n" in summary


def test_a_small_summary_is_whole_and_a_models_text_stays_text():
    summary = summary_of(2, HOSTILE)
    assert "shortened" not in summary
    page = MarkdownIt("commonmark").enable("table").render(summary)
    outside_code = re.sub(r"<code.*?</code>", "", page, flags=re.DOTALL)
    assert [part for part in ("Title", "img", "x.test", "@team", ":100:") if part in outside_code] == []
