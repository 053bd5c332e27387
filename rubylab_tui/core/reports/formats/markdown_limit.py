"""Shortens a report until its Markdown fits a limit on size, and says what was left out."""

from bisect import bisect_right
from collections.abc import Callable, Iterable
from dataclasses import replace

from rubylab_tui.core.domain.text import clipped, count
from rubylab_tui.core.reports.text.content import ReportContent

# The lengths to which the prompts and the sentences are cut, before any case is left out.
_PROMPT_LENGTH = 10_000
_LINE_LENGTH = 2_000


def fitted(content: ReportContent, limit: int, render: Callable[[ReportContent], Iterable[str]]) -> ReportContent:
    """Returns as much of a report as fits in `limit` bytes. Only whole parts go, so no code block is left open."""

    def size(shorter: ReportContent) -> int:
        """Returns the size in bytes, but stops counting once that is over the limit."""
        total = 0
        for part in render(shorter):
            total += len(part.encode())
            if total > limit:
                break
        return total

    if size(content) <= limit:
        return content
    content = replace(
        content,
        lines=[clipped(line, _LINE_LENGTH) for line in content.lines],
        prompts={title: clipped(text, _PROMPT_LENGTH) for title, text in content.prompts.items()},
    )

    def most(available: int, room: int, keep: Callable[[int], ReportContent]) -> int:
        # Doubling first keeps the search from rendering far more than can fit.
        bound = 1
        while bound < available and size(keep(bound)) <= room:
            bound *= 2
        numbers = range(1, min(bound, available) + 1)
        return bisect_right(numbers, room, lo=bound // 2, key=lambda number: size(keep(number)))

    # The prompts may fill a quarter of the room, and the tables a half with them. The outputs get the rest.
    prompts = most(len(content.prompts), limit // 4, lambda number: _first(content, number, 0, 0))
    longest_table = max((len(table.rows) for table in content.tables), default=0)
    rows = most(longest_table, limit // 2, lambda number: _first(content, prompts, number, 0))
    outputs = most(len(content.failures), limit, lambda number: _first(content, prompts, rows, number))
    return _first(content, prompts, rows, outputs)


def _first(content: ReportContent, prompts: int, rows: int, outputs: int) -> ReportContent:
    """Returns the report with only that many prompts, rows of each table, and cases with their outputs."""
    left_out = []
    if prompts < len(content.prompts):
        left_out.append(count(len(content.prompts) - prompts, "setting"))
    if lost_rows := sum(len(table.rows[rows:]) for table in content.tables):
        left_out.append(count(lost_rows, "table row"))
    if outputs < len(content.failures):
        left_out.append(f"the outputs of {count(len(content.failures) - outputs, 'case')}")
    leaves_out = f", and leaves out {' and '.join(left_out)}" if left_out else ""
    return replace(
        content,
        lines=[*content.lines, f"This report is shortened to fit a CI summary{leaves_out}. The HTML report is whole."],
        prompts=dict(list(content.prompts.items())[:prompts]),
        tables=[replace(table, rows=table.rows[:rows]) for table in content.tables],
        failures=content.failures[:outputs],
    )
