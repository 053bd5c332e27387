"""Packs a run or an experiment into one file, and unpacks a colleague's."""

import asyncio
import contextlib
import functools
import os
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.labels import Labels
from rubylab_tui.core.domain.progress import report_progress
from rubylab_tui.core.domain.run import Run
from rubylab_tui.core.lab.history import History
from rubylab_tui.core.lab.output_files import move_to_output
from rubylab_tui.core.lab.packs.archive import BadPackError, PackReader, TooLargeError, blob_member, open_pack
from rubylab_tui.core.lab.packs.checking import CheckedPack, check_pack, reading
from rubylab_tui.core.lab.packs.writing import write_pack
from rubylab_tui.core.lab.reviews import Reviews
from rubylab_tui.core.lab.suites import Suites
from rubylab_tui.core.store import unpacking
from rubylab_tui.core.store.database import Store
from rubylab_tui.core.workspace.known_secrets import env_files
from rubylab_tui.core.workspace.root import SETTINGS_FILE, Workspace

_OWN_FOLDERS = ("agents", "suites", "environments", ".rubylab")


@immutable(kw_only=True)
class Packed:
    """What `Packs.pack` wrote."""

    runs: list[int]
    size: int
    notes: list[str]
    """Sentences about anything that was left out or changed."""
    kept_copy: Path | None
    """Where a copy is kept of the user's file that the pack replaced."""


@immutable(kw_only=True)
class UnpackedPack:
    """What a pack's runs are in this workspace."""

    runs: list[Run]
    """All of them, including those that were here already."""
    added: list[int]
    updated: list[int]
    """The runs of an earlier pack that gained results, labels or a gate's result."""
    restored: list[int]
    """The runs of an earlier pack that had been pruned here, and that got traces back."""
    still_pruned: list[int]
    """The workspace's own runs that have been pruned since the pack was made. A pack never changes those."""
    experiment: int | None
    environment: str | None
    """The name here of the pack's environment, if it has one."""


class Packs:
    """Moves runs between workspaces."""

    def __init__(self, workspace: Workspace, store: Store, history: History, reviews: Reviews) -> None:
        self._workspace = workspace
        self._store = store
        self._history = history
        self._reviews = reviews

    async def pack(
        self,
        run_id: int,
        path: Path,
        *,
        as_experiment: bool = False,
        with_environment: bool = False,
        force: bool = False,
    ) -> Packed:
        """Writes a run, or its whole experiment, to a file. Replacing a file that a suite needs requires `force`."""
        self.check_output(path, force=force)
        runs = await self._history.experiment_runs(run_id) if as_experiment else [await self._history.run(run_id)]
        labels = {run.id: self._reviews.labels(run) for run in runs}
        # This takes seconds, and would freeze the screens. So it gets a thread, with a connection of its own.
        return await asyncio.to_thread(lambda: asyncio.run(self._write(labels, path, with_environment)))

    def check_output(self, path: Path, *, force: bool = False) -> None:
        """Raises `RubyLabError` if a pack at this path would be in the way of the workspace's own files."""
        root, target = self._workspace.root, Path(os.path.realpath(path))
        own = [root / SETTINGS_FILE, *env_files(self._workspace), *(root / name for name in _OWN_FOLDERS)]
        if any(target.is_relative_to(each.resolve()) for each in own):
            raise RubyLabError("the workspace keeps its own files here", where=str(path), fix="Choose another place.")
        if target.exists() and not target.is_file():
            raise RubyLabError("this is not an ordinary file", where=str(path), fix="Choose another name.")
        if not force:
            Suites(self._workspace).check_not_needed(path)

    async def _write(self, labels: dict[int, Labels], path: Path, with_environment: bool) -> Packed:
        workspace = self._workspace
        partial = Path(os.path.realpath(path)).with_name(f".{uuid.uuid4().hex}.tmp")
        store = Store(workspace.private)
        try:
            partial.parent.mkdir(parents=True, exist_ok=True)
            notes = await store.read(write_pack, workspace, labels, partial, with_environment=with_environment)
            # Whoever packs can still do something about a file that would be refused, and their colleague cannot.
            with reading("its manifest"), open_pack(partial) as reader:
                check_pack(workspace, reader, path.name, None)
            # This is the last moment at which a user who has cancelled gets no file.
            report_progress(1, 1)
            size = partial.stat().st_size
            return Packed(runs=list(labels), size=size, notes=notes, kept_copy=move_to_output(workspace, partial, path))
        except BadPackError as error:
            fix = error.fix if isinstance(error, TooLargeError) else ""
            raise RubyLabError(f"this pack was not written, because {error}", where=str(path), fix=fix) from None
        except OSError as error:
            raise RubyLabError(f"cannot be written: {error.strerror}", where=str(path)) from None
        finally:
            with contextlib.suppress(OSError):
                partial.unlink()
            await store.close()

    async def unpack(self, path: Path) -> UnpackedPack:
        """Adds a pack's runs to the store. If the file has any fault, this raises and nothing has changed."""
        self._store.check_writable()
        workspace = self._workspace
        environment = None
        with _refusing(path), contextlib.ExitStack() as opened:
            with reading("its manifest"):
                reader = await asyncio.to_thread(opened.enter_context, open_pack(path))
            # The file has no name, so nothing is left of it even if this process is killed.
            spool = opened.enter_context(tempfile.TemporaryFile(dir=workspace.private))
            pack = await asyncio.to_thread(check_pack, workspace, reader, path.name, spool)
            is_own = await self._store.read(unpacking.are_all_own, pack.runs)
            if not is_own:
                await asyncio.to_thread(self._copy_blobs, reader, pack)
            stored = await self._store.write(unpacking.store_unpacked, pack.runs, pack.is_experiment)
            if pack.environment and not is_own:
                from rubylab_tui.core.lab.packs.environments import install_environment

                environment = await asyncio.to_thread(install_environment, workspace, reader, pack.environment)
        return UnpackedPack(
            runs=[await self._history.run(run_id) for run_id in stored.runs],
            added=stored.added,
            updated=stored.updated,
            restored=stored.restored,
            still_pruned=stored.still_pruned,
            experiment=stored.experiment,
            environment=environment,
        )

    def _copy_blobs(self, reader: PackReader, pack: CheckedPack) -> None:
        def copy(name: str, target: Path) -> None:
            with target.open("wb") as file:
                file.writelines(reader.pieces(blob_member(name)))

        for name in pack.blobs:
            if not self._store.blobs.has(name):
                self._store.blobs.add_download(name, functools.partial(copy, name))


@contextlib.contextmanager
def _refusing(path: Path) -> Iterator[None]:
    try:
        yield
    except BadPackError as error:
        raise RubyLabError(f"nothing was unpacked, because {error}", where=str(path), fix=error.fix) from None
    except OSError as error:
        raise RubyLabError(error.strerror or str(error), where=str(error.filename or path)) from None
