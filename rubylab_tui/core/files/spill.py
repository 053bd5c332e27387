"""Keeps large values in a temporary file, so that a collection of them does not fill the memory.

The file has no name. So nothing else can change it, and the system frees it however the process ends.
"""

import os
import pickle
import tempfile
import weakref
from typing import IO, Any, Generic, TypeVar

from rubylab_tui.core.domain.immutable import immutable

T = TypeVar("T")

_SMALL_SIZE = 1000
_SIZE_IN_MEMORY = 2 * 2**20
# Many systems keep /tmp in memory, and this folder on disk.
_FOLDER_ON_DISK = "/var/tmp"


@immutable
class Spilled(Generic[T]):
    """The place of one value in a `Spill`. Any thread may load it."""

    spill: "Spill"
    start: int
    size: int

    def load(self) -> T:
        """Reads the value. Each call makes a new copy."""
        value: T = pickle.loads(self.spill.read(self.start, self.size))
        return value


def loaded(value: T | Spilled[T]) -> T:
    """Returns the value that `Spill.keep` or `Spill.put` was given."""
    return value.load() if isinstance(value, Spilled) else value


def spilled_size(value: object) -> int:
    """Returns the bytes that `loaded` would read for this value."""
    return value.size if isinstance(value, Spilled) else 0


class Spill:
    """A temporary file for the large values of one collection, which one thread fills.

    The first values stay in memory, so a small collection makes no file. The file lasts while a value refers to it.
    """

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._end = 0
        self._size_offered = 0
        self._has_failed = False

    def takes(self, size: int) -> bool:
        """Counts a value of about this many characters, and tells whether it belongs in the file."""
        if size <= _SMALL_SIZE:
            return False
        self._size_offered += size
        return self._size_offered > _SIZE_IN_MEMORY

    def keep(self, value: T, size: int) -> T | Spilled[T]:
        """Returns the value itself or its place in the file, as `takes` decides."""
        return self.put(value) if self.takes(size) else value

    def put(self, value: T) -> T | Spilled[T]:
        """Moves a value to the file and returns its place. A small value is returned as it is.

        So is any value once the file cannot be written. It may be a paid answer, which a full disk must not lose.
        """
        if self._has_failed or len(content := pickle.dumps(value, pickle.HIGHEST_PROTOCOL)) <= _SMALL_SIZE:
            return value
        start = self._end
        try:
            file = self._file or self._open()
            while self._end < start + len(content):
                self._end += os.pwrite(file.fileno(), content[self._end - start :], self._end)
        except OSError:
            self._has_failed = True
            return value
        return Spilled(self, start, len(content))

    def read(self, start: int, size: int) -> bytes:
        assert self._file is not None
        return os.pread(self._file.fileno(), size, start)

    def _open(self) -> IO[Any]:
        self._file = tempfile.TemporaryFile(buffering=0, dir=_folder())  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        return self._file


def _folder() -> str:
    if "TMPDIR" not in os.environ and os.access(_FOLDER_ON_DISK, os.W_OK | os.X_OK):
        return _FOLDER_ON_DISK
    return tempfile.gettempdir()
