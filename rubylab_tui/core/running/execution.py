"""Carries out one run's trials with a bounded pool of workers."""

import asyncio
import time
from collections import deque
from collections.abc import Coroutine, Iterable
from dataclasses import dataclass

from rubylab_tui.core.domain.attempt import Answer, Reason, StopRunError
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.run import RunStatus, Trial
from rubylab_tui.core.grading.grader import Grader
from rubylab_tui.core.harnesses.base import Harness
from rubylab_tui.core.running.plan import Access
from rubylab_tui.core.running.trial import TrialAttempt
from rubylab_tui.core.store import run_queries
from rubylab_tui.core.store.database import Store
from rubylab_tui.core.store.writer import Writer

_WATCH_SECONDS = 0.2
_SUSPECTS_TO_STOP = 3


@dataclass(frozen=True, slots=True, kw_only=True)
class Means:
    """What a run's trials are carried out with."""

    access: Access
    harness: Harness
    grader: Grader
    timeout: float
    concurrency: int


class Execution:
    def __init__(self, store: Store, run_id: int, means: Means, trials: Iterable[Trial]) -> None:
        self.access = means.access
        self.writer = Writer(store, run_id)
        self.released = asyncio.Event()
        """Set once the run's end is stored and its lock is free."""
        self._store = store
        self._run_id = run_id
        self._means = means
        self._queue = deque(trials)
        self._unfinished = len(self._queue)
        self._code: dict[str, str] = {}
        self._workers: dict[asyncio.Task[None], TrialAttempt | None] = {}
        self._suspects: list[tuple[TrialAttempt, StopRunError]] = []
        self._got_through = False
        self._stop: RubyLabError | None = None
        self._cancelled = False
        self._failure: BaseException | None = None
        self._over = asyncio.Event()
        self._began = time.monotonic()

    async def run(self) -> None:
        """Raises if the store fails; the run is then interrupted, with what was stored before intact."""
        helpers = [self._spawn(self.writer.keep_writing()), self._spawn(self._watch())]
        self._hire()
        await self._over.wait()
        wall_seconds = self._wall_seconds()
        tasks = [*helpers, *self._workers]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        if self._failure:
            raise self._failure
        if not self._unfinished:
            await self.writer.end_run(RunStatus.COMPLETED, None, wall_seconds)
        elif self._cancelled:
            await self.writer.end_run(RunStatus.CANCELLED, None, wall_seconds)
        else:
            await self.writer.end_run(RunStatus.INTERRUPTED, str(self._stop or self._suspects[0][1]), wall_seconds)

    def cancel(self) -> None:
        self._cancelled = True
        self._over.set()

    def check_code(self, code: dict[str, str]) -> None:
        for file, digest in code.items():
            if self._code.get(file, digest) != digest:
                raise StopRunError("this code changed during the run", where=file, fix="Start a new run.")
        if code.keys() - self._code.keys():
            self._code |= code
            self.writer.set_run(code=dict(self._code))

    def check_may_wait(self) -> None:
        if self._stop:
            raise StopRunError(self._stop.problem)

    def _wall_seconds(self) -> float:
        return time.monotonic() - self._began

    def _spawn(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        task.add_done_callback(self._task_ended)
        return task

    def _task_ended(self, task: asyncio.Task[None]) -> None:
        self._workers.pop(task, None)
        self._failure = self._failure or (None if task.cancelled() else task.exception())
        if self._failure or not self._workers:
            self._over.set()

    def _hire(self) -> None:
        for _ in range(min(self._means.concurrency - len(self._workers), len(self._queue))):
            self._workers[self._spawn(self._work())] = None

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(_WATCH_SECONDS)
            self.writer.set_run(wall_seconds=self._wall_seconds())
            if await self._store.read(run_queries.cancel_requested, self._run_id):
                self.cancel()

    def _may_start(self) -> bool:
        return not (self._stop or self._over.is_set() or len(self._suspects) >= _SUSPECTS_TO_STOP)

    async def _work(self) -> None:
        worker = asyncio.current_task()
        assert worker is not None
        previous = None
        while self._queue and self._may_start():
            self._workers[worker] = attempt = TrialAttempt(self._queue.popleft(), self)
            stored = await self._carry_out(attempt)
            self._workers[worker] = None
            # Never more than one result ahead of the disk, so that a crash repeats few calls.
            if previous:
                await self.writer.wait_for(previous)
            previous = stored

    async def _carry_out(self, attempt: TrialAttempt) -> asyncio.Event | None:
        try:
            answer = await attempt.make(self._means.harness, attempt.trial.case.input, self._means.timeout)
        except StopRunError as error:
            if error.certain:
                self._stop_starting(error)
                return None
            if not self._got_through:
                self._suspects.append((attempt, error))
                return None
            return self._record(attempt, Answer(problem=Reason.PROVIDER_ERROR, message=error.problem))
        if not self._got_through and not (answer.problem and answer.problem.fault):
            self._clear_suspects()
        return self._record(attempt, answer)

    def _clear_suspects(self) -> None:
        """The agent works, so the refusals so far were about their own cases."""
        self._got_through = True
        for attempt, error in self._suspects:
            self._record(attempt, Answer(problem=Reason.PROVIDER_ERROR, message=error.problem))
        self._suspects.clear()
        self._hire()

    def _stop_starting(self, reason: RubyLabError) -> None:
        """Calls that are under way are paid for, so they finish. Attempts that are only waiting do not."""
        self._stop = self._stop or reason
        for worker, attempt in self._workers.items():
            if attempt and attempt.waiting:
                worker.cancel()

    def _record(self, attempt: TrialAttempt, answer: Answer) -> asyncio.Event:
        trial, grade = attempt.trial, self._means.grader.grade
        try:
            verdict = grade(trial.case, answer)
        except Exception as error:  # noqa: BLE001 - a grader's crash is a record, not a low score
            answer = attempt.internal_error(error)
            verdict = grade(trial.case, answer)
        self.writer.attempt_ended(trial.position, attempt.number, answer, verdict, attempt.events)
        self._unfinished -= 1
        return self.writer.result(trial.position, attempt.number, answer, verdict)
