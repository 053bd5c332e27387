"""Exports a run or an experiment as an Excel workbook: the results, a summary, each table and the prompt."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from rubylab_tui.core.domain.text import clipped, visible
from rubylab_tui.core.domain.values import Json
from rubylab_tui.core.reports.formats.report import Report
from rubylab_tui.core.reports.formats.result_rows import result_rows
from rubylab_tui.core.reports.formats.spreadsheets import XLSX_CELL_LENGTH, xlsx_length, xlsx_pieces

# Excel's limits on the name of a sheet.
_SHEET_NAME_LENGTH = 31
_NOT_IN_A_SHEET_NAME = re.compile(r"[\\/*?\[\]]")


def write(report: Report) -> Iterator[bytes]:
    content = report.make_content()
    sheets: dict[str, Iterable[Sequence[Json]]] = {
        "Results": result_rows(report),
        "Summary": [[line] for line in (content.title, *content.lines)],
    }
    for table in content.tables:
        sheets[_sheet_name(table.title, sheets)] = [table.headers, *table.rows]
    if content.prompts:
        sheets["Prompt"] = [["What was tested", "Text"], *_prompt_rows(content.prompts)]
    return xlsx_pieces({name: (list(map(_cell, row)) for row in rows) for name, rows in sheets.items()})


def _sheet_name(title: str, taken: Iterable[str]) -> str:
    """Returns a name that Excel accepts for a table's sheet. Names that differ only in case count as the same."""
    name = wanted = _NOT_IN_A_SHEET_NAME.sub("_", visible(title.partition(":")[0]))[:_SHEET_NAME_LENGTH].strip("'")
    names = {each.lower() for each in taken}
    numbers = itertools.count(2)
    while name.lower() in names:
        ending = f" {next(numbers)}"
        name = wanted[: _SHEET_NAME_LENGTH - len(ending)] + ending
    return name


def _prompt_rows(prompts: Mapping[str, str]) -> Iterator[list[Json]]:
    """Yields a row for each prompt. One that is too long for a cell goes on in the rows below."""
    # Excel counts some characters as two.
    length = XLSX_CELL_LENGTH // 2
    for title, text in prompts.items():
        text = visible(text)
        for start in range(0, len(text), length):
            yield ["" if start else title, text[start : start + length]]


def _cell(value: Json) -> Json:
    """Returns the value, with text shortened to what a cell can hold."""
    if not isinstance(value, str):
        return value
    text = visible(value)
    if len(text) <= XLSX_CELL_LENGTH // 2:
        return text
    limit = XLSX_CELL_LENGTH
    while True:
        shortened = clipped(text, limit)
        excess = xlsx_length(shortened) - XLSX_CELL_LENGTH
        if excess <= 0:
            return shortened
        # `limit` counts characters, and Excel counts an emoji as two. Dropping half the excess never drops too much.
        limit -= max(1, excess // 2)
