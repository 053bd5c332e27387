"""The work of each call of the API. It runs on the call's own thread, and uses the lab as the commands do."""

import contextlib
import sys
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from rubylab_tui.api.results import Comparison, Experiment, ResultsAsJson, Run
from rubylab_tui.api.threads import Job
from rubylab_tui.core.domain.callables import GivenCallable
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.run import Run as StoredRun
from rubylab_tui.core.domain.run import RunOptions, RunStatus
from rubylab_tui.core.domain.usage import Estimate
from rubylab_tui.core.domain.values import Json
from rubylab_tui.core.lab.control import LATE_ANSWER_SECONDS
from rubylab_tui.core.lab.gates import GateCheck, GateRequest, has_passed
from rubylab_tui.core.lab.handles import Handle
from rubylab_tui.core.lab.lab import Lab, open_lab
from rubylab_tui.core.lab.long_reads import off_loop
from rubylab_tui.core.lab.scripts.given import Subjects
from rubylab_tui.core.lab.scripts.starting import Placed, find_or_create_workspace, placed_in
from rubylab_tui.core.reports.json.comparing import comparison_json
from rubylab_tui.core.reports.json.experiments import ranking_json
from rubylab_tui.core.workspace.root import Workspace, find_workspace, open_workspace

T = TypeVar("T")
H = TypeVar("H", bound=Handle)

# Alembic, which creates and upgrades a store, keeps its state in globals. So labs are opened one at a time.
_OPENING = threading.Lock()


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    """The checked arguments of `run` or `bench`."""

    subjects: Subjects
    workspace: Path | None
    options: RunOptions
    gate: GateRequest
    warnings: list[str] = field(default_factory=list)
    """Collects the warnings that the command would print."""

    def note_warnings(self, estimate: Estimate, variants: int) -> None:
        self.warnings.extend(estimate.warnings)


@contextlib.asynccontextmanager
async def _opened(workspace: Workspace) -> AsyncIterator[Lab]:
    async with contextlib.AsyncExitStack() as closing:
        with _OPENING:
            lab = await closing.enter_async_context(open_lab(workspace))
        yield lab


def _workspace_for(request: Request) -> Workspace:
    """Finds the workspace. One is made only for callables on a list or a table, since nothing else could run in it."""
    subjects = request.subjects
    names_a_suite = isinstance(subjects.suite, str) and not Path(subjects.suite).is_file()
    if names_a_suite or len(subjects.callables) < len(subjects.agents):
        return _existing_workspace(request.workspace, subjects.folder)
    workspace, is_new = find_or_create_workspace(request.workspace, subjects.folder)
    if is_new and sys.stderr:
        message = f"RubyLab made a workspace in {workspace.root}. Run `rubylab` there to see the results."
        print(message, file=sys.stderr, flush=True)
    return workspace


def _existing_workspace(named: Path | None, current: Path) -> Workspace:
    return (None if named else find_workspace(current)) or open_workspace(named)


async def _carry_out(
    job: Job[T],
    request: Request,
    start: Callable[[Lab, Placed], Awaitable[H]],
    report: Callable[[Lab, H, GateCheck], Awaitable[T]],
) -> T:
    """Starts a run or an experiment, waits for it, decides its gate and reports it."""

    async def work(lab: Lab) -> T:
        if lab.env_notice:
            request.warnings.append(lab.env_notice)
        async with placed_in(lab.workspace, request.subjects) as placed:
            for name, function in placed.functions.items():
                given = GivenCallable(function=function, loop=job.agent_loop, variables=job.variables)
                lab.control.give_callable(name, given)
            handle = await start(lab, placed)
        job.note_if_cancelled = f"The finished results are kept. To read them: rubylab show {handle.run_id}"
        await lab.control.wait_for_all()
        await lab.control.wait_for_late_answers(LATE_ANSWER_SECONDS)
        check = await lab.check_gate(handle)
        if check.why_undecided:
            request.warnings.append(f"The gate is not decided, because its extra trials stopped. {check.why_undecided}")
        return await report(lab, handle, check)

    # Leaving the block cancels the runs that are still live, and waits until they have stored their results.
    async with _opened(_workspace_for(request)) as lab:
        return await job.cancellable(work(lab))


async def _read_run(lab: Lab, run: StoredRun, extra: dict[str, Json] | None = None, **more: Any) -> Run:
    report = await lab.run_reports.read(run)
    record = await lab.history.open_run(run)
    as_json = await off_loop(ResultsAsJson, run, record.results, frozenset(report.flaky))
    return Run(report.json_without_results() | (extra or {}), as_json, workspace=lab.workspace.root, **more)


def run_job(request: Request) -> Job[Run]:
    if request.options.reuse and request.subjects.callables:
        problem = "the answers of a callable cannot be reused, because RubyLab cannot see whether it has changed"
        raise RubyLabError(problem, fix="Run it without reuse.")

    async def start(lab: Lab, placed: Placed) -> Handle:
        return await lab.start(
            placed.agents[0],
            placed.suite,
            request.options,
            suite_agent=placed.suite_agent,
            gate=request.gate,
            on_estimate=request.note_warnings,
        )

    async def report(lab: Lab, handle: Handle, check: GateCheck) -> Run:
        run = await lab.history.run(handle.run_id)
        extra = check.baselines_json(as_experiment=False)
        return await _read_run(lab, run, extra=extra, ok=check.passed, warnings=request.warnings)

    return Job(lambda job: _carry_out(job, request, start, report))


def bench_job(
    request: Request, varied: dict[str, list[Json]], variants: list[dict[str, Json]], findings_from: str | None
) -> Job[Experiment]:
    async def start(lab: Lab, placed: Placed) -> Handle:
        options = request.options
        if findings_from is not None:
            options = replace(options, findings_from=await lab.history.find(findings_from))
        return await lab.bench(
            placed.agents,
            placed.suite,
            varied,
            options,
            variants=variants,
            suite_agent=placed.suite_agent,
            gate=request.gate,
            on_estimate=request.note_warnings,
        )

    async def report(lab: Lab, handle: Handle, check: GateCheck) -> Experiment:
        ranking = await lab.experiments.ranking(await handle.runs())
        results = await lab.experiments.results_of(ranking)
        runs = []
        for variant in ranking.variants:
            run = variant.run
            is_decided = run.status is RunStatus.COMPLETED and not run.awaits_gate
            runs.append(await _read_run(lab, run, ok=is_decided and has_passed(run)))
        body = ranking_json(ranking, results) | check.baselines_json(as_experiment=True)
        return Experiment(body, runs, ok=check.passed, warnings=request.warnings)

    return Job(lambda job: _carry_out(job, request, start, report))


def compare_job(before: str, after: str, workspace: Path | None, output: Path | None, force: bool) -> Job[Comparison]:
    current = Path.cwd()

    async def compare(lab: Lab) -> Comparison:
        comparison = await lab.compare(before, after)
        if output:
            await lab.exports.write_comparison(comparison, output, force=force)
        return Comparison(comparison_json(comparison))

    async def work(job: Job[Comparison]) -> Comparison:
        async with _opened(_existing_workspace(workspace, current)) as lab:
            return await job.cancellable(compare(lab))

    return Job(work)
