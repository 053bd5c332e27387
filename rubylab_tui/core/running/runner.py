"""Starts and resumes runs, on a thread and an event loop of their own.

A stalled terminal or an open editor freezes the screens' loop. That must not pause a run or distort its times.
"""

import asyncio
import contextlib
import threading
from collections import defaultdict
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

from rubylab_tui.core.domain.callables import GivenCallable
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.plan import Plan
from rubylab_tui.core.domain.provider import Provider
from rubylab_tui.core.domain.run import Run, RunOptions, Snapshot
from rubylab_tui.core.domain.variant_names import naming_variant
from rubylab_tui.core.planning.provider_hashes import hashes_after_resume
from rubylab_tui.core.providers.pacing import Pacer
from rubylab_tui.core.running.budget import Budget
from rubylab_tui.core.running.early_stopping import EarlyStopping
from rubylab_tui.core.running.run_request import RunRequest, request_of, run_request
from rubylab_tui.core.running.scheduler import Scheduler
from rubylab_tui.core.running.worker_slots import WorkerSlots
from rubylab_tui.core.store import changes, regrades, result_queries, usage_queries
from rubylab_tui.core.store.database import Store
from rubylab_tui.core.store.early_stopping import StoredContest, contest_to_run
from rubylab_tui.core.workspace.root import Workspace

if TYPE_CHECKING:
    from rubylab_tui.core.running.execution import Execution
    from rubylab_tui.core.running.preparing import PreparedRun

T = TypeVar("T")


