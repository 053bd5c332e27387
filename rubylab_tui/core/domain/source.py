"""Where a suite's cases come from, and how that table is read."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True, kw_only=True)
class Source:
    location: str
    """A file's path."""
    message_column: str = "message"
    columns: tuple[str, ...] | None = None
    """The columns of the expected output; None for all."""
    id_column: str | None = None
    tags_column: str | None = None
    encoding: str | None = None
    date_order: str | None = None
