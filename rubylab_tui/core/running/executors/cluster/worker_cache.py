"""This machine's cache of the files that coordinators have uploaded. All its workers and runs share it."""

import contextlib
import platform
import time
from pathlib import Path

import platformdirs

from rubylab_tui.core.files.blobs import Blobs
from rubylab_tui.core.files.leases import Lease, unused_before


def _path() -> Path:
    return platformdirs.user_cache_path("rubylab") / "worker"


def cache_folder() -> Path:
    """Returns the cache's folder, which is made on first use."""
    folder = _path()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def cached_blobs() -> Blobs:
    return Blobs(cache_folder() / "blobs")


def prune_cache(seconds: float, *, delete: bool) -> tuple[str, int]:
    """Finds the files that no run has used for this long, and deletes them if asked to.

    Returns a name for the cache, which is the same for all the workers that share it, and the bytes of those files.
    """
    folder = _path()
    if not folder.is_dir():
        return "", 0
    blobs = cached_blobs()
    with contextlib.closing(Lease(folder).take()):
        before = unused_before(folder, time.time() - seconds)
        old = {name: status.st_size for name, status in blobs.listing().items() if status.st_mtime < before}
        size = sum(blobs.delete_if_unused(name, before) for name in old) if delete else sum(old.values())
    return f"{platform.node()}:{folder.resolve()}", size
