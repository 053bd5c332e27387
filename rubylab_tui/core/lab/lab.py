"""An open workspace: the main use cases, and a service for each of the other things that can be done in it.

async with open_lab("my-workspace") as lab:
    handle = await lab.start("triage", "support")
    finished = await handle.wait()
    print(finished.run.totals.pass_rate)
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from rubylab_tui.core.analysis.comparing import Comparison
from rubylab_tui.core.domain.agent import Agent
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.plan import Plan
from rubylab_tui.core.domain.run import RunOptions, RunStatus
from rubylab_tui.core.domain.suite import Suite
from rubylab_tui.core.domain.usage import Estimate
from rubylab_tui.core.domain.values import Json
from rubylab_tui.core.lab.baselines import Baselines
from rubylab_tui.core.lab.catalog import Catalog
from rubylab_tui.core.lab.comparing import Comparing
from rubylab_tui.core.lab.control import Control
from rubylab_tui.core.lab.gates import GateCheck, GateRequest, Gates, reuse_with_a_gate
from rubylab_tui.core.lab.handles import ExperimentHandle, Handle, RunHandle
from rubylab_tui.core.lab.history import History, RunName
from rubylab_tui.core.lab.rechecks import OnRecheck
from rubylab_tui.core.lab.regrading import Regrading
from rubylab_tui.core.lab.retries import Retries
from rubylab_tui.core.lab.reusing import Reusing
from rubylab_tui.core.lab.reviews import Reviews
from rubylab_tui.core.lab.run_reports import RunReports
from rubylab_tui.core.lab.samples import Samples
from rubylab_tui.core.lab.whole_suite import WholeSuite
from rubylab_tui.core.running.runner import Runner
from rubylab_tui.core.sandbox.temp_folders import sweep_temp_folders
from rubylab_tui.core.store.database import Store
from rubylab_tui.core.workspace.known_secrets import load_secrets
from rubylab_tui.core.workspace.root import Workspace, open_workspace

if TYPE_CHECKING:
    from rubylab_tui.core.lab.agents import Agents
    from rubylab_tui.core.lab.doctor import Doctor
    from rubylab_tui.core.lab.environments import Environments
    from rubylab_tui.core.lab.experiments import Experiments
    from rubylab_tui.core.lab.exports import Exports
    from rubylab_tui.core.lab.golden import GoldenSets
    from rubylab_tui.core.lab.imported_runs import ImportedRuns
    from rubylab_tui.core.lab.imports import Imports
    from rubylab_tui.core.lab.incidents import Incidents
    from rubylab_tui.core.lab.insights import InsightQueries
    from rubylab_tui.core.lab.judging import Judging
    from rubylab_tui.core.lab.labelling.service import Labelling
    from rubylab_tui.core.lab.optimising.service import Optimising
    from rubylab_tui.core.lab.packs.service import Packs
    from rubylab_tui.core.lab.prompt_versions import PromptVersions
    from rubylab_tui.core.lab.pruning.service import Pruner
    from rubylab_tui.core.lab.recordings import Recordings
    from rubylab_tui.core.lab.suites import Suites
    from rubylab_tui.core.lab.trace_imports import TraceImports
    from rubylab_tui.core.lab.watching import Watch
    from rubylab_tui.core.lab.workbench.opening import Workbenches


_NO_GATE = GateRequest()

OnEstimate = Callable[[Estimate, int], None]
"""Receives the likely cost and the number of variants, just before the runs start. It can raise to stop that."""


class Lab:
    """An open workspace. Get one from `open_lab`.

    Where a method takes an agent, that is its name or an `Agent`. A suite is its name, a `Suite`, or the `Path` of a
    table to import first. An `Agent` or `Suite` object may differ from the workspace's files, so a run of one is
    marked as partial and stays out of the suite's trend.
    """

    def __init__(self, workspace: Workspace, store: Store, runner: Runner) -> None:
        self.workspace = workspace
        self._store = store
        self._runner = runner
        self.env_notice: str | None = None
        """What the user should be told about git and .env, if anything."""
        self.catalog = Catalog(workspace, store)
        self.history = History(workspace, store, runner)
        self.control = Control(workspace, store, runner, self.history)
        self._reusing = Reusing(workspace, store, self.history)
        self._whole_suite = WholeSuite(workspace, self.catalog, self._reusing)
        self.retries = Retries(workspace, store, self.catalog, self._reusing)
        self.comparing = Comparing(self.history)
        self.regrading = Regrading(workspace, store, runner, self.catalog, self.history)
        self.reviews = Reviews(workspace, store, self.catalog, self.history)
        self.samples = Samples(self.history, self.reviews)
        self.gates = Gates(self.history, self.control, self.comparing, Baselines(store, self.history))
        self.run_reports = RunReports(self.history, self.retries, self.reviews, self.samples)

    async def start(
        self,
        agent: str | Agent,
        suite: str | Suite | Path,
        options: RunOptions | None = None,
        *,
        suite_agent: str | None = None,
        gate: GateRequest = _NO_GATE,
        on_estimate: OnEstimate | None = None,
    ) -> RunHandle:
        """Starts a run of an agent on one of its suites, or on a suite of `suite_agent`.

        If this raises, no run was created and nothing was spent.
        """
        suite, options = await self._imported_if_a_file(agent, suite, options or RunOptions())
        plan = await self.control.plan(agent, suite, options, suite_agent)
        return await self.start_plan(plan, gate=gate, on_estimate=on_estimate)

    async def start_plan(
        self, plan: Plan, *, gate: GateRequest = _NO_GATE, on_estimate: OnEstimate | None = None
    ) -> RunHandle:
        """Starts a run that another service has planned, such as a retry or a recording."""
        return RunHandle(await self._start([plan], gate, on_estimate), self.control, self.history)

    async def bench(
        self,
        agents: Sequence[str | Agent],
        suite: str | Suite | Path,
        vary: Mapping[str, Sequence[Json]] | None = None,
        options: RunOptions | None = None,
        *,
        variants: Sequence[Mapping[str, Json]] = (),
        suite_agent: str | None = None,
        gate: GateRequest = _NO_GATE,
        on_estimate: OnEstimate | None = None,
    ) -> ExperimentHandle:
        """Starts an experiment, with a variant for each combination of the agents and the values in `vary`.

        Each of `variants` adds one variant of the first agent. A suite that is given by name or as a file belongs to
        that agent too, unless `suite_agent` names another.
        """
        if not agents:
            raise RubyLabError("an experiment needs at least one agent")
        suite, options = await self._imported_if_a_file(agents[0], suite, options or RunOptions())
        varied = {setting: list(values) for setting, values in (vary or {}).items()}
        plans = await self.control.plan_experiment(agents, suite, varied, options, variants, suite_agent)
        return ExperimentHandle(
            await self._start(plans, gate, on_estimate), self.control, self.history, self.experiments
        )

    async def compare(self, before: RunName, after: RunName) -> Comparison:
        """Finds what regressed and what was fixed from one run to another, and whether the change is significant."""
        return await self.comparing.compare_named(before, after)

    async def resume(
        self,
        run_id: int,
        budget: float | None = None,
        cluster: str | None = None,
        gate: GateRequest = _NO_GATE,
        *,
        as_experiment: bool = False,
    ) -> int:
        """Resumes a stopped run or its experiment, or requeues the stuck trials of a live one. Returns how many.

        A resumed run keeps its gate. The conditions in `gate` replace those that it had. With `as_experiment`, the run
        only stands for its experiment, and stays as it is if it was dropped.
        """
        runs = await self.history.experiment_runs(run_id)
        first = runs[0]
        if first.reused.trials and not first.options.by_outcome and not gate.is_empty:
            raise reuse_with_a_gate()
        overrides = {} if first.experiment else first.options.overrides
        new_gate = await self.gates.make(gate, first.suite_agent, first.suite, overrides, first.options.gate)
        queued = await self.control.retry_stuck(run_id, budget, cluster, as_experiment=as_experiment)
        # A run that another process is carrying out keeps its own gate.
        if not gate.is_empty and (self.control.live or not any(run.status is RunStatus.RUNNING for run in runs)):
            for run in runs:
                await self.history.set_gate(run.id, new_gate)
        return queued

    async def regrade(
        self, run_id: int, *, as_experiment: bool = False, budget: float | None = None, gate: GateRequest = _NO_GATE
    ) -> Handle:
        """Grades the stored outputs of a run, or of its experiment, against the suite as it is now."""
        run = await self.history.run(run_id)
        if as_experiment and run.is_cut_short:
            run = next((each for each in await self.history.experiment_runs(run_id) if not each.is_cut_short), run)
        made = await self.gates.make(gate, run.suite_agent, run.suite, {} if as_experiment else run.options.overrides)
        if made and run.as_whole().options.by_outcome:
            problem = f"a gate is about the whole suite, and the cases of run {run_id} were chosen by how they went"
            raise RubyLabError(problem, fix="Run the whole suite, or regrade a run that has all of it.")
        if made:
            made = replace(made, left_out=len(await self.regrading.left_out(run.id, with_deleted=False)))
        new_run_id = await self.regrading.regrade(run_id, as_experiment=as_experiment, budget=budget, gate=made)
        return self.handle(new_run_id, as_experiment=as_experiment)

    async def check_gate(self, run: int | Handle, on_recheck: OnRecheck | None = None) -> GateCheck:
        """Decides the gate of a finished run, or of every variant of an experiment. This may run extra trials."""
        handle = self.handle(run) if isinstance(run, int) else run
        return await self.gates.check(await handle.runs(), on_recheck)

    def handle(self, run_id: int, *, as_experiment: bool = False) -> Handle:
        """Returns a handle on an existing run, or on the whole experiment that it is part of."""
        if as_experiment:
            return ExperimentHandle(run_id, self.control, self.history, self.experiments)
        return RunHandle(run_id, self.control, self.history)

    async def find(self, name: str) -> Handle:
        """Returns a handle on what a user named: a run's number, `last`, or an experiment such as `e3`."""
        run_id, is_experiment = await self.history.find_among_experiments(name)
        return self.handle(run_id, as_experiment=is_experiment)

    async def with_stored_answers(self, plans: Sequence[Plan]) -> tuple[Plan, ...]:
        """Adds to a run's plan the answers that it reuses, or those with which a retry makes up the whole suite."""
        if len(plans) > 1:
            if plans[0].options.reuse:
                raise RubyLabError("an experiment cannot reuse answers, since its variants have to be timed together")
            return tuple(plans)
        plan = await self._reusing.add_to(plans[0]) if plans[0].options.reuse else plans[0]
        return (await self._whole_suite.add_to(plan),)

    def watch(self, *, follows_live_runs: bool = True) -> "Watch":
        """Returns a new watch, which tells one reader when the workspace has changed."""
        from rubylab_tui.core.lab.watching import Watch

        return Watch(self.workspace, self._store, self.gates, follows_live_runs=follows_live_runs)

    @property
    def live_searches(self) -> list[int]:
        """The numbers of the searches that this process is running. Asking does not import the optimiser."""
        return self.optimising.live if "optimising" in vars(self) else []

    async def close(self) -> None:
        """Stops the work that this lab does in the background, other than runs."""
        if "optimising" in vars(self):
            await self.optimising.close()
        await self.gates.close()

    async def _start(self, plans: Sequence[Plan], gate: GateRequest, on_estimate: OnEstimate | None) -> int:
        plans = await self.with_stored_answers(await self.gates.add_to(plans, gate))
        if on_estimate:
            on_estimate(await self.control.estimate(*plans), len(plans))
        return await self.control.start(*plans)

    async def _imported_if_a_file(
        self, agent: str | Agent, suite: str | Suite | Path, options: RunOptions
    ) -> tuple[str | Suite, RunOptions]:
        if not isinstance(suite, Path):
            return suite, options
        from rubylab_tui.core.lab.file_runs import FileRuns

        agent_name = agent if isinstance(agent, str) else agent.name
        return await asyncio.to_thread(FileRuns(self.workspace).import_file, agent_name, suite, options)

    # A plain run needs none of the services below, so each is imported on first use to keep start-up quick.

    @cached_property
    def agents(self) -> "Agents":
        from rubylab_tui.core.lab.agents import Agents

        return Agents(self.workspace)

    @cached_property
    def experiments(self) -> "Experiments":
        from rubylab_tui.core.lab.experiments import Experiments

        return Experiments(self.workspace, self.history)

    @cached_property
    def insights(self) -> "InsightQueries":
        from rubylab_tui.core.lab.insights import InsightQueries

        return InsightQueries(self._store, self.history)

    @cached_property
    def versions(self) -> "PromptVersions":
        from rubylab_tui.core.lab.prompt_versions import PromptVersions

        return PromptVersions(self.workspace, self._store, self.history)

    @cached_property
    def doctor(self) -> "Doctor":
        from rubylab_tui.core.lab.doctor import Doctor

        return Doctor(self.workspace)

    @cached_property
    def environments(self) -> "Environments":
        from rubylab_tui.core.lab.environments import Environments

        return Environments(self.workspace)

    @cached_property
    def exports(self) -> "Exports":
        from rubylab_tui.core.lab.exports import Exports

        return Exports(self.workspace, self.history, self.experiments, self.reviews, self.samples)

    @cached_property
    def golden(self) -> "GoldenSets":
        from rubylab_tui.core.lab.golden import GoldenSets

        return GoldenSets(self.workspace)

    @cached_property
    def imported_runs(self) -> "ImportedRuns":
        from rubylab_tui.core.lab.imported_runs import ImportedRuns

        return ImportedRuns(self.workspace, self.catalog, self.history, self.regrading)

    @cached_property
    def imports(self) -> "Imports":
        from rubylab_tui.core.lab.imports import Imports

        return Imports(self.workspace)

    @cached_property
    def trace_imports(self) -> "TraceImports":
        from rubylab_tui.core.lab.trace_imports import TraceImports

        return TraceImports(self.workspace)

    @cached_property
    def incidents(self) -> "Incidents":
        from rubylab_tui.core.lab.incidents import Incidents

        return Incidents(self.workspace, self.control)

    @cached_property
    def judging(self) -> "Judging":
        from rubylab_tui.core.lab.judging import Judging

        return Judging(self.workspace, self.control, self.history)

    @cached_property
    def labelling(self) -> "Labelling":
        from rubylab_tui.core.lab.labelling.service import Labelling

        return Labelling(self.workspace, self.catalog, self.history)

    @cached_property
    def optimising(self) -> "Optimising":
        from rubylab_tui.core.lab.optimising.job import Services
        from rubylab_tui.core.lab.optimising.service import Optimising

        services = Services(self.workspace, self._store, self._runner, self.control, self.history, self.comparing)
        return Optimising(services, self._reusing)

    @cached_property
    def packs(self) -> "Packs":
        from rubylab_tui.core.lab.packs.service import Packs

        return Packs(self.workspace, self._store, self.history, self.reviews)

    @cached_property
    def pruning(self) -> "Pruner":
        from rubylab_tui.core.lab.pruning.service import Pruner

        return Pruner(self.workspace, self._store)

    @cached_property
    def recordings(self) -> "Recordings":
        from rubylab_tui.core.lab.recordings import Recordings

        return Recordings(self.workspace, self.environments, self.history)

    @cached_property
    def suites(self) -> "Suites":
        from rubylab_tui.core.lab.suites import Suites

        return Suites(self.workspace)

    @cached_property
    def workbenches(self) -> "Workbenches":
        from rubylab_tui.core.lab.workbench.opening import Workbenches

        return Workbenches(self.workspace, self._store, self.catalog, self.control, self.history)


@asynccontextmanager
async def open_lab(path: Path | str | Workspace | None = None) -> AsyncIterator[Lab]:
    """Opens the workspace in that folder, or else the nearest one at or above the current folder.

    Use the lab on one event loop only. Leaving the block cancels the runs that it started and that are still live.
    """
    workspace = path if isinstance(path, Workspace) else open_workspace(None if path is None else Path(path))
    async with AsyncExitStack() as closing:
        # A read-only system may have no temporary folder, and reading needs none.
        with suppress(FileNotFoundError):
            sweep_temp_folders()
        store = Store(workspace.private)
        closing.push_async_callback(store.close)
        await store.open()
        runner = Runner(workspace)
        closing.push_async_callback(runner.close)
        lab = Lab(workspace, store, runner)
        closing.push_async_callback(lab.close)
        lab.env_notice = workspace.keep_env_out_of_git()
        try:
            yield lab
        except RubyLabError as error:
            # An error may quote what the user typed, or what a program printed.
            load_secrets(workspace).hide_in_error(error)
            raise
