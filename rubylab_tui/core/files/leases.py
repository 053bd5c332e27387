"""Tells `prune` which files other processes may still need.

A process writes a blob some time before it commits the row that refers to it, and an open app can undo a deletion from
the trash. So each process holds a lease while it works in a folder. A file that was written or used after the oldest
live lease began is never pruned.
"""

import contextlib
import os
import uuid
from pathlib import Path
from typing import Self

from rubylab_tui.core.files.locks import FileLock

_SUFFIX = ".lease"


class Lease:
    """A locked, empty file whose time says when its holder began. It ends with the process, even after `kill -9`."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "locks" / f"{os.getpid()}-{uuid.uuid4().hex}{_SUFFIX}"
        self._lock: FileLock | None = None

    def take(self) -> Self:
        """Begins the lease. It does nothing in a folder that cannot be written, where no file can be added either."""
        with contextlib.suppress(OSError):
            self._path.parent.mkdir(exist_ok=True)
            while self._lock is None:
                lock = FileLock.create(self._path, 0o644)
                lock.acquire()
                # Before it was locked, the file looked like one that a crash had left, and may have been deleted.
                if self._path.exists():
                    self._lock = lock
                else:
                    lock.close()
        return self

    def close(self) -> None:
        if self._lock is not None:
            with contextlib.suppress(OSError):
                self._path.unlink()
            self._lock.close()
            self._lock = None


def live_leases(folder: Path) -> dict[Path, float]:
    """Returns when each live lease on the folder began. It deletes the files of those whose process has died."""
    live = {}
    for path in (folder / "locks").glob(f"*{_SUFFIX}"):
        try:
            began = path.stat().st_mtime
            with FileLock.open_existing(path) as lock:
                if lock.try_acquire(shared=True):
                    with contextlib.suppress(OSError):
                        path.unlink()
                    continue
        except FileNotFoundError:
            continue
        except PermissionError:
            # The file is another user's, and nothing shows that their process has ended.
            pass
        live[path] = began
    return live


def unused_before(folder: Path, cutoff: float) -> float:
    """Returns a time, no later than `cutoff`, such that no live process can rely on a file last used before it.

    The caller must hold a lease itself, which covers the processes that start after this call.
    """
    return min([cutoff, *live_leases(folder).values()])


def is_open_elsewhere(folder: Path) -> bool:
    """Tells whether another process holds a lease on the folder."""
    return any(not path.name.startswith(f"{os.getpid()}-") for path in live_leases(folder))
