"""The screen of one search for a better prompt."""

from collections.abc import Callable, Sequence
from typing import Any

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.screen import Screen
from textual.widgets import Static

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.optimising import PromptSearch, SearchStep
from rubylab_tui.core.domain.run import RunStatus
from rubylab_tui.core.lab.typed_options import read_budget
from rubylab_tui.core.reports.text import figures
from rubylab_tui.core.reports.text.optimising import search_summary, step_line, step_outcome
from rubylab_tui.display import charts
from rubylab_tui.display.searches import candidate_changes, step_cells, step_lines, stop_reason, summary_lines
from rubylab_tui.display.text import one_line
from rubylab_tui.keys import Scope, Shortcut, bindings
from rubylab_tui.screens.comparing.held_out import HeldOutScreen
from rubylab_tui.screens.dialogs import Ask
from rubylab_tui.screens.exporting import Excerpt, ExportTarget, report_target
from rubylab_tui.screens.listing import ListScreen
from rubylab_tui.screens.shell import job, stop_holding_keys
from rubylab_tui.screens.versions.changes import AdoptionScreen, ChangesScreen
from rubylab_tui.widgets.lines_view import LinesView
from rubylab_tui.widgets.row_list import Column, RowList

_LIVE_POLL_SECONDS = 0.25


