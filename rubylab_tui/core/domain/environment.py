"""The values that describe a frozen environment.

An environment has a slice of a database, a recording of tool calls, or both. These classes are stored as JSON, so
their fields cannot be renamed.
"""

import enum
from collections.abc import Iterable
from dataclasses import field
from datetime import datetime
from typing import TypeVar

from rubylab_tui.core.domain.agent import Agent
from rubylab_tui.core.domain.errors import RubyLabError, suggest
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.row_keys import KeyColumn, KeyKind
from rubylab_tui.core.domain.shift import DateEncoding, Shift, Step

T = TypeVar("T")
SQL_SERVER = "database"
"""The name of the tool server through which an agent queries a slice."""
PEOPLE_KEY = "RUBYLAB_PEOPLE_KEY"
"""The variable that can supply the secret from which pseudonyms are derived."""
PEOPLE_KEY_ADVICE = f"Set {PEOPLE_KEY} to the text of .rubylab/people.key in the workspace that made it."
MANIFEST_FORMAT = 1
# How many seconds a run's time may be behind the real one before the clock of its SQL is set back. A program that
# reads the real clock gets more, since it may write times that a check then compares with the SQL's.
_CLOCK_TOLERANCE = 60
_CLOCK_TOLERANCE_FOR_PROGRAMS = 3600
TIME_TYPES = ("DATE", "TIMESTAMP", "TIMESTAMPTZ")


class Mask(enum.StrEnum):
    """How a column's personal data is hidden before the slice is written.

    The order matters: if the two ends of a foreign key have different masks, both get whichever is listed first.
    """

    EMAIL = "email"
    PHONE = "phone"
    FIRST_NAME = "first_name"
    LAST_NAME = "last_name"
    FULL_NAME = "full_name"
    USERNAME = "username"
    ADDRESS = "address"
    IP = "ip"
    CODE = "code"
    """Keeps only the shape of a value such as a postcode, a passport number or a password hash."""
    BIRTH_DATE = "birth_date"
    """Moves a date to another day of its year."""
    COORDINATE = "coordinate"
    """Moves a latitude or a longitude by a few kilometres."""
    OTHER = "other"
    """Works like CODE for a value of unknown meaning. In JSON, it replaces what looks like a name or an identifier."""
    FREE_TEXT = "free_text"
    """Works like SCRUB, and also replaces a first or last name that stands alone."""
    SCRUB = "scrub"
    """Replaces the personal values that are mentioned inside a text, and keeps the rest."""
    BLANK = "blank"
    KEEP = "keep"


@immutable(kw_only=True)
class Column:
    """A column of a slice's table."""

    name: str
    type: str
    """The DuckDB type that the column is stored as."""
    declared: str = ""
    """The type that the source database declares."""
    required: bool = False
    """Whether the column is NOT NULL."""
    default: str = ""
    counts_up: bool = False
    """Whether the column auto-increments."""
    written: DateEncoding | None = None
    """How the column encodes dates, if it holds dates but does not have a date type."""
    mask: Mask = Mask.KEEP
    why: str = ""
    """The reason for the mask or for having none, such as "its name" or "an amount"."""
    masked: int = 0
    """The number of values that masking changed."""


@immutable(kw_only=True)
class ForeignKey:
    """A link from a table's `columns` to the columns `references` of the table `parent`."""

    columns: tuple[str, ...]
    parent: str
    references: tuple[str, ...]
    on_delete: str = "NO ACTION"
    dangling: int = 0
    """The number of rows whose parent row is not in the slice."""


@immutable(kw_only=True)
class Table:
    """A table of a slice."""

    title: str
    """The table's name without its schema."""
    schema: str = ""
    columns: tuple[Column, ...]
    key: tuple[str, ...] = ()
    """The columns of the primary key."""
    uniques: tuple[tuple[str, ...], ...] = ()
    """The columns of each unique constraint."""
    links: tuple[ForeignKey, ...] = ()
    rows: int = 0
    source_rows: int = 0
    file: str = ""
    """The name of the table's Parquet file."""
    content: str = ""
    """The hash of that file."""

    @property
    def name(self) -> str:
        """The name with its schema, as the user writes it."""
        return f"{self.schema}.{self.title}" if self.schema else self.title

    @property
    def quoted(self) -> str:
        """The name with its schema, quoted for SQL."""
        return f"{quoted(self.schema)}.{quoted(self.title)}" if self.schema else quoted(self.title)

    @property
    def key_columns(self) -> tuple[KeyColumn, ...]:
        by_name = {column.name: column for column in self.columns}
        return tuple(KeyColumn(name, KeyKind.of_type(by_name[name].type, by_name[name].declared)) for name in self.key)


@immutable(kw_only=True)
class Manifest:
    """The description of a slice: where and when it was taken, and its tables."""

    format: int
    dialect: str
    source: str = ""
    as_of: str
    """The moment that the data is current at, in ISO 8601. A run shifts this moment to its own start."""
    tables: tuple[Table, ...]
    left_out: tuple[str, ...] = ()
    """The source's tables that are not in the slice."""
    doubts: tuple[tuple[str, str], ...] = ()
    """Warnings about how the restored data will differ from the source, as pairs of a table and a description."""
    before: tuple[str, ...] = ()
    """For a SQLite source, the statements that create its tables. They run before the rows are loaded."""
    after: tuple[str, ...] = ()
    """The statements that create its indexes, views and triggers. They run after the rows are loaded."""
    key_check: str = ""
    """A short hash that tells which pseudonym key masked the slice. RubyLab 0.2.0 stored none."""


