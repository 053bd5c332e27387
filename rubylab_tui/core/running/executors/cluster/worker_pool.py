"""The coordinator's view of the workers that have a run open."""

import asyncio
import contextlib
import pickle
import secrets
import time
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field, replace
from importlib import metadata
from typing import Any

from rubylab_tui.core.domain.attempt import Reason, StopRunError
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.files.blobs import Blobs
from rubylab_tui.core.running.executors.cluster import worker_side
from rubylab_tui.core.running.executors.cluster.connecting import check_address
from rubylab_tui.core.running.executors.cluster.messages import OpenRun, RemoteError
from rubylab_tui.core.running.executors.cluster.shipping import hashes_of_tree, upload_batches
from rubylab_tui.core.running.worker_slots import WorkerSlots

_VERSION = metadata.version("rubylab-tui")
# This is sent as text, since a worker without RubyLab could not unpickle a function of ours.
_VERSION_EXPRESSION = "__import__('importlib.metadata').metadata.version('rubylab-tui')"
_POLL_SECONDS = 1.0
# A worker or a scheduler that does not reply for this long is treated as lost.
_SILENT_SECONDS = 30.0
# The run stops once the cluster has had no worker for this long.
_NO_WORKER_SECONDS = 60.0


@dataclass(eq=False, slots=True)
class Worker:
    """One Dask worker that has the run open, and what is waiting to be sent to it."""

    address: str
    run_name: str
    """The run's name on this worker. It is new each time that the worker joins."""
    threads: int
    """How many attempts it takes at once."""
    lost: asyncio.Future[None]
    """Done once the worker has died, gone silent or left the cluster."""
    uploads: dict[str, asyncio.Task[None]] = field(default_factory=dict)
    """The upload of each case's files, by the hash of their tree."""
    pending_replies: dict[int, object] = field(default_factory=dict)
    pending_cancellations: list[str] = field(default_factory=list)
    has_pending: asyncio.Event = field(default_factory=asyncio.Event)

    def reply(self, question_id: int, value: object) -> None:
        """Answers one of the worker's questions, in a heartbeat that is sent at once."""
        self.pending_replies[question_id] = value
        self.has_pending.set()

    def cancel(self, task_key: str) -> None:
        """Cancels one of the worker's attempts, in a heartbeat that is sent at once."""
        self.pending_cancellations.append(task_key)
        self.has_pending.set()


