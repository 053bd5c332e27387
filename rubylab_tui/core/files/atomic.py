"""Writes a file so that a reader never sees half of it."""

import errno
import os
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from rubylab_tui.core.domain.errors import RubyLabError

_BUFFER_BYTES = 2**18
NOT_ALLOWED = (errno.EROFS, errno.EACCES, errno.EPERM)
"""The error numbers which mean that a place is read-only for this user."""


class ReadOnlyError(RubyLabError):
    """A change was asked for in a place that this user can only read."""

    def __init__(self, path: Path) -> None:
        fix = "Get permission to write there, or work in a writable folder."
        super().__init__("cannot be written, because it is read-only", where=str(path), fix=fix)


def write_atomically(path: Path, content: bytes | Iterable[bytes], *, mode: int | None = None) -> None:
    """Replaces a file's content in one step. The file keeps its permissions unless `mode` is given."""
    with replacing(path, mode=mode) as file:
        file.writelines([content] if isinstance(content, bytes) else content)


@contextmanager
def replacing(path: Path, *, mode: int | None = None, check: Callable[[], None] | None = None) -> Iterator[BinaryIO]:
    """Yields a new file that takes the place of `path` in one step, unless the block raises.

    `check` is called at the last moment before that step, and can raise to prevent it.
    """
    # Resolving first means that a link stays a link, and the file behind it is what gets replaced.
    target = path.resolve()
    temporary = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        if mode is None and target.exists():
            mode = target.stat().st_mode
        # The permissions are set before the content is written, since that may be a secret.
        temporary.touch()
        if mode is not None:
            temporary.chmod(mode)
        with temporary.open("wb", _BUFFER_BYTES) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if check:
            check()
        temporary.replace(target)
    except BaseException as error:
        if not isinstance(error, OSError):
            raise
        if error.errno in NOT_ALLOWED:
            raise ReadOnlyError(path) from None
        raise RubyLabError(f"cannot be written: {error.strerror}", where=str(path)) from None
    finally:
        with suppress(OSError):
            temporary.unlink()
