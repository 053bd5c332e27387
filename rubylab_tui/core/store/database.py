"""Opens the store, and runs each query or change in a transaction of its own.

A transaction runs on a worker thread from start to end, so neither SQLite nor the decoding of many rows holds up the
caller's event loop.
"""

import asyncio
import contextvars
import json
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from sqlalchemy import Connection

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.values import Json
from rubylab_tui.core.files.atomic import ReadOnlyError
from rubylab_tui.core.files.blobs import Blobs
from rubylab_tui.core.files.leases import Lease
from rubylab_tui.core.store import sqlite
from rubylab_tui.core.store.read_only import ReadOnlyDatabase, can_be_written
from rubylab_tui.core.store.trace_compression import PREFIX, TraceReader
from rubylab_tui.core.store.versions import bring_up_to_date

P = ParamSpec("P")
T = TypeVar("T")
# Threads start only when they are needed. With this many, a read does not queue behind writes that wait for the lock.
_MOST_THREADS = 256


@immutable
class Transaction:
    """An open transaction, with the store's folder and blobs. Every query and change is given one."""

    sql: Connection
    folder: Path
    blobs: Blobs
    on_failure: ExitStack
    """Callbacks that run if the transaction does not commit, to undo what a rollback cannot, such as taking a lock."""
    traces: TraceReader

    def unpack(self, packed: str) -> Json:
        """Returns the JSON value in a column, which may be inline, in a blob, or compressed."""
        return json.loads(self.text_of(packed))

    def text_of(self, packed: str) -> str:
        """Returns the value in a column as JSON text."""
        return self.traces.text(packed).decode() if packed.startswith(PREFIX) else self.blobs.unpack(packed)


class Store:
    """One event loop's connections to the store. A thread with its own loop needs its own `Store`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.blobs = Blobs(folder / "blobs")
        self._lease = Lease(folder)
        self._path = folder / sqlite.FILE_NAME
        self._engine = sqlite.create_engine(self._path)
        self._threads = ThreadPoolExecutor(_MOST_THREADS, thread_name_prefix="store")
        self._under_way: set[asyncio.Future[Any]] = set()
        # SQLite counts changes for each connection, so `version` always asks on the same one.
        self._watching: Connection | None = None
        self._watching_lock = threading.Lock()
        self._read_only = None if can_be_written(self._path) else ReadOnlyDatabase(self._path, sqlite.BUSY_SECONDS)

    async def open(self) -> None:
        """Creates the store, or migrates an older one. A read-only store is left as it is."""
        if not self._read_only:
            self._lease.take()
            await self._in_thread(lambda sql: bring_up_to_date(sql, self._path))

    def check_writable(self) -> None:
        """Raises `ReadOnlyError` unless the store can be written. Call it before any work that costs money."""
        if self._read_only:
            raise ReadOnlyError(self.folder)

    async def close(self) -> None:
        """Waits for the transactions that are under way, then closes the connections."""
        await asyncio.gather(*self._under_way, return_exceptions=True)
        self._threads.shutdown()
        if self._watching:
            self._watching.close()
        self._engine.dispose()
        self._lease.close()
        if self._read_only:
            self._read_only.close()

    async def read(self, query: Callable[Concatenate[Transaction, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Returns `query(transaction, ...)`. The query sees the store as it was at one moment."""
        # A long query can call `report_progress`, which needs the caller's context.
        run = contextvars.copy_context().run
        return await self._transact(lambda transaction: run(query, transaction, *args, **kwargs), write=False)

    def read_on_this_thread(
        self, query: Callable[Concatenate[Transaction, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Does what `read` does, for work that is already off the event loop."""
        return self._on_connection(self._as_transaction(lambda each: query(each, *args, **kwargs), write=False))

    async def write(self, change: Callable[Concatenate[Transaction, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Returns `change(transaction, ...)` once it is committed. If it raises, nothing is changed."""
        self.check_writable()
        return await self._transact(lambda transaction: change(transaction, *args, **kwargs), write=True)

    async def version(self) -> object:
        """Returns a value that changes with each commit of any process. It reads no table."""
        return self._read_only.version() if self._read_only else await self._in_thread(self._data_version)

    def _data_version(self, _: Connection) -> int:
        with self._watching_lock:
            self._watching = self._watching or self._engine.connect()
            return sqlite.data_version(self._watching)

    async def outside_transaction(self, work: Callable[[Connection], T]) -> T:
        """Returns `work(connection)`, for upkeep that the database does not allow inside a transaction."""
        self.check_writable()
        return await self._in_thread(work)

    async def _transact(self, work: Callable[[Transaction], T], *, write: bool) -> T:
        return await self._in_thread(self._as_transaction(work, write=write))

    def _as_transaction(self, work: Callable[[Transaction], T], *, write: bool) -> Callable[[Connection], T]:
        def transact(sql: Connection) -> T:
            sqlite.begin(sql, write=write)
            with ExitStack() as on_failure:
                value = work(Transaction(sql, self.folder, self.blobs, on_failure, TraceReader(sql, self.blobs)))
                sql.commit()
                on_failure.pop_all()
            return value

        return transact

    async def _in_thread(self, work: Callable[[Connection], T]) -> T:
        """Runs the work to its end, even if the caller is cancelled."""
        # Closing a screen cancels its workers, and `close` must still wait for their transactions.
        future = asyncio.get_running_loop().run_in_executor(self._threads, self._on_connection, work)
        self._under_way.add(future)
        future.add_done_callback(self._under_way.discard)
        return await asyncio.shield(future)

    def _on_connection(self, work: Callable[[Connection], T]) -> T:
        try:
            if self._read_only:
                return self._read_only.read(work)
            with self._engine.connect() as connection:
                return work(connection)
        except sqlite.ERRORS as error:
            raise sqlite.store_error(error) from None
