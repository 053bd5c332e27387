"""Tells a screen whether anything has changed since it last read the workspace, at almost no cost."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from pathlib import Path

from rubylab_tui.core.files.stamps import Stamp, noting_reads, stamp_of
from rubylab_tui.core.lab.gates import Gates
from rubylab_tui.core.store.database import Store
from rubylab_tui.core.store.run_changes import RunsState, runs_state
from rubylab_tui.core.store.sqlite import RunLock
from rubylab_tui.core.workspace.root import SETTINGS_FILE, Workspace

# The folders of the files that screens list, and how many levels of each are looked at.
_FOLDERS = {"agents": 1, "suites": 2, "rubrics": 1, "environments": 2}
# Other files in those folders, such as attachments, can be many. One that a screen reads is watched for that reason.
_ENDINGS = (".toml", ".jsonl", ".json", ".md", ".py")


class Watch:
    """Watches the store, the locks of running runs and the workspace's files for one reader.

    With `follows_live_runs`, every commit to the store is a change. So is each second while a run is live, since a
    trial becomes stuck by staying silent. Without it, a run counts only when it starts, stops or is edited.
    """

    def __init__(self, workspace: Workspace, store: Store, gates: Gates, *, follows_live_runs: bool) -> None:
        self._root = workspace.root
        self._store = store
        self._gates = gates
        self._follows_live_runs = follows_live_runs
        self._runs = RunsState(-1, frozenset())
        self._runs_read_at: object = None
        self._seen: object = None
        self._files_read: dict[Path, Stamp] = {}
        self.has_live_runs = False

    @asynccontextmanager
    async def reading(self) -> AsyncIterator[None]:
        """Wraps a reading of the workspace. A change that is made during it counts as made after it."""
        self._seen, self._files_read = await self._state(), {}
        with noting_reads(self._files_read):
            yield

    async def has_changed(self) -> bool:
        """Returns whether the last reading may be out of date."""
        if await self._state() != self._seen:
            return True
        return any(stamp_of(path) != stamp for path, stamp in list(self._files_read.items()))

    async def _state(self) -> object:
        version = await self._store.version()
        if version != self._runs_read_at:
            self._runs = await self._store.read(runs_state)
            self._runs_read_at = version
        live, files = await asyncio.to_thread(lambda: (self._live_runs(), self._file_stamps()))
        self.has_live_runs = bool(live)
        progress = (version, int(time.monotonic()) if live else None) if self._follows_live_runs else None
        # Lists show the time of a run from today, and the date of an older one.
        today = time.localtime().tm_yday
        return self._runs, live, progress, files, self._gates.is_deciding, today

    def _live_runs(self) -> set[int]:
        """Returns the runs that have an owner. A process that dies leaves no sign in the store."""
        return {run_id for run_id in self._runs.running if RunLock(self._store.folder, run_id).is_held()}

    def _file_stamps(self) -> dict[Path, Stamp]:
        paths = [self._root / SETTINGS_FILE, self._root / ".env"]
        for name, levels in _FOLDERS.items():
            paths += _paths_in(self._root / name, levels)
        return {path: stamp_of(path) for path in paths}


def _paths_in(folder: Path, levels: int) -> Iterator[Path]:
    """Yields the watched files of a folder, and its subfolders with theirs if `levels` is more than 1."""
    try:
        with os.scandir(folder) as listing:
            entries = list(listing)
    except OSError:
        return
    for entry in entries:
        if levels > 1 and entry.is_dir():
            yield folder / entry.name
            yield from _paths_in(folder / entry.name, levels - 1)
        elif entry.name.endswith(_ENDINGS):
            yield folder / entry.name
