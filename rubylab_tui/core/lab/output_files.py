"""Writes to a path that the user named, without losing a file that RubyLab did not write."""

import contextlib
import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.files.atomic import write_atomically
from rubylab_tui.core.files.blobs import hash_of
from rubylab_tui.core.workspace.root import Workspace
from rubylab_tui.core.workspace.trash import new_trash_folder


def write_output(workspace: Workspace, path: Path, content: bytes | Iterable[bytes]) -> Path | None:
    """Writes the file. If that replaces one of the user's, this first keeps a copy and returns where it is.

    A file is the user's unless it is exactly what this workspace last wrote at that path. So an export that was edited
    since is the user's, and so is any file in a fresh clone.
    """
    target = _ordinary_file(path)
    new_hash = hashlib.sha256()
    kept = None

    def pieces() -> Iterator[bytes]:
        nonlocal kept
        for piece in [content] if isinstance(content, bytes) else content:
            new_hash.update(piece)
            yield piece
        # Only now is it known whether the content differs, and the old file has not been replaced yet.
        kept = _keep_if_users(workspace, target, new_hash.hexdigest())

    write_atomically(path, pieces())
    _note_as_written(workspace, target, new_hash.hexdigest())
    return kept


def move_to_output(workspace: Workspace, finished: Path, path: Path) -> Path | None:
    """Does what `write_output` does, with content that is in a finished file in the same folder."""
    with finished.open("rb") as file:
        os.fsync(file.fileno())
    target, new_hash = _ordinary_file(path), hash_of(finished)
    kept = _keep_if_users(workspace, target, new_hash)
    finished.replace(target)
    _note_as_written(workspace, target, new_hash)
    return kept


def _ordinary_file(path: Path) -> Path:
    """Returns the file that writing to a path would replace or make."""
    target = Path(os.path.realpath(path))
    if os.path.lexists(target) and not target.is_file():
        raise RubyLabError("this is not an ordinary file", where=str(path), fix="Choose another name.")
    return target


def _keep_if_users(workspace: Workspace, target: Path, new_hash: str) -> Path | None:
    if os.path.lexists(target) and hash_of(target) not in (new_hash, _read_note(_note_about(workspace, target))):
        return _keep_copy(workspace, target)
    return None


def _note_about(workspace: Workspace, target: Path) -> Path:
    """Returns the file that holds the hash of what was last written at a path."""
    return workspace.private / "written" / hashlib.sha256(os.fsencode(target)).hexdigest()


def _note_as_written(workspace: Workspace, target: Path, new_hash: str) -> None:
    # Without the note, as in a read-only workspace, the only harm is a needless copy next time.
    with contextlib.suppress(RubyLabError):
        write_atomically(_note_about(workspace, target), new_hash.encode())


def _read_note(note: Path) -> str:
    try:
        return note.read_text(errors="replace")
    except OSError:
        return ""


def _keep_copy(workspace: Workspace, file: Path) -> Path:
    """Copies a file to the trash. If the trash cannot take it, the copy goes into a new folder beside the file."""
    with contextlib.suppress(OSError):
        return _copy_into(new_trash_folder(workspace), file)
    try:
        return _copy_into(Path(tempfile.mkdtemp(prefix="replaced-", dir=file.parent)), file)
    except OSError as error:
        problem = f"it was not replaced, because no copy of it could be kept: {error.strerror}"
        raise RubyLabError(problem, where=str(file), fix="Choose another name.") from None


def _copy_into(folder: Path, file: Path) -> Path:
    copy = folder / file.name
    try:
        shutil.copy2(file, copy)
        # The copy has to be on the disk before the original is replaced.
        with copy.open("rb") as written:
            os.fsync(written.fileno())
    except OSError:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    return copy
