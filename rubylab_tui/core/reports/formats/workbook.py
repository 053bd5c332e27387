"""Writes rows as an XLSX workbook. Exports of runs and of cases both use it.

XlsxWriter makes the workbook, with its styles, its column widths and each sheet's header. Its cost for each cell would
be most of a large export's time, so the rows below the header are written here and put into its sheets.
"""

import html
import io
import itertools
import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import IO, Any

from xlsxwriter import Workbook
from xlsxwriter.utility import xl_col_to_name

from rubylab_tui.core.domain.batches import BATCH_SIZE, encoded
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.values import Json

Row = Sequence[Json]

# A column's width is measured on only this many rows from the top.
_ROWS_FOR_WIDTH = 50
_MAX_COLUMN_WIDTH = 60
_MAX_ROWS = 2**20
# The style of a text cell. Style 0 is the default, and the workbook has only one other.
_AS_TEXT = 's="1"'
# XLSX writes a character that XML cannot hold as _xHHHH_, so an underscore that starts such a text is escaped too.
_NEEDS_A_CODE = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_END_OF_ROWS = b"</sheetData>"
_SIZE = re.compile(rb"<dimension [^>]*>")
# The usual level takes much longer, for a file that is only a little smaller.
_COMPRESSION_LEVEL = 3


def xlsx_pieces(sheets: Mapping[str, Iterable[Row]]) -> Iterator[bytes]:
    """Yields a workbook with these sheets, in which no text is a formula. Each sheet's first row is its header.

    A value is a text that fits in a cell, a finite number, a boolean or None.
    """
    outline = io.BytesIO()
    # In this mode a text is written in its cell, as in the other rows, and not in a table of texts.
    with Workbook(outline, {"constant_memory": True}) as book:
        # Excel would take a text that starts with = for a formula once its cell is edited.
        as_text = book.add_format({"num_format": "@"})
        bodies = {
            f"xl/worksheets/sheet{number}.xml": _start_sheet(book.add_worksheet(title), iter(rows), as_text)
            for number, (title, rows) in enumerate(sheets.items(), start=1)
        }
    with tempfile.TemporaryFile(prefix="rubylab-") as file:
        with (
            zipfile.ZipFile(outline) as parts,
            zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=_COMPRESSION_LEVEL) as whole,
        ):
            for name in parts.namelist():
                if name in bodies:
                    _write_sheet(whole, name, parts.read(name), *bodies[name])
                else:
                    whole.writestr(name, parts.read(name))
        file.seek(0)
        while piece := file.read(BATCH_SIZE):
            yield piece


def _start_sheet(sheet: Any, rows: Iterator[Row], as_text: object) -> tuple[list[str], Iterator[Row]]:
    """Writes a sheet's header and sets its widths. Returns the letters of its columns, and the rows that are left."""
    sheet.freeze_panes(1, 0)
    first_rows = list(itertools.islice(rows, _ROWS_FOR_WIDTH))
    letters = []
    for column, values in enumerate(zip(*first_rows, strict=True)):
        longest = max(len(str(value)) for value in values)
        sheet.set_column(column, column, min(_MAX_COLUMN_WIDTH, longest + 4))
        sheet.write_string(0, column, values[0], as_text)
        letters.append(xl_col_to_name(column))
    return letters, itertools.chain(first_rows[1:], rows)


def _write_sheet(whole: zipfile.ZipFile, name: str, outline: bytes, letters: list[str], rows: Iterator[Row]) -> None:
    """Adds a sheet to the archive, with the rows after the header that `outline` has."""
    # A sheet states its size before its rows, so they are written first and set aside.
    with tempfile.TemporaryFile(prefix="rubylab-") as body:
        last_row = _write_rows(body, letters, rows)
        outline = _SIZE.sub(f'<dimension ref="A1:{letters[-1]}{last_row}"/>'.encode(), outline)
        start, end_of_rows, end = outline.partition(_END_OF_ROWS)
        is_huge = body.tell() > zipfile.ZIP64_LIMIT // 2
        body.seek(0)
        with whole.open(name, "w", force_zip64=is_huge) as sheet:
            sheet.write(start)
            shutil.copyfileobj(body, sheet, BATCH_SIZE)
            sheet.write(end_of_rows + end)


def _write_rows(file: IO[bytes], letters: list[str], rows: Iterator[Row]) -> int:
    """Writes the rows below the header as XML, and returns the number of the last."""
    numbers = itertools.count(2)
    file.writelines(encoded(_row_xml(next(numbers), letters, row) for row in rows))
    return next(numbers) - 1


def _row_xml(number: int, letters: list[str], row: Row) -> str:
    if number > _MAX_ROWS:
        raise RubyLabError(f"a sheet cannot have more than {_MAX_ROWS:,} rows", fix="Use .csv or .jsonl.")
    digits = str(number)
    cells = []
    for letter, value in zip(letters, row, strict=True):
        if isinstance(value, str):
            if value:
                cells.append(f'<c r="{letter}{digits}" {_AS_TEXT} t="inlineStr"><is>{_text_xml(value)}</is></c>')
        elif isinstance(value, bool):
            cells.append(f'<c r="{letter}{digits}" t="b"><v>{value:d}</v></c>')
        elif value is not None:
            cells.append(f'<c r="{letter}{digits}"><v>{value:.16G}</v></c>')
    return f'<row r="{digits}">{"".join(cells)}</row>'


def _text_xml(text: str) -> str:
    # These two tests are several times quicker than the search.
    if "_x" in text or not text.isprintable():
        text = _NEEDS_A_CODE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)
    if "&" in text or "<" in text or ">" in text:
        text = html.escape(text, quote=False)
    return f'<t xml:space="preserve">{text}</t>' if text[0].isspace() or text[-1].isspace() else f"<t>{text}</t>"
