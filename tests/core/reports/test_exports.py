import csv
import json
from html.parser import HTMLParser
from xml.etree import ElementTree

import openpyxl
import pytest
from markdown_it import MarkdownIt

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.run import RunOptions
from rubylab_tui.core.reports.formats.html import html_parts
from rubylab_tui.core.reports.formats.run_file import read_run_file
from rubylab_tui.core.reports.text.content import Failure, ReportContent
from tests.support.bench import case, cases, finished, run, start
from tests.support.server import completion, fault

HOSTILE = "</pre><script>alert(1)</script> ![x](http://127.0.0.1/x) ``` | \\| ]]> @all \x1b[2J\ufffe"
OUTPUTS = {"escape": "\x1b[31m", "formula": "=1+1", "long": "я" * 40_000, "hostile": HOSTILE}


@pytest.fixture(params=["a run", "an experiment"])
async def export(request, bench, lab, server):
    server.reply = lambda r: (
        fault(400, HOSTILE) if r.message == "error" else completion(OUTPUTS.get(r.message, "right"))
    )
    bench.agent(schema={"type": "string"})
    lines = [
        {"id": f"<b>{name}|", "input": name, "expected_output": "right", "tags": [HOSTILE]}
        for name in [*OUTPUTS, "error", "pass"]
    ]
    bench.suite([*lines, {"input": "ungraded"}])
    whole = request.param == "an experiment"
    if whole:
        await lab.control.start(
            *await lab.control.plan_experiment(["bot"], "smoke", {"effort": ["=1", HOSTILE]}, RunOptions())
        )
        await lab.control.wait_for_all()
    else:
        await run(lab, note=HOSTILE)

    async def write(suffix):
        await lab.exports.write(1, bench.root / f"out{suffix}", as_experiment=whole)
        return bench.root / f"out{suffix}"

    write.runs = 1 + whole
    return write


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


async def test_xlsx_shows_escapes_keeps_formulas_as_text_and_marks_the_cut(export):
    book = openpyxl.load_workbook(await export(".xlsx"))
    header, *rows = book["Results"].values
    outputs = {row[header.index("input")]: row[header.index("actual_output")] for row in rows}
    assert (len(rows), outputs["escape"], outputs["formula"]) == (7 * export.runs, "␛[31m", "=1+1")
    assert 32_700 < len(outputs["long"]) <= 32_767
    assert outputs["long"].endswith("more characters]")
    assert "f" not in {cell.data_type for sheet in book for row in sheet for cell in row}


async def test_csv_has_no_cell_that_a_spreadsheet_would_run(export):
    with (await export(".csv")).open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert {row["input"]: row["actual_output"] for row in rows}["formula"] == "'=1+1"
    assert not [cell for row in rows for cell in row.values() if cell.startswith(("=", "+", "@")) or "\x1b" in cell]


async def test_junit_is_well_formed_and_counts_each_kind(export):
    root = ElementTree.parse(await export(".xml")).getroot()
    assert [int(root.get(name)) for name in ("tests", "failures", "errors", "skipped")] == [
        n * export.runs for n in (7, 4, 1, 1)
    ]
    assert "<script>alert(1)</script>" in root.find(".//testcase[@name='<b>hostile|']/failure").text


@pytest.mark.parametrize("suffix", [".html", ".md"])
async def test_users_text_in_a_page_is_only_text(export, suffix):
    source = (await export(suffix)).read_text()
    page = Page(MarkdownIt("commonmark").enable("table").render(source) if suffix == ".md" else source)
    assert not page.tags & {"script", "img", "b", "a", "link"}
    assert "table" in page.tags
    assert "</pre><script>alert(1)</script> ![x](http://127.0.0.1/x) ``` | \\| ]]> @all ␛[2J" in page.text
    assert "\x1b" not in source


async def test_json_lines_hold_every_result_and_one_run_reads_back(export, lab):
    path = await export(".jsonl")
    assert len([json.loads(line) for line in path.read_text().split("\n") if line]) == 7 * export.runs
    if export.runs > 1:
        with pytest.raises(RubyLabError, match="holds several runs"):
            read_run_file(path)
        return
    stored, read = await lab.history.record(1), read_run_file(path)
    assert (read.snapshot, read.results, read.run.totals.pass_rate) == (
        stored.snapshot,
        stored.results,
        stored.run.totals.pass_rate,
    )
    path.write_text(path.read_text().rpartition("\n{")[0])
    with pytest.raises(RubyLabError, match="6 of its run's 7 results"):
        read_run_file(path)


