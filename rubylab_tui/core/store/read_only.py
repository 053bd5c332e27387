"""Reads a store that this process cannot write to.

SQLite reads a database in WAL mode through two more files, `-wal` and `-shm`, which it normally creates. In a
read-only folder it cannot. So each read checks which of those files exist, and opens the database accordingly.
"""

import os
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TypeVar

from sqlalchemy import Connection, NullPool, create_engine

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.store import versions

T = TypeVar("T")
_MAX_TRIES = 10
_COMMIT_SECONDS = 2


def can_be_written(database: Path) -> bool:
    """Returns whether this process may write to the store's folder, and to the database's files that exist."""
    files = (database.with_name(database.name + ending) for ending in ("", "-wal", "-shm"))
    return os.access(database.parent, os.W_OK) and all(
        os.access(file, os.W_OK) or not os.access(file, os.F_OK) for file in files
    )


@immutable
class _Files:
    """The state of a database's files at one moment, which shows whether anything has written to them since."""

    database: tuple[int, ...] | None
    """The `_stamp` of the main file."""
    log: tuple[int, ...] | None
    """The `_stamp` of the `-wal` file."""
    has_index: bool
    """Whether the `-shm` file exists."""

    @classmethod
    def of(cls, database: Path) -> "_Files":
        return cls(_stamp(database), _stamp(Path(f"{database}-wal")), _stamp(Path(f"{database}-shm")) is not None)

    @property
    def can_be_locked(self) -> bool:
        """Whether SQLite's own locks keep a reader safe from a writer."""
        return self.log is not None and self.has_index


def _stamp(path: Path) -> tuple[int, ...] | None:
    """Returns a value that changes whenever the file is written, or None if the file is missing."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    except OSError as error:
        fix = "Ask its owner to let you read the .rubylab folder."
        raise RubyLabError(f"cannot be read: {error.strerror}", where=str(path), fix=fix) from None
    return status.st_ino, status.st_size, status.st_mtime_ns


class ReadOnlyDatabase:
    """Runs queries on a store, one at a time and from any thread, and changes nothing in the store's folder."""

    def __init__(self, path: Path, busy_seconds: float) -> None:
        self._path = path
        self._busy_seconds = busy_seconds
        self._lock = threading.Lock()
        self._files = _Files(None, None, has_index=False)
        # A connection that stayed open would not notice a writer that arrives later.
        self._engine = create_engine("sqlite://", creator=self._connect, poolclass=NullPool)
        self._copy: Connection | None = None
        """A temporary, migrated copy that is read in place of a store that is missing or in an older format."""
        self._files_when_copied: _Files | None = None

    def read(self, query: Callable[[Connection], T]) -> T:
        """Returns the query's result. The query is run again if the files changed while they could not be locked."""
        with self._lock:
            for _ in range(_MAX_TRIES):
                self._files = _Files.of(self._path)
                try:
                    value = self._read_once(query)
                except Exception:
                    # A file that changes in the middle of a read can cause any error at all.
                    if _Files.of(self._path) == self._files:
                        raise
                else:
                    if self._files.can_be_locked or _Files.of(self._path) == self._files:
                        return value
        raise RubyLabError("the store kept changing while it was read", where=str(self._path), fix="Try again.")

    def version(self) -> object:
        """Returns a value that changes when the store does."""
        files = _Files.of(self._path)
        # A commit is written a moment before readers can see it, so the value keeps changing for that long.
        is_recent = files.log is not None and abs(time.time() - files.log[-1] / 1e9) < _COMMIT_SECONDS
        return files, time.monotonic() if is_recent else None

    def close(self) -> None:
        self._files_when_copied = None
        if self._copy is not None:
            self._copy.close()
            self._copy = None

    def _read_once(self, query: Callable[[Connection], T]) -> T:
        if self._files_when_copied != self._files:
            self.close()
            if self._files.database is not None:
                with self._engine.connect() as sql:
                    if versions.is_current(sql):
                        return query(sql)
            self._make_copy()
        assert self._copy is not None
        try:
            return query(self._copy)
        finally:
            self._copy.rollback()

    def _connect(self) -> sqlite3.Connection:
        if self._files.can_be_locked:
            return self._open("mode=ro")
        if self._files.log is None:
            # Every commit is in the main file. With `immutable`, SQLite does not try to create the other two.
            return self._open("mode=ro&immutable=1")
        # The log has commits that `immutable` would miss. In exclusive mode, SQLite builds the log's index in memory
        # instead of in `-shm`. The `unix-none` VFS lets it do so without taking a real lock.
        connection = self._open("mode=ro&vfs=unix-none")
        connection.execute("PRAGMA locking_mode = EXCLUSIVE")
        return connection

    def _open(self, options: str) -> sqlite3.Connection:
        address = f"{self._path.as_uri()}?{options}"
        return sqlite3.connect(address, uri=True, timeout=self._busy_seconds, isolation_level=None)

    def _make_copy(self) -> None:
        """Copies the store into a temporary database, and migrates the copy."""
        # A database with no name is private. It stays in memory until it is large, and is deleted when it is closed.
        copy = sqlite3.connect("", isolation_level=None, check_same_thread=False)
        self._copy = create_engine("sqlite://", creator=lambda: copy, poolclass=NullPool).connect()
        if self._files.database is not None:
            with closing(self._connect()) as original:
                original.backup(copy)
        versions.migrate(self._copy, self._path.parent, backup_beside=None)
        self._files_when_copied = self._files
