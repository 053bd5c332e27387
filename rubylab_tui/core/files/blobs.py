"""Files that are named by the hash of their content: case files, environments' data and large stored values."""

import contextlib
import hashlib
import os
import re
import uuid
from collections.abc import Callable
from pathlib import Path

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.values import digest
from rubylab_tui.core.files.atomic import write_atomically
from rubylab_tui.core.files.locks import FileLock

_INLINE_LENGTH = 128 * 2**10
# No JSON text starts with this, so a reference to a blob cannot be mistaken for a value.
REFERENCE_PREFIX = "@"
_BLOB_OR_PARTIAL = re.compile(r"[0-9a-f]{64}|\.[0-9a-f]+\.tmp")


class WrongHashError(ValueError):
    """A downloaded file does not have the hash that was expected."""


def hash_of(path: Path) -> str:
    """Returns the SHA-256 of a file's content, which is the name that it would have as a blob."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Blobs:
    """A collection of blobs. Each is written under a temporary name first, so a reader never sees half of one."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def path(self, name: str) -> Path:
        """Returns a local file with the blob's content, for a reader that needs a path. Do not write to it."""
        return self._folder / name

    def has(self, name: str) -> bool:
        """Tells whether the blob is there, and marks it as used now, which keeps it from `prune`. See `leases.py`."""
        path = self.path(name)
        try:
            with self._lock() as lock:
                lock.acquire(shared=True)
                os.utime(path)
        except OSError:
            # The blob is missing, or this user may only read it.
            return path.exists()
        return True

    def listing(self) -> dict[str, os.stat_result]:
        """Returns the status of each blob and each partly written one, by name. Its `st_mtime` is its last use."""
        found = {}
        with contextlib.suppress(FileNotFoundError), os.scandir(self._folder) as entries:
            for entry in entries:
                if _BLOB_OR_PARTIAL.fullmatch(entry.name):
                    with contextlib.suppress(FileNotFoundError):
                        found[entry.name] = entry.stat(follow_symlinks=False)
        return found

    def delete_if_unused(self, name: str, since: float) -> int:
        """Deletes a blob unless it has been used since this time. Returns the bytes that were freed."""
        path = self.path(name)
        # The slow work of freeing a large file waits until it is closed, which is after the lock has been released.
        with contextlib.suppress(FileNotFoundError), path.open("rb"), self._lock() as lock:
            lock.acquire()
            status = path.lstat()
            if status.st_mtime < since:
                path.unlink()
                return status.st_size
        return 0

    def _lock(self) -> FileLock:
        """Opens the lock that keeps a blob from being used between the check of its time and its deletion."""
        return FileLock.open_existing(self._folder)

    def size(self, name: str) -> int:
        return self.path(name).stat().st_size

    def read(self, name: str) -> bytes:
        return self.path(name).read_bytes()

    def add(self, content: bytes) -> str:
        """Stores the content if it is not there yet, and returns its name."""
        name = hashlib.sha256(content).hexdigest()
        # These writes are not synced to disk, so a power cut may have left a short file.
        if not self.has(name) or self.size(name) != len(content):
            partial = self._partial_file(uuid.uuid4().hex)
            partial.write_bytes(content)
            partial.replace(self.path(name))
        return name

    def add_download(self, name: str, download: Callable[[Path], object]) -> None:
        """Stores the file that `download` writes to the given path. Raises `WrongHashError` if its hash is wrong."""
        partial = self._partial_file(uuid.uuid4().hex)
        try:
            download(partial)
            if hash_of(partial) != name:
                raise WrongHashError(f"its hash is not {name}")
            partial.replace(self.path(name))
        finally:
            partial.unlink(missing_ok=True)

    def add_piece(self, upload: str, content: bytes, *, is_last: bool) -> None:
        """Appends a piece to the upload with this id. After the last piece, the whole is stored under its own hash."""
        partial = self._partial_file(digest(upload))
        with partial.open("ab") as file:
            file.write(content)
        if is_last:
            partial.replace(self.path(hash_of(partial)))

    def _partial_file(self, label: str) -> Path:
        self._folder.mkdir(parents=True, exist_ok=True)
        return self._folder / f".{label}.tmp"

    def pack(self, json_text: str) -> str:
        """Returns what a database column holds for this JSON: the text itself, or a reference if the text is long."""
        if len(json_text) <= _INLINE_LENGTH:
            return json_text
        name = digest(json_text)
        if not self.has(name):
            write_atomically(self.path(name), json_text.encode())
        return REFERENCE_PREFIX + name

    def unpack(self, packed: str) -> str:
        """Returns the JSON text that `pack` was given."""
        if not packed.startswith(REFERENCE_PREFIX):
            return packed
        path = self.path(packed.removeprefix(REFERENCE_PREFIX))
        try:
            return path.read_text(encoding="utf-8")
        except OSError as error:
            fix = "Copy the whole .rubylab folder when you move a workspace."
            raise RubyLabError(f"cannot be read: {error.strerror}", where=str(path), fix=fix) from None
