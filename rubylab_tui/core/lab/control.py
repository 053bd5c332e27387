"""Starts, stops and resumes runs."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from rubylab_tui.core.domain.agent import Agent
from rubylab_tui.core.domain.attachments import Attachment
from rubylab_tui.core.domain.attempt import TrialError, TryResult
from rubylab_tui.core.domain.callables import GivenCallable
from rubylab_tui.core.domain.checks import Judge
from rubylab_tui.core.domain.errors import BudgetError, RubyLabError
from rubylab_tui.core.domain.plan import Plan
from rubylab_tui.core.domain.prompt_versions import VERSION_SETTING
from rubylab_tui.core.domain.pruning import needs_pruned_traces
from rubylab_tui.core.domain.run import FullRun, Run, RunOptions, RunStatus, Snapshot
from rubylab_tui.core.domain.suite import Suite
from rubylab_tui.core.domain.totals import Spend
from rubylab_tui.core.domain.unpacked import never_runs
from rubylab_tui.core.domain.usage import Estimate
from rubylab_tui.core.domain.values import Json
from rubylab_tui.core.lab.history import History, is_exported_run
from rubylab_tui.core.planning.example_attachments import store_example_attachments
from rubylab_tui.core.planning.grader_data import changed_data
from rubylab_tui.core.planning.plan import make_plan
from rubylab_tui.core.planning.prompt_checks import input_to_try
from rubylab_tui.core.planning.prompt_versions import Versions, with_version
from rubylab_tui.core.planning.provider_hashes import changed_providers, provider_hashes
from rubylab_tui.core.planning.same_time import at_time_of
from rubylab_tui.core.running.budget import Budget
from rubylab_tui.core.running.fingerprint import changed_file, kind_of_file
from rubylab_tui.core.running.runner import Runner
from rubylab_tui.core.store import changes, prompt_versions, run_queries, usage_queries
from rubylab_tui.core.store.database import Store
from rubylab_tui.core.workspace.agents import load_agent
from rubylab_tui.core.workspace.root import SETTINGS_FILE, Workspace

if TYPE_CHECKING:
    from rubylab_tui.core.running.judge_calls import Question

T = TypeVar("T")

LATE_ANSWER_SECONDS = 10
"""How long to wait, after a run, for attempts that were replaced by newer ones, so that their cost is recorded."""
# How long to wait for the process that owns a run to act on a request.
_OWNER_TIMEOUT_SECONDS = 10.0


def _shared_budget(limit: float | None, runs: Sequence[Run]) -> Budget:
    """Returns a budget that counts what these runs have spent. An experiment has one budget for all its runs."""
    return Budget(limit, sum((run.total_spend for run in runs), Spend()))


class Control:
    """Plans, starts, cancels and resumes runs, and makes the model calls that belong to no run."""

    def __init__(self, workspace: Workspace, store: Store, runner: Runner, history: History) -> None:
        self._workspace = workspace
        self._store = store
        self._runner = runner
        self._history = history
        self._drafts: set[int] = set()

    @property
    def live(self) -> list[int]:
        """The numbers of the runs that this process is running."""
        return self._runner.live

    @property
    def live_drafts(self) -> list[int]:
        """Those of `live` that try a draft in the workbench."""
        return [run_id for run_id in self.live if run_id in self._drafts]

    def give_callable(self, agent: str, given: GivenCallable) -> None:
        """Lets this lab run a callable agent, with the function that is given here."""
        self._runner.callables[agent] = given

    async def plan(
        self, agent: str | Agent, suite: str | Suite, options: RunOptions, suite_agent: str | None = None
    ) -> Plan:
        if options.findings_from is not None:
            raise RubyLabError("only an experiment can take the findings of a stored run")
        if isinstance(agent, str):
            options = await self.with_version(agent, options)
        plan = await asyncio.to_thread(make_plan, self._workspace, agent, suite, options, suite_agent)
        return (await self._at_chosen_time([plan]))[0]

    async def with_version(self, agent: str, options: RunOptions) -> RunOptions:
        """Adds to the overrides the texts of the prompt version that they name, if they name one."""
        if VERSION_SETTING not in options.overrides:
            return options
        versions = await self._versions_of([agent])
        overrides = await asyncio.to_thread(with_version, self._workspace, agent, options.overrides, versions)
        return replace(options, overrides=overrides)

    async def plan_experiment(
        self,
        agents: Sequence[str | Agent],
        suite: str | Suite,
        varied: dict[str, list[Json]],
        options: RunOptions,
        variants: Sequence[Mapping[str, Json]] = (),
        suite_agent: str | None = None,
    ) -> list[Plan]:
        """Plans a run for each of the `variants` of the first agent, and for each combination of the varied values."""
        names_a_version = any(VERSION_SETTING in settings for settings in (varied, options.overrides, *variants))
        versions = await self._versions_of(agents) if names_a_version else {}
        findings = None
        if options.findings_from is not None:
            if options.same_time_as is not None:
                raise RubyLabError("stored findings keep the time of their own run", fix="Leave --same-time-as out.")
            run = await self._history.run(options.findings_from)
            # A run that was itself given stored findings leads back to the one that made them.
            findings = await self._history.record(run.options.findings_from or run.id)
            if not {each.position for each in findings.results}.isdisjoint(
                await self._history.pruned_positions(findings.run.id)
            ):
                fix = "Run the pipeline again, and take the findings from that run."
                raise needs_pruned_traces(findings.name, "a validator of its findings", fix)
            options = replace(options, findings_from=findings.run.id)
        from rubylab_tui.core.planning.variants import plan_variants

        plans = await asyncio.to_thread(
            plan_variants, self._workspace, agents, suite, varied, options, versions, variants, findings, suite_agent
        )
        return await self._at_chosen_time(plans)

    async def _at_chosen_time(self, plans: list[Plan]) -> list[Plan]:
        """Gives the plans the time of the run that their option `same_time_as` names, if it names one."""
        name = plans[0].options.same_time_as
        if name is None:
            return plans
        if is_exported_run(name):
            earlier = (await self._history.load(name)).run
        else:
            earlier = await self._history.run(await self._history.find(name))
            name = f"run {earlier.id}"
            # A regrade that 0.2.0 stored has the shift of the run that it grades, and a later time of its own.
            earlier = await self._history.run(earlier.answers_of or earlier.id)
        return [at_time_of(plan, earlier, name, self._workspace.blobs) for plan in plans]

    async def _versions_of(self, agents: Sequence[str | Agent]) -> Versions:
        names = [agent for agent in agents if isinstance(agent, str)]
        return {name: await self._store.read(prompt_versions.list_versions, name) for name in names}

    async def estimate(self, *plans: Plan) -> Estimate:
        estimate = await self._store.read(usage_queries.estimate, plans)
        return replace(estimate, warnings=await self.warnings(*plans))

    async def warnings(self, *plans: Plan) -> tuple[str, ...]:
        """Returns what the user should know about the plans' environment before they start."""
        if plans[0].snapshot.environment is None:
            return ()
        from rubylab_tui.core.lab.run_warnings import warnings_for

        return tuple(await asyncio.to_thread(warnings_for, self._workspace, *plans))

    async def start(self, *plans: Plan) -> int:
        """Starts one run, or an experiment if there are several plans. Returns the number of the first run."""
        self._store.check_writable()
        # Each action refuses an unpacked run by itself. This stops one that takes such a run's options regardless.
        if any(plan.options.unpacked for plan in plans):
            raise RubyLabError("a run cannot be started with the settings of an unpacked run")
        current = [await asyncio.to_thread(self._with_present_providers, plan) for plan in plans]
        run_id = (await self._runner.start(current))[0]
        if plans[0].is_draft:
            self._drafts.add(run_id)
        return run_id

    def _with_present_providers(self, plan: Plan) -> Plan:
        """Hashes the providers again, since they may have changed between the planning of a run and its start."""
        if (plan.reused or plan.whole) and (changed := self.changed_provider(plan.snapshot)):
            problem = f"the provider '{changed}' changed after the stored answers for this run were chosen"
            raise RubyLabError(problem, where=SETTINGS_FILE, fix="Start the run again.")
        providers = provider_hashes(self._workspace, plan.snapshot, plan.cases)
        return replace(plan, snapshot=replace(plan.snapshot, providers=providers))

    async def wait(self, run_id: int, seconds: float | None = None) -> bool:
        """Waits up to `seconds` for a run of this process to end, and returns whether it has."""
        return await self._runner.wait(run_id, seconds)

    async def wait_for_all(self) -> None:
        """Waits until this process has no live run, including any that start meanwhile."""
        while self.live:
            await asyncio.gather(*map(self.wait, self.live))

    @property
    def awaits_late_answers(self) -> bool:
        """Whether a finished run has superseded attempts whose cost is not known yet."""
        return self._runner.awaits_late_answers

    async def wait_for_late_answers(self, seconds: float | None = None) -> None:
        await self._runner.wait_for_late_answers(seconds)

    async def try_message(self, agent: str, message: Json) -> TryResult:
        """Sends the agent one message outside any run. Its cost is still recorded.

        For an agent that reads an input's fields, a message that is a JSON object is taken as that object.
        """
        from rubylab_tui.core.running.single_calls import try_message

        self._store.check_writable()
        loaded = load_agent(self._workspace, agent)
        given = await asyncio.to_thread(input_to_try, loaded, message)
        await asyncio.to_thread(store_example_attachments, self._workspace, loaded)
        return await try_message(self._runner, loaded, given)

    async def probe(self, agent: Agent, message: Json, attachments: tuple[Attachment, ...] = ()) -> TryResult:
        """Sends the agent's real request once. No tool that the model asks for is run."""
        from rubylab_tui.core.running.single_calls import try_message

        self._store.check_writable()
        await asyncio.to_thread(store_example_attachments, self._workspace, agent)
        return await try_message(self._runner, agent, message, attachments=attachments, is_probe=True)

    async def consult(
        self,
        agent: str,
        judges: Sequence[Judge],
        where: str,
        questions: "Sequence[Question[T]]",
        advance: Callable[[int, int], None] | None = None,
    ) -> list[T | TrialError]:
        """Asks the judges each question, and charges the calls to `agent`. `where` names the judges' file."""
        from rubylab_tui.core.running.single_calls import ask_judges

        self._store.check_writable()
        return await ask_judges(self._runner, agent, judges, where, questions, advance)

    def cancel_live(self) -> None:
        """Cancels every run of this process without waiting, so a signal handler can call it."""
        self._runner.cancel_all()

    async def cancel_drafts(self) -> None:
        """Cancels this process's runs of drafts, and waits until they stop."""
        for run_id in self.live_drafts:
            self._runner.cancel(run_id)
        await asyncio.gather(*map(self.wait, self.live_drafts))

    async def cancel(self, run_id: int) -> None:
        """Cancels a run and the rest of its experiment, whichever process owns them, and waits until they stop."""
        group = await self._history.experiment_runs(run_id)
        rechecks = [recheck for run in group for recheck in await self._history.rechecks(run.id)]
        live = [run.id for run in (*group, *rechecks) if run.status is RunStatus.RUNNING]
        if not live:
            status = next(run.status for run in group if run.id == run_id)
            raise RubyLabError(f"run {run_id} is {status}, so there is nothing to cancel")
        # The request goes through the store, which the owner of the run polls.
        for each in live:
            await self._store.write(changes.update_run, each, cancel_requested=True)
        for each in live:
            await self._wait_for_owner(each, self._has_stopped)

    async def retry_stuck(
        self, run_id: int, budget: float | None = None, cluster: str | None = None, *, as_experiment: bool = False
    ) -> int:
        """Requeues the stuck trials of a live run or experiment, or resumes a stopped one.

        Returns how many trials were requeued or are left to run. A dropped variant is resumed only if it is the run
        that is named, and not `as_experiment`.
        """
        group = await self._history.experiment_runs(run_id)
        for run in group:
            if run.is_unpacked and run.options.unpacked:
                raise never_runs(run_id, run.options.unpacked)
        dropped = [run for run in group if run.status is RunStatus.DROPPED]
        named = [run for run in dropped if run.id == run_id and not as_experiment]
        if live := [run for run in group if run.status is RunStatus.RUNNING]:
            if named and not any(run.totals.stuck for run in live):
                problem = f"run {run_id} was dropped, and its experiment is still running"
                raise RubyLabError(problem, fix="Resume it once the experiment has ended.")
            if budget is not None:
                raise RubyLabError(f"the budget of run {run_id} cannot change while it runs", fix="Cancel it first.")
            return await self._requeue(run_id, live)
        # A hidden variant is resumed only when it is the run that was named.
        stopped = [run for run in group if run.can_resume and (run.id == run_id or not run.hidden)] + named
        if not stopped and any(run.awaits_gate for run in group):
            # Only the gate is left to decide. Its extra trials come out of the run's budget.
            if budget is not None:
                for run in group:
                    await self._store.write(changes.update_run, run.id, budget=Budget(budget).limit)
            return 0
        if not stopped and dropped:
            raise RubyLabError(
                f"experiment e{group[0].experiment} is completed: every variant has finished or was dropped",
                fix=f"To take a dropped variant through the whole suite, name its run, such as {dropped[0].id}.",
            )
        if not stopped:
            failed = any(run.totals.failed or run.totals.errors for run in group)
            fix = "To try its failures again, use `retry --failed`, or press R." if failed else ""
            raise RubyLabError(f"run {run_id} is completed: every trial has a result", fix=fix)
        if cluster:
            stopped = [replace(run, options=replace(run.options, cluster=cluster)) for run in stopped]
        limit = stopped[0].options.budget if budget is None else budget
        await self._resume(stopped, _shared_budget(limit, group))
        return sum(run.totals.total - run.totals.finished for run in stopped)

    def changed_code(self, snapshot: Snapshot) -> str | None:
        """Returns a file of the agent's that has changed since the run loaded it, if there is one."""
        return changed_file(self._workspace.root, snapshot.code)

    def changed_provider(self, snapshot: Snapshot) -> str | None:
        """Returns the name of a provider that may no longer give the model that the run had, if there is one."""
        return next(iter(changed_providers(self._workspace, snapshot.providers)), None)

    async def changed_data(self, record: FullRun) -> str | None:
        """Returns a file that has changed since the run's grading functions read it, if there is one."""
        return await asyncio.to_thread(changed_data, self._workspace, record)

    async def needs_larger_budget(self, run: Run) -> bool:
        """Says whether a stopped run's current budget is too small for it to be resumed."""
        budget = _shared_budget(run.options.budget, await self._history.experiment_runs(run.id))
        return budget.reason_to_stop is not None

    async def _requeue(self, run_id: int, live: list[Run]) -> int:
        stuck = [run for run in live if run.totals.stuck]
        if not stuck:
            problem = f"run {run_id} is healthy: no trial has been silent for {self._history.stuck_after:g} s"
            if waiting := sum(run.totals.waiting for run in live):
                problem += f", and {waiting:,} only wait for the provider"
            raise RubyLabError(problem, fix="To restart its running trials anyway, cancel it and then resume it.")
        for run in stuck:
            await self._store.write(changes.update_run, run.id, requeue_before=run.quiet_since)
            await self._wait_for_owner(run.id, self._has_requeued)
        return sum(run.totals.stuck for run in stuck)

    async def _resume(self, runs: list[Run], budget: Budget) -> None:
        self._store.check_writable()
        if reason := budget.reason_to_stop:
            raise BudgetError(reason.problem, fix="Resume with a larger --budget, or with --budget inf for none.")
        # The agent is read exactly as it was stored, with nothing hidden, since it is about to run.
        frozen = [(run, await self._store.read(run_queries.get_snapshot, run.id)) for run in runs]
        for run, snapshot in frozen:
            if snapshot.grading.code and (file := await self.changed_data(await self._history.record(run.id))):
                raise RubyLabError(
                    f"this file changed after the graders of run {run.id} read it",
                    where=file,
                    fix="One run never mixes two graders: start a new run, or undo the change.",
                )
            # A regrade never calls the agent, so a change to the agent's code does not matter.
            if run.answers_of:
                continue
            if file := self.changed_code(snapshot):
                raise RubyLabError(
                    f"this {kind_of_file(file)} changed after run {run.id} loaded it",
                    where=file,
                    fix="One run never mixes two agents: start a new run, or undo the change.",
                )
        await self._runner.resume(frozen, budget)

    async def _has_stopped(self, run_id: int) -> bool:
        return (await self._history.run(run_id)).status is not RunStatus.RUNNING

    async def _has_requeued(self, run_id: int) -> bool:
        # The owner clears the request once it has acted on it.
        _, requeue_before = await self._store.read(run_queries.requests_to_owner, run_id)
        return requeue_before is None or await self._has_stopped(run_id)

    async def _wait_for_owner(self, run_id: int, done: Callable[[int], Awaitable[bool]]) -> None:
        deadline = time.monotonic() + _OWNER_TIMEOUT_SECONDS
        while not await done(run_id):
            if time.monotonic() > deadline:
                raise RubyLabError(
                    f"the process that runs run {run_id} has not answered for {_OWNER_TIMEOUT_SECONDS:g} s",
                    fix="It may be suspended. The request stands, and it will act when it wakes.",
                )
            await asyncio.sleep(0.05)
