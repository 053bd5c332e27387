"""Describes the table that a suite's cases are imported from."""

from dataclasses import field
from pathlib import PurePath

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.suite import Mode


@immutable(kw_only=True)
class TableSource:
    """Where a table is and how to read it. A suite keeps this as `[source]` in its settings, for the next sync."""

    location: str
    """A file's path, or a Google Sheets link."""
    sheet: str | None = None
    encoding: str | None = None
    message_column: str = "message"
    """The column that holds each case's input."""
    input_columns: tuple[str, ...] = ()
    """The columns that together make each input an object. If there are any, `message_column` is not used."""
    id_column: str | None = None
    tags_column: str | None = None
    columns: tuple[str, ...] | None = None
    """The columns of the expected output. None means every column that is not in `leave_out`."""
    leave_out: tuple[str, ...] = ()
    fields: dict[str, str] = field(default_factory=dict)
    """The field that a column fills, for each header that is not the name of its field."""
    date_order: str | None = None
    """The order of day and month in a date such as 01/02/2026: "dmy" or "mdy"."""
    mode: Mode | None = None
    """The match mode of this table's cases, if the suite also has cases with another mode."""

    @property
    def is_link(self) -> bool:
        return is_link(self.location)


def is_link(location: str) -> bool:
    """Says whether a location is a web address and not a file's path."""
    return location.startswith(("https://", "http://", "docs.google.com/", "drive.google.com/"))


def file_stem(location: str) -> str:
    """Returns a file's name without its extensions for format and compression: "cases" for cases.jsonl.gz."""
    path = PurePath(location)
    return PurePath(path.stem).stem if path.suffix.lower() == ".gz" else path.stem
