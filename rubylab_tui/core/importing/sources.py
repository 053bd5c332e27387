"""From a source to its table."""

from pathlib import Path

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.source import Source
from rubylab_tui.core.importing.csv_reader import read_csv
from rubylab_tui.core.importing.table import Table

SUFFIXES = (".csv", ".tsv", ".txt")


def read_table(source: Source) -> Table:
    path = Path(source.location).expanduser()
    try:
        data = path.read_bytes()
    except OSError as error:
        raise RubyLabError(f"cannot be read: {error.strerror}", where=source.location, fix="Check the path.") from None
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise RubyLabError("this is a workbook", where=path.name, fix="Save the sheet as CSV.")
    return read_csv(data, path.name, encoding=source.encoding, message_column=source.message_column)
