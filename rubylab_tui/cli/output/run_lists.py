"""Prints the tables that cover many runs: the list of runs, and what they cost."""

import os
import sys
from collections.abc import Collection, Sequence

from rich.text import Text

from rubylab_tui.cli.output.console import console
from rubylab_tui.cli.output.tables import print_lines, print_table
from rubylab_tui.core.domain.run import Run
from rubylab_tui.core.domain.usage import UsageReport
from rubylab_tui.core.reports.text import run_remarks
from rubylab_tui.display.palette import FAINT
from rubylab_tui.display.runs import RUN_HEADERS, cell_widths, fitting_widths, run_cells
from rubylab_tui.display.tables import table_lines
from rubylab_tui.display.text import one_line
from rubylab_tui.display.usage import USAGE_HEADERS, usage_cells, usage_total

_GAP = 2
_NARROWEST_NOTE = 12
_WIDEST_SUITE = 16


def print_run_list(runs: Sequence[Run], with_old_prompt: Collection[int], *, with_suite: bool) -> None:
    """Prints a row for each run. A narrow terminal gets fewer columns, and each note on a line under its run."""
    rows = [run_cells(run, has_old_prompt=run.id in with_old_prompt) for run in runs]
    suites = [one_line(f"{run.suite_agent}/{run.suite}") for run in runs]
    notes = [one_line(", ".join(run_remarks.list_remarks(run))) for run in runs]
    width = console().width if console().is_terminal or "COLUMNS" in os.environ else None
    suite_room = min(_WIDEST_SUITE, max(len("Suite"), *(each.cell_len for each in suites))) + _GAP if with_suite else 0
    # The last column needs no gap after it.
    room = width + _GAP - suite_room if width else sys.maxsize
    widths = fitting_widths(runs, map(cell_widths, rows), room, _GAP)
    columns = {header: [row[RUN_HEADERS.index(header)] for row in rows] for header in widths}
    if width:
        for cell in columns["Model"]:
            cell.truncate(widths["Model"], overflow="ellipsis")
    if with_suite:
        columns["Suite"] = suites
    has_room_for_notes = room - sum(widths.values()) - _GAP * (len(widths) + 1) >= _NARROWEST_NOTE
    if has_room_for_notes:
        columns["Note"] = notes
    header, *lines = table_lines(list(columns), zip(*columns.values(), strict=True), width, {"Suite", "Note"})
    shown = [header]
    for line, note in zip(lines, notes, strict=True):
        shown.append(line)
        if note and width and not has_room_for_notes:
            indent = widths["Run"] + _GAP
            note.truncate(max(1, width - indent), overflow="ellipsis")
            shown.append(Text(" " * indent, FAINT) + note)
    print_lines(shown)


def print_usage(report: UsageReport) -> None:
    console().print(usage_total(report.total), soft_wrap=True)
    for grouping, groups in report.groups.items():
        if groups:
            rows = [usage_cells(grouping, name, spend) for name, spend in groups]
            print()
            print_table([grouping.title(), *USAGE_HEADERS], rows)
