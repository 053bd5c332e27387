"""The screen of one run, live or finished."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import Any

from textual.app import ComposeResult
from textual.screen import Screen

from rubylab_tui.core.domain.correction import Correction
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.result import FAILURES, Result, ResultRow, Status
from rubylab_tui.core.domain.result_groups import ResultGroup
from rubylab_tui.core.domain.run import Run, RunStatus, Snapshot
from rubylab_tui.core.domain.totals import Reviewed
from rubylab_tui.core.lab.live_run import LiveRun
from rubylab_tui.display.text import one_line
from rubylab_tui.keys import Scope, Shortcut, bindings
from rubylab_tui.screens.comparing.analysis_actions import AnalysisActions
from rubylab_tui.screens.exporting import Excerpt, ExportTarget
from rubylab_tui.screens.labelling.opening import label_run
from rubylab_tui.screens.runs.case_results import accept, accept_marked, open_case_history
from rubylab_tui.screens.runs.trace import TraceScreen
from rubylab_tui.screens.shell import job
from rubylab_tui.screens.workbench.opening import open_workbench
from rubylab_tui.widgets.label_hint import LabelHint
from rubylab_tui.widgets.result_list import ResultList
from rubylab_tui.widgets.result_panes import ResultPanes
from rubylab_tui.widgets.run_summary import RunSummary

_ALL = "all"
_FAILURES = "failed and errors"
# The pause that lets Textual draw the first rows of a large run before the rest are read.
_DRAWING_SECONDS = 0.05
_LIVE_POLL_SECONDS = 0.1
_FILTERS: dict[str, Callable[[ResultRow], bool]] = {
    _ALL: lambda row: True,
    _FAILURES: lambda row: row.status in FAILURES,
    "errors": lambda row: row.status is Status.ERROR,
    "passed": lambda row: row.status is Status.PASSED,
    "flagged by the audit": lambda row: bool(row.signs),
    "broke the schema": lambda row: row.breaks_schema,
    "ungraded": lambda row: row.status is Status.UNGRADED,
    "unfinished": lambda row: not row.status.finished,
}


class RunScreen(AnalysisActions):
    """Shows a run's summary, its results, and the diff of the result under the cursor."""

    CHOOSES_FROM_RESULTS = True
    SCOPES = (Scope.RUN, Scope.RUNS, Scope.LISTS, Scope.EVERYWHERE)
    BINDINGS = bindings(*SCOPES)
    ABOUT = (
        "The pass rate is passed out of passed, failed and errors, with its 95% interval. s/test is the"
        " agent's own time, without queueing or waits. A credit is 0.001 USD."
    )

    def __init__(self, agent: str, suite: str, run_id: int, group: ResultGroup | None = None) -> None:
        """With a `group`, only those results are listed, and the actions on cases apply to them."""
        super().__init__(agent, suite, [f"run {run_id}", "insights", "results"] if group else [f"run {run_id}"])
        self.run_id = run_id
        self._group = group
        self._live: LiveRun | None = None
        self._snapshot: Snapshot | None = None
        # The row whose diff is on the screen.
        self._drawn: ResultRow | None = None
        self._filter = _ALL
        # After a retry, the number of cases that this version of the agent has not tried. None until they are counted.
        self._untried: int | None = None
        self._reviewed: Reviewed | None = None
        self._correction: Correction | None = None
        # The status that the run had when its labels were last read, or None if they have to be read again.
        self._labels_read_at: RunStatus | None = None
        self._summary = RunSummary()
        self._label_hint = LabelHint()
        self._panes = ResultPanes()
        self._results = self._panes.results
        self._diff = self._panes.diff

    def compose_body(self) -> ComposeResult:
        yield self._summary
        yield self._label_hint
        yield self._panes

    @property
    def current_run(self) -> Run | None:
        return self._live.run if self._live else None

    @property
    def _all(self) -> list[ResultRow]:
        rows = self._live.rows if self._live else []
        if self._group is None:
            return rows
        return [rows[position] for position in self._group.positions if position < len(rows)]

    async def load(self) -> None:
        is_first_load = self._live is None
        live = self._live or await self._open_run()
        was_running = live.run.status is RunStatus.RUNNING
        if await live.refresh():
            self._show_rows()
        run = live.run
        is_running = run.status is RunStatus.RUNNING
        self.poll_seconds = _LIVE_POLL_SECONDS if is_running else None
        is_reading_a_diff = self._diff.has_focus
        if not is_running and (is_first_load or was_running) and self._results.is_untouched and not is_reading_a_diff:
            self._results.go_to_first_failure()
        await self._results.read_failures()
        await self._label_hint.show_run(self.lab, run, len(self.shell.undos))
        if self._snapshot and (is_first_load or is_running or was_running):
            await self._panes.fit_to(live, self._snapshot, self._all)
        if run.status is RunStatus.COMPLETED and self._untried is None:
            self._untried = len(await self.lab.retries.rest_to_offer(run))
        # Labels change only on the review screens, so they are read only when this screen comes back on top.
        # They are also read when the run ends or resumes, since a regrade inherits labels and a live run has no sample.
        if run.totals.judged and run.status is not self._labels_read_at:
            self._labels_read_at = run.status
            self._reviewed = await self.lab.reviews.reviewed(run)
            self._correction = await self.lab.samples.correction_if_labelled(run)
        self._summary.show(
            run,
            live.changes,
            self._untried or 0,
            self._reviewed,
            self._correction,
            self._gate_status(),
            live.seconds_left,
        )

    def _gate_status(self) -> str:
        """Returns what to say about the run's gate while it is not decided."""
        if self.lab.gates.is_deciding:
            return "Deciding the gate. Cases that moved from the baseline may be run again."
        return f"The gate is not decided. Press S to decide it. {self.lab.gates.problems.get(self.run_id, '')}"

    async def _open_run(self) -> LiveRun:
        """Opens the run and reads its first rows. For a large run, those are drawn before the rest are read."""
        self._snapshot = await self.lab.history.snapshot(self.run_id)
        live = await LiveRun.open(self.lab.history, self.run_id)
        self._live = self._results.live = live
        if not live.has_all_rows and self._group is None:
            self._summary.show(live.run, live.changes, 0, None, None)
            self._results.show(list(live.rows))
            if live.run.status is not RunStatus.RUNNING:
                self._results.go_to_first_failure()
            self.draw_bars()
            await asyncio.sleep(_DRAWING_SECONDS)
        return live

    def on_screen_resume(self) -> None:
        self.shell.last_opened_run = self.run_id
        # The agent or the suite may have been edited meanwhile, so the untried cases are counted again.
        self._untried = None
        self._labels_read_at = None
        self._label_hint.forget()

    def _show_rows(self) -> None:
        title = one_line(self._group.title).plain if self._group else "Results"
        self._results.title = title if self._filter == _ALL else f"{title}: {self._filter}"
        rows = self._all if self._filter == _ALL else list(filter(_FILTERS[self._filter], self._all))
        self._results.show(rows, empty="No result is of this kind. Press f for the next filter.", among=self._all)

    def on_row_list_moved(self) -> None:
        self._draw_result()

    @job
    async def _draw_result(self) -> None:
        """Draws the diff of the row under the cursor, and repeats that if the cursor has moved meanwhile."""
        while self._snapshot and self._results.current != self._drawn:
            row = self._results.current
            same_trial = row is not None and self._drawn is not None and row.position == self._drawn.position
            self._drawn = row
            result = await self.lab.history.result(self.run_id, row.position) if row else None
            self._panes.show_result(result, self._snapshot, keep_place=same_trial)

    def review_from(self) -> int:
        return self._results.current.position if self._results.current else 0

    @property
    def case_list(self) -> ResultList:
        return self._results

    def chosen_cases(self) -> frozenset[str] | None:
        if not (self._results.marks or self._results.search or self._filter != _ALL or self._group):
            return None
        return frozenset(row.case_id for row in self._results.marked or self._results.shown)

    def cases_to_retry(self) -> frozenset[str] | None:
        return self.chosen_cases() if self._group or self._results.marks else None

    def run_screen(self, run_id: int, group: ResultGroup | None = None) -> "RunScreen":
        return RunScreen(self.agent, self.suite, run_id, group)

    def show_run_screen(self, screen: Screen[Any]) -> None:
        self.app.switch_screen(screen)

    async def _highlighted_result(self) -> Result:
        """Reads the result of the row under the cursor. The diff below the list may still show another row's."""
        row = self._results.current
        if row is None:
            raise RubyLabError("there is no result here", fix="Clear the search or the filter.")
        return await self.lab.history.result(self.run_id, row.position)

    async def _only_result(self) -> Result:
        """Reads the result for an action that takes only one: the marked result, or else the highlighted one."""
        row = self._results.only("result")
        return await self.lab.history.result(self.run_id, row.position) if row else await self._highlighted_result()

    async def _marked_results(self) -> list[Result]:
        return await self.lab.history.results(self.run_id, [row.position for row in self._results.marked])

    async def excerpt_to_copy(self) -> Excerpt:
        results = await self._marked_results() if self._results.marks else [await self._highlighted_result()]
        return await asyncio.to_thread(Excerpt.of_outputs, results)

    def has_target(self, action: str) -> bool:
        run, row = self.current_run, self._results.current
        if action == "run_rest":
            return bool(self._untried)
        if action.startswith("next_failure"):
            return run is not None and run.totals.failed + run.totals.errors > 0
        if action == "accept":
            return bool(self._results.marks) or (row is not None and row.status in (Status.FAILED, Status.UNGRADED))
        return super().has_target(action)

    def footer_label(self, shortcut: Shortcut) -> str:
        if shortcut.action == "zoom" and self.has_class("zoomed"):
            return "Unzoom"
        if shortcut.action == "switch_view" and not self._diff.is_side_by_side:
            return "Two columns"
        return super().footer_label(shortcut)

    def export_target(self) -> ExportTarget:
        if not self._results.marks:
            return super().export_target()

        async def write(path: Path) -> Path | None:
            positions = sorted(row.position for row in self._results.marked)
            return await self.lab.exports.write_results(self._run, positions, path)

        return ExportTarget("the marked results", f"run-{self.run_id}-marked.json", write, [".json"])

    @job
    async def action_filter(self) -> None:
        """Switches to the next filter that matches at least one result.

        The filter for failures is never skipped, since a live run may still produce some.
        """
        names = list(_FILTERS)
        later = names[names.index(self._filter) + 1 :]
        useful = (name for name in later if name == _FAILURES or any(map(_FILTERS[name], self._all)))
        self._filter = await asyncio.to_thread(next, useful, _ALL)
        self._show_rows()
        if self._filter != _ALL:
            self._results.move_to(0)

    def action_next_failure(self, step: int) -> None:
        """Moves to the next failure (step 1) or the previous one (step -1), wrapping around at the ends."""
        rows = self._results.shown
        for distance in range(1, len(rows) + 1):
            index = (self._results.cursor + step * distance) % len(rows)
            if rows[index].status in FAILURES:
                self._results.move_to(index)
                return
        self.shell.tell("There are no failures here.")

    def action_switch_view(self) -> None:
        self._diff.switch_view()

    def action_zoom(self) -> None:
        self.toggle_class("zoomed")
        self.set_focus(self._diff if self.has_class("zoomed") else self._results)

    def action_back(self) -> None:
        if self.has_class("zoomed"):
            self.action_zoom()
        else:
            super().action_back()

    @job
    async def action_open(self) -> None:
        result = await self._highlighted_result()
        self.app.push_screen(TraceScreen((*self.crumbs, result.case.id), [(self._run, result)]))

    @job
    async def action_edit(self) -> None:
        results = self._results
        if await self.confirm_marks():
            await open_workbench(self, self._run, results.current, results.shown, results.marked)

    @job
    async def action_accept(self) -> None:
        if not await self.confirm_marks():
            return
        if self._results.marks:
            await accept_marked(self, self._run, self._results)
        else:
            await accept(self, self._run, await self._highlighted_result())
        await self.reload()

    def offers(self, action: str) -> bool:
        if action in ("edit", "run") and self.current_run and self.current_run.options.unpacked:
            return False
        return self._label_hint.unlabelled > 0 if action == "label" else super().offers(action)

    @job
    async def action_label(self) -> None:
        if await self.confirm_marks() and (regrade_id := await label_run(self, self._run, self.chosen_cases())):
            self.show_run(regrade_id)

    @job
    async def action_history(self) -> None:
        result = await self._only_result()
        await open_case_history(self, self._run, result.case.id)
