"""Records the paid calls that belong to no trial, so that those cut off by `kill -9` are not missing from usage.

A try, a question to a judge and a rewrite each add their calls to the ledger when they end. Until then, the calls are
listed in a small file that their process keeps locked. A file whose lock is free lists the calls of a dead process.
`sent_calls.py` does the same job for runs.
"""

import contextlib
import json
import os
import time
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sqlalchemy import insert, select

from rubylab_tui.core.domain.jsonable import to_jsonable
from rubylab_tui.core.domain.provider import Call
from rubylab_tui.core.files.locks import FileLock
from rubylab_tui.core.store import codecs
from rubylab_tui.core.store.database import Store, Transaction
from rubylab_tui.core.store.tables import calls
from rubylab_tui.core.store.writer import call_row

_SUFFIX = ".outside-calls"


@dataclass(frozen=True, slots=True, kw_only=True)
class Charge:
    """The calls of one piece of work outside a run, and whom they are charged to."""

    agent: str
    run_id: int | None
    """The record of the search that the calls were made for, if any."""
    at: float
    """When the work began. Its rows in the ledger have this time, which shows whether they have been added."""
    calls: tuple[Call, ...] = ()


class OutsideCalls:
    """Keeps the file of calls for one piece of work, and moves them to the ledger when the work ends."""

    def __init__(self, store: Store, agent: str, run_id: int | None = None) -> None:
        self._store = store
        self._charge = Charge(agent=agent, run_id=run_id, at=time.time())
        self._path = store.folder / "locks" / f"{uuid.uuid4().hex}{_SUFFIX}"
        self._lock: FileLock | None = None
        self._length = 0
        self._has_ended = False

    def note(self, so_far: Sequence[Call]) -> None:
        """Rewrites the file with the calls that the ledger should get if the process died now."""
        if self._has_ended:
            return
        listed = tuple(replace(call, extras=None) for call in so_far)
        # This is a single write, padded to the previous length, so a kill never leaves old and new content mixed.
        content = json.dumps(to_jsonable(replace(self._charge, calls=listed))).encode().ljust(self._length)
        self._length = len(content)
        # Errors are ignored, because the commit at the end will report a full disk.
        with contextlib.suppress(OSError):
            if self._lock is None:
                self._path.parent.mkdir(exist_ok=True)
                self._lock = FileLock.create(self._path, 0o644)
                self._lock.acquire()
            with self._path.open("r+b", buffering=0) as file:
                os.pwrite(file.fileno(), content, 0)

    async def record(self, paid: Sequence[Call]) -> None:
        """Adds the work's calls to the ledger. If that fails, the file stays, and they count as lost calls."""
        self.note(paid)
        self._has_ended = True
        try:
            await self._store.write(_record, replace(self._charge, calls=tuple(paid)))
            self._path.unlink(missing_ok=True)
        finally:
            if self._lock:
                self._lock.close()


def lost_charges(transaction: Transaction) -> list[Charge]:
    """Returns the calls of dead processes that the ledger lacks."""
    return [charge for _, charge in _of_dead_processes(transaction.folder) if _is_missing(transaction, charge)]


def record_lost_charges(transaction: Transaction) -> None:
    """Adds the calls of dead processes to the ledger."""
    for path, charge in _of_dead_processes(transaction.folder):
        if _is_missing(transaction, charge):
            # The file is left for a later transaction to delete, since this one may not commit.
            _insert(transaction, charge)
        else:
            with contextlib.suppress(OSError):
                path.unlink()


def _record(transaction: Transaction, charge: Charge) -> None:
    record_lost_charges(transaction)
    # If the caller was cancelled, it has released the file, and the line above has just added these calls.
    if _is_missing(transaction, charge):
        _insert(transaction, charge)


def _insert(transaction: Transaction, charge: Charge) -> None:
    rows = [call_row(call, agent=charge.agent, run_id=charge.run_id) | {"at": charge.at} for call in charge.calls]
    transaction.sql.execute(insert(calls), rows)


def _is_missing(transaction: Transaction, charge: Charge) -> bool:
    query = select(calls.c.id).filter_by(run_id=charge.run_id, position=None, at=charge.at).limit(1)
    return bool(charge.calls) and transaction.sql.execute(query).first() is None


def _of_dead_processes(folder: Path) -> Iterator[tuple[Path, Charge]]:
    for path in sorted((folder / "locks").glob(f"*{_SUFFIX}")):
        try:
            with FileLock.open_existing(path) as lock:
                if not lock.try_acquire(shared=True):
                    continue
                charge = codecs.typed(Charge, json.loads(path.read_text()))
        except (OSError, ValueError):
            # The work has just begun or ended, or the machine itself stopped before the file reached the disk.
            continue
        yield path, charge
