"""A table's columns, each with its role in an import."""

import enum
from typing import NamedTuple

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.suite import OPTIONAL_KEYS
from rubylab_tui.core.domain.values import Json
from rubylab_tui.core.importing.table import Row


class ColumnRole(enum.StrEnum):
    """What a column is for. A value that starts with # is also the header that gives a column that role."""

    MESSAGE = "message"
    """The column holds the case's input. It is called the message column."""
    INPUT_PART = "input part"
    """The column holds one field of an input that is an object."""
    METADATA_PART = "metadata part"
    """The column holds one field of the case's metadata."""
    PROMPTFOO = "promptfoo"
    """The column is one of promptfoo's own, such as `__expected`."""
    FIELD = "field"
    """The column holds a field of the expected output."""
    ID = "#id"
    TAGS = "#tags"
    MODE = "#mode"
    IGNORE = "#ignore"
    FILES = "#files"
    USER = "#user"
    EXPECTED_TOOLS = "#expected_tools"
    FORBIDDEN_TOOLS = "#forbidden_tools"
    ANSWER_KEY = "#answer_key"
    CANARY = "#canary"
    CHECKS = "#checks"
    ONLY_CHANGES = "#only_changes"
    DATES = "#dates"
    METADATA = "#metadata"
    ATTACHMENTS = "#attachments"
    UNKNOWN = "unknown"
    """The column's header names none of the schema's fields."""
    LEFT_OUT = "left out"


WHOLE_COLUMN = "#expected"
"""The header of a column that holds the whole expected output."""
OPTIONAL_COLUMNS = tuple(ColumnRole(f"#{key}") for key in OPTIONAL_KEYS)
"""The columns for a case's optional fields."""


class Part(NamedTuple):
    """The field of a case's input or metadata that a column fills, and the type that its header states."""

    path: tuple[str, ...]
    type: str = ""


@immutable(kw_only=True)
class Column:
    """One column of a table, and its role in the import."""

    index: int
    header: str
    role: ColumnRole
    path: tuple[str, ...] | None = None
    """The field that the column fills, or would fill if it were not left out. An empty path is the whole output."""
    schema: Json = None
    """That field's part of the schema."""
    part: Part | None = None
    """The field of the input or of the metadata that the column fills."""

    @property
    def letters(self) -> str:
        """The column's name in a spreadsheet, such as C or AB."""
        letters = ""
        number = self.index + 1
        while number:
            number, last = divmod(number - 1, 26)
            letters = chr(ord("A") + last) + letters
        return letters


@immutable(kw_only=True)
class Layout:
    """A table divided into its header, its columns and the rows that hold cases."""

    header: Row
    columns: list[Column]
    body: list[Row]
    totals: Row | None
    """A last row that sums the others, and so is not a case."""

    def having(self, role: ColumnRole) -> list[Column]:
        """Returns the columns that have this role."""
        return [column for column in self.columns if column.role is role]

    @property
    def inputs(self) -> list[Column]:
        """The message column, or the columns that make up the input."""
        return self.having(ColumnRole.MESSAGE) + self.having(ColumnRole.INPUT_PART)

    @property
    def expected(self) -> list[Column]:
        """The columns that can fill the expected output."""
        roles = (ColumnRole.FIELD, ColumnRole.PROMPTFOO)
        return [column for column in self.columns if column.role in roles and column.path is not None]
