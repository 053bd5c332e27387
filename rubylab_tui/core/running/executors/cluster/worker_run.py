"""One run on one worker. Its attempts go through the same `LocalExecutor` as those of a run without a cluster."""

import asyncio
import contextlib
import itertools
import math
import pickle
import time
from collections.abc import Awaitable, Callable, Collection, Sequence
from pathlib import Path
from typing import Any

import platformdirs

from rubylab_tui.core.domain.attempt import AgentRequest, Answer, Channel, StopRunError
from rubylab_tui.core.domain.dialogue import Message
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.provider import Call
from rubylab_tui.core.domain.values import Json
from rubylab_tui.core.files.trees import read_tree, restore_tree
from rubylab_tui.core.providers.connection import Connections
from rubylab_tui.core.providers.pacing import Pacer
from rubylab_tui.core.running.access import ProviderAccess, load_access
from rubylab_tui.core.running.attempt import Attempt
from rubylab_tui.core.running.executors.cluster import messages
from rubylab_tui.core.running.executors.cluster.messages import (
    AskPace,
    AskUser,
    AttemptUpdate,
    LateCall,
    OpenRun,
    ProviderReplied,
    RemoteError,
)
from rubylab_tui.core.running.executors.cluster.worker_cache import cache_folder, cached_blobs
from rubylab_tui.core.running.executors.harness_factory import make_harness
from rubylab_tui.core.running.executors.local import LocalExecutor
from rubylab_tui.core.sandbox.temp_folders import TempFolder, sweep_temp_folders
from rubylab_tui.core.trial.setup import RunSetup
from rubylab_tui.core.workspace.root import Workspace

_UPDATE_SECONDS = 0.05


class WorkerRun:
    """The state of one run on one worker: its copy of the agent, its attempts and its messages to the coordinator."""

    access: ProviderAccess
    _connections: Connections
    _executor: LocalExecutor

    def __init__(
        self, request: OpenRun, send: Callable[[str, bytes], None], on_lease_expired: Callable[[], Awaitable[None]]
    ) -> None:
        self.limited: set[str] = set()
        """The providers that may be called only with the coordinator's permission."""
        self.outbox: list[object] = []
        """The messages that go to the coordinator with the next batch of updates."""
        self._request = request
        self._send = send
        self._on_lease_expired = on_lease_expired
        self._cleanup = contextlib.AsyncExitStack()
        self._last_heartbeat = time.monotonic()
        self._question_ids = itertools.count()
        self._questions: dict[int, asyncio.Future[Any]] = {}
        self._attempts: dict[str, tuple[_WorkerAttempt, asyncio.Task[Answer]]] = {}
        self._cancelled: set[str] = set()
        self._updating: asyncio.Task[None] | None = None

    async def open(self) -> dict[str, list[str]]:
        """Restores the agent's files and checks that it can start. Returns each server's tool names."""
        request = self._request
        await asyncio.to_thread(sweep_temp_folders)
        temp_folder = TempFolder()
        self._cleanup.push_async_callback(asyncio.to_thread, temp_folder.close)
        await asyncio.to_thread(self._make_executor, temp_folder.path / "workspace")
        self._cleanup.push_async_callback(self._connections.close)
        self._cleanup.push_async_callback(self._executor.close)
        try:
            await self._connections.check_reachable(request.agent.file)
            tool_names = await self._executor.open(request.overridden, request.queries, Attempt(self.access))
        except RubyLabError as error:
            self.access.secrets.hide_in_error(error)
            raise
        self._last_heartbeat = time.monotonic()
        self._updating = asyncio.create_task(self._send_updates())
        return tool_names

    def _make_executor(self, root: Path) -> None:
        request = self._request
        blobs = cached_blobs()
        root.mkdir()
        restore_tree(read_tree(request.files, blobs), blobs, root)
        # API keys are never uploaded. They come from the worker's own environment variables.
        self.access = load_access(Workspace(root), request.agent)
        self._connections = self.access.connect(lambda provider: _RemotePacer(self, provider.name))
        setup = RunSetup(
            agent=request.agent,
            root=root,
            blobs=blobs,
            locks=cache_folder() / "locks",
            connections=self._connections,
            providers=self.access.known_providers,
            variables=self.access.variables,
            isolation=request.isolation,
            hidden=(cache_folder().resolve(), Path(".env").resolve(), platformdirs.user_config_path("rubylab")),
            environment=request.environment,
            replay_key=request.replay_key,
        )
        self._executor = LocalExecutor(setup, make_harness(setup))

    async def attempt(self, task_key: str, request: AgentRequest, limited: Collection[str]) -> AttemptUpdate:
        """Makes one attempt, and returns its final update. The update has no outcome if the attempt was cancelled."""
        self.limited = set(limited)
        attempt = _WorkerAttempt(self, task_key, request.input, self._request.needs_raw_trace)
        # A cancellation is sent separately from the task, and may arrive first.
        if task_key in self._cancelled:
            return attempt.final_update(None)
        task = asyncio.create_task(attempt.make(self._executor.answer, request))
        self._attempts[task_key] = attempt, task
        try:
            await asyncio.wait([task])
            return attempt.final_update(None if task.cancelled() else task.result())
        except StopRunError as error:
            return attempt.final_update(RemoteError.of(error))
        finally:
            task.cancel()
            del self._attempts[task_key]

    def heartbeat(self, replies: dict[int, object], cancelled: Collection[str]) -> None:
        """Renews the lease, answers waiting questions and cancels attempts. Dask cannot cancel a running task."""
        self._last_heartbeat = time.monotonic()
        for question_id, reply in replies.items():
            question = self._questions.get(question_id)
            if question is not None and not question.done():
                question.set_result(reply)
        self._cancelled.update(cancelled)
        for task_key in cancelled:
            if task_key in self._attempts:
                _, task = self._attempts[task_key]
                task.cancel()

    async def ask(self, make_question: Callable[[int], object]) -> Any:
        """Sends the coordinator a question, made from its id, and waits for the reply."""
        question_id = next(self._question_ids)
        self._questions[question_id] = asyncio.get_running_loop().create_future()
        self.outbox.append(make_question(question_id))
        self._flush()
        try:
            return await self._questions[question_id]
        finally:
            del self._questions[question_id]

    async def _send_updates(self) -> None:
        while time.monotonic() - self._last_heartbeat < messages.LEASE_SECONDS:
            await asyncio.sleep(_UPDATE_SECONDS)
            self._flush()
        # The coordinator has gone, so the attempts would keep spending on results that nobody stores.
        # `_updating` is cleared first, or `close` would cancel this very task.
        self._updating = None
        await self._on_lease_expired()

    def _flush(self) -> None:
        updates = [attempt.take_update() for attempt, _ in self._attempts.values()]
        batch = [*filter(None, updates), *self.outbox]
        if batch:
            self.outbox = []
            self._send(self._request.name, pickle.dumps(batch))

    async def close(self) -> None:
        tasks: list[asyncio.Task[Any]] = [task for _, task in self._attempts.values()]
        if self._updating:
            tasks.append(self._updating)
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self._cleanup.aclose()
        # An agent may report its last calls while it is being closed.
        self._flush()


