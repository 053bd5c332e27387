"""The functions that the coordinator calls on a worker. Dask runs them on the worker's own event loop."""

import asyncio
from collections.abc import Collection, Sequence
from typing import Any

from rubylab_tui.core.domain.attempt import AgentRequest
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.files.leases import Lease
from rubylab_tui.core.running.executors.cluster import worker_cache
from rubylab_tui.core.running.executors.cluster.messages import (
    AttemptUpdate,
    FilePiece,
    NotOpenError,
    OpenRun,
    RemoteError,
)
from rubylab_tui.core.running.executors.cluster.worker_cache import cached_blobs
from rubylab_tui.core.running.executors.cluster.worker_run import WorkerRun

_OPEN_RUNS: dict[str, WorkerRun] = {}
_LEASES: dict[str, Lease] = {}


async def missing_blobs(run_name: str, hashes: Collection[str]) -> list[str]:
    """Returns the hashes that this worker's cache lacks. The others are safe from `prune` until the run is closed."""
    if run_name not in _LEASES:
        _LEASES[run_name] = Lease(worker_cache.cache_folder()).take()
    blobs = cached_blobs()
    return await asyncio.to_thread(lambda: [name for name in hashes if not blobs.has(name)])


async def receive_blobs(upload_id: str, pieces: Sequence[FilePiece]) -> None:
    """Adds pieces of blobs to the cache. `upload_id` keeps two uploads of the same blob apart."""
    blobs = cached_blobs()

    def write() -> None:
        for name, content, is_last in pieces:
            blobs.add_piece(f"{upload_id} {name}", content, is_last=is_last)

    await asyncio.to_thread(write)


async def open_run(request: OpenRun, dask_worker: Any) -> dict[str, list[str]] | RemoteError:
    """Prepares for a run, and returns each server's tool names. Dask passes `dask_worker` by its name."""
    run = WorkerRun(request, dask_worker.log_event, on_lease_expired=lambda: close_run(request.name))
    try:
        tool_names = await run.open()
    except RubyLabError as error:
        await run.close()
        await close_run(request.name)
        return RemoteError.of(error)
    _OPEN_RUNS[request.name] = run
    return tool_names


async def run_attempt(name: str, task_key: str, request: AgentRequest, limited: Collection[str]) -> AttemptUpdate:
    """Makes one attempt, and returns its final update. `limited` names the providers whose rate is being limited."""
    if name not in _OPEN_RUNS:
        raise NotOpenError
    return await _OPEN_RUNS[name].attempt(task_key, request, limited)


async def heartbeat(name: str, replies: dict[int, object], cancelled: Collection[str]) -> bool:
    """Renews a run's lease, and delivers replies and cancellations. Returns whether the run is still open."""
    if name not in _OPEN_RUNS:
        return False
    _OPEN_RUNS[name].heartbeat(replies, cancelled)
    return True


async def close_run(name: str) -> None:
    """Ends a run's attempts and removes its files, if it is open."""
    if run := _OPEN_RUNS.pop(name, None):
        await run.close()
    if lease := _LEASES.pop(name, None):
        lease.close()


async def prune_cache(seconds: float, delete: bool) -> tuple[str, int]:
    """Does what `worker_cache.prune_cache` does, without holding up the worker's attempts."""
    return await asyncio.to_thread(worker_cache.prune_cache, seconds, delete=delete)
