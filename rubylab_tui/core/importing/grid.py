"""Handles what workbooks and Google Sheets share: typed cells, merged cells and ranges formatted as tables."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta

from rubylab_tui.core.domain.errors import RubyLabError, suggest
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.importing.table import (
    DateCell,
    ErrorCell,
    Row,
    ValueCell,
    has_column,
    header_index,
    short_list,
    simplified,
)

FORMULA_ERRORS = frozenset(("#NULL!", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#N/A", "#ERROR!"))
KEPT_DIGITS = 15
"""The number of significant digits that a spreadsheet keeps."""
LOST_DIGITS = "may have lost digits in the spreadsheet: format the column as text and type it again"


@immutable
class Area:
    """A rectangle of cells. Rows count from 1 and columns from 0, and all four edges are included."""

    top: int
    left: int
    bottom: int
    right: int


def error_cell(text: str) -> ErrorCell:
    """Makes the cell for a formula that failed, such as #REF!."""
    return ErrorCell(text, "is a formula's error: fix the formula, or clear the cell")


def uncalculated_cell() -> ErrorCell:
    """Makes the cell for a formula whose result is not in the file."""
    cause = "is a formula with no stored value: open the workbook in a spreadsheet, recalculate and save it"
    return ErrorCell("=", cause)


def number_cell(number: float, shown: str, inexact: str | None = None) -> ValueCell:
    """Makes the cell for a number, rounded as a spreadsheet rounds it."""
    # Digits past the fifteenth are the noise of binary arithmetic, which a spreadsheet never shows.
    rounded = float(f"{number:.{KEPT_DIGITS}g}")
    value = int(rounded) if rounded.is_integer() and abs(rounded) < 10**KEPT_DIGITS else rounded
    return ValueCell(shown, value, LOST_DIGITS if abs(number) >= 10**KEPT_DIGITS else inexact)


def date_cell(moment: datetime | date | time | timedelta, shown: str | None = None) -> DateCell:
    """Makes the cell for a date, a time of day or a duration."""
    if isinstance(moment, timedelta):
        minutes, seconds = divmod(round(moment.total_seconds()), 60)
        iso = f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    else:
        # A spreadsheet stores a plain date as its midnight.
        iso = moment.isoformat().removesuffix("T00:00:00")
    return DateCell(shown or iso, iso)


def choose_sheet(wanted: str, sheets: Sequence[str], where: str) -> str:
    """Finds a sheet by its name. Case and spacing are ignored if no name matches exactly."""
    if wanted in sheets:
        return wanted
    for name in sheets:
        if simplified(name) == simplified(wanted):
            return name
    raise RubyLabError(f"there is no sheet '{wanted}'", where=where, fix=suggest(wanted, sheets))


def assemble(
    rows: list[Row], merges: Sequence[Area], tables: Sequence[Area], message_column: str
) -> tuple[list[Row], list[str]]:
    """Picks the table out of a sheet's rows, and fills in its merged cells.

    Returns the table's rows, and notes on what was left out.
    """
    rows, notes = _crop_to_table([row for row in rows if not row.is_blank], tables, message_column)
    if not rows or not merges:
        return rows, notes
    headings = _fill_merged_cells(rows, merges, message_column)
    if headings:
        places = [f"row {number}" for number in sorted(headings)]
        notes.append(f"Headings that are merged across the table are left out: {short_list(places)}.")
    return [row for row in rows if row.number not in headings], notes


def _fill_merged_cells(rows: list[Row], merges: Sequence[Area], message_column: str) -> set[int]:
    """Copies each merged cell's value to all the cells that it covers, in place.

    A cell that is merged across every column is a section heading, and is not copied. Returns the row numbers of
    the headings.
    """
    header = rows[header_index(rows, message_column)]
    named = [index for index, cell in enumerate(header.cells) if cell.strip()]
    message_index = next((i for i in named if simplified(header.cells[i]) == simplified(message_column)), -1)
    row_numbers = [row.number or 0 for row in rows]
    headings = set()
    for area in merges:
        covered = rows[bisect_left(row_numbers, area.top) : bisect_right(row_numbers, area.bottom)]
        # The value is in the top left cell, so there is nothing to copy if the top row was dropped as blank.
        if not covered or covered[0].number != area.top or area.top <= (header.number or 0):
            continue
        if len(named) > 1 and area.left <= named[0] and named[-1] <= area.right:
            headings.add(area.top)
            continue
        value = covered[0].cell(area.left)
        # An input cell that is merged sideways only makes room for its text, so it is not copied to the other columns.
        covers_message = area.left <= message_index <= area.right
        right = area.left if covers_message else min(area.right, len(header.cells) - 1)
        for row in covered:
            row.cells.extend([""] * (right + 1 - len(row.cells)))
            row.cells[area.left : right + 1] = [value] * (right + 1 - area.left)
    return headings


def _crop_to_table(rows: list[Row], tables: Sequence[Area], message_column: str) -> tuple[list[Row], list[str]]:
    """Drops everything around the range that is formatted as a table, if the cases are in such a range."""
    cropped = [(area, _crop(rows, area)) for area in tables]
    filled = [(area, table_rows) for area, table_rows in cropped if table_rows]
    with_messages = [(area, table_rows) for area, table_rows in filled if has_column(table_rows[0], message_column)]
    if with_messages:
        area, table_rows = with_messages[0]
    elif filled and not any(has_column(row, message_column) for row in rows):
        area, table_rows = filled[0]
    else:
        return rows, []
    outside = [row.place for row in rows if _has_cells_outside(row, area)]
    if not outside:
        return table_rows, []
    places = short_list(outside)
    note = f"Only the range formatted as a table is read. Extend it to take in the cells left out in {places}."
    return table_rows, [note]


def _has_cells_outside(row: Row, area: Area) -> bool:
    """Says whether the row has cells above the area, below it or beside it."""
    if not area.top <= (row.number or 0) <= area.bottom:
        return True
    beside = row.cells[: area.left] + row.cells[area.right + 1 :]
    return any(map(str.strip, beside))


def _crop(rows: list[Row], area: Area) -> list[Row]:
    inside = (row for row in rows if area.top <= (row.number or 0) <= area.bottom)
    # Cells on the left are blanked and not removed, so that error messages still give the right column letters.
    cropped = (Row(row.number, [""] * area.left + row.cells[area.left : area.right + 1]) for row in inside)
    return [row for row in cropped if not row.is_blank]
