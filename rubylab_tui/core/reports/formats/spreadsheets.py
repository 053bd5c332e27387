"""Writes rows as CSV, and knows what a spreadsheet's cell can hold. Exports of runs and of cases both use it."""

import codecs
import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from types import SimpleNamespace

from rubylab_tui.core.domain.batches import encoded
from rubylab_tui.core.domain.values import Json

XLSX_CELL_LENGTH = 32_767
FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|\t")
"""Matches the start of a CSV cell that a spreadsheet would run as a formula."""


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
