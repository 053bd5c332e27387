"""Says what a prune would free, and carries it out.

Every step leaves the workspace whole, so a prune can be cancelled or killed at any moment. The next one does the rest.
"""

import asyncio
import contextlib
import importlib
import shutil
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from typing import Any, TypeVar

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.progress import progress_held_at, report_progress
from rubylab_tui.core.domain.pruning import Part, Pruning, check_days
from rubylab_tui.core.domain.run import LOCAL
from rubylab_tui.core.environments.contents import require_extra
from rubylab_tui.core.files.leases import unused_before
from rubylab_tui.core.files.locks import FileLock
from rubylab_tui.core.lab.pruning import leftovers
from rubylab_tui.core.lab.pruning.store_file import Pacer, shrink
from rubylab_tui.core.lab.pruning.tally import Tally
from rubylab_tui.core.lab.pruning.unused_blobs import find_unused
from rubylab_tui.core.running.executors.cluster.worker_cache import prune_cache
from rubylab_tui.core.store import pruning, references, shared_traces, shrinking, trace_space
from rubylab_tui.core.store.database import Store, Transaction
from rubylab_tui.core.workspace.consent.asking import require_consent
from rubylab_tui.core.workspace.consent.uses import Use
from rubylab_tui.core.workspace.root import Workspace
from rubylab_tui.core.workspace.settings import load_settings

T = TypeVar("T")
_DAY = 86_400
_SWEEP_SECONDS = 2
# Removing traces gets at least this many times as long as looking for unused blobs.
_WORK_PER_SWEEP = 5
_LOCK_POLL_SECONDS = 0.1
_RUNS_AT_A_TIME = 20
_NEARLY_FULL_BYTES = 64 * 2**20
# The prune's own process has always been open for a moment, which needs no remark.
_NOTICEABLE_SECONDS = 30


