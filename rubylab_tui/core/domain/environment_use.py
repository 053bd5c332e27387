"""What a trial did in its frozen environment.

These classes are stored as JSON, so their fields cannot be renamed.
"""

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.row_keys import KeyColumn
from rubylab_tui.core.domain.values import Json

DROPPED = "dropped"
"""The `note` of a table that a trial has dropped."""
Row = dict[str, Json]


@immutable(kw_only=True)
class QueryResult:
    """The result of one of a case's SQL checks, on the database as the trial left it."""

    sql: str
    rows: tuple[tuple[Json, ...], ...] = ()
    error: str = ""


@immutable(kw_only=True)
class TableChange:
    """How a trial changed one table."""

    table: str
    added: int = 0
    deleted: int = 0
    updated: int = 0
    rows: tuple[tuple[Row | None, Row | None], ...] = ()
    """The first changed rows, as pairs of before and after. An added or deleted row has None on one side."""
    note: str = ""
    """A change to the table itself, such as "dropped"."""
    key: tuple[KeyColumn, ...] | None = None
    """The columns of the table's primary key. It is None if they were not stored."""
    more_keys: tuple[tuple[Json, ...], ...] = ()
    """The primary keys of further changed rows, whose other values were not kept."""
    has_namesake: bool = False
    """Whether another table's name differs from this one's only in letter case."""

    @property
    def total(self) -> int:
        return self.added + self.updated + self.deleted

    @property
    def summary(self) -> str:
        """What happened to the table, such as "1 added, 2 updated"."""
        counts = {"added": self.added, "updated": self.updated, "deleted": self.deleted}
        return self.note or ", ".join(f"{number:,} {verb}" for verb, number in counts.items() if number)

    @property
    def kept_keys(self) -> list[tuple[Json, ...]]:
        """The primary key of each of `rows`, followed by `more_keys`."""
        rows = (after or before or {} for before, after in self.rows)
        return [*(tuple(row.get(column.name) for column in self.key or ()) for row in rows), *self.more_keys]


@immutable(kw_only=True)
class EnvironmentUse:
    """What one trial did in its environment."""

    replayed: int = 0
    """The number of calls that the recording answered."""
    missed: tuple[str, ...] = ()
    """The calls that the recording could not answer."""
    answered_queries: int = 0
    """Where DuckDB serves another server's slice, the number of queries that it ran or rightly refused."""
    dialect_misses: tuple[str, ...] = ()
    """The queries that the slice's own server would have run, and DuckDB could not."""
    absent_tables: tuple[str, ...] = ()
    """The tables that the agent asked for and the slice does not have."""
    queried: tuple[QueryResult, ...] = ()
    changes: tuple[TableChange, ...] = ()
    tape: Json = None
    """The trial's own recording as JSON, in a run that records."""

    @property
    def misses(self) -> tuple[str, ...]:
        """The calls and queries that failed because of the environment, and not because of the agent."""
        return self.missed + self.dialect_misses
