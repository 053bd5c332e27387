"""Grades stored outputs again. Nothing here calls an agent."""

import asyncio
import contextlib
from collections.abc import Sequence
from dataclasses import replace

from rubylab_tui.core.analysis.repeats import by_case
from rubylab_tui.core.domain.attempt import Answer, Reason
from rubylab_tui.core.domain.checks import Judge
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.gates import Gate
from rubylab_tui.core.domain.plan import Plan
from rubylab_tui.core.domain.progress import report_progress
from rubylab_tui.core.domain.result import Result, Status, Verdict
from rubylab_tui.core.domain.run import FullRun, Run, RunOptions, RunStatus, Snapshot
from rubylab_tui.core.domain.secrets import Secrets
from rubylab_tui.core.domain.stored_results import results_with
from rubylab_tui.core.domain.suite import Case, Suite
from rubylab_tui.core.grading.code_marks import lacks_marks, without_repeatable_marks
from rubylab_tui.core.grading.grader import PlannedRun
from rubylab_tui.core.grading.matcher import has_checks
from rubylab_tui.core.grading.outdated_marks import MarkCounts, count_marks, with_origin
from rubylab_tui.core.grading.pipeline import GradingPipeline
from rubylab_tui.core.grading.registry import embedding_model_for, uses_judges, validate_grading
from rubylab_tui.core.grading.trial_cost import lacks_cost, with_costs_of_original, with_stored_costs
from rubylab_tui.core.lab.catalog import Catalog
from rubylab_tui.core.lab.history import History
from rubylab_tui.core.lab.left_out import deleted_cases, left_out_cases
from rubylab_tui.core.lab.long_reads import off_loop
from rubylab_tui.core.planning.grader_code import with_code
from rubylab_tui.core.planning.grader_data import without_marks_of_changed_data
from rubylab_tui.core.planning.preflight import check_judges
from rubylab_tui.core.planning.secret_checks import check_suite_has_no_secret
from rubylab_tui.core.planning.slice_tables import tables_for, with_primary_keys
from rubylab_tui.core.reports.text import figures
from rubylab_tui.core.reports.text.labelling import labelled_afterwards_note
from rubylab_tui.core.running.runner import Runner
from rubylab_tui.core.store import changes, regrades
from rubylab_tui.core.store.database import Store
from rubylab_tui.core.workspace import keys
from rubylab_tui.core.workspace.known_secrets import load_secrets
from rubylab_tui.core.workspace.root import Workspace
from rubylab_tui.core.workspace.settings import load_settings

_TRIALS_BETWEEN_REPORTS = 500