async def test_the_junit_of_an_unfinished_run_is_not_green(bench, lab, server):
    server.hold(lambda request: request.message == "yes c1")
    bench.suite(cases(2))
    await finished(lab, await start(lab), 1)
    await lab.exports.write(1, bench.root / "out.xml")
    assert ElementTree.parse(bench.root / "out.xml").getroot().get("errors") == "1"


@pytest.mark.parametrize(("wrong", "status"), [(0, 0), (1, 1)])
def test_a_baseline_file_fails_a_fresh_clone_only_on_a_real_regression(bench, server, wrong, status):
    bench.suite([*cases(20), case("known failure", "no")])
    bench.json("run", "bot", "smoke", status=1)
    bench.json("export", "last", "--output", "base.jsonl")
    (bench.root / ".rubylab").rename(bench.root / "elsewhere")
    server.reply = lambda r: completion({"intent": "no" if r.message in [f"yes c{n}" for n in range(wrong)] else "yes"})
    done = bench.json("run", "bot", "smoke", "--baseline", "base.jsonl", status=status)
    assert len(done["baseline"]["regressed"]) == wrong
    assert ("Before: base.jsonl" in bench.command("compare", "base.jsonl", "last").stdout) == bool(wrong)


def test_no_gate_passes_with_nothing_graded_nothing_in_common_or_an_unfinished_run(bench):
    bench.suite(cases(3))
    bench.json("run", "bot", "smoke")
    assert bench.command("run", "bot", "smoke", "--min-pass-rate", 0, "--budget", 1, "--concurrency", 1).returncode == 3
    assert (
        "cannot be a baseline: run 2 has not finished" in bench.command("run", "bot", "smoke", "--baseline", 2).stderr
    )
    for lines, gate in (([{"input": "nothing"}], ["--min-pass-rate", 0]), ([case("other")], ["--baseline", 1])):
        bench.suite(lines)
        done = bench.command("run", "bot", "smoke", *gate)
        assert (done.returncode, "The gate was missed" in done.stderr) == (1, True)


def test_a_page_marks_only_the_words_that_differ():
    failure = Failure("one", "hello", '{"a": "x", "b": "y"}', {"Actual": '{"a": "x", "b": "x"}'})
    page = "".join(html_parts(ReportContent(title="Run", lines=["Done."], tables=[], failures=[failure])))
    assert page.count("<mark>") == 1
    assert "b&#34;: &#34;<mark>x</mark>" in page


@pytest.mark.parametrize("name", ["prompts/bot.md", "agents/spare.md", "suites/bot/smoke.jsonl"])
async def test_an_export_replaces_no_file_of_an_agent_or_a_suite(bench, lab, name):
    bench.suite(cases(1))
    await run(lab)
    bench.write("prompts/bot.md", "A prompt")
    bench.write("agents/spare.md", "A spare prompt")
    bench.write("agents/other.toml", 'model = "local:small"\nprompt_file = "../prompts/bot.md"')
    before = bench.read(name)
    with pytest.raises(RubyLabError, match="Choose another"):
        await lab.exports.write(1, bench.root / name)
    assert bench.read(name) == before


def test_no_gate_passes_on_a_sliver_of_the_suite(bench):
    bench.suite(cases(3))
    bench.json("run", "bot", "smoke")
    bench.suite([case("c0"), case("c1", message="yes, reworded"), case("new")])
    regraded = bench.command("regrade", 1, "--min-pass-rate", 0.5)
    assert (regraded.returncode, "2 of 3 cases have no stored output" in regraded.stderr) == (1, True)
    assert bench.command("regrade", 1).returncode == 0
    done = bench.command("run", "bot", "smoke", "--baseline", 1)
    assert (done.returncode, "needs a newer one" in done.stderr) == (1, True)
    bench.json("run", "bot", "smoke", status=1)
    assert bench.command("run", "bot", "smoke", "--baseline", "last").returncode == 0
