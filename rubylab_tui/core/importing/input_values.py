"""Finds the numbers and booleans in an input's column, so that a sheet and its CSV file give the same values.

A number is read from the text that its cell shows, and only if a template would write it back the same way.
"""

import re
from collections.abc import Iterable

from rubylab_tui.core.domain.values import to_json
from rubylab_tui.core.importing.booleans import is_saved_boolean
from rubylab_tui.core.importing.cells import BOOLEANS, JSON_MARK, SPELLINGS
from rubylab_tui.core.importing.columns import ColumnRole, Layout
from rubylab_tui.core.importing.table import Cell, ExactCell, ValueCell

# A spreadsheet keeps 15 digits, so a longer number is a code.
_PLAIN_NUMBER = re.compile(r"-?[0-9]{1,15}(\.[0-9]+)?")
# One word with a digit in it, such as 007, 1e5, 1.50 or A12, or digits in groups, as in a phone number.
_CODE = re.compile(r"(?=.*\d)(\S+|[\d\s()+.,-]+)")


def plain_number(text: str) -> float | None:
    """Returns the number that is written exactly as this text. There is none for 007, 1e5, +41 or 1.50."""
    if not _PLAIN_NUMBER.fullmatch(text):
        return None
    number = float(text) if "." in text else int(text)
    return number if to_json(number) == text else None


def cell_value(cell: Cell, separator: str | None) -> float | bool | None:
    """Returns the number or the boolean that a cell shows, or None. `separator` is None for a sheet."""
    if separator:
        if is_saved_boolean(cell):
            return BOOLEANS[cell.strip().casefold()]
        # A spreadsheet that writes decimal commas separates its cells with semicolons.
        return plain_number(cell.replace(",", ".") if separator == ";" else cell)
    # A sheet has types of its own, so a text cell there is text.
    if not isinstance(cell, ValueCell) or cell.inexact:
        return None
    if isinstance(cell.value, bool):
        return cell.value
    # Google Sheets shows a decimal comma in some languages, and a separator of thousands in others.
    return plain_number(cell.replace(",", ".") if cell.replace(",", ".") == to_json(cell.value) else cell)


def value_columns(layout: Layout, separator: str | None) -> set[int]:
    """Returns the indexes of the input's columns that state no type, and whose numbers and booleans keep theirs."""
    return {
        column.index
        for column in layout.having(ColumnRole.INPUT_PART)
        if column.part and not column.part.type
        if _holds_values((row.cell(column.index) for row in layout.body), separator)
    }


def _holds_values(cells: Iterable[Cell], separator: str | None) -> bool:
    """Whether a column's numbers and booleans keep their types. They do not among codes, or in a column of prose."""
    values, texts = set(), set()
    for cell in cells:
        text = cell.strip()
        if not text or text in SPELLINGS or text.startswith(JSON_MARK) or isinstance(cell, ExactCell):
            continue
        if cell_value(cell, separator) is not None:
            values.add(text)
        elif _CODE.fullmatch(text):
            return False
        else:
            texts.add(text)
    # A few words, such as "n/a", do not make a column of numbers one of text.
    return len(values) >= max(len(texts), 1)
