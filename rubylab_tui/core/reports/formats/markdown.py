"""Exports a report as Markdown.

Text that could be read as markup is put inside code, where it cannot become a link, a mention or an HTML tag.
"""

import functools
import re
from collections.abc import Callable, Iterable, Iterator

from rubylab_tui.core.domain.batches import encoded
from rubylab_tui.core.domain.text import clipped, visible
from rubylab_tui.core.reports.formats.markdown_limit import fitted
from rubylab_tui.core.reports.formats.report import Report
from rubylab_tui.core.reports.text.answers import TEXT_LENGTH
from rubylab_tui.core.reports.text.content import ReportContent

# Matches text that Markdown is sure to show as it is.
_HARMLESS = re.compile(
    r"""(?:
        [^\W_]++                     # letters and digits
      | [ ,%()/;✓✗○·^?!'"=-]         # punctuation that means nothing inside a line
      | [.:](?![^\W\d]|/)            # a dot or a colon that cannot be part of an address
      | <(?=\ ?\d)                   # "less than", as in "<0.001" or "p < 0.001"
      | (?<=[^\W_])_(?=[^\W_])       # an underscore inside a word
    )*+""",
    re.VERBOSE,
)
# GitHub would draw a picture for an emoji's name, such as ":100:". A time such as 12:30:45 is not one.
_EMOJI_NAME = re.compile(r"(?<!\d):[\w-]+:")
_LIST_OR_RULE_START = re.compile(r"\d+[.)] |- |--")
# The longest text that goes in a list item. A longer one gets a code block.
_LINE_LENGTH = 200
# GitHub drops a step's summary if it is over 1 MiB. This leaves room for a few lines of the job's own.
_CI_SUMMARY_BYTES = 1_000_000


def write(report: Report) -> Iterator[bytes]:
    return encoded(markdown_parts(report.make_content()))


def markdown_parts(content: ReportContent) -> Iterator[str]:
    if not content.is_ci_summary:
        return _whole(content, _row)
    # Finding what fits renders the first rows many times.
    render = functools.partial(_whole, row_text=functools.cache(_row))
    return render(fitted(content, _CI_SUMMARY_BYTES, render))


def _whole(content: ReportContent, row_text: Callable[[tuple[str, ...]], str]) -> Iterator[str]:
    yield f"# {_inline(content.title)}\n"
    for line in content.lines:
        yield f"\n{_inline(line)}\n"
    for table in content.tables:
        yield f"\n## {table.title}\n\n{_row(table.headers)}\n{'|---' * len(table.headers)}|\n"
        yield from (f"{row_text(tuple(row))}\n" for row in table.rows)
    if content.prompts:
        yield f"\n## {content.prompts_heading}\n"
    for title, text in content.prompts.items():
        block = _block(text.rstrip("\n"))
        yield f"\n### {_inline(title)}\n\n{block}\n"
    if content.failures:
        yield f"\n## {content.failures_heading}\n"
    for failure in content.failures:
        body = "\n".join(_labelled(name, text) for name, text in failure.texts.items())
        yield f"\n### {_inline(failure.title)}\n\n{body.strip()}\n"


def _fence(text: str, shortest: int) -> str:
    """Returns a run of backticks that is longer than any in the text, so that the text cannot close it."""
    if "`" not in text:
        return "`" * shortest
    longest_inside = max(map(len, re.findall("`+", text)))
    return "`" * max(shortest, longest_inside + 1)


def _inline(text: str) -> str:
    """Returns the text on one line, as inline code unless it is sure to be harmless."""
    text = visible(" ".join(text.split()))
    if _HARMLESS.fullmatch(text) and not (_LIST_OR_RULE_START.match(text) or _EMOJI_NAME.search(text)):
        return text
    fence = _fence(text, 1)
    # Without the spaces, a backtick at either end would join the fence.
    padding = " " if "`" in text else ""
    return f"{fence}{padding}{text}{padding}{fence}"


def _block(text: str) -> str:
    text = visible(text)
    fence = _fence(text, 3)
    return f"{fence}text\n{text}\n{fence}"


def _labelled(name: str, text: str) -> str:
    """Returns a list item for a short text, or a code block for one whose length or white space needs it."""
    if text and len(text) <= _LINE_LENGTH and text == " ".join(text.split()):
        return f"- {name}: {_inline(text)}"
    return f"\n{name}:\n\n{_block(clipped(text, TEXT_LENGTH))}\n"


def _row(cells: Iterable[str]) -> str:
    # Inside a table, "|" ends a cell even within code, so it is escaped. A backslash that is already in front of it
    # would undo that escape, so a space is put between them.
    return "| " + " | ".join(_inline(cell.replace("\\|", "\\ |")).replace("|", "\\|") for cell in cells) + " |"
