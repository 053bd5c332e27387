"""Follows one run while it runs, for a screen that lists its results."""

import asyncio
from collections.abc import Sequence

from rubylab_tui.core.analysis.repeats import flaky_cases
from rubylab_tui.core.analysis.retries import LastOutcome, RetryChanges, Standings, retry_changes
from rubylab_tui.core.analysis.time_left import TimeLeft
from rubylab_tui.core.domain.input_summary import Alike, find_alike
from rubylab_tui.core.domain.progress import report_progress
from rubylab_tui.core.domain.result import Result, ResultRow
from rubylab_tui.core.domain.run import Run, RunStatus
from rubylab_tui.core.lab.history import History, Progress
from rubylab_tui.core.lab.searching import RunSearch

_FIRST_ROWS = 1000
_ROWS_PER_READ = 10_000


class LiveRun:
    """A run and a row for each of its trials, kept up to date by reading only what has changed."""

    def __init__(self, history: History, first: Progress) -> None:
        self._history = history
        self._progress = first
        self._is_analysed = False
        self._before: Standings | None = None
        self._time_left = TimeLeft()
        self.search = RunSearch(history, first.run.id)
        self.seconds_left: float | None = None
        """About how long a live run has still to go, if that can be told."""
        self.rows = list(first.rows)
        """The row of each trial, by position."""
        self.alike = self._find_alike()
        """The cases whose inputs begin alike."""
        self.flaky: set[str] = set()
        """The ids of the cases that both passed and failed among their repeats."""
        self.changes = RetryChanges([], [])
        """The cases that the run fixed and broke, if it is a retry."""
        self.fixed: set[str] = set()
        """`changes.fixed` as a set, for quick look-up."""

    @classmethod
    async def open(cls, history: History, run_id: int) -> "LiveRun":
        """Reads only the first rows, so that a large run can be shown at once. `refresh` reads the rest."""
        return cls(history, await history.progress(run_id, None, range(_FIRST_ROWS)))

    @property
    def run(self) -> Run:
        return self._progress.run

    @property
    def has_all_rows(self) -> bool:
        return len(self.rows) >= self.run.totals.total

    def broke(self, row: ResultRow) -> bool:
        """Returns whether this retry failed a case that had passed before. A provider's error does not count."""
        had_passed = self._before is not None and self._before.outcomes.get(row.case_id) is LastOutcome.PASSED
        return had_passed and row.status.is_failure and row.score is not None

    async def results(self, positions: Sequence[int]) -> list[Result]:
        """Reads the whole results of some rows, without their traces."""
        return await self._history.results(self.run.id, positions)

    async def refresh(self) -> bool:
        """Reads what is new, and returns whether the rows need drawing again."""
        while not self.has_all_rows:
            report_progress(len(self.rows), self.run.totals.total)
            positions = range(len(self.rows), len(self.rows) + _ROWS_PER_READ)
            page = await self._history.progress(self.run.id, None, positions)
            self.rows += page.rows
            if self.has_all_rows:
                self.alike = await asyncio.to_thread(self._find_alike)
        stuck_before, status_before = self.run.totals.stuck, self.run.status
        self._progress = await self._history.progress(self.run.id, self._progress)
        for row in self._progress.rows:
            self.rows[row.position] = row
        self.seconds_left = self._estimate_time_left()
        if self.run.status is not status_before:
            # Whether the agent's code has changed is known only once the run has ended.
            self._before, self._is_analysed = None, False
        if self._progress.rows or not self._is_analysed:
            await self._analyse()
            return True
        # A trial becomes stuck by staying silent, so its row does not change when that happens.
        return self.run.totals.stuck != stuck_before

    def _estimate_time_left(self) -> float | None:
        run = self.run
        if run.status is not RunStatus.RUNNING:
            return None
        # A reused answer takes no time, and would make the pace look quicker than it is.
        reused = run.reused.trials
        return self._time_left.estimate(
            run.wall_seconds, max(0, run.totals.finished - reused), run.totals.total - reused
        )

    def _find_alike(self) -> Alike:
        return find_alike((row.case_id, row.preview) for row in self.rows)

    async def _analyse(self) -> None:
        if self.run.options.repeat > 1:
            self.flaky = set(await asyncio.to_thread(flaky_cases, self.rows))
        if self.run.options.retry_of:
            if self._before is None:
                self._before = await self._history.standings_before(self.run)
            self.changes = await asyncio.to_thread(retry_changes, self._before, self.rows)
            self.fixed = set(self.changes.fixed)
        self._is_analysed = True
