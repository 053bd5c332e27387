"""Rows of cells, as any source gives them."""

from dataclasses import dataclass
from typing import TypeAlias

MESSAGE = "message"
HEADER_SEARCH_ROWS = 50

Cell: TypeAlias = str


@dataclass(frozen=True, slots=True)
class Row:
    number: int
    """As a spreadsheet counts it."""
    cells: list[Cell]
    line: int | None = None
    """Where it starts in a text file, if that is another number."""

    @property
    def place(self) -> str:
        return f"row {self.number}" if self.line in (None, self.number) else f"row {self.number} (line {self.line})"


@dataclass(frozen=True, slots=True, kw_only=True)
class Table:
    name: str
    rows: list[Row]
    """Without the blank ones."""
    encoding: str | None = None
    separator: str | None = None


def simplified(header: str) -> str:
    """A header without its case and spacing."""
    return "".join(letter for letter in header.casefold() if not letter.isspace() and letter not in "_-\u200b\ufeff")


def header_index(rows: list[Row], message_column: str) -> int:
    """The first row that names the message column; failing that, the first of the fullest."""
    top, wanted = rows[:HEADER_SEARCH_ROWS], simplified(message_column)
    filled = [sum(bool(cell.strip()) for cell in row.cells) for row in top]
    naming = [index for index, row in enumerate(top) if any(simplified(cell) == wanted for cell in row.cells)]
    return naming[0] if naming else filled.index(max(filled))
