"""Runs several suites one after another on one budget, and gives out each case's results as they are stored."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.result import Result, ResultRow, Status
from rubylab_tui.core.domain.run import Run, RunOptions, RunStatus, Snapshot
from rubylab_tui.core.domain.totals import Spend
from rubylab_tui.core.lab.history import Progress
from rubylab_tui.core.lab.lab import Lab, open_lab
from rubylab_tui.core.lab.suite_listing import SuiteName
from rubylab_tui.core.running.budget import Budget
from rubylab_tui.core.workspace.known_secrets import load_secrets

_POLL_SECONDS = 0.05
# How long to wait for attempts that were replaced by newer ones, so that their cost is recorded.
_LATE_ANSWER_SECONDS = 10


@immutable
class CaseTrials:
    """The trials of one case, once they have all finished or their run has stopped."""

    run: Run
    snapshot: Snapshot
    rows: list[ResultRow]
    not_passed: list[Result]
    """The whole results of the trials that did not pass."""


class FollowedRun:
    """A run that a `SuiteSeries` has started."""

    def __init__(self, lab: Lab, run: Run, snapshot: Snapshot) -> None:
        self.lab = lab
        self.run = run
        """The run as it was last read."""
        self._snapshot = snapshot
        self._rows: defaultdict[str, dict[int, ResultRow]] = defaultdict(dict)
        self._changed = asyncio.Event()
        self.following = asyncio.create_task(self._follow())
        self.following.add_done_callback(lambda _: self._changed.set())

    async def _follow(self) -> None:
        progress: Progress | None = None
        while progress is None or progress.run.status is RunStatus.RUNNING:
            await self.lab.control.wait(self.run.id, _POLL_SECONDS)
            progress = await self.lab.history.progress(self.run.id, progress)
            self.run = progress.run
            for row in progress.rows:
                self._rows[row.case_id][row.position] = row
            self._changed.set()

    def _is_settled(self, case_id: str) -> bool:
        # Only at its end does a run know that an override never reached the model, which voids its results.
        if self.run.options.overrides:
            return False
        rows = self._rows[case_id].values()
        return len(rows) == self.run.options.repeat and all(row.status.finished for row in rows)

    async def trials_of(self, case_id: str) -> CaseTrials:
        """Waits until the case's trials have finished or the run has stopped, and returns them."""
        while not self._is_settled(case_id):
            if self.following.done():
                # This raises if the store could not be read.
                self.following.result()
                break
            self._changed.clear()
            await self._changed.wait()
        run, rows = self.run, sorted(self._rows[case_id].values())
        positions = [row.position for row in rows if row.status is not Status.PASSED]
        not_passed = await self.lab.history.results(run.id, positions) if positions else []
        return CaseTrials(run, self._snapshot, rows, not_passed)


class SuiteSeries:
    """Gives each suite one run, which starts when it is first asked for. Use it on one event loop only.

    Only one run is live at a time, so that each can be given what is left of the budget.
    """

    def __init__(
        self, options: RunOptions, while_starting: Callable[[], contextlib.AbstractContextManager[object]]
    ) -> None:
        """`options` apply to every run. `while_starting` is entered around each start, as to ask for consent."""
        self._options = options
        self._while_starting = while_starting
        self._labs: dict[Path, Lab] = {}
        self._closing = contextlib.AsyncExitStack()
        self._starts: dict[SuiteName, asyncio.Task[FollowedRun]] = {}
        self._one_at_a_time = asyncio.Lock()
        self.started: list[FollowedRun] = []
        self.is_cancelled = False

    def start(self, suite: SuiteName, case_ids: frozenset[str], *, by_outcome: bool) -> None:
        """Queues a run of these cases, unless the suite already has one."""
        if suite not in self._starts:
            options = replace(self._options, only=case_ids, by_outcome=by_outcome)
            self._starts[suite] = asyncio.create_task(self._start(suite, options))

    async def trials_of(self, suite: SuiteName, case_id: str) -> CaseTrials:
        """Waits for a case of a queued suite. Raises `RubyLabError` if the suite's run could not start."""
        start = self._starts[suite]
        await asyncio.wait([start])
        if start.cancelled():
            raise RubyLabError("the run was cancelled before it started")
        return await start.result().trials_of(case_id)

    async def _start(self, suite: SuiteName, options: RunOptions) -> FollowedRun:
        async with self._one_at_a_time:
            await self._wait_for_started()
            if self.is_cancelled:
                raise asyncio.CancelledError
            options = replace(options, budget=self._budget_left())
            if suite.root not in self._labs:
                self._labs[suite.root] = await self._closing.enter_async_context(open_lab(suite.root))
            lab = self._labs[suite.root]
            try:
                with self._while_starting():
                    run_id = (await lab.start(suite.agent, suite.name, options)).run_id
            except RubyLabError as error:
                # The error may quote what a program printed.
                load_secrets(lab.workspace).hide_in_error(error)
                raise
            followed = FollowedRun(lab, await lab.history.run(run_id), await lab.history.snapshot(run_id))
            self.started.append(followed)
            return followed

    def _budget_left(self) -> float | None:
        budget = Budget(self._options.budget, sum((each.run.total_spend for each in self.started), Spend()))
        if reason := budget.reason_to_stop:
            raise reason
        return budget.left

    async def _wait_for_started(self) -> None:
        if self.started:
            await asyncio.wait([self.started[-1].following])

    async def wait(self) -> None:
        """Waits until every queued run has ended."""
        async with self._one_at_a_time:
            await self._wait_for_started()

    def cancel(self) -> None:
        """Cancels the live run and those that are queued, without waiting. Finished results are kept."""
        self.is_cancelled = True
        for start in self._starts.values():
            start.cancel()
        for lab in self._labs.values():
            lab.control.cancel_live()

    async def close(self) -> None:
        """Cancels what is unfinished, and closes the workspaces. `started` then has the final figures."""
        async with self._closing:
            if self.started and self.started[-1].run.totals.finished == self.started[-1].run.totals.total:
                await self._wait_for_started()
            self.cancel()
            await asyncio.gather(*self._starts.values(), return_exceptions=True)
            await asyncio.gather(*(each.following for each in self.started), return_exceptions=True)
            for each in self.started:
                await each.lab.control.wait_for_late_answers(_LATE_ANSWER_SECONDS)
                with contextlib.suppress(RubyLabError):
                    each.run = await each.lab.history.run(each.run.id)
