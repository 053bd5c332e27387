"""The interfaces that each kind of trial database implements. Every method blocks, so callers run them in threads."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from decimal import Decimal
from math import isfinite
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from rubylab_tui.core.domain.environment import Manifest, Table
from rubylab_tui.core.domain.environment_use import TableChange
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.values import Json
from rubylab_tui.core.files.blobs import Blobs

if TYPE_CHECKING:
    from rubylab_tui.core.environments.databases.date_shifting import DateShifter

MAX_ROWS = 1000
# The time limit for one query.
QUERY_SECONDS = 30.0


class SqlError(Exception):
    """An error from a database, with the database's own message."""


@contextmanager
def as_sql_error(driver_error: type[Exception]) -> Iterator[None]:
    """Turns a driver's errors into `SqlError`, along with those that it raises for a value that it cannot convert."""
    try:
        yield
    except (driver_error, ValueError, OverflowError, TypeError) as error:
        raise SqlError(str(error).strip()) from None


@immutable
class Rows:
    """The result of a statement."""

    columns: list[str]
    """The names of the columns. A statement that returns no result set, such as an UPDATE, has none."""
    rows: list[list[Json]]
    """At most `MAX_ROWS` + 1 rows. The extra row tells the caller that the result was cut off."""
    changed: int | None = None
    """The number of rows that the statement changed."""


@immutable(kw_only=True)
class RestoreRequest:
    """Everything that is needed to restore a slice as a `TemplateDatabase`."""

    manifest: Manifest
    shifter: "DateShifter"
    blobs: Blobs
    folder: Path
    """A folder for the database's file and for scratch files, which lasts as long as the run."""
    server: str | None
    """The URL of the database server to restore onto, if there is one."""

    def parquet_file(self, table: Table) -> str:
        return str(self.blobs.path(table.content))


class Session(Protocol):
    """A connection for SQL that is not trusted. It cannot reach files or other databases."""

    def run(self, sql: str) -> Rows:
        """Runs one or more statements, and returns the result of the last one. Raises `SqlError`."""

    def outline(self) -> str:
        """Describes the tables and their columns, for an agent to read."""

    def interrupt(self) -> None:
        """Stops the statement that is running. Any thread may call this."""

    def close(self) -> None: ...


class FinalState(Protocol):
    """A trial's database after the agent has finished, ready for grading."""

    def session(self) -> Session:
        """Opens a read-only session."""

    def changes(self, kept_rows: int) -> list[TableChange]:
        """Compares each table with the template, and keeps up to `kept_rows` of its changed rows."""


class TrialDatabase(Protocol):
    """One trial's own copy of the slice."""

    url: str
    """The value of DATABASE_URL for the trial's programs."""

    def session(self) -> Session: ...

    def final_state(self) -> AbstractContextManager[FinalState]: ...

    def drop(self) -> None: ...


class TemplateDatabase(Protocol):
    """A slice that has been restored once for a run, from which each trial's database is copied."""

    dialect: str
    address: tuple[str, int] | None
    """The host and port of the server, or None for a database that is a file."""
    port: int | None
    """The loopback port through which programs reach the server. The run sets it."""

    def copy(self, folder: Path) -> TrialDatabase:
        """Makes a trial's database. If that is a file, it goes in `folder`."""

    def close(self) -> None: ...


def as_json(value: Any) -> Json:
    """Converts a value from a database driver to JSON. A value with no JSON type, such as a date, becomes text."""
    if isinstance(value, Decimal):
        is_whole = value.is_finite() and value == value.to_integral_value()
        return int(value) if is_whole else as_json(float(value))
    if isinstance(value, float):
        return value if isfinite(value) else str(value)
    if isinstance(value, list | tuple):
        return list(map(as_json, value))
    if isinstance(value, dict):
        return {str(key): as_json(child) for key, child in value.items()}
    if isinstance(value, bytes):
        return f"\\x{value.hex()}"
    return value if isinstance(value, str | int | None) else str(value)


def rows_of(cursor: Any, changed: int | None = None) -> Rows:
    """Reads the result from any DB-API cursor."""
    if not cursor.description:
        return Rows([], [], changed)
    return Rows([column[0] for column in cursor.description], as_json(cursor.fetchmany(MAX_ROWS + 1)))


def last_result(cursors: Iterable[Any]) -> Rows:
    """Reads the cursor of each of several statements, and returns the last result."""
    last = Rows([], [])
    for cursor in cursors:
        result = rows_of(cursor, cursor.rowcount if cursor.rowcount >= 0 else None)
        # A closing COMMIT has no result, and must not hide the one before it.
        if result.columns or result.changed is not None:
            last = result
    return last
