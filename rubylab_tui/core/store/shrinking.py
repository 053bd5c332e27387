"""Gives the empty pages of the store's file back to the file system. All of this is particular to SQLite.

A new store is created so that its file can be cut a little at a time. An older store has to be rewritten once, which
also makes it one of the new kind. Each function here takes a connection that is in no transaction.
"""

import contextlib
import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, cast

from sqlalchemy import Connection

from rubylab_tui.core.store import sqlite

_PAGES_AT_A_TIME = 1000
# This is several times what one batch of a prune empties.
_STEPS_AFTER_A_BATCH = 4
_LOG_PATIENCE_MILLISECONDS = 100
_STEPS_BETWEEN_CHECKS = 100_000


class Space(NamedTuple):
    """How the bytes of the store's file are used."""

    used: int
    empty: int
    shrinks_in_steps: bool


def size_on_disk(folder: Path) -> int:
    """Returns the size of the store's file together with its write-ahead log."""
    size = 0
    for name in (sqlite.FILE_NAME, f"{sqlite.FILE_NAME}-wal"):
        with contextlib.suppress(FileNotFoundError):
            size += (folder / name).stat().st_size
    return size


def space(sql: Connection) -> Space:
    page_size, pages, empty_pages, auto_vacuum = (
        sql.exec_driver_sql(f"PRAGMA {name}").scalar_one()
        for name in ("page_size", "page_count", "freelist_count", "auto_vacuum")
    )
    return Space((pages - empty_pages) * page_size, empty_pages * page_size, shrinks_in_steps=bool(auto_vacuum))


def shrink_a_little(sql: Connection) -> Space:
    """Moves a few megabytes from the end of the file into its empty pages, in one short transaction."""
    # The pragma moves one page for each step of the statement, and only a script is run to its end.
    _driver(sql).executescript(f"PRAGMA incremental_vacuum({_PAGES_AT_A_TIME})")
    return space(sql)


def give_some_back(sql: Connection) -> bool:
    """Cuts the log, and the file by a limited amount. Returns False if the file can shrink only by a rewrite."""
    now = space(sql)
    for _ in range(_STEPS_AFTER_A_BATCH):
        if now.shrinks_in_steps and now.empty:
            now = shrink_a_little(sql)
    empty_log(sql)
    return now.shrinks_in_steps


def rewrite(sql: Connection, should_stop: Callable[[], bool]) -> str | None:
    """Rewrites the whole file without its empty pages, while other writers wait.

    Returns None once that is done. If it had to stop, nothing is changed, and it returns SQLite's name for the cause.
    """
    driver = _driver(sql)
    driver.set_progress_handler(should_stop, _STEPS_BETWEEN_CHECKS)
    try:
        sqlite.allow_shrinking(sql)
        driver.execute("VACUUM")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorname.startswith(("SQLITE_INTERRUPT", "SQLITE_FULL", "SQLITE_IOERR")):
            return error.sqlite_errorname
        raise
    finally:
        driver.set_progress_handler(None, 0)
    return None


def empty_log(sql: Connection) -> bool:
    """Copies the write-ahead log into the file and cuts both to size. Returns False if a reader was in the way."""
    # The first pass does the copying and holds up nobody. The second holds up writers, so it waits only briefly.
    sql.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)").all()
    sql.exec_driver_sql(f"PRAGMA busy_timeout = {_LOG_PATIENCE_MILLISECONDS}")
    try:
        is_busy, *_ = sql.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()
    finally:
        sql.exec_driver_sql(f"PRAGMA busy_timeout = {sqlite.BUSY_SECONDS * 1000}")
    return not is_busy


def _driver(sql: Connection) -> sqlite3.Connection:
    return cast(sqlite3.Connection, sql.connection.driver_connection)
