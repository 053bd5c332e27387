"""Plans which trials of a new run take a stored answer, and grades those answers against the suite as it is now."""

import asyncio
import contextlib
from collections import defaultdict
from dataclasses import replace

from rubylab_tui.core.analysis.verdicts.pairing import expects_the_same, graded_alike
from rubylab_tui.core.domain.case_checks import CheckKind, StateCheck
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.plan import Plan
from rubylab_tui.core.domain.result import Result, Status
from rubylab_tui.core.domain.reuse import ReusedTrial
from rubylab_tui.core.domain.run import FullRun, Snapshot
from rubylab_tui.core.domain.suite import Case
from rubylab_tui.core.grading.check_entries import all_checks
from rubylab_tui.core.grading.code_marks import functions_to_call, wanted_marks
from rubylab_tui.core.grading.only_changes import can_be_checked
from rubylab_tui.core.grading.outdated_marks import count_marks, with_origin
from rubylab_tui.core.grading.pipeline import GradingPipeline
from rubylab_tui.core.grading.trial_cost import with_stored_costs
from rubylab_tui.core.lab.first_answers import FirstAnswers, Search, find_first_answers
from rubylab_tui.core.lab.history import History
from rubylab_tui.core.lab.regrading import graded_again, without_grading_error
from rubylab_tui.core.planning.grader_data import without_marks_of_changed_data
from rubylab_tui.core.store.database import Store
from rubylab_tui.core.workspace.harness_types.registry import can_change_unseen
from rubylab_tui.core.workspace.root import Workspace


class Reusing:
    """Fills a plan with the answers that its agent has already given."""

    def __init__(self, workspace: Workspace, store: Store, history: History) -> None:
        self._workspace = workspace
        self._store = store
        self._history = history

    async def add_to(self, plan: Plan) -> Plan:
        """Returns the plan of a run with `--reuse`. Raises `RubyLabError` if the agent's answers cannot be reused."""
        if can_change_unseen(plan.snapshot.agent):
            raise RubyLabError(
                f"the answers of '{plan.snapshot.agent.name}' cannot be reused, because RubyLab cannot see whether it"
                " has changed",
                fix="Run it without --reuse.",
            )
        search = Search(suite_agent=plan.suite_agent, suite=plan.suite, snapshot=plan.snapshot, cases=plan.cases)
        # The request is now met, so a plan that comes this way again, as a form's does, is not searched for twice.
        plan = replace(plan, options=replace(plan.options, reuse=False))
        return await self.with_answers(plan, await self.first_answers(search))

    async def first_answers(self, search: Search) -> FirstAnswers:
        return await self._store.read(find_first_answers, self._workspace, search)

    async def with_answers(self, plan: Plan, answers: FirstAnswers) -> Plan:
        """Returns the plan with a stored answer for the first trial of each case that has one that can be graded.

        Every further repeat calls the agent, since repeats are there to show how its answers vary.
        """
        environment = plan.snapshot.environment
        # A run that records tool calls has to make them.
        if can_change_unseen(plan.snapshot.agent) or (environment and environment.records):
            return plan
        reused = []
        outdated: defaultdict[int, list[tuple[ReusedTrial, Case]]] = defaultdict(list)
        for index, case in enumerate(plan.cases):
            if (first := answers.by_case.get(case.id)) and not first.is_under_way:
                trial = ReusedTrial(
                    position=index * plan.options.repeat, origin=first.origins[0], source=first.sources[0]
                )
                if first.is_up_to_date and len(first.sources) == 1:
                    reused.append(trial)
                else:
                    outdated[trial.source.run_id].append((trial, case))
        for run_id, trials in outdated.items():
            reused += await self._regraded(run_id, trials, plan.snapshot)
        snapshot = replace(plan.snapshot, code=answers.code) if reused else plan.snapshot
        return replace(plan, snapshot=snapshot, reused=tuple(reused))

    async def _regraded(
        self, run_id: int, trials: list[tuple[ReusedTrial, Case]], snapshot: Snapshot
    ) -> list[ReusedTrial]:
        """Grades one run's answers for their present cases. Those that only a new trial could grade are left out."""
        then = await self._history.snapshot(run_id)
        run = await self._history.run(run_id)
        # The data files that a function reads are known only from all of a run's results.
        positions = None if then.grading.code else sorted(trial.source.position for trial, _ in trials)
        record = FullRun("", run, then, await self._history.results(run_id, positions))
        stored = await asyncio.to_thread(without_marks_of_changed_data, self._workspace, record)
        same_grading = graded_alike(then, snapshot) and stored is record.results
        by_position = {result.position: result for result in with_stored_costs(stored, snapshot.grading, run)}
        grader = await asyncio.to_thread(GradingPipeline, snapshot.grading, snapshot.agent.schema, self._workspace.root)
        pruned = await self._history.pruned_positions(run_id)
        graded = []
        async with contextlib.AsyncExitStack() as closing:
            closing.push_async_callback(grader.close)
            for trial, case in trials:
                old = by_position[trial.source.position]
                has_grade = old.score is not None or old.status is Status.UNGRADED
                if same_grading and has_grade and expects_the_same(old.case.unshifted, case):
                    graded.append(trial)
                    continue
                result = replace(with_origin(old, then), case=case.with_shifted_dates(snapshot.environment))
                marks = tuple(mark for mark in result.answer.code_marks if not mark.error)
                result = replace(result, answer=replace(result.answer, code_marks=marks))
                if old.position in pruned and _may_need_trace(result, snapshot, grader):
                    continue
                if not _needs_new_trial(result, snapshot):
                    graded.append(replace(trial, regraded=await graded_again(result, grader)))
        return graded


def _may_need_trace(result: Result, snapshot: Snapshot, grader: GradingPipeline) -> bool:
    # Only loading a function shows whether it reads the trace, and planning runs none of the user's code.
    answer = without_grading_error(result.answer)
    return bool(grader.trace_reader(result.case, answer) or functions_to_call(result.case, answer, snapshot.grading))


def _needs_new_trial(result: Result, snapshot: Snapshot) -> bool:
    """Whether a check needs something that was not stored: the trial's folder, its database, or a hidden secret."""
    case, answer, grading = result.case, result.answer, snapshot.grading
    if count_marks(result, snapshot).outdated or not can_be_checked(case, grading, answer.visit):
        return True
    queried = {each.sql for each in answer.visit.queried} if answer.visit else set()
    if any(isinstance(check, StateCheck) and check.sql not in queried for _, check in all_checks(case, grading)):
        return True
    # A function may read the trial's folder or database, if there is one. A command always runs in the folder.
    has_state = bool(snapshot.environment) or not snapshot.agent.sees_only_its_input
    marked = {mark.fingerprint for mark in answer.code_marks}
    return any(
        check and fingerprint not in marked and (has_state or check.kind is CheckKind.COMMAND)
        for fingerprint, check in wanted_marks(case, answer, grading)
    )
