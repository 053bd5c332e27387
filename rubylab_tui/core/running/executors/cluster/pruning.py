"""Prunes the caches of a cluster's workers."""

import asyncio

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.running.executors.cluster import worker_side
from rubylab_tui.core.running.executors.cluster.connecting import check_address, connect
from rubylab_tui.core.workspace.root import Workspace
from rubylab_tui.core.workspace.settings import load_settings

_PATIENCE_SECONDS = 120


async def prune_workers(
    workspace: Workspace, address: str, seconds: float, *, delete: bool
) -> tuple[list[tuple[str, int]], list[str]]:
    """Calls `worker_cache.prune_cache` on each worker. Returns their answers, and a sentence for each that failed."""
    client = await connect(address, load_settings(workspace).cluster, workspace.root)
    caches, failures = [], []
    try:
        for worker in await client.scheduler.ncores():
            try:
                check_address(worker)
                async with asyncio.timeout(_PATIENCE_SECONDS):
                    answers = await client.run(worker_side.prune_cache, seconds, delete, workers=[worker])
                caches.append(answers[worker])
            except Exception as error:  # noqa: BLE001 - whatever a worker raises is its own failure
                failures.append(f"The cache of the worker {worker} was left out: {str(error) or 'it did not answer'}")
    except OSError as error:
        raise RubyLabError(f"the scheduler at {address} did not answer: {error}") from None
    finally:
        await client.close()
    return caches, failures
