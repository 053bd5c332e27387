"""Tells whether files have changed, without reading them."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

Stamp = tuple[int, int, int, int] | None
"""A value that changes when a file is written, replaced or given other permissions. It is None if there is no file."""

_reads: ContextVar[dict[Path, Stamp] | None] = ContextVar("reads", default=None)


def stamp_of(path: Path) -> Stamp:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def note_read(path: Path) -> None:
    """Says that a file is about to be read. It does nothing outside `noting_reads`."""
    if (reads := _reads.get()) is not None:
        reads.setdefault(path, stamp_of(path))


@contextmanager
def noting_reads(reads: dict[Path, Stamp]) -> Iterator[None]:
    """Adds to `reads` each file that the block reads, with the stamp that it had just before."""
    token = _reads.set(reads)
    try:
        yield
    finally:
        _reads.reset(token)