class Regrading:
    """Makes new runs from outputs that already exist. The original runs never change."""

    def __init__(self, workspace: Workspace, store: Store, runner: Runner, catalog: Catalog, history: History) -> None:
        self._workspace = workspace
        self._store = store
        self._runner = runner
        self._catalog = catalog
        self._history = history

    async def regrade(
        self, run_id: int, *, as_experiment: bool = False, budget: float | None = None, gate: Gate | None = None
    ) -> int:
        """Grades a run's outputs, or its whole experiment's, against the suite as it is now.

        Returns the number of the first new run. The new runs are live while their judges work.
        """
        return await self.store(await self.prepare(run_id, as_experiment=as_experiment, budget=budget, gate=gate))

    async def store(self, graded: list[regrades.Regrade]) -> int:
        """Stores what `prepare` returned as new runs, and returns the number of the first."""
        return (await self._runner.grade(graded))[0]

    async def prepare(
        self, run_id: int, *, as_experiment: bool = False, budget: float | None = None, gate: Gate | None = None
    ) -> list[regrades.Regrade]:
        """Does the part of `regrade` that stores nothing, and so can be cancelled."""
        if as_experiment:
            # A hidden variant has to be beaten too, so it is regraded unless it has no score at all.
            runs = [run for run in await self._history.experiment_runs(run_id) if run.totals.scored or not run.hidden]
            if len(runs) < 2:
                raise RubyLabError("fewer than two runs of this experiment are left unhidden")
        else:
            runs = [await self._history.run(run_id)]
        for run in runs:
            if run.status is RunStatus.DROPPED:
                if not as_experiment:
                    fix = f"Regrade its whole experiment, e{run.experiment}, or first resume this run."
                    raise RubyLabError(f"run {run.id} was dropped before it had finished", fix=fix)
            elif run.status is not RunStatus.COMPLETED:
                raise RubyLabError(f"run {run.id} is {run.status}", fix="Only a completed run can be regraded.")
        suite = await self._catalog.suite_with_attached(runs[0].suite_agent, runs[0].suite)
        return [await self._regraded(await self._history.open_widest(run.id), suite, budget, gate) for run in runs]

    async def grade_outputs(
        self,
        suite: Suite,
        snapshot: Snapshot,
        options: RunOptions,
        results: list[Result],
        partial: bool,
        joining: int | None,
    ) -> int:
        """Grades outputs from outside RubyLab as a new run, and returns its number.

        `joining` is the number of an experiment to add the run to.
        """
        graded = await self._graded(None, suite, snapshot, options, results, partial)
        return (await self._runner.grade([graded], joining))[0]

    async def judges_needed(self, run_id: int) -> tuple[Judge, ...]:
        """Returns the judges and the embedding model that regrading the run would call, and so pay for."""
        run = await self._history.run(run_id)
        suite = await self._catalog.suite(run.suite_agent, run.suite)
        is_judged = await asyncio.to_thread(uses_judges, suite.grading, suite.cases, None, self._workspace.root)
        judges = suite.grading.judges if is_judged else ()
        embedding_model = embedding_model_for(suite.grading, suite.cases)
        return (*judges, Judge(model=embedding_model)) if embedding_model else judges

    async def left_out(self, run_id: int, *, with_deleted: bool = True) -> dict[str, str]:
        """Returns the ids of the cases that a regrade leaves out, each with the reason.

        Those are the suite's cases that have no stored output and, if `with_deleted`, the run's deleted cases.
        """
        record = await self._history.open_widest(run_id)
        suite = await self._catalog.suite_with_attached(record.run.suite_agent, record.run.suite)
        reasons = await off_loop(left_out_cases, record, suite, self._workspace.root)
        return reasons | await off_loop(deleted_cases, record, suite) if with_deleted else reasons

    async def labelled_afterwards(self, run_id: int) -> int:
        """Counts the cases that had nothing to check when the run's outputs were made, and have a label now."""
        run = await self._history.run(run_id)
        suite = await self._catalog.suite(run.suite_agent, run.suite)
        return await self._labelled_since(run, suite.cases, suite)

    async def _labelled_since(self, run: Run, cases: Sequence[Case], suite: Suite) -> int:
        if not (run.totals.ungraded or run.answers_of):
            return 0
        trials = await self._history.scores(run.answers_of or run.id)
        ungraded = {trial.case_id for trial in trials if trial.status is Status.UNGRADED}
        return len({case.id for case in cases if case.id in ungraded and has_checks(case, suite.grading)})

    async def kept_marks(self, run_id: int, *, as_experiment: bool = False) -> MarkCounts:
        """Counts the marks that a regrade has to keep, because a secret was hidden in what they are for."""
        runs = await self._history.experiment_runs(run_id) if as_experiment else [await self._history.run(run_id)]
        suite = await self._catalog.suite_with_attached(runs[0].suite_agent, runs[0].suite)
        counts: list[MarkCounts] = []
        for run in runs:
            counts += await off_loop(_mark_counts, await self._history.open_widest(run.id), suite)
        return MarkCounts(sum(each.kept for each in counts), sum(each.outdated for each in counts))

    async def _regraded(
        self, record: FullRun, suite: Suite, budget: float | None, gate: Gate | None
    ) -> regrades.Regrade:
        if record.run.status is RunStatus.DROPPED:
            record = await off_loop(_finished_part, record)
        run = record.run
        up_to_date = await off_loop(without_marks_of_changed_data, self._workspace, record)
        results = await off_loop(_with_current_cases, replace(record, results=up_to_date), suite)
        if not results:
            left_out = await off_loop(left_out_cases, record, suite, self._workspace.root)
            problem = f"none of the inputs of run {run.id} is still in this suite"
            raise RubyLabError(problem, where=suite.file, fix=figures.left_out(left_out) if left_out else "")
        if tables := await asyncio.to_thread(tables_for, suite.cases, run.environment, self._workspace.blobs):
            results = [with_primary_keys(result, tables) for result in results]
        results = with_stored_costs(results, suite.grading, run)
        if run.answers_of and any(lacks_cost(result, suite.grading) for result in results):
            results = with_costs_of_original(results, suite.grading, await self._history.record(run.answers_of))
        results = [
            replace(result, answer=without_repeatable_marks(result.answer)) if result.answer.code_marks else result
            for result in results
        ]
        # The note follows the score into every list and report, since labels made from these outputs flatter them.
        labelled = await self._labelled_since(run, [result.case for result in results], suite)
        note = labelled_afterwards_note(labelled) if labelled else ""
        options = replace(run.options, note=note, budget=budget, retry_of=None, gate=gate)
        partial = options.by_outcome or len(results) < len(suite.cases) * options.repeat
        return await self._graded(run.id, suite, record.snapshot, options, results, partial)

    async def _graded(
        self,
        of_run: int | None,
        suite: Suite,
        snapshot: Snapshot,
        options: RunOptions,
        results: list[Result],
        partial: bool,
    ) -> regrades.Regrade:
        secrets = (await asyncio.to_thread(load_secrets, self._workspace)).sparing(suite.grading)
        await asyncio.to_thread(check_suite_has_no_secret, suite, [result.case for result in results], secrets)
        cases = [result.case for result in results]
        suite = replace(suite, grading=await asyncio.to_thread(with_code, self._workspace, suite, cases, secrets, None))
        plan = await asyncio.to_thread(self._plan, suite, snapshot, options, results, partial)
        grader = await asyncio.to_thread(GradingPipeline, suite.grading, snapshot.agent.schema, self._workspace.root)
        try:
            if of_run is None:
                results = await self._marked_before_hiding(results, plan.snapshot, suite, secrets)
                results = [await _with_secrets_hidden(result, grader, secrets) for result in results]
            graded: list[Result] = []
            for result in results:
                if len(graded) % _TRIALS_BETWEEN_REPORTS == 0:
                    report_progress(len(graded), len(results))
                graded.append(await graded_again(result, grader))
            if of_run and (pruned := await self._history.pruned_positions(of_run)):
                from rubylab_tui.core.lab.pruning.regrades import check_needs_no_trace

                waiting = [each for each in graded if each.position in pruned and not each.status.finished]
                await check_needs_no_trace(self._workspace, of_run, waiting, plan.snapshot, suite, grader)
        finally:
            await grader.close()
        return regrades.Regrade(of_run, await asyncio.to_thread(changes.freeze, plan, self._store.blobs), graded)

    async def _marked_before_hiding(
        self, results: list[Result], snapshot: Snapshot, suite: Suite, secrets: Secrets
    ) -> list[Result]:
        """Runs the suite's code on the imported outputs that hold a secret. The others wait until they are stored."""
        urgent = {
            index: each
            for index, each in enumerate(results)
            if lacks_marks(each.case, each.answer, suite.grading) and secrets.hide(each.answer) is not each.answer
        }
        if not urgent:
            return results
        from rubylab_tui.core.running.code.marking import CodeMarker

        async with contextlib.aclosing(CodeMarker(self._workspace, snapshot, suite.settings_file)) as code:
            await code.open(
                [each.case for each in urgent.values()], keys.variables(self._workspace), calls_the_agent=False
            )
            for index, each in urgent.items():
                urgent[index] = replace(each, answer=await code.mark(each.case, each.answer, each.trace, secrets))
        return [urgent.get(index, each) for index, each in enumerate(results)]

    def _plan(
        self, suite: Suite, snapshot: Snapshot, options: RunOptions, results: list[Result], partial: bool
    ) -> Plan:
        agent = snapshot.agent
        # A case's repeats are next to each other, so this takes each case once.
        cases = tuple(result.case.unshifted for result in results[:: options.repeat])
        is_imported = bool(options.imported_from)
        # SQL checks are graded from the query results stored with the run, so no database is needed. A check that was
        # added later has no stored result, which is an error for that trial only.
        validate_grading(
            PlannedRun(
                agent=agent,
                suite=suite,
                cases=cases,
                has_database=not is_imported,
                tables=tables_for(cases, snapshot.environment, self._workspace.blobs),
                is_imported=is_imported,
            ),
            self._workspace.root,
        )
        return Plan(
            suite_agent=suite.agent,
            suite=suite.name,
            snapshot=replace(snapshot, grading=suite.grading),
            cases=cases,
            options=options,
            partial=partial,
            kin_judge=check_judges(agent, suite, cases, load_settings(self._workspace).families, self._workspace.root),
        )