class Pruner:
    """Frees disk space. Runs, outputs, verdicts and usage always stay."""

    def __init__(self, workspace: Workspace, store: Store) -> None:
        self._workspace = workspace
        self._store = store
        self._folder = store.folder

    @property
    def usual_cluster(self) -> str | None:
        """The address of the scheduler that rubylab.toml names, if it names one."""
        return load_settings(self._workspace).cluster.address

    async def preview(self, days: float, cluster: str | None = None) -> Pruning:
        """Works out what `prune` would free, and changes nothing."""
        return await self._go_through(Tally(days), cluster, delete=False)

    async def prune(
        self, days: float, cluster: str | None = None, on_stop: Callable[[Pruning], None] | None = None
    ) -> Pruning:
        """Frees what is older than this many days. `cluster` is a scheduler whose workers' caches to prune too.

        If the prune is cancelled or fails, `on_stop` is given what it had done by then.
        """
        self._store.check_writable()
        tally = Tally(check_days(days))
        try:
            async with self._only_prune():
                return await self._go_through(tally, cluster, delete=True)
        except BaseException:
            if on_stop:
                tally.measure_store(self._folder)
                on_stop(tally.as_stopped())
            raise

    @contextlib.asynccontextmanager
    async def _only_prune(self) -> AsyncIterator[None]:
        """Waits for any other prune to end, so that the two do not both count the same bytes."""
        with FileLock.open_folder(self._folder.resolve()) as lock:
            while not lock.try_acquire():
                await asyncio.sleep(_LOCK_POLL_SECONDS)
            yield

    async def _go_through(self, tally: Tally, cluster: str | None, *, delete: bool) -> Pruning:
        cutoff = time.time() - check_days(tally.days) * _DAY
        freed = tally.freed
        try:
            # This time is fixed before any reference is read. A blob that is not referred to by then is newer.
            before = await asyncio.to_thread(unused_before, self._folder, cutoff)
            tally.size = await asyncio.to_thread(leftovers.size_of, self._folder)
            tally.store_size = shrinking.size_on_disk(self._folder)
            # The files go first, because on a full disk the store needs some room before it can be changed.
            freed[Part.WORKER_CACHES], tally.notes = await self._worker_caches(
                tally.days * _DAY, cluster, delete=delete
            )
            await asyncio.to_thread(leftovers.count_old_files, self._folder, before, freed, delete=delete)
            choice = await self._store.read(pruning.choose_runs, cutoff)
            tally.kept = choice.kept
            traces = await self._traces_of(choice.to_prune)
            if delete:
                if shutil.disk_usage(self._folder).free < _NEARLY_FULL_BYTES:
                    await self._delete_blobs(before, tally)
                await self._remove_traces(traces, before, tally)
                await self._delete_documents()
                await self._delete_blobs(before, tally)
                tally.notes += await shrink(self._store)
                tally.measure_store(self._folder)
                await asyncio.to_thread(leftovers.delete_run_locks, self._folder, choice.to_prune)
            else:
                tally.runs = set(traces)
                freed[Part.FILES] = sum((await find_unused(self._workspace, self._store, before, set(traces))).values())
                freed[Part.STORE] = max(0, await self._store.read(_unused_bytes, list(traces)))
        except OSError as error:
            raise RubyLabError(f"pruning stopped: {error.strerror}", where=str(error.filename or "")) from None
        if cutoff - before > _NOTICEABLE_SECONDS:
            since = time.strftime("%Y-%m-%d %H:%M", time.localtime(before))
            tally.notes.append(
                f"Files and trash from after {since} stay, because RubyLab has been open here since then."
            )
        return tally.as_pruning(is_preview=not delete)

    async def _traces_of(self, run_ids: list[int]) -> dict[int, pruning.Traces]:
        """Measures the traces of each of these runs that has any."""

        def measure(transaction: Transaction, some: list[int]) -> dict[int, pruning.Traces]:
            return {run_id: pruning.traces_of(transaction, run_id) for run_id in some}

        measured: dict[int, pruning.Traces] = {}
        for start in range(0, len(run_ids), _RUNS_AT_A_TIME):
            report_progress(start, len(run_ids))
            measured |= await self._store.read(measure, run_ids[start : start + _RUNS_AT_A_TIME])
        return {run_id: traces for run_id, traces in measured.items() if traces.number or traces.size}

    async def _remove_traces(self, traces: dict[int, pruning.Traces], before: float, tally: Tally) -> None:
        """Removes the traces of these runs, and gives their space back as it goes."""
        total = sum(each.number for each in traces.values())
        pacer = Pacer()
        sweep_at = time.monotonic() + _SWEEP_SECONDS
        for group in pruning.in_groups(traces):
            starts = dict.fromkeys(group, 0)
            while starts:
                report_progress(tally.traces, total or 1)
                starts = await _to_its_end(self._remove_batch(starts, tally))
                await pacer.let_others_write()
                if (began := time.monotonic()) >= sweep_at:
                    # A large trace is in a blob. Finding the unused ones reads the whole store, so it is done seldom.
                    await self._delete_documents()
                    with progress_held_at(tally.traces, total or 1):
                        await self._delete_blobs(before, tally)
                    now = time.monotonic()
                    sweep_at = now + max(_SWEEP_SECONDS, (now - began) * _WORK_PER_SWEEP)

    async def _remove_batch(self, starts: dict[int, int], tally: Tally) -> dict[int, int]:
        """Removes some traces of these runs, and returns where the next batch of each unfinished one starts."""
        # The time is in whole seconds, as JSON and exports write it.
        batches = await self._store.write(pruning.remove_traces, starts, int(time.time()))
        tally.traces += sum(batch.number for batch in batches.values())
        tally.runs.update(run_id for run_id, batch in batches.items() if batch.number)
        tally.awaits_rewrite = not await self._store.outside_transaction(shrinking.give_some_back)
        return {run_id: each.next_start for run_id, each in batches.items() if each.next_start is not None}

    async def _delete_documents(self) -> None:
        # Looking first keeps the usual case, in which there is nothing to delete, from holding the write lock.
        if await self._store.read(references.unused_documents):
            await self._store.write(references.delete_unused_documents)
        if await self._store.read(shared_traces.unused_bytes):
            await self._store.write(shared_traces.delete_unused)

    async def _delete_blobs(self, before: float, tally: Tally) -> None:
        unused = await find_unused(self._workspace, self._store, before, ())

        def delete() -> None:
            for number, name in enumerate(unused):
                report_progress(number, len(unused))
                tally.freed[Part.FILES] += self._store.blobs.delete_if_unused(name, before)

        await asyncio.to_thread(delete)

    async def _worker_caches(self, seconds: float, cluster: str | None, *, delete: bool) -> tuple[int, list[str]]:
        """Returns the bytes of old files in this machine's cache and in the cluster's, and what went wrong."""
        caches: list[tuple[str, int]] = []
        failures: list[str] = []
        if cluster and cluster != LOCAL:
            require_extra("cluster", "a cluster")
            await asyncio.to_thread(require_consent, self._workspace, Use(cluster=cluster))
            # Dask is slow to import.
            remote: Any = await asyncio.to_thread(
                importlib.import_module, "rubylab_tui.core.running.executors.cluster.pruning"
            )
            caches, failures = await remote.prune_workers(self._workspace, cluster, seconds, delete=delete)
        caches.append(await asyncio.to_thread(prune_cache, seconds, delete=delete))
        # Workers on one machine share a cache. Each sees all of it in a preview, and only the first deletes any.
        sizes = [size for _, size in caches] if delete else dict(caches).values()
        return sum(sizes), failures


async def _to_its_end(work: Awaitable[T]) -> T:
    """Lets short work finish before a cancellation takes effect."""
    task = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        await asyncio.gather(task, return_exceptions=True)
        raise


def _unused_bytes(transaction: Transaction, pruned: Collection[int]) -> int:
    """Returns what the store's files hold that nothing would need if the traces of these runs were gone."""
    documents = sum(references.unused_documents(transaction).values()) + shared_traces.unused_bytes(transaction, pruned)
    empty = shrinking.size_on_disk(transaction.folder) - shrinking.space(transaction.sql).used
    return trace_space.bytes_freed(transaction, pruned) + documents + empty
