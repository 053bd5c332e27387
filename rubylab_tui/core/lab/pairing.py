"""Pairs two runs' cases, and grades the older run's outputs again where the suite has changed.

Nothing is stored, no model is called and none of the user's code runs.
"""

import asyncio
from dataclasses import replace

from rubylab_tui.core.analysis.verdicts.matching import Matching
from rubylab_tui.core.analysis.verdicts.pairing import NO_SCORE, Pairing, SharedCase, trials_to_regrade
from rubylab_tui.core.domain.case_checks import CaseCheck, CheckKind
from rubylab_tui.core.domain.result import Result
from rubylab_tui.core.domain.run import FullRun
from rubylab_tui.core.domain.suite import Case
from rubylab_tui.core.grading.outdated_marks import count_marks, with_origin
from rubylab_tui.core.grading.pipeline import GradingPipeline
from rubylab_tui.core.grading.trial_cost import with_stored_costs
from rubylab_tui.core.lab.regrading import graded_again


def paired(before: FullRun, after: FullRun, *, after_is_newer: bool) -> Pairing:
    """Returns the pairing under the newer run's grading. It runs an event loop, so call it through `off_loop`."""
    return asyncio.run(_SameGrading(Matching(before, after, after_is_newer=after_is_newer)).pairing())


class _SameGrading:
    """Holds the results of both runs to the grading of the newer one, a case at a time."""

    def __init__(self, matching: Matching) -> None:
        self._matching = matching
        self._runs = matching.start
        self._grader: GradingPipeline | None = None
        self._regraded = self._not_regraded = self._outdated = 0
        self._needs_commands = False

    async def pairing(self) -> Pairing:
        try:
            for shared in self._matching.cases_to_examine():
                await self._settle(shared)
        finally:
            if self._grader:
                await self._grader.close()
        return replace(
            self._matching.pairing(),
            regraded=self._regraded,
            not_regraded=self._not_regraded,
            outdated_marks=self._outdated,
            needs_commands=self._needs_commands,
        )

    async def _settle(self, shared: SharedCase) -> None:
        runs = self._runs
        older, newer = (shared.old, shared.new) if runs.after_is_newer else (shared.new, shared.old)
        case = newer[0].case.unshifted
        older = [self._unless_outdated(trial, runs.older, case) for trial in older]
        newer = [self._unless_outdated(trial, runs.newer, case) for trial in newer]
        stale = trials_to_regrade(older, newer, runs, is_unedited=shared.is_unedited)
        regraded = {trial.position: trial for trial in await self._regrade(stale)} if stale else {}
        self._regraded += len(regraded)
        if lacking := len(stale) - len(regraded):
            self._not_regraded += lacking
            self._needs_commands |= any(
                isinstance(check, CaseCheck) and check.kind is CheckKind.COMMAND
                for check in (*runs.older.snapshot.grading.checks, *older[0].case.checks)
            )
        older = [regraded.get(trial.position, trial) for trial in older]
        old, new = (older, newer) if runs.after_is_newer else (newer, older)
        self._matching.settle(shared._replace(old=old, new=new), set_aside=lacking > 0)

    def _unless_outdated(self, trial: Result, record: FullRun, case: Case) -> Result:
        """Takes the score from a trial that keeps a mark which was given under another expectation or rule."""
        if not trial.answer.kept_marks or trial.score is None:
            return trial
        held_to = replace(with_origin(trial, record.snapshot), case=case.with_shifted_dates(record.run.environment))
        if not count_marks(held_to, self._runs.newer.snapshot).outdated:
            return trial
        self._outdated += 1
        return replace(trial, verdict=NO_SCORE)

    async def _regrade(self, stale: list[Result]) -> list[Result]:
        """Grades trials again, and leaves out those that need a judge, a plugin or the user's own code."""
        snapshot = self._runs.newer.snapshot
        if snapshot.grading.graders:
            return []
        if self._grader is None:
            self._grader = GradingPipeline(replace(snapshot.grading, audit_judge=False), snapshot.agent.schema)
        stale = with_stored_costs(stale, snapshot.grading, self._runs.older.run)
        results = [await graded_again(result, self._grader) for result in stale]
        return [result for result in results if result.status.finished]
