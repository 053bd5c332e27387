"""Locks between processes. The operating system releases a lock when its holder dies, so none is ever left stale."""

import fcntl
import os
from pathlib import Path
from typing import Self


class FileLock:
    """An open file or folder that can be locked. Closing it releases the lock.

    Opening takes no lock. Many holders may have a shared lock at once, and an exclusive lock shuts out all others.
    """

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    @classmethod
    def create(cls, path: Path, mode: int) -> Self:
        """Opens a lock file, and creates it with these permissions if it does not exist."""
        return cls(os.open(path, os.O_RDWR | os.O_CREAT, mode))

    @classmethod
    def open_existing(cls, path: Path) -> Self:
        """Opens a lock file without needing permission to write it."""
        return cls(os.open(path, os.O_RDONLY))

    @classmethod
    def open_folder(cls, path: Path) -> Self:
        """Opens a folder to lock it. Raises `OSError` for a link, which could lead anywhere."""
        return cls(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_DIRECTORY))

    @property
    def file_owner(self) -> int:
        """The id of the user who owns the open file or folder."""
        return os.fstat(self._descriptor).st_uid

    def acquire(self, *, shared: bool = False) -> None:
        """Takes the lock, and blocks the thread until it is free."""
        fcntl.flock(self._descriptor, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)

    def try_acquire(self, *, shared: bool = False) -> bool:
        """Takes the lock if it is free, and returns whether it succeeded."""
        kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        try:
            fcntl.flock(self._descriptor, kind | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def close(self) -> None:
        os.close(self._descriptor)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
