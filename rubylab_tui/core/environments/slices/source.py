"""The interface to a database that a slice is taken from.

To support another kind of database, write a `SourceDatabase` and a `connect` function in a module of their own, and
add the scheme of its URLs to `SOURCE_DATABASES`.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from pathlib import Path
from typing import Any, Protocol

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from rubylab_tui.core.domain.environment import Column, Table
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.network.settings import Network
from rubylab_tui.core.plugins import Registry

MIXED_TYPE = "MIXED"
"""The type of a SQLite column with values of several kinds, which Parquet holds as JSON."""


@immutable(kw_only=True)
class Restrictions:
    """What keeps the source's user from reading the whole of one table."""

    schema_denied: bool = False
    denied_columns: frozenset[str] = frozenset()
    hides_rows: bool = False
    """Whether row-level security may hide some of the rows."""


class SourceDatabase(Protocol):
    """A read-only connection to a real database. It reads from one snapshot, if the database has snapshots."""

    dialect: str

    def tables(self) -> list[Table]:
        """Describes every table from the catalogue, without reading its rows."""

    def inheritance(self) -> list[tuple[str, str]]:
        """Lists the tables that inherit from another, as (heir, base) pairs. A base comes before its own heirs."""

    def restrictions(self, table: Table) -> Restrictions:
        """Says what the user may not read of a table."""

    def inspect(self, table: Table) -> Table:
        """Returns the table with its row count, and with the column types that only its values can reveal."""

    def schema_statements(self, tables: Mapping[str, Table], excluded: Collection[str]) -> tuple[list[str], list[str]]:
        """Returns the SQL to run before and after the rows of these tables are loaded into a restored database.

        The tables may lack columns and foreign keys that they have in the source. `excluded` names the tables that
        the user excluded.
        """

    def lost_features(self) -> list[tuple[str, str]]:
        """Lists what a restored database will lack, as (table or view name, description) pairs.

        Call `schema_statements` first.
        """

    def table_sql(self, table: Table) -> str:
        """Returns the SQL that names the table after FROM."""

    def column_sql(self, column: Column) -> str:
        """Returns the SQL that selects the column in a form that DuckDB can cast: bytes as hex, a list as JSON."""

    def literal(self, value: Any) -> str:
        """Writes a value as a literal in this database's SQL."""

    def window_sql(self, column: Column, start: datetime, end: datetime) -> str:
        """Returns the SQL condition that the column lies in a time window.

        A timestamp that has no time zone is read in the zone of `start` and `end`.
        """

    def rows(self, sql: str) -> Iterator[Sequence[Any]]:
        """Runs a query and streams its rows."""


class Connect(Protocol):
    """Opens one kind of source database. It raises the database's errors as `RubyLabError`."""

    def __call__(self, url: URL, folder: Path, network: Network) -> AbstractContextManager[SourceDatabase]: ...


SOURCE_DATABASES = Registry[Connect](
    "source database",
    {
        "sqlite": f"{__package__}.sqlite:connect",
        "postgresql": f"{__package__}.postgres:connect",
        "postgres": f"{__package__}.postgres:connect",
        "clickhouse": f"{__package__}.clickhouse:connect",
    },
)
"""The `connect` function for each URL scheme."""


def parse_url(text: str) -> URL:
    """Parses a database URL, and checks that its kind of database is supported."""
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        fix = "Write it like sqlite:///shop.db, postgresql://USER@HOST/DATABASE or clickhouse://USER@HOST/DATABASE."
        raise RubyLabError("that is not a database's URL", fix=fix) from None
    scheme = url.get_backend_name()
    if scheme not in SOURCE_DATABASES:
        fix = f"Use one of these: {', '.join(SOURCE_DATABASES.names())}."
        raise RubyLabError(f"a slice cannot be read from {scheme}", fix=fix)
    return url


def open_source(url: URL, folder: Path, network: Network) -> AbstractContextManager[SourceDatabase]:
    """Connects to a source database. A relative path in the URL starts from `folder`."""
    connect = SOURCE_DATABASES.load(url.get_backend_name())
    return connect(url, folder, network)


def text_literal(text: str) -> str:
    """Quotes text as a standard SQL string."""
    return "'" + text.replace("'", "''") + "'"
