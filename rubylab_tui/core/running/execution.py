"""Carries out one run's unfinished trials with a bounded number of workers."""

import asyncio
import contextlib
import time
from collections import Counter, deque
from collections.abc import AsyncIterator, Coroutine
from dataclasses import replace
from typing import Any

from rubylab_tui.core.domain.attempt import OUTAGE, Answer, Reason, StopRunError, WorkerLostError
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.plan import Trial
from rubylab_tui.core.domain.result import Verdict
from rubylab_tui.core.domain.run import RunStatus
from rubylab_tui.core.running.early_stopping import EarlyStopping
from rubylab_tui.core.running.fingerprint import RunFingerprints
from rubylab_tui.core.running.leak_watch import LeakWatch
from rubylab_tui.core.running.preparing import PreparedRun
from rubylab_tui.core.running.repeated_errors import CASES_TO_STOP, HeldError, RepeatedErrors
from rubylab_tui.core.running.scheduler import Scheduler
from rubylab_tui.core.running.stop_reason import NO_FURTHER_CALL, StopReason
from rubylab_tui.core.running.trial import TrialAttempt
from rubylab_tui.core.running.trial_steps import TrialSteps
from rubylab_tui.core.store import changes, run_queries
from rubylab_tui.core.store.database import Store
from rubylab_tui.core.store.sent_calls import SentCalls
from rubylab_tui.core.store.writer import Writer

_WATCH_SECONDS = 0.2
_WATCHES_PER_HEARTBEAT = 5
# A trial ends in an error once this many cluster workers have been lost while running it.
_MOST_WORKERS_LOST = 3