def _finished_part(record: FullRun) -> FullRun:
    """Returns a dropped variant's finished cases. It has just these because of how they went, as a retry has."""
    finished = [trials for trials in by_case(record.results).values() if all(each.status.finished for each in trials)]
    run = replace(record.run, options=replace(record.run.options, by_outcome=True))
    return replace(record, run=run, results=[trial for trials in finished for trial in trials])


def _with_current_cases(record: FullRun, suite: Suite) -> list[Result]:
    """Returns the run's results in the suite's order, each with its case as the suite has it now."""
    current = {case.id: case for case in suite.cases}
    results = []
    # Each stored case is dropped as soon as it is read, so only the suite's copy stays in memory.
    for old in record.results:
        case = current.get(old.case.id)
        # A stored output answers the old input, so a case whose input has changed is left out.
        if case is None or old.case.agent_inputs != case.agent_inputs:
            continue
        if (case.tree, case.attached) != (old.case.tree, old.case.attached):
            case = case.changed(tree=old.case.tree, attached=old.case.attached)
        results.append(replace(with_origin(old, record.snapshot), case=case.with_shifted_dates(record.run.environment)))
    places = {case_id: place for place, case_id in enumerate(current)}
    return sorted(results, key=lambda result: places[result.case.id])


def _mark_counts(record: FullRun, suite: Suite) -> list[MarkCounts]:
    snapshot = replace(record.snapshot, grading=suite.grading)
    results = [result for result in results_with(record.results, "kept_marks") if result.answer.kept_marks]
    with_marks = replace(record, results=results)
    return [count_marks(result, snapshot) for result in _with_current_cases(with_marks, suite)]


async def _with_secrets_hidden(result: Result, grader: GradingPipeline, secrets: Secrets) -> Result:
    """Hides the secrets in an output from outside RubyLab, as a run does in its own."""
    return replace(result, answer=await grader.hide_secrets(result.case, result.answer, secrets.sparing(result.case)))


def without_grading_error(answer: Answer) -> Answer:
    """Drops an error that came from an earlier grading, and so says nothing about the output."""
    if answer.problem in (Reason.GRADER_ERROR, Reason.JUDGE_ERROR):
        return replace(answer, problem=None, message="")
    return answer


async def graded_again(result: Result, grader: GradingPipeline) -> Result:
    """Returns the result with a new verdict, or queued if it has to wait for a judge, a plugin or the suite's code.

    A field in which a secret was hidden keeps its stored mark, which the answer carries as `kept_marks`.
    """
    # Quick grading never waits, so without this a long regrade would freeze the screens and could not be cancelled.
    await asyncio.sleep(0)
    answer = without_grading_error(result.answer)
    verdict = Verdict(status=Status.QUEUED)
    if not grader.needs_waiting(result.case, answer):
        answer, verdict = await grader.grade_in_run(result.case, answer)
    return replace(result, answer=answer, verdict=verdict)
