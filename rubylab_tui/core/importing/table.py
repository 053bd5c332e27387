"""A table as rows of cells, which is what every reader produces."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import field
from typing import TypeAlias

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.values import Json

HEADER_SEARCH_ROWS = 50
_MAX_HEADER_LENGTH = 200

Cell: TypeAlias = str
"""A cell's text. If the source knows more about the cell than its text, it is one of the subclasses below."""
Advance: TypeAlias = Callable[[str, float], None]
"""A progress callback, which gets the current stage and the share of it that is done. It may raise to stop the work."""


class ValueCell(str):
    """A cell that holds a number, a boolean or other JSON.

    `inexact` is set if the text may differ from what the author typed, and explains why.
    """

    value: Json
    inexact: str | None

    def __new__(cls, text: str, value: Json, inexact: str | None = None) -> "ValueCell":
        cell = super().__new__(cls, text)
        cell.value = value
        cell.inexact = inexact
        return cell


class ExactCell(ValueCell):
    """A cell whose value is taken as it is, whatever type the schema would give to its text."""


class DateCell(str):
    """A cell that the spreadsheet stores as a date or a time. `iso` is its value in ISO 8601."""

    iso: str

    def __new__(cls, text: str, iso: str) -> "DateCell":
        cell = super().__new__(cls, text)
        cell.iso = iso
        return cell


class ErrorCell(str):
    """A cell whose value is unknown, such as a failed formula. It is reported, and never read as empty."""

    cause: str

    def __new__(cls, text: str, cause: str) -> "ErrorCell":
        cell = super().__new__(cls, text)
        cell.cause = cause
        return cell


@immutable
class Row:
    """One row of cells, with its position in the source."""

    number: int | None
    """The row number that a spreadsheet would show. A record, as in JSON Lines, has none."""
    cells: list[Cell]
    line: int | None = None
    """The line on which the row starts, in a text file."""
    item: int | None = None
    """The position of a record in its list, counted from 1."""

    @property
    def place(self) -> str:
        """The row's position for a message, such as "row 4" or "row 4 (line 6)"."""
        if self.number is None and self.line is None:
            return f"item {self.item}"
        if self.number is None:
            return f"line {self.line}"
        if self.line in (None, self.number):
            return f"row {self.number}"
        return f"row {self.number} (line {self.line})"

    def cell(self, index: int) -> Cell:
        """Returns the cell in a column, or an empty one if the row ends before that column."""
        return self.cells[index] if index < len(self.cells) else ""

    @property
    def is_blank(self) -> bool:
        return not any(map(str.strip, self.cells))


@immutable(kw_only=True)
class Table:
    """The rows that a reader found, including the header, and the details of how it read them."""

    name: str
    rows: list[Row]
    """Every row that is not blank."""
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    sheets: tuple[str, ...] = ()
    """All the sheets of the workbook. This is empty for a format that has no sheets."""
    notes: tuple[str, ...] = ()
    """Warnings to show in the preview."""
    names_in_file: Mapping[str, str] = field(default_factory=dict)
    """For each header that the reader made up, the name of the file's field from which that column comes."""


def simplified(header: str) -> str:
    """Returns the form in which headers are compared, so that "Order ID" matches "order_id"."""
    return "".join(letter for letter in header.casefold() if not letter.isspace() and letter not in "_-\u200b\ufeff")


def has_column(row: Row, column: str) -> bool:
    """Says whether one of the row's cells is this column's header."""
    wanted = simplified(column)
    return any(len(cell) < _MAX_HEADER_LENGTH and simplified(cell) == wanted for cell in row.cells)


def header_index(rows: list[Row], message_column: str) -> int:
    """Finds the header, which may come after a title or notes.

    The header is the first row that names the message column, or else the first row with the most filled cells.
    """
    top = rows[:HEADER_SEARCH_ROWS]
    for index, row in enumerate(top):
        if has_column(row, message_column):
            return index
    filled_counts = [sum(1 for cell in row.cells if cell.strip()) for row in top]
    return filled_counts.index(max(filled_counts))


def too_many_cells(cells: int, columns: int) -> str:
    """Describes the problem of a row that is wider than the header."""
    return f"it has {cells} cells for {columns} columns. Quote the cell that holds a separator"


def short_list(places: Sequence[str], most: int = 5) -> str:
    """Joins the first few items with commas, and counts the rest."""
    shown = ", ".join(places[:most])
    return f"{shown} and {len(places) - most:,} more" if len(places) > most else shown