@immutable(kw_only=True)
class Pad:
    """How to widen the time range of one tool's calls, so that a recording can also answer nearby ranges.

    A call gives its range either in the arguments that `start` and `end` name, or in the SQL of the argument `sql`.
    """

    seconds: int
    """How many seconds are added to each end of the range."""
    time: str
    """The field that holds each row's time."""
    rows: str = ""
    """A JSON pointer to the list of rows in a reply."""
    start: str | None = None
    end: str | None = None
    includes_end: bool = False
    sql: str | None = None
    written: DateEncoding = DateEncoding.TEXT
    """How the times are encoded."""


@immutable(kw_only=True)
class RestoreRules:
    """The settings of environment.toml that apply when a run restores the environment."""

    step: Step = Step.SECOND
    zone: str = "UTC"
    exempt: tuple[str, ...] = ()
    """The columns and recorded fields whose dates are not shifted, such as dates of birth."""
    inside: dict[str, DateEncoding] = field(default_factory=dict)
    """The columns and fields that hold dates inside text, numbers or JSON."""
    pads: dict[str, Pad] = field(default_factory=dict)
    """The padding for each SERVER.TOOL."""
    server: str | None = None
    """The URL of a PostgreSQL server for the trials' databases."""


@immutable(kw_only=True)
class EnvironmentConfig:
    """The settings of environment.toml. `rules` applies to runs, and the rest to taking a slice."""

    rules: RestoreRules = field(default_factory=RestoreRules)
    as_of: str | None = None
    storage: str | None = None
    tables: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    """The schemas, tables and columns to leave out."""
    where: dict[str, str] = field(default_factory=dict)
    """A SQL condition that filters the rows, by table name."""
    windows: dict[str, int] = field(default_factory=dict)
    """The length in seconds of the time window on each TABLE.COLUMN."""
    links: dict[str, str] = field(default_factory=dict)
    """The foreign keys that the source does not declare."""
    people: dict[str, Mask] = field(default_factory=dict)
    """The masks that the user chose, which override the detected ones."""
    pseudonyms: bool = True


@immutable(kw_only=True)
class StoredEnvironment:
    """An environment as the store keeps it. The hash of this value is the environment's fingerprint."""

    rules: RestoreRules
    slice: Manifest | None = None
    recording: str | None = None
    """The hash of the recording's file."""


@immutable(kw_only=True)
class FrozenEnvironment:
    """The version of an environment that a run uses, and the run's shift of its dates."""

    name: str
    fingerprint: str
    shift: Shift = field(default_factory=Shift)
    has_slice: bool = False
    replayed: tuple[str, ...] = ()
    """The tool servers that the recording stands in for."""
    records: bool = False
    """Whether the run calls the real tool servers and records their replies."""
    now: str | None = None
    """The moment that the data was shifted to, in ISO 8601. RubyLab 0.2.0 stored none."""
    is_time_fixed: bool = False
    """Whether every trial's clock starts at `now`, however recent that is. It is set for the runs of a search."""

    def meets_real_clock(self, agent: Agent) -> bool:
        """Whether the agent has code, or a tool server that is not replayed, and so can learn the real time."""
        servers = (each for part in agent.stages_or_self for each in part.tools.items())
        return not agent.is_only_models or any(server.live or name not in self.replayed for name, server in servers)

    def is_behind(self, agent: Agent, real_time: float) -> bool:
        """Whether the run's time is so far behind the real one that its database needs a clock of its own."""
        if self.now is None or self.records:
            return False
        if self.is_time_fixed:
            return True
        tolerance = _CLOCK_TOLERANCE_FOR_PROGRAMS if self.meets_real_clock(agent) else _CLOCK_TOLERANCE
        return real_time - datetime.fromisoformat(self.now).timestamp() > tolerance

    @property
    def label(self) -> str:
        return f"{self.name}@{self.fingerprint[:8]}"


@immutable
class MissingData:
    """Data that a run on an environment needs and the workspace lacks, and how to get it."""

    problem: str
    fix: str


def has_namesake(table: Table, tables: Iterable[Table]) -> bool:
    """Whether another table's name differs from this one's only in letter case."""
    return any(other.name != table.name and other.name.casefold() == table.name.casefold() for other in tables)


def quoted(name: str) -> str:
    """Quotes a name for SQL."""
    return '"' + name.replace('"', '""') + '"'


def all_quoted(names: Iterable[str]) -> str:
    """Quotes names for SQL, and joins them with commas."""
    return ", ".join(map(quoted, names))


def named(name: str, known: dict[str, T], what: str) -> T:
    """Looks up a name that the user wrote. An exact match comes first, then a single case-insensitive match."""
    if name in known:
        return known[name]
    similar = [candidate for candidate in known if candidate.casefold() == name.casefold()]
    if len(similar) != 1:
        raise RubyLabError(f"there is no {what} '{name}'", fix=suggest(name, known))
    return known[similar[0]]


def column_named(name: str, tables: Iterable[Table]) -> tuple[Table, Column]:
    """Looks up a column that the user wrote as TABLE.COLUMN."""
    columns = {f"{table.name}.{column.name}": (table, column) for table in tables for column in table.columns}
    return named(name, columns, "column")
