"""Runs the extra trials with which a gate tells a drop from noise.

They are stored as runs of their own, called rechecks, so that they are billed and never change the gated run's figures.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import replace

from rubylab_tui.core.analysis.verdicts.pairing import TrialsByCase
from rubylab_tui.core.domain.consent import DeclinedError
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.plan import Plan
from rubylab_tui.core.domain.provider import credits_of
from rubylab_tui.core.domain.result import Status
from rubylab_tui.core.domain.run import FullRun, Run, RunStatus
from rubylab_tui.core.domain.stored_results import results_at
from rubylab_tui.core.domain.totals import Spend
from rubylab_tui.core.lab.control import Control
from rubylab_tui.core.lab.history import History
from rubylab_tui.core.lab.long_reads import off_loop
from rubylab_tui.core.running.budget import Budget

_TRIES = 3

OnRecheck = Callable[[int], None]
"""Receives the number of extra trials that are about to start."""


class RecheckStoppedError(RubyLabError):
    """The extra trials did not finish, so the gate is not decided. Resuming the run carries on with them."""


class Rechecker:
    """Runs cases of one finished run again, with that run's frozen agent, grading and environment."""

    def __init__(
        self, record: FullRun, trials: TrialsByCase, control: Control, history: History, on_recheck: OnRecheck | None
    ) -> None:
        self._record = record
        self._control = control
        self._history = history
        self._on_recheck = on_recheck
        self._trials = trials
        self._read: set[int] = set()
        # The outcomes that are stored and have not been returned yet, by case id.
        self._unused: defaultdict[str, deque[bool]] = defaultdict(deque)

    async def run_again(self, case_ids: Sequence[str]) -> list[bool]:
        """Returns one more outcome for each id: whether the case passed.

        Stored outcomes are used first. So a gate that was interrupted pays for no trial twice, and interrupting it
        cannot give a case another chance. An error that is not the agent's is no outcome, so that case is run again.
        """
        for _ in range(_TRIES):
            if needed := await self._lacking(case_ids):
                await self._run(needed)
        if needed := await self._lacking(case_ids):
            raise RecheckStoppedError(f"case {needed[0]} ended in errors that were not the agent's, {_TRIES} times")
        return [self._unused[case_id].popleft() for case_id in case_ids]

    async def has_stored(self, case_ids: Sequence[str]) -> bool:
        """Returns whether an outcome is stored for any of these cases."""
        return len(await self._lacking(case_ids)) < len(case_ids)

    async def replay(self, case_ids: Sequence[str]) -> list[bool]:
        """Returns only stored outcomes, for a regrade. A case that has none left counts as failing."""
        await self._read_new_outcomes()
        return [self._unused[case_id].popleft() if self._unused[case_id] else False for case_id in case_ids]

    async def _lacking(self, case_ids: Sequence[str]) -> list[str]:
        await self._read_new_outcomes()
        stored = Counter({case_id: len(outcomes) for case_id, outcomes in self._unused.items()})
        return list((Counter(case_ids) - stored).elements())

    async def _read_new_outcomes(self) -> None:
        run = self._record.run
        for recheck in await self._history.rechecks(run.answers_of or run.id):
            if recheck.status is RunStatus.RUNNING:
                raise RecheckStoppedError("another process is running the extra trials of this gate")
            if recheck.id not in self._read:
                self._read.add(recheck.id)
                for trial in await self._history.scores(recheck.id):
                    if trial.score is not None:
                        self._unused[trial.case_id].append(trial.status is Status.PASSED)

    async def _run(self, case_ids: list[str]) -> None:
        run = self._record.run
        results = results_at(self._record.results, [self._trials[case_id][0].position for case_id in case_ids])
        plan = Plan(
            suite_agent=run.suite_agent,
            suite=run.suite,
            snapshot=self._record.snapshot,
            cases=await off_loop(tuple, (result.case.unshifted for result in results)),
            options=replace(
                run.options, repeat=1, budget=await self._budget_left(run), retry_of=None, gate=None, recheck_of=run.id
            ),
            partial=True,
            kin_judge=run.kin_judge,
        )
        if self._on_recheck:
            self._on_recheck(len(case_ids))
        try:
            recheck_id = await self._control.start(plan)
        except DeclinedError:
            raise
        except RubyLabError as error:
            raise RecheckStoppedError(str(error)) from error
        await self._control.wait(recheck_id)
        recheck = await self._history.run(recheck_id)
        if recheck.status is not RunStatus.COMPLETED:
            # The recheck's own message would name the part of the budget that was left, not the run's budget.
            await self._budget_left(run)
            raise RecheckStoppedError(recheck.stop_reason or "they were cancelled")

    async def _budget_left(self, run: Run) -> float | None:
        """Returns what is left of the run's budget. Raises `RecheckStoppedError` if it is spent."""
        if run.options.budget is None:
            return None
        spent = Spend()
        for each in await self._history.experiment_runs(run.id):
            spent = sum((other.total_spend for other in (each, *await self._history.rechecks(each.id))), spent)
        if reason := Budget(run.options.budget, spent).reason_to_stop:
            raise RecheckStoppedError(
                reason.problem, fix="Resume with a larger --budget, or with --budget inf for none."
            )
        return run.options.budget - (credits_of(spent.priced_usd) or 0)