class Execution:
    """One run while it is live: its queue of trials and its workers.

    A worker here is an asyncio task that takes one trial after another from the queue.
    """

    def __init__(
        self,
        store: Store,
        claim: changes.Claim,
        prepared: PreparedRun,
        scheduler: Scheduler,
        leaks: LeakWatch,
        early_stopping: EarlyStopping | None = None,
    ) -> None:
        self.access = prepared.access
        self.budget = prepared.budget
        self.writer = Writer(store, claim.run_id, SentCalls(store.folder, claim.run_id, claim.in_ledger))
        self.released = asyncio.Event()
        """Set once the run's end is stored and its lock is free."""
        self.concurrency = prepared.concurrency
        self._store = store
        self._run_id = claim.run_id
        self._prepared = prepared
        self._steps = TrialSteps(store, claim.run_id, prepared, leaks)
        self._early_stopping = early_stopping
        self._queue = deque(early_stopping.in_order(claim.trials) if early_stopping else claim.trials)
        self._unfinished = len(self._queue)
        self._fingerprints = RunFingerprints(claim.code)
        self._overrides = prepared.overrides
        # Each worker, with the attempt that it is making, if any.
        self._workers: dict[asyncio.Task[None], TrialAttempt | None] = {}
        # The workers whose stuck attempts were restarted. They keep running only so that their cost is known.
        self._superseded: set[asyncio.Task[None]] = set()
        self._errors = RepeatedErrors[TrialAttempt]()
        # The attempts that are waiting to retry a call, and have lent their slots to other trials meanwhile.
        self._giving_way: set[TrialAttempt] = set()
        self._has_given_way = False
        # How many cluster workers each trial has lost, by the trial's position.
        self._workers_lost = Counter[int]()
        self._had_answers = claim.has_answers
        self._stop = StopReason()
        self._cancelled = False
        # An exception from one of the run's own tasks.
        self._failure: BaseException | None = None
        self._over = asyncio.Event()
        self._scheduler = scheduler
        scheduler.join(self, prepared.lane, prepared.concurrency)
        self._began = time.monotonic() - claim.wall_seconds

    async def run(self) -> None:
        """Carries out the trials until none is left or the run has to stop, and then stores how it ended.

        It raises if the end cannot be stored. The run is then interrupted, and what was stored before is intact.
        """
        try:
            await self._run()
        except Exception:
            if self._early_stopping:
                self._early_stopping.break_off()
            raise

    async def _run(self) -> None:
        await self._overrides.catch_up(self._store, self._run_id)
        if self._early_stopping:
            self._early_stopping.join(self._run_id, self)
        background = [self._spawn(self.writer.keep_writing()), self._spawn(self._watch())]
        self._start_workers()
        if self._workers:
            await self._over.wait()
        wall_seconds = self._wall_seconds()
        await _cancel([*background, *self._workers, *(self._superseded if self._cancelled else ())])
        if not self._cancelled:
            self._settle_unfinished()
        if self._failure and not isinstance(self._failure, RubyLabError):
            await self.writer.flush()
            raise self._failure
        if self._early_stopping:
            await self._early_stopping.store_drops()
        if not self._unfinished and (never_arrived := self._overrides.reason_to_stop(has_ended=True)):
            # Every trial has a result, but the run must not count as one of the agent that was asked for.
            self.stop_starting(never_arrived)
            await self.writer.end_run(RunStatus.INTERRUPTED, str(never_arrived), wall_seconds)
        elif not self._unfinished:
            await self.writer.end_run(RunStatus.COMPLETED, None, wall_seconds)
        elif self._stop.is_dropped:
            await self.writer.end_run(RunStatus.DROPPED, None, wall_seconds)
        elif self._cancelled:
            await self.writer.end_run(RunStatus.CANCELLED, None, wall_seconds)
        else:
            reason = self.access.secrets.hide(self._stop.in_words(self._failure))
            await self.writer.end_run(RunStatus.INTERRUPTED, reason, wall_seconds)
        self.writer.sent_calls.remove()

    def _settle_unfinished(self) -> None:
        """Decides, once the workers have ended, whether the run stops or its held errors become results."""
        repeated = self._errors.repeated
        if len(self._errors) == self._unfinished and not self._stop.error:
            repeated = self._errors.reason_to_stop(is_resumed=self._had_answers)
            if repeated is None:
                self._record_as_own(self._errors.release_all())
        if not self._unfinished:
            return
        if self._failure:
            self.stop_starting(RubyLabError(f"run {self._run_id} failed: {self._failure}"))
        elif repeated:
            self.stop_starting(repeated)

    @property
    def has_superseded(self) -> bool:
        return bool(self._superseded)

    async def collect_late_answers(self, leaving: asyncio.Event) -> None:
        """Waits after the run for its superseded attempts, whose cost is known only when they answer.

        Setting `leaving` cancels them instead.
        """
        left = asyncio.create_task(leaving.wait())
        try:
            while self._superseded:
                await asyncio.wait([left, *self._superseded], return_when=asyncio.FIRST_COMPLETED)
                if left.done():
                    await _cancel(list(self._superseded))
                await self.writer.flush()
        finally:
            await _cancel([left, *self._superseded])

    def cancel(self) -> None:
        """Cancels this run, and the other runs of its experiment."""
        if not self._cancelled:
            self._cancelled = True
            self._over.set()
            for run in self._scheduler.runs:
                run.cancel()

    @property
    def backlog(self) -> int:
        return len(self._queue) if self._queue and self._may_start() else 0

    @property
    def is_held_back(self) -> bool:
        return self._early_stopping is not None and self._early_stopping.holds_back(self._run_id, len(self._queue))

    @property
    def is_override_in_doubt(self) -> bool:
        return self._overrides.is_in_doubt

    def is_working_on(self, case_id: str) -> bool:
        return any(attempt and attempt.trial.case.id == case_id for attempt in self._workers.values())

    def drop(self) -> None:
        """Stops this run alone from starting more trials, because it has clearly lost."""
        self._stop.note_dropped()
        self._end_waiting_attempts()

    def check_code(self, code: dict[str, str]) -> None:
        """Records the fingerprints of the agent's files, and stops the run if a file has changed since it began."""
        if self._fingerprints.add(code):
            self.writer.set_run(code=dict(self._fingerprints.by_file))

    def check_may_wait(self, attempt: TrialAttempt) -> None:
        """Ends an attempt that is about to wait, if the run is stopping or the attempt has been superseded."""
        if reason := self.budget.reason_to_stop:
            self.stop_starting(reason)
        if self._stop.error or attempt.superseded:
            raise StopRunError(NO_FURTHER_CALL)

    @contextlib.asynccontextmanager
    async def giving_way(self, attempt: TrialAttempt) -> AsyncIterator[None]:
        """Lends the attempt's concurrency slot to another trial while the attempt waits to retry a call.

        At a concurrency of 1, this is the only way to learn whether the provider is down or fails on just this case.
        """
        if not self._prepared.may_give_way or attempt.superseded or len(self._giving_way) >= CASES_TO_STOP - 1:
            yield
            return
        self._giving_way.add(attempt)
        self._has_given_way = True
        try:
            self._scheduler.release(self, attempt)
            self._start_workers()
            yield
            await self._scheduler.wait_to_return(self)
            self._scheduler.hold(self, attempt)
        finally:
            self._giving_way.discard(attempt)

    def _wall_seconds(self) -> float:
        return time.monotonic() - self._began

    def _spawn(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        task.add_done_callback(self._task_ended)
        return task

    def _task_ended(self, task: asyncio.Task[None]) -> None:
        self._workers.pop(task, None)
        self._superseded.discard(task)
        if not task.cancelled():
            self._failure = self._failure or task.exception()
        # A worker may have left just as work came back to the queue.
        self._start_workers()
        if self._failure or not self._workers:
            self._over.set()

    def _start_workers(self) -> None:
        if self.backlog:
            vacancies = self._prepared.concurrency + len(self._giving_way) - len(self._workers)
            for _ in range(min(vacancies, len(self._queue))):
                self._workers[self._spawn(self._work())] = None

    async def _watch(self) -> None:
        """Publishes live traces, and looks for requests to cancel or to requeue.

        Those requests come through the store, so that any process can make them.
        """
        while True:
            for _ in range(_WATCHES_PER_HEARTBEAT):
                await asyncio.sleep(_WATCH_SECONDS)
                for attempt in filter(None, self._workers.values()):
                    attempt.note_grading()
                    # A recording run's trace is masked only when its trial ends, and must not be stored before that.
                    if not self._prepared.mask:
                        attempt.publish()
                if self._early_stopping:
                    await self._early_stopping.store_drops()
                cancel, requeue_before = await self._store.read(run_queries.requests_to_owner, self._run_id)
                if cancel:
                    self.cancel()
                elif requeue_before is not None:
                    self._supersede(requeue_before)
                    await self.writer.flush()
            self.writer.set_run(wall_seconds=self._wall_seconds())

    def _supersede(self, quiet_since: float) -> None:
        """Queues the stuck trials again. Their old attempts are left to finish, so that their cost is known."""
        self.writer.set_run(requeue_before=None)
        for worker, attempt in list(self._workers.items()):
            if attempt and attempt.active_at is not None and attempt.active_at <= quiet_since:
                attempt.superseded = True
                del self._workers[worker]
                self._superseded.add(worker)
                if self._prepared.is_sequential:
                    # The old attempt holds the agent's lock, which the new attempt needs.
                    worker.cancel()
                self._scheduler.release(self, attempt)
                self.writer.requeued(attempt.trial.position, attempt.number)
                self._queue.appendleft(
                    replace(
                        attempt.trial,
                        attempts=attempt.number,
                        is_answered=attempt.trial.is_answered or attempt.answer is not None,
                    )
                )
        self._start_workers()
        if not self._workers:
            self._over.set()

    def _may_start(self) -> bool:
        if reason := self.budget.reason_to_stop:
            self.stop_starting(reason)
        return not (self._stop.error or self._failure or self._over.is_set() or self._errors.repeated)

    def _next_trial(self) -> Trial:
        if self._early_stopping:
            # The queue is shuffled, so its next case is as good a sample as any.
            return self._queue.popleft()
        if self._overrides.is_in_doubt and not len(self._errors):
            return self._overrides.take_sample(self._queue)
        # Neighbouring cases are often alike. So after an error, the next trial comes from the other end of the queue,
        # which is a better test of whether every case would fail.
        from_far_end = self._has_given_way or len(self._errors) % 2 == 1
        self._has_given_way = False
        return self._queue.pop() if from_far_end else self._queue.popleft()

    async def _work(self) -> None:
        """Takes trials from the queue and carries them out, until none may be started."""
        worker = asyncio.current_task()
        assert worker is not None
        previous = None
        while await self._scheduler.wait(self):
            trial = self._next_trial()
            if trial.case.spilled_size:
                trial = replace(trial, case=trial.case.in_memory())
            if trial.case.dates:
                trial = replace(trial, case=trial.case.unshifted.with_shifted_dates(self._prepared.environment))
            self._workers[worker] = attempt = TrialAttempt(trial, self, self._prepared.user_of(trial.case))
            self._scheduler.hold(self, attempt)
            try:
                stored = await self._carry_out(attempt)
            finally:
                self._scheduler.release(self, attempt)
            if attempt.superseded:
                return
            self._workers[worker] = None
            # A worker stays at most one result ahead of the disk, so that few calls are repeated after a crash.
            if previous:
                await self.writer.wait_for(previous)
            previous = stored

    async def _carry_out(self, attempt: TrialAttempt) -> asyncio.Event | None:
        """Carries out one attempt. Returns an event that is set once its result is on disk, if it has a result."""
        try:
            answer, verdict = await self._steps.answer_and_grade(attempt)
        except StopRunError as error:
            if attempt.superseded:
                return None
            if isinstance(error, WorkerLostError):
                return self._try_elsewhere(attempt, error)
            self.writer.requeued(attempt.trial.position, attempt.number)
            if error.certain:
                self.stop_starting(error)
            else:
                self._errors.hold(HeldError(attempt, attempt.trial.case.id, attempt.started_at, error))
            if (repeated := self._errors.repeated) and repeated.cause == OUTAGE:
                # The outage has outlasted the retry period, so the other waiting calls need not finish.
                self.stop_starting(repeated)
            return None
        if not (self._stop.error or attempt.superseded or (answer.problem and answer.problem.fault)):
            was_paused = self._errors.repeated
            self._record_as_own(self._errors.answered(attempt.started_at))
            if was_paused:
                self._scheduler.wake()
                self._start_workers()
        return self._record(attempt, answer, verdict)

    def _try_elsewhere(self, attempt: TrialAttempt, error: WorkerLostError) -> asyncio.Event | None:
        """Queues a trial whose cluster worker was lost.

        A trial that keeps killing its worker gets an error instead, so that it cannot kill every worker.
        """
        trial = attempt.trial
        self._workers_lost[trial.position] += 1
        if self._workers_lost[trial.position] >= _MOST_WORKERS_LOST:
            return self._record_refusal(attempt, error)
        self.writer.requeued(trial.position, attempt.number)
        self._queue.appendleft(replace(trial, attempts=attempt.number))
        return None

    def _record_refusal(self, attempt: TrialAttempt, error: StopRunError) -> asyncio.Event | None:
        """Stores an error that could have stopped the run as this one trial's result."""
        reason = Reason.JUDGE_ERROR if attempt.answer else error.reason
        answer = replace(attempt.answer or error.work, problem=reason, message=error.problem)
        if attempt.verdict_without_judge:
            return self._record(attempt, answer, attempt.verdict_without_judge.as_error(reason))
        return self._record(attempt, *self._prepared.grader.grade_or_record(attempt.trial.case, answer))

    def _record_as_own(self, released: list[HeldError[TrialAttempt]]) -> None:
        """Stores held errors as results, now that they are known to affect only their own cases."""
        for held in released:
            self._record_refusal(held.work, held.error)

    def stop_starting(self, reason: RubyLabError) -> None:
        """Stops this run, and the others of its experiment, from starting more trials.

        Calls that are under way are already paid for, so they finish. Attempts that are only waiting are cancelled.
        """
        if self._stop.note_own(reason):
            self._end_waiting_attempts()
            for run in self._scheduler.runs:
                run.stop_with_another(reason)

    def stop_with_another(self, reason: RubyLabError) -> None:
        """Stops this run from starting more trials, because another run of its experiment has stopped."""
        if self._stop.note_anothers(reason):
            self._end_waiting_attempts()

    def _end_waiting_attempts(self) -> None:
        self._scheduler.wake()
        for worker, attempt in self._workers.items():
            if attempt and attempt.waiting and not worker.cancelling():
                worker.cancel()

    def _record(self, attempt: TrialAttempt, answer: Answer, verdict: Verdict) -> asyncio.Event | None:
        trial = attempt.trial
        self.writer.attempt_ended(trial.position, attempt.number, answer, verdict, attempt.events)
        if attempt.superseded:
            return None
        self._unfinished -= 1
        if not self._overrides.is_settled:
            self._overrides.observe(attempt.events, attempt.calls)
            if self._queue and (never_arrived := self._overrides.reason_to_stop(has_ended=False)):
                self.stop_starting(never_arrived)
        self.writer.set_run(wall_seconds=self._wall_seconds())
        stored = self.writer.result(trial.position, attempt.number, answer, verdict)
        if self._early_stopping:
            self._early_stopping.add_result(self._run_id, trial.case.id, answer, verdict)
        return stored


async def _cancel(tasks: list[asyncio.Task[Any]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