class WorkerPool:
    """Opens a run on each worker of a cluster, keeps track of which are alive, and hands out their slots."""

    def __init__(
        self, client: Any, worker_slots: WorkerSlots, blobs: Blobs, on_message: Callable[[Worker, object], None]
    ) -> None:
        self.client = client
        self.workers: dict[str, Worker] = {}
        """The workers that can take attempts, by address."""
        self._slots = worker_slots
        self._blobs = blobs
        self._on_message = on_message
        # These addresses are not asked to join again: they have joined, are joining, or could not open the run.
        self._invited: set[str] = set()
        self._tasks: set[asyncio.Task[Any]] = set()
        self._slot_queue = asyncio.Lock()
        self._stop_error: StopRunError | None = None
        self._last_join_error = ""

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Starts a background task that is cancelled when the pool closes."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def open(self, run: OpenRun, hashes: set[str]) -> dict[str, list[str]]:
        """Uploads these blobs to every worker and opens the run there. Returns each server's tool names.

        If any of these workers cannot open the run, this raises. A worker that joins later and fails is only skipped.
        """
        self._run = run
        self._hashes = hashes
        listed = await self._list_workers()
        if not listed:
            raise RubyLabError("the cluster has no workers", fix="Start some with `dask worker ADDRESS`.")
        joins = [self._join(address, threads) for address, threads in listed.items()]
        # Every join is left to finish, so that `close` knows each worker on which the run is open.
        tool_names = []
        for outcome in await asyncio.gather(*joins, return_exceptions=True):
            if isinstance(outcome, BaseException):
                raise outcome
            tool_names.append(outcome)
        self.spawn(self._watch_cluster())
        return tool_names[0]

    async def _list_workers(self) -> dict[str, int]:
        """Returns the number of threads of each worker that the scheduler knows, by address."""
        async with asyncio.timeout(_SILENT_SECONDS):
            return dict(await self.client.scheduler.ncores())

    async def _call_on(self, address: str, function: Callable[..., Any], *args: object) -> Any:
        results = await self.client.run(function, *args, workers=[address])
        return results[address]

    async def _version_on(self, address: str) -> Any:
        try:
            return await asyncio.wait_for(self._call_on(address, eval, _VERSION_EXPRESSION), _SILENT_SECONDS)
        except TimeoutError:
            # The worker may recover, so it is invited again for as long as the scheduler lists it.
            self._invited.discard(address)
            raise TimeoutError(f"it has been silent for {_SILENT_SECONDS:g} s") from None

    async def _join(self, address: str, threads: int) -> dict[str, list[str]]:
        self._invited.add(address)
        check_address(address)
        worker = Worker(address, f"rubylab-{secrets.token_hex(8)}", threads, asyncio.get_running_loop().create_future())
        try:
            version = await self._version_on(address)
            if version != _VERSION:
                raise ImportError(f"it has RubyLab {version}")
            await self._upload(worker, self._hashes)
            opened: dict[str, list[str]] | RemoteError = await self._call_on(
                address, worker_side.open_run, replace(self._run, name=worker.run_name)
            )
        except Exception as error:  # noqa: BLE001 - whatever a worker raises is its own failure
            fix = f"Install RubyLab {_VERSION} there, with the cluster extra." if isinstance(error, ImportError) else ""
            raise RubyLabError(f"the worker {address} cannot take the run: {error}", fix=fix) from None
        if isinstance(opened, RemoteError):
            raise opened.as_exception(address)

        def on_event(event: tuple[float, bytes]) -> None:
            _, batch = event
            for message in pickle.loads(batch):
                self._on_message(worker, message)

        self.client.subscribe_topic(worker.run_name, on_event)
        self.workers[address] = worker
        self.spawn(self._send_heartbeats(worker))
        self._slots.changed.set()
        return opened

    async def _upload(self, worker: Worker, hashes: set[str]) -> None:
        missing = await self._call_on(worker.address, worker_side.missing_blobs, worker.run_name, hashes)
        batches = upload_batches(missing, self._blobs)
        upload_id = secrets.token_hex(8)
        while batch := await asyncio.to_thread(next, batches, None):
            await self._call_on(worker.address, worker_side.receive_blobs, upload_id, batch)

    async def upload_tree(self, worker: Worker, tree: str) -> None:
        """Sends a case's files to a worker, once. It returns early if the worker is lost."""
        await self._upload_once(worker, tree, lambda: hashes_of_tree(tree, self._blobs))

    async def upload_blob(self, worker: Worker, name: str) -> None:
        """Sends an attachment to a worker, once. It returns early if the worker is lost."""
        await self._upload_once(worker, name, lambda: {name})

    async def _upload_once(self, worker: Worker, name: str, list_hashes: Callable[[], set[str]]) -> None:
        async def upload() -> None:
            try:
                await self._upload(worker, await asyncio.to_thread(list_hashes))
            except (OSError, KeyError):
                self.mark_lost(worker)

        if name not in worker.uploads:
            worker.uploads[name] = self.spawn(upload())
        await asyncio.wait([worker.uploads[name], worker.lost], return_when=asyncio.FIRST_COMPLETED)

    async def _send_heartbeats(self, worker: Worker) -> None:
        """Renews the worker's lease each second, and delivers replies and cancellations, until the worker is lost.

        A machine that hangs is noticed here, minutes before the scheduler would notice it.
        """
        with contextlib.suppress(Exception):
            while not worker.lost.done():
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(worker.has_pending.wait(), _POLL_SECONDS)
                worker.has_pending.clear()
                replies, worker.pending_replies = worker.pending_replies, {}
                cancelled, worker.pending_cancellations = worker.pending_cancellations, []
                heartbeat = self._call_on(worker.address, worker_side.heartbeat, worker.run_name, replies, cancelled)
                is_still_open = await asyncio.wait_for(heartbeat, _SILENT_SECONDS)
                if not is_still_open:
                    break
        self.mark_lost(worker)

    def mark_lost(self, worker: Worker) -> None:
        """Gives up on a worker and its attempts. It is asked to join again if the scheduler still lists it."""
        if not worker.lost.done():
            worker.lost.set_result(None)
            del self.workers[worker.address]
            self._invited.discard(worker.address)

    async def _watch_cluster(self) -> None:
        """Follows workers as they come and go, and stops the run if the scheduler goes or no worker is left."""
        last_had_worker = time.monotonic()
        while not self._stop_error:
            await asyncio.sleep(_POLL_SECONDS)
            try:
                listed = await self._list_workers()
            except Exception:  # noqa: BLE001 - Dask raises many kinds of error for a broken connection
                listed = {}
                self._stop_error = _cluster_error("the scheduler has gone")
            for worker in list(self.workers.values()):
                if worker.address not in listed:
                    self.mark_lost(worker)
            self._invited &= listed.keys()
            for address in listed.keys() - self._invited:
                self.spawn(self._join_late(address, listed[address]))
            if self.workers:
                last_had_worker = time.monotonic()
            elif time.monotonic() - last_had_worker > _NO_WORKER_SECONDS:
                problem = f"the cluster has had no worker for {_NO_WORKER_SECONDS:g} s. {self._last_join_error}"
                self._stop_error = _cluster_error(problem.rstrip())
        # This wakes the attempts that wait for a slot, so that they raise the error.
        self._slots.changed.set()

    async def _join_late(self, address: str, threads: int) -> None:
        try:
            await self._join(address, threads)
        except RubyLabError as error:
            self._last_join_error = str(error)

    def try_take_slot(self) -> Worker | None:
        """Takes a slot on the least busy worker, and returns that worker. Returns None if all are full."""
        taken = self._slots.taken
        worker = min(self.workers.values(), key=lambda each: taken[each.address] / each.threads, default=None)
        if worker is None or taken[worker.address] >= worker.threads:
            return None
        taken[worker.address] += 1
        return worker

    async def take_slot(self) -> Worker:
        """Waits in line for a free slot, takes it, and returns its worker."""
        async with self._slot_queue:
            while not (worker := self.try_take_slot()):
                if self._stop_error:
                    raise self._stop_error
                self._slots.changed.clear()
                await self._slots.changed.wait()
        return worker

    def release_slot(self, worker: Worker) -> None:
        self._slots.taken[worker.address] -= 1
        self._slots.changed.set()

    async def close(self) -> None:
        # A worker that does not answer closes the run by itself when its lease expires.
        closing = [self._call_on(each.address, worker_side.close_run, each.run_name) for each in self.workers.values()]
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*closing, return_exceptions=True), _SILENT_SECONDS)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self.client.close()


def _cluster_error(problem: str) -> StopRunError:
    return StopRunError(problem, fix="Fix the cluster first.", reason=Reason.SETUP_ERROR)
