"""Holds what the store needs that is particular to SQLite. The queries in the other files are plain SQLAlchemy.

These depend on SQLite too: `read_only.py`, `shrinking.py`, `trace_space.py`, the `sqlite_` options in `tables.py`, and
the migrations.
"""

import sqlite3
import time
from pathlib import Path
from typing import Any

import sqlalchemy
from sqlalchemy import URL, ColumnElement, Connection, Engine, Insert, Table, event, func, insert, text
from sqlalchemy.exc import DBAPIError

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.files.locks import FileLock

FILE_NAME = "store.sqlite"
SHOWN_PATH = f".rubylab/{FILE_NAME}"
"""How an error names the store."""

BUSY_SECONDS = 60
"""How long to wait for another process to finish writing."""

ERRORS = (DBAPIError, sqlite3.Error)
"""The exceptions that `store_error` explains."""

IS_RUNNING = text("status = 'running'")
"""The condition of the indexes of running trials and runs. SQLite uses them only if a query has these exact words."""
IS_ERROR = text("status = 'error'")
"""The condition of the index of trials that ended in an error."""

_FIXES = {
    "SQLITE_FULL": "The disk is full: free some space. What was stored before is whole.",
    "SQLITE_IOERR": "The disk may be full: free some space. What was stored before is whole.",
    "SQLITE_CANTOPEN": "Check that you may read the files in the .rubylab folder.",
    "SQLITE_NOTADB": "Move the .rubylab folder away to start an empty store.",
    "SQLITE_CORRUPT": "Move the .rubylab folder away to start an empty store.",
}
_LOCK_PATIENCE_SECONDS = 0.5


def create_engine(path: Path) -> Engine:
    """Returns an engine whose commits survive a power cut. The caller starts each transaction with `begin`."""
    engine = sqlalchemy.create_engine(
        URL.create("sqlite", database=str(path)),
        # With no isolation level, the driver never begins a transaction by itself.
        connect_args={"timeout": BUSY_SECONDS, "isolation_level": None},
        # Connections are cheap, so a read never has to queue for one behind writes that wait for the lock.
        max_overflow=-1,
    )
    event.listen(engine, "connect", _make_durable)
    return engine


def _make_durable(connection: Any, _: object) -> None:
    # A result is shown as soon as it is committed, and it was paid for, so each commit must reach the disk.
    connection.cursor().execute("PRAGMA synchronous = FULL")


def use_write_ahead_log(sql: Connection) -> None:
    """Switches the file to WAL mode for good, so that readers and the writer never block each other."""
    sql.exec_driver_sql("PRAGMA journal_mode = WAL")


def allow_shrinking(sql: Connection) -> None:
    """Lets `shrinking.py` cut the file a little at a time. It applies to an empty file, or to one being rewritten."""
    sql.exec_driver_sql("PRAGMA auto_vacuum = INCREMENTAL")


def begin(sql: Connection, *, write: bool) -> None:
    """Begins a transaction."""
    # A write takes its lock at the start. If it asked only after reading, SQLite could refuse it without waiting.
    sql.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")


def data_version(sql: Connection) -> int:
    """Returns a number that changes when any other connection commits. It has no meaning on another connection."""
    return int(sql.exec_driver_sql("PRAGMA data_version").scalar_one())


def has_table(sql: Connection, name: str) -> bool:
    return sql.exec_driver_sql("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)).first() is not None


def back_up(sql: Connection, target: Path) -> None:
    """Writes a copy of the database to the target, replacing any file there."""
    target.unlink(missing_ok=True)
    # A copy of the file alone would miss the commits that are still in the log.
    sql.exec_driver_sql("VACUUM INTO ?", (str(target),))


def store_error(error: BaseException) -> RubyLabError:
    """Turns one of `ERRORS` into an error for the user, with a fix where one is known."""
    cause = error.driver_exception if isinstance(error, DBAPIError) else error
    # An extended code such as SQLITE_IOERR_WRITE starts with its primary code.
    code = "_".join(getattr(cause, "sqlite_errorname", "").split("_")[:2])
    return RubyLabError(f"the store failed: {cause}", where=SHOWN_PATH, fix=_FIXES.get(code, ""))


def insert_if_absent(table: Table) -> Insert:
    """Returns an INSERT that skips each row whose primary key is already there."""
    return insert(table).prefix_with("OR IGNORE")


def insert_text(table: Table, *, without: tuple[str, ...] = (), replace: bool = False) -> str:
    """Returns an INSERT as text for the driver, with a named parameter for each column.

    With `replace`, a new row takes the place of one that has the same primary key.
    """
    names = [column.name for column in table.columns if column.name not in without]
    parameters = ", ".join(f":{name}" for name in names)
    verb = "INSERT OR REPLACE" if replace else "INSERT"
    return f"{verb} INTO {table.name} ({', '.join(names)}) VALUES ({parameters})"


def total(column: ColumnElement[Any]) -> ColumnElement[float]:
    """Returns the sum of a column as a float. Unlike SUM, it is 0.0 and not NULL when there are no values."""
    return func.total(column)


def byte_length(text: ColumnElement[str]) -> ColumnElement[int]:
    """Returns the number of bytes in a text. SQLite's own `length` counts characters."""
    return func.length(sqlalchemy.cast(text, sqlalchemy.LargeBinary))


def fraction_true(condition: ColumnElement[bool]) -> ColumnElement[float]:
    """Returns the fraction of rows for which the condition holds. SQLite's booleans are the numbers 0 and 1."""
    return func.avg(condition)


def last_json_item(array: ColumnElement[str]) -> ColumnElement[str]:
    """Returns the last item of a JSON array, so that the whole array need not be loaded."""
    return func.json_extract(array, "$[#-1]")


def local_day(timestamp: ColumnElement[Any]) -> ColumnElement[str]:
    """Returns the date of a Unix time in this machine's time zone, as YYYY-MM-DD."""
    return func.date(timestamp, "unixepoch", "localtime")


class RunLock:
    """Marks this process as the owner of a run, which is the one that executes it.

    SQLite has no locks for an application to hold, so this is a lock on a file beside the store. The operating system
    releases it when the process dies, so a crash never leaves a run looking alive.
    """

    def __init__(self, folder: Path, run_id: int) -> None:
        self._path = folder / "locks" / str(run_id)
        self._run_id = run_id
        self._lock: FileLock | None = None

    def acquire(self) -> None:
        """Takes the lock. Raises `RubyLabError` if the run already has an owner."""
        self._path.parent.mkdir(exist_ok=True)
        # The file is world-readable, because every reader of the store must open it to see whether the run is live.
        lock = FileLock.create(self._path, 0o644)
        # `is_held` takes the lock for an instant, so one failed try does not prove that there is an owner.
        deadline = time.monotonic() + _LOCK_PATIENCE_SECONDS
        while not lock.try_acquire():
            if time.monotonic() > deadline:
                lock.close()
                raise RubyLabError(f"run {self._run_id} is already running")
            time.sleep(0.002)
        self._lock = lock

    def release(self) -> None:
        if self._lock is not None:
            self._lock.close()
            self._lock = None

    def is_held(self) -> bool:
        """Returns whether any process owns the run."""
        try:
            lock = FileLock.open_existing(self._path)
        except FileNotFoundError:
            return False
        except PermissionError:
            # Nothing shows that the owner has gone, so the stored status stands.
            return True
        with lock:
            # The lock is tried as shared, so two processes that check at once do not mistake each other for owners.
            return not lock.try_acquire(shared=True)