class SearchScreen(ListScreen[None]):
    """Shows a search's score against its calls, its candidates, and the diff of the one under the cursor.

    `run_screen` builds a `RunScreen` from a run's id. Importing `RunScreen` here would be a circular import.
    """

    SCOPES = (Scope.SEARCH, Scope.LISTS, Scope.EVERYWHERE)
    BINDINGS = bindings(*SCOPES)
    DEFAULT_CSS = """
    SearchScreen #total { max-height: 7; }
    SearchScreen #progress { height: 8; }
    SearchScreen.-tall #progress { height: 18; }
    SearchScreen #candidates { width: 5fr; }
    SearchScreen #chart { width: 3fr; }
    SearchScreen.-broad #chart { width: 6fr; }
    SearchScreen #change { height: 1fr; }
    """
    ABOUT = (
        "Each candidate is raced against the best prompt so far, and is kept if it wins. In the chart, ● is a kept"
        " candidate, x a dropped one, and the line is the best so far. Those scores are rough estimates, from the"
        " few cases of each race. Trust the verdict, which is from held-out cases that the search never"
        " saw. The search goes on when you leave this screen, and never changes the agent by itself."
    )

    def __init__(self, crumbs: Sequence[str], search: PromptSearch, run_screen: Callable[[int], Screen[Any]]) -> None:
        super().__init__((*crumbs, f"search {search.id}"))
        self._shown = search
        self._run_screen = run_screen
        self._is_first_load = True
        self._shows_whole_text = False
        self._drawn: object = None
        self._summary = Static(id="total")
        self._chart = LinesView(id="chart")
        self._chart.can_focus = False
        self._chart.border_title = Text("Score against calls")
        self._change = LinesView(id="change")
        self._list: RowList[SearchStep] = RowList(
            title="Candidates",
            columns=(Column("#", 2, right=True), Column("Result", 10), Column("Score", 5), Column("Why", share=1)),
            cells=step_cells,
            identity=lambda step: step.number,
            words=lambda step: f"{step_outcome(step)} {step.candidate.prompt if step.candidate else ''}",
            id="candidates",
        )

    def compose_body(self) -> ComposeResult:
        yield self._summary
        with Horizontal(id="progress"):
            yield self._list
            yield self._chart
        yield self._change

    async def load(self) -> None:
        before, search = self._shown, await self.lab.optimising.get(self._shown.id)
        self.poll_seconds = _LIVE_POLL_SECONDS if search.is_running else self.POLL_SECONDS
        if search == before and not self._is_first_load:
            return
        self._shown = search
        self._summary.update(Text("\n").join(summary_lines(search)))
        if search.state.ended_because:
            self._list.legend = one_line(f"Ended: {search.state.ended_because}").plain
        empty = "Measuring the agent's own prompt…" if search.is_running else "Nothing was measured. Press S to resume."
        self._list.show(search.steps, empty=empty)
        if search.steps != before.steps or self._is_first_load:
            self._chart.show(lambda width: charts.score_against_calls(search.steps, width, self._chart.size.height))
        has_just_ended = not search.is_running and (before.is_running or self._is_first_load)
        if has_just_ended and self._list.cursor == 0 and not self._change.has_focus:
            self._list.select(self._best_number)
        self._is_first_load = False

    @property
    def _best_number(self) -> int:
        return max((step.number for step in self._shown.steps if step.is_kept), default=0)

    def on_row_list_moved(self) -> None:
        step = self._list.current
        # Each reload moves the list, and must not scroll the pane back to its top.
        if (step, self._shows_whole_text) == self._drawn:
            return
        self._drawn = step, self._shows_whole_text
        if step is None:
            self._change.border_title = Text("Prompt")
            self._change.show(lambda width: ())
            return
        parent = None if step.parent is None or self._shows_whole_text else self._shown.steps[step.parent].candidate
        title = f"Candidate {step.number}" if step.number else "The agent's own prompt"
        if parent and step.candidate:
            start = f"candidate {step.parent}" if step.parent else "the agent's own prompt"
            title = f"From {start} (-) to candidate {step.number} (+)"
        self._change.border_title = Text(title)
        self._change.show(lambda width: (Text(" ") + line for line in step_lines(step, parent, width - 1)))

    def offers(self, action: str) -> bool:
        search = self._shown
        return {
            "cancel": search.is_running,
            "resume": search.can_resume,
            "apply": search.can_apply,
            "compare": bool(search.verdict and search.verdict.runs),
            "changes": search.best != search.setup.start,
            "search": False,
        }.get(action, True)

    def footer_label(self, shortcut: Shortcut) -> str:
        return "Changes" if shortcut.action == "open" and self._shows_whole_text else shortcut.label

    def excerpt(self) -> Excerpt:
        step = self._list.current
        if step is None or step.candidate is None:
            raise RubyLabError("there is no prompt here to copy")
        return Excerpt(f"the prompt of candidate {step.number}", step.candidate.prompt)

    def export_target(self) -> ExportTarget:
        search = self._shown
        lines = [f"Search {search.id}", *map(step_line, search.steps), *search_summary(search)]
        return report_target(self.lab.exports, "the search", f"search-{search.id}.md", lines, [])

    def action_open(self) -> None:
        self._shows_whole_text = not self._shows_whole_text
        self.on_row_list_moved()

    def action_back(self) -> None:
        if self._shown.is_running and not (self._list.search or self._search.display):
            self.shell.tell(f"Search {self._shown.id} goes on in the background. Press F to find it again.")
        super().action_back()

    def action_changes(self) -> None:
        changes = candidate_changes(self._shown.setup.start, self._shown.best)
        headline = f"From the agent's own prompt (-) to the best candidate, number {self._best_number} (+)"
        if changes:
            self.app.push_screen(ChangesScreen((*self.crumbs, "changes"), headline, changes))
        else:
            self.shell.tell("No candidate has been kept.")

    @job
    async def action_compare(self) -> None:
        if comparison := await self.lab.optimising.comparison(self._shown):
            self.app.push_screen(HeldOutScreen(self.crumbs, comparison))
        else:
            self.shell.tell("The held-out cases have not been run. That happens at the end, if a candidate was kept.")

    @job
    async def action_cancel(self) -> None:
        self.shell.tell("Cancelling…")
        # The calls that are under way get a few seconds to finish.
        stop_holding_keys()
        try:
            await self.lab.optimising.cancel(self._shown.id)
        finally:
            self.app.clear_notifications()
        await self.reload()

    @job
    async def action_resume(self) -> None:
        search, budget = self._shown, None
        if search.budget is not None and search.status is RunStatus.INTERRUPTED:
            question = Ask(
                "The search's budget, in credits (type none for no limit)",
                f"{search.budget:g}",
                about=f"It has spent {figures.spend(search.spend)}. {stop_reason(search)}",
                accept=lambda text: read_budget(text, search.spend),
            )
            typed = await self.app.push_screen_wait(question)
            budget = read_budget(typed or "")
            if budget is None:
                return
        await self.lab.optimising.resume(search.id, budget)
        await self.reload()

    @job
    async def action_apply(self) -> None:
        adoption = await self.lab.optimising.apply(self._shown.id)
        self.app.push_screen(AdoptionScreen(self.crumbs, adoption, self._run_screen))
