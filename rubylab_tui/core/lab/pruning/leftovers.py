"""Finds and deletes the old files under .rubylab that are neither the store nor its blobs."""

import contextlib
import stat
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path

from rubylab_tui.core.domain.progress import report_progress
from rubylab_tui.core.domain.pruning import Part
from rubylab_tui.core.files.trees import walk
from rubylab_tui.core.sandbox import temp_folders

_DELETING = "deleting-"
_PATTERNS = {
    # These are the scratch folders of a slice, of an unpacked environment and of a prune, which a crash can leave.
    Part.LEFTOVERS: ("slicing-*", "unpacking", f"{_DELETING}*"),
    Part.TRASH: ("trash/*",),
    Part.BACKUPS: ("store.*.backup.sqlite",),
}


def size_of(path: Path) -> int:
    """Returns the bytes in a file, or in all the files of a folder. A link is not followed."""
    size = 0
    # Another process may remove a file meanwhile. The size is then that of the files counted so far.
    with contextlib.suppress(OSError):
        status = path.lstat()
        if not stat.S_ISDIR(status.st_mode):
            return status.st_size
        for _, inner in walk(path):
            if not stat.S_ISDIR(inner.st_mode):
                size += inner.st_size
    return size


def count_old_files(folder: Path, before: float, sizes: dict[Part, int], *, delete: bool) -> None:
    """Adds the trash, backups and scratch folders from before this time to `sizes`, and deletes them if asked to."""
    for part, patterns in _PATTERNS.items():
        for path in [path for pattern in patterns for path in _older(folder, pattern, before)]:
            report_progress(0, 1)
            sizes[part] += _delete(path, folder) if delete else size_of(path)


def _older(folder: Path, pattern: str, before: float) -> Iterator[Path]:
    for path in folder.glob(pattern):
        with contextlib.suppress(FileNotFoundError):
            # If the trash has been replaced by a link, what lies behind it is not RubyLab's to delete.
            is_inside = path.parent == folder or not path.parent.is_symlink()
            if is_inside and (path.lstat().st_mtime < before or path.name.startswith(_DELETING)):
                yield path


def _delete(path: Path, folder: Path) -> int:
    """Deletes a file or a folder, and returns the bytes that are really gone."""
    size = size_of(path)
    try:
        if path.is_symlink() or not path.is_dir():
            path.unlink()
            return size
        # The folder leaves its place in one step, so that a kill never leaves half of it for an undo to restore.
        aside = path.rename(folder / f"{_DELETING}{uuid.uuid4().hex}")
    except OSError:
        return 0
    with contextlib.suppress(OSError):
        temp_folders.remove(aside)
    return size - size_of(aside)


def delete_run_locks(folder: Path, run_ids: Iterable[int]) -> None:
    """Deletes the empty lock files of runs that no process will own again."""
    for run_id in run_ids:
        with contextlib.suppress(OSError):
            (folder / "locks" / str(run_id)).unlink()