class _RemotePacer(Pacer):
    """A pacer that defers to the coordinator's, which keeps one pace for all workers.

    Asking takes a round trip, so the coordinator is asked only while the provider has a limit.
    """

    def __init__(self, run: WorkerRun, provider: str) -> None:
        super().__init__()
        self._run = run
        self._provider = provider
        self._has_permission = False
        # A call is identified by the time at which it was sent.
        self._permitted_calls: set[float] = set()

    @property
    def calls_per_second(self) -> float:
        # Only the coordinator knows the real limit. Any finite number makes the caller wait for its turn.
        return 1 if self._provider in self._run.limited else math.inf

    async def turn(self) -> None:
        await self._run.ask(lambda question_id: AskPace(question_id, self._provider))
        self._has_permission = True

    def sent(self) -> float:
        now = time.monotonic()
        if self._has_permission:
            self._permitted_calls.add(now)
            self._has_permission = False
        return now

    def answered(self, sent_at: float, *, refused: bool) -> None:
        if refused:
            self._run.limited.add(self._provider)
        was_paced = sent_at in self._permitted_calls
        self._permitted_calls.discard(sent_at)
        self._run.outbox.append(ProviderReplied(self._provider, time.monotonic() - sent_at, refused, was_paced))


class _WorkerAttempt(Attempt):
    """An attempt that reports its progress to the coordinator."""

    def __init__(self, run: WorkerRun, task_key: str, given: Json, needs_raw_trace: bool) -> None:
        super().__init__(run.access, self._ask_user, given)
        self._needs_raw_trace = needs_raw_trace
        self._run = run
        self._task_key = task_key
        self._code: dict[str, str] = {}
        # The numbers of events, calls and code files at the last update, and whether the attempt was waiting.
        self._reported = (0, 0, 0, False)

    def loaded(self, code: dict[str, str]) -> None:
        self._code |= code

    def ledger(self) -> Callable[[Call], None]:
        # The function outlives the attempt, so it must not refer to `self` and keep the trace in memory.
        run, task_key = self._run, self._task_key
        return lambda call: run.outbox.append(LateCall(task_key, call))

    def take_update(self) -> AttemptUpdate | None:
        """Returns what has happened since the last update, or None if nothing has."""
        current = (len(self.events), len(self.calls), len(self._code), self.waiting)
        if current == self._reported:
            return None
        first_event, first_call, _, _ = self._reported
        self._reported = current
        return self._update(first_event, first_call, None)

    def final_update(self, outcome: Answer | RemoteError | None) -> AttemptUpdate:
        return self._update(0, 0, outcome)

    def _update(self, first_event: int, first_call: int, outcome: Answer | RemoteError | None) -> AttemptUpdate:
        if isinstance(outcome, Answer) and outcome.problem:
            # No grader reads a failed answer, so its secrets need not leave this machine.
            outcome = self.secrets.hide(outcome)
        events = self.raw_trace(first_event) if self._needs_raw_trace else self.events[first_event:]
        return AttemptUpdate(
            task_key=self._task_key,
            first_event=first_event,
            first_call=first_call,
            events=events,
            calls=self.calls[first_call:],
            code=dict(self._code),
            is_waiting=self.waiting,
            outcome=outcome,
            secrets=tuple(self.secrets.known_in((outcome, events if self._needs_raw_trace else ()))),
        )

    async def _ask_user(self, conversation: Sequence[Message], channel: Channel) -> str | None:
        reply: str | None = await self._run.ask(
            lambda question_id: AskUser(question_id, self._task_key, self.secrets.hide(tuple(conversation)))
        )
        return reply
