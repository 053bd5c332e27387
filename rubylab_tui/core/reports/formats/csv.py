"""Exports a run or an experiment as CSV, with a row for each trial."""

from collections.abc import Iterator

from rubylab_tui.core.domain.text import visible
from rubylab_tui.core.reports.formats.report import Report
from rubylab_tui.core.reports.formats.result_rows import result_rows
from rubylab_tui.core.reports.formats.spreadsheets import FORMULA, csv_pieces


def write(report: Report) -> Iterator[bytes]:
    return csv_pieces([_safe(cell) if isinstance(cell, str) else cell for cell in row] for row in result_rows(report))


def _safe(text: str) -> str:
    # A leading apostrophe stops a spreadsheet from running the text as a formula.
    return visible(f"'{text}" if FORMULA.match(text) else text)