class Runner:
    """Carries out the runs of one process. Its coroutines may be awaited on any event loop."""

    def __init__(self, workspace: Workspace) -> None:
        self.failures: dict[int, str] = {}
        """Why each run stopped, by run number, if the reason could not be written to the store."""
        self.callables: dict[str, GivenCallable] = {}
        """The functions of the callable agents that this process can run, by the agent's name."""
        self.workspace = workspace
        self._store = Store(workspace.private)
        self._pacers: defaultdict[str, Pacer] = defaultdict(Pacer)
        self._worker_slots = WorkerSlots()
        self._executions: dict[int, Execution] = {}
        self._tasks: set[asyncio.Task[Any]] = set()
        # The tasks that wait for the superseded attempts of finished runs.
        self._collecting: set[asyncio.Task[None]] = set()
        self._leaving = asyncio.Event()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._run_loop, name="runner", daemon=True)
        self._thread.start()

    @property
    def live(self) -> list[int]:
        """The numbers of the runs that this process is carrying out."""
        return list(self._executions)

    @property
    def store(self) -> Store:
        """The runner's own connections to the store. Only work that is given to `on_own_loop` may use them."""
        return self._store

    @property
    def awaits_late_answers(self) -> bool:
        return bool(self._collecting)

    async def start(self, plans: Sequence[Plan]) -> list[int]:
        """Creates and starts runs, and returns their numbers. Several plans make an experiment.

        If this raises, nothing was created or spent.
        """
        budget = Budget(plans[0].options.budget)
        claims: list[changes.Claim] = []
        is_unwanted = threading.Event()

        def cancel_if_unwanted() -> None:
            if is_unwanted.is_set():
                for claim in claims:
                    self.cancel(claim.run_id)

        async def create() -> list[changes.Claim]:
            frozen = [await asyncio.to_thread(changes.freeze, plan, self._store.blobs) for plan in plans]
            claims.extend(await self._store.write(changes.create_runs, frozen, budget.limit))
            self._loop.call_soon(cancel_if_unwanted)
            return claims

        try:
            return await self.on_own_loop(self._begin(list(map(request_of, plans)), budget, create))
        except asyncio.CancelledError:
            # A draft's run is in no list, so nobody could stop one whose caller never learnt its number.
            if plans[0].is_draft:
                is_unwanted.set()
                self._loop.call_soon_threadsafe(cancel_if_unwanted)
            raise

    async def resume(self, runs: Sequence[tuple[Run, Snapshot]], budget: Budget) -> None:
        """Carries on with the unfinished trials of stopped runs. If this raises, the runs are as they were."""

        requests: list[RunRequest] = []

        async def reopen() -> list[changes.Claim]:
            for (run, snapshot), request in zip(runs, requests, strict=True):
                if request.calls_the_agent:
                    hashes = await asyncio.to_thread(hashes_after_resume, self.workspace, snapshot.providers)
                    if hashes != snapshot.providers:
                        await self._store.write(changes.update_run, run.id, providers=hashes)
            return await self._store.write(changes.reopen_runs, [run.id for run, _ in runs], budget.limit)

        async def begin() -> None:
            for run, snapshot in runs:
                cases, unanswered = await self._store.read(result_queries.unfinished_cases, run.id)
                requests.append(
                    replace(
                        run_request(snapshot, run.options, cases, run.suite_agent, run.suite),
                        calls_the_agent=unanswered,
                    )
                )
            await self._begin(requests, budget, reopen, resumed=runs[0][0].id)

        await self.on_own_loop(begin())

    async def grade(self, graded: Sequence[regrades.Regrade], joining: int | None = None) -> list[int]:
        """Stores new runs of outputs that already exist, and returns their numbers.

        A run that needs a judge stays live until the judging is done. `joining` is an experiment to add them to.
        """

        async def create() -> list[changes.Claim]:
            return await self._store.write(regrades.create_regrades, graded, joining)

        if all(result.status.finished for each in graded for result in each.results):
            return [claim.run_id for claim in await self.on_own_loop(create())]
        plans = [each.frozen.plan for each in graded]
        requests = [replace(request_of(plan), calls_the_agent=False) for plan in plans]
        return await self.on_own_loop(self._begin(requests, Budget(plans[0].options.budget), create))

    async def on_own_loop(self, work: Coroutine[Any, Any, T]) -> T:
        """Awaits `work` on the runner's loop, where it goes on even if the caller's loop freezes."""

        async def tracked() -> T:
            return await self._track(work)

        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(tracked(), self._loop))

    async def wait(self, run_id: int, seconds: float | None) -> bool:
        """Waits at most `seconds` for a run, and returns whether it has ended."""

        async def ended() -> bool:
            if run_id in self._executions:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(seconds):
                        await self._executions[run_id].released.wait()
            return run_id not in self._executions

        return await self.on_own_loop(ended())

    async def wait_for_late_answers(self, seconds: float | None) -> None:
        """Waits for the superseded attempts of finished runs, whose cost is known only when they answer."""

        async def wait() -> None:
            if self._collecting:
                await asyncio.wait(self._collecting, timeout=seconds)

        await self.on_own_loop(wait())

    def cancel(self, run_id: int) -> None:
        """Cancels a run of this process without waiting. Does nothing if it has ended."""
        if execution := self._executions.get(run_id):
            self._loop.call_soon_threadsafe(execution.cancel)

    def finish_early(self, run_id: int, reason: RubyLabError) -> None:
        """Lets a run of this process finish the trials that are under way, and start no more."""
        if execution := self._executions.get(run_id):
            self._loop.call_soon_threadsafe(execution.stop_starting, reason)

    def cancel_all(self) -> None:
        for execution in list(self._executions.values()):
            self._loop.call_soon_threadsafe(execution.cancel)

    async def close(self) -> None:
        """Cancels the runs that are still live, and stops the runner's thread."""
        await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(self._close(), self._loop))
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _run_loop(self) -> None:
        while True:
            # If a plugin calls `sys.exit` in a task, asyncio ends the task with that exception and also leaves the
            # loop. The loop is entered again, so that whoever awaits the task can record the error.
            with contextlib.suppress(SystemExit, KeyboardInterrupt):
                self._loop.run_forever()
                return

    def _track(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Starts a task that `close` will wait for."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _close(self) -> None:
        self._leaving.set()
        while self._tasks:
            for execution in self._executions.values():
                execution.cancel()
            await asyncio.wait(self._tasks, timeout=0.1)
        await self._store.close()
        await self._loop.shutdown_default_executor()

    def pacer(self, provider: Provider) -> Pacer:
        """Returns the pacer that all of this process's calls to a provider share."""
        pacer = self._pacers[provider.name]
        pacer.requests_per_minute = provider.requests_per_minute
        return pacer

    def with_callable(self, request: RunRequest) -> RunRequest:
        agent = request.snapshot.agent
        return replace(request, given=self.callables.get(agent.name)) if agent.is_callable else request

    async def prepare(self, request: RunRequest, budget: Budget) -> "PreparedRun":
        """Opens what a run needs. Call it on the runner's loop."""
        from rubylab_tui.core.running.preparing import prepare_run

        agent = request.snapshot.agent
        # A budget needs the cost of earlier runs only if the agent, or one of its stages, may have no model to price.
        if budget.limit is not None and len(agent.models) < len(agent.stages_or_self):
            request = replace(request, was_priced=await self._store.read(usage_queries.was_priced, agent))
        return await prepare_run(self.workspace, request, budget, self.pacer, self._worker_slots)

    async def _begin(
        self,
        requests: Sequence[RunRequest],
        budget: Budget,
        take: Callable[[], Awaitable[list[changes.Claim]]],
        resumed: int | None = None,
    ) -> list[int]:
        """Prepares the runs, takes them over in the store with `take`, and starts them."""
        # A command that only reads the store never imports the harnesses and the HTTP client.
        from rubylab_tui.core.running.execution import Execution
        from rubylab_tui.core.running.leak_watch import LeakWatch
        from rubylab_tui.core.running.preparing import require_consent_for_all

        async def take_and_execute(on_failure: contextlib.AsyncExitStack) -> list[int]:
            async with on_failure:
                claims = await take()
                contest = await self._contest_of(claims, requests[0].options, on_failure)
                on_failure.pop_all()
            scheduler, leaks = Scheduler(), LeakWatch(self._store, resumed)
            live = [claim.run_id for claim in claims]
            early_stopping = EarlyStopping(self._store, contest, live, scheduler) if contest else None
            for claim, prepared in zip(claims, opened, strict=True):
                self.failures.pop(claim.run_id, None)
                stopping = early_stopping if early_stopping and early_stopping.includes(claim.run_id) else None
                execution = Execution(self._store, claim, prepared, scheduler, leaks, stopping)
                self._executions[claim.run_id] = execution
                self._track(self._execute(execution, claim, prepared))
            return live

        requests = [self.with_callable(request) for request in requests]
        if len(requests) > 1:
            await asyncio.to_thread(require_consent_for_all, self.workspace, requests)
        opened = []
        async with contextlib.AsyncExitStack() as cleanup:
            for index, request in enumerate(requests):
                others = [other.snapshot.agent for other in requests if other is not request]
                # A resume may have only some of the variants, so their letters are not known here.
                with naming_variant(index, request.options.overrides if others and resumed is None else {}):
                    opened.append(await self.prepare(replace(request, other_variants=others), budget))
                cleanup.push_async_callback(opened[-1].cleanup.aclose)
            # Once a run may be in the store, it has to be carried out whether or not the caller still waits.
            return await asyncio.shield(self._track(take_and_execute(cleanup.pop_all())))

    async def _contest_of(
        self, claims: Sequence[changes.Claim], options: RunOptions, on_failure: contextlib.AsyncExitStack
    ) -> StoredContest | None:
        """Reads what early stopping needs, if the claimed runs are of an experiment that stops early."""
        if options.shuffle_seed is None:
            return None
        for claim in claims:
            on_failure.callback(claim.lock.release)
        return await self._store.read(contest_to_run, claims[0].run_id)

    async def _execute(self, execution: "Execution", claim: changes.Claim, prepared: "PreparedRun") -> None:
        """Carries out one run, releases its lock, and then clears up after it."""
        try:
            await execution.run()
        except Exception as error:  # noqa: BLE001 - nobody awaits a run, so its failure is kept for watchers
            problem = str(error) if isinstance(error, RubyLabError) else f"RubyLab failed: {error!r}."
            self.failures[claim.run_id] = prepared.access.secrets.hide(problem)
        execution.writer.sent_calls.close()
        claim.lock.release()
        collecting = asyncio.create_task(execution.collect_late_answers(self._leaving))
        if execution.has_superseded:
            self._collecting.add(collecting)
        self._executions.pop(claim.run_id).released.set()
        with contextlib.suppress(RubyLabError):
            await collecting
        self._collecting.discard(collecting)
        await prepared.cleanup.aclose()
        # Closing a Python agent's processes collects the calls that they reported after their last trial.
        if claim.run_id not in self.failures:
            with contextlib.suppress(RubyLabError):
                await execution.writer.flush()
