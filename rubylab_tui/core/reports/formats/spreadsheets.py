"""Writes rows as a CSV or XLSX file. Exports of runs and of cases both use it."""

import codecs
import csv
import itertools
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from rubylab_tui.core.domain.batches import BATCH_SIZE, encoded
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.values import Json

XLSX_CELL_LENGTH = 32_767
FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|\t")
"""Matches the start of a CSV cell that a spreadsheet would run as a formula."""

# A column's width is measured on only this many rows from the top.
_ROWS_FOR_WIDTH = 50
_MAX_COLUMN_WIDTH = 60
_XLSX_ROWS = 2**20


def xlsx_length(text: str) -> int:
    """Returns the length of a text as Excel counts it, in UTF-16 code units."""
    return len(text.encode("utf-16-le")) // 2


def csv_pieces(rows: Iterable[Sequence[Json]], separator: str = ",") -> Iterator[bytes]:
    """Yields the rows as CSV. The caller must first make safe any cell that matches `FORMULA`."""
    # Without a byte order mark, Excel reads the file in the local code page.
    yield codecs.BOM_UTF8
    # `writerow` returns what the file's `write` does, which here is the line itself.
    lines = SimpleNamespace(write=str)
    # Every cell is quoted, because in some locales Excel would split an unquoted one at a semicolon.
    yield from encoded(map(csv.writer(lines, delimiter=separator, quoting=csv.QUOTE_ALL).writerow, rows))


def xlsx_pieces(sheets: Mapping[str, Iterable[Sequence[Json]]]) -> Iterator[bytes]:
    """Yields a workbook with these sheets, in which no text is a formula. Each sheet's first row is its header."""
    from xlsxwriter import Workbook

    with tempfile.TemporaryDirectory(prefix="rubylab-") as folder, Path(folder, "book.xlsx").open("w+b") as file:
        # In this mode each row goes to a temporary file as soon as the next one starts.
        with Workbook(file, {"constant_memory": True, "tmpdir": folder, "use_zip64": True}) as book:
            # Excel would take a text that starts with = for a formula once its cell is edited.
            as_text = book.add_format({"num_format": "@"})
            for title, rows in sheets.items():
                _fill(book.add_worksheet(title), iter(rows), as_text)
        file.seek(0)
        while piece := file.read(BATCH_SIZE):
            yield piece


def _fill(sheet: Any, rows: Iterator[Sequence[Json]], as_text: object) -> None:
    sheet.freeze_panes(1, 0)
    first_rows = list(itertools.islice(rows, _ROWS_FOR_WIDTH))
    for column, values in enumerate(zip(*first_rows, strict=True)):
        longest = max(len(str(value)) for value in values)
        sheet.set_column(column, column, min(_MAX_COLUMN_WIDTH, longest + 4))
    for number, row in enumerate(itertools.chain(first_rows, rows)):
        if number == _XLSX_ROWS:
            raise RubyLabError(f"a sheet cannot have more than {_XLSX_ROWS:,} rows", fix="Use .csv or .jsonl.")
        for column, value in enumerate(row):
            if isinstance(value, str):
                if value:
                    sheet.write_string(number, column, value, as_text)
            elif value is not None:
                sheet.write(number, column, value)
