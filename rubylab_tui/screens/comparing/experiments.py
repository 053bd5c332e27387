"""The screen of one experiment."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any

from rich.text import Text
from textual.app import ComposeResult
from textual.screen import Screen
from textual.widgets import Static

from rubylab_tui.core.analysis.variants import Variant
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.run import Run
from rubylab_tui.core.lab.experiments import ExperimentState
from rubylab_tui.core.reports.formats.registry import RUN_FORMATS
from rubylab_tui.core.reports.text.answers import output_text
from rubylab_tui.core.reports.text.experiments import detail_tables, ranking_summary
from rubylab_tui.core.reports.text.ranking_table import ranking_table, shared_figures_line, short_names
from rubylab_tui.display import charts
from rubylab_tui.display.palette import FAINT
from rubylab_tui.display.tables import titled_table_lines
from rubylab_tui.display.text import safe
from rubylab_tui.keys import Scope, Shortcut, bindings
from rubylab_tui.screens.comparing.comparing import CompareScreen
from rubylab_tui.screens.comparing.experiment_views import LEGENDS, View, grid_rows, has_content, summary_line
from rubylab_tui.screens.exporting import Excerpt, ExportTarget, report_text
from rubylab_tui.screens.listing import ListScreen
from rubylab_tui.screens.runs.case_results import VARIANT_WIDTH, CaseResultsScreen, accept, regrade
from rubylab_tui.screens.runs.packing import pack_run
from rubylab_tui.screens.runs.start_run import resume_label, retry_stuck
from rubylab_tui.screens.runs.trace import TraceScreen
from rubylab_tui.screens.shell import job
from rubylab_tui.screens.suites.golden import import_outputs
from rubylab_tui.screens.versions.adopting import adopt_variant
from rubylab_tui.widgets.case_grid import CaseGrid
from rubylab_tui.widgets.lines_view import LinesView
from rubylab_tui.widgets.ranking_table import RankingTable


class ExperimentScreen(ListScreen[None]):
    """Shows an experiment's ranking, and under it the grid of cases, the plot or the report.

    `run` is any run of the experiment. `run_screen` builds a `RunScreen` from a run's id. It is passed in because
    importing `RunScreen` here would be a circular import.
    """

    SCOPES = (Scope.EXPERIMENT, Scope.LISTS, Scope.EVERYWHERE)
    BINDINGS = bindings(*SCOPES)
    ABOUT = (
        "A winner is named only when paired tests, corrected for every pair of variants, show that it beats each of the"
        " others. A label is suspect when every variant gave the same other answer, and two model families are"
        " among them."
    )

    def __init__(self, run: Run, run_screen: Callable[[int], Screen[Any]]) -> None:
        super().__init__((run.suite_agent, run.suite, f"experiment e{run.experiment}"))
        self._run = run
        self._run_screen = run_screen
        self._experiment = self.lab.experiments.follow(run.id)
        self._state: ExperimentState | None = None
        self._view = View.ALL
        self._summary = Static(id="total")
        self._variants = RankingTable()
        # Shows the figures that all variants share, and the highlighted variant's settings if the ranking cuts them.
        self._notes = Static(id="variant")
        self._notes.display = False
        self._grid = CaseGrid(self._experiment.find)
        # The plot and the report share this pane, which takes the grid's place.
        self._pane = LinesView(id="plot")
        self._pane.display = False
        self._pane.can_focus = False

    def compose_body(self) -> ComposeResult:
        yield self._summary
        yield self._variants
        yield self._notes
        yield self._grid
        yield self._pane

    async def load(self) -> None:
        before = self._state
        self._state = await self._experiment.refresh()
        if before is None or before.ranking is not self._state.ranking:
            self._variants.show_ranking(self._state)
            await self._show_view(self._state)
        if not self._state.is_live and (before is None or before.is_live):
            self._variants.go_to_best()
        self._summary.update(summary_line(self._state))

    @property
    def _loaded_state(self) -> ExperimentState:
        if self._state is None:
            raise RubyLabError("the experiment has not been read yet")
        return self._state

    async def _show_view(self, state: ExperimentState) -> None:
        view = self._view
        if view is View.PLOT:
            self._pane.show(lambda width: charts.score_against_cost(state.ranking, width, self._pane.size.height))
        elif view is View.REPORT:
            tables = await asyncio.to_thread(detail_tables, state.ranking, state.results)
            # Each table starts with a blank line, which the first one does not need.
            self._pane.show(lambda width: list(titled_table_lines(tables, width))[1:])
        else:
            self._grid.legend = LEGENDS.get(view, "")
            await self._grid.show_rows(state, view, await asyncio.to_thread(grid_rows, state, view))
        self._pane.display = view in (View.PLOT, View.REPORT)
        self._pane.can_focus = view is View.REPORT
        self._pane.border_title = Text(view)
        self._grid.display = not self._pane.display

    def on_row_list_moved(self) -> None:
        variant = self._variants.current
        if variant and self._state:
            self._variants.describe(variant, self._state.ranking)
            whole_name = f"{variant.letter}: {variant.label}" if self._variants.is_cut_short(variant) else ""
            notes = "\n".join(filter(None, [shared_figures_line(self._state.ranking), whole_name]))
            self._notes.update(safe(notes, FAINT, limit=400))
            self._notes.display = bool(notes)

    def offers(self, action: str) -> bool:
        state = self._state
        awaits_gate = state is not None and any(run.awaits_gate for run in state.runs)
        deciding = self.lab.gates.is_deciding
        can_resume = state is not None and (state.resume_could_help or state.stuck > 0)
        return {
            "cancel": (state is not None and state.is_live) or (awaits_gate and deciding),
            "retry_stuck": can_resume or (awaits_gate and not deciding),
            "adopt": state is not None and not state.is_live,
            "accept": self._view is View.SUSPECT,
            "compare": self._view is not View.SUSPECT,
        }.get(action, True)

    def footer_label(self, shortcut: Shortcut) -> str:
        if shortcut.action == "adopt" and (variant := self._variants.current):
            return f"Adopt {variant.letter}"
        return resume_label(shortcut, self._state.runs if self._state else [])

    async def excerpt_to_copy(self) -> Excerpt:
        state = self._loaded_state
        ranking = state.ranking
        if self._view is View.REPORT:
            return Excerpt(
                "the report", report_text([], await asyncio.to_thread(detail_tables, ranking, state.results))
            )
        if self.rows is self._grid and (row := self._grid.current):
            letters = {variant.run.id: variant.letter for variant in ranking.variants}
            trials = await self.lab.insights.results_across([each.run for each in ranking.variants], row.case_id)
            outputs = [(f"{letters[run.id]}:", output_text(result)) for run, result in trials]
            return Excerpt.of_sections("each variant's output", outputs)
        lines = [ranking_summary(ranking), *state.notes, shared_figures_line(ranking)]
        return Excerpt("the ranking", report_text(list(filter(None, lines)), [ranking_table(ranking)]))

    def export_target(self) -> ExportTarget:
        write = partial(self.lab.exports.write, self._run.id, as_experiment=True)
        return ExportTarget("the experiment", f"e{self._loaded_state.ranking.id}.html", write, RUN_FORMATS.names())

    @job
    async def action_next_view(self) -> None:
        """Switches to the next view that has something to show."""
        state = self._state
        if state is None:
            return
        views = list(View)
        later = views[views.index(self._view) + 1 :]
        view = await asyncio.to_thread(next, (view for view in later if has_content(state, view)), View.ALL)
        # A load that is under way would otherwise draw the earlier view over this one.
        async with self._loading:
            self._view = view
            await self._show_view(self._loaded_state)
        # The plot does not scroll, so the ranking takes the focus while it is shown.
        self.set_focus({View.PLOT: self._variants, View.REPORT: self._pane}.get(self._view, self._grid))
        self._grid.move_to(0)
        self.draw_bars()

    @job
    async def action_open(self) -> None:
        variant = self._variants.current
        if variant and self.rows is self._variants:
            self.app.push_screen(self._run_screen(variant.run.id))
        elif row := self._grid.current:
            variants = self._loaded_state.ranking.variants
            trials = await self.lab.insights.results_across([each.run for each in variants], row.case_id)
            short = short_names(self._loaded_state.ranking, VARIANT_WIDTH)
            names = {each.run.id: name for each, name in zip(variants, short, strict=True)}
            self.app.push_screen(CaseResultsScreen((*self.crumbs, row.case_id), trials, names))

    def _best_and_chosen(self) -> tuple[Variant, Variant]:
        """Returns the best variant and the one under the cursor, or the best two if the cursor is on the best."""
        variants = self._loaded_state.ranking.variants
        chosen = self._variants.current
        if chosen is None or len(variants) < 2:
            raise RubyLabError("there are no two variants to compare")
        best, second = variants[:2]
        return best, second if chosen.letter == best.letter else chosen

    @job
    async def action_traces(self) -> None:
        row = self._grid.current
        if row is None:
            raise RubyLabError("there is no case here")
        first_trials = []
        for variant in self._best_and_chosen():
            trials = await self.lab.insights.results_across([variant.run], row.case_id)
            first_trials.append(trials[0])
        self.app.push_screen(TraceScreen((*self.crumbs, row.case_id), first_trials))

    @job
    def action_compare(self) -> None:
        best, other = self._best_and_chosen()
        self.app.push_screen(CompareScreen(self.crumbs, other.run.id, best.run.id))

    @job
    async def action_accept(self) -> None:
        if self.rows is not self._grid:
            raise RubyLabError("no case is highlighted", fix="Press tab to go to the cases.")
        state = self._loaded_state
        row = self._grid.current
        if row is None or row.case_id not in state.suspects:
            fix = "Press enter on a case to accept one variant's output."
            raise RubyLabError("only a suspect label can be accepted here", fix=fix)
        await accept(self, state.ranking.variants[0].run, state.suspects[row.case_id])

    @job
    async def action_adopt(self) -> None:
        highlighted = self._variants.current
        await adopt_variant(self, self._loaded_state, highlighted.letter if highlighted else None, self._run_screen)

    @job
    async def action_pack(self) -> None:
        await pack_run(self, self._run, as_experiment=True)

    @job
    async def action_regrade(self) -> None:
        await self._switch_to(await regrade(self, self._run.id, as_experiment=True))

    @job
    async def action_import_outputs(self) -> None:
        first = self._loaded_state.runs[0]
        await self._switch_to(await import_outputs(self, first.suite_agent, first.suite, self._run.id))

    async def _switch_to(self, run_id: int | None) -> None:
        if run_id:
            self.app.switch_screen(ExperimentScreen(await self.lab.history.run(run_id), self._run_screen))

    @job
    async def action_cancel(self) -> None:
        await self.lab.control.cancel(self._run.id)
        await self.reload()

    @job
    async def action_retry_stuck(self) -> None:
        await retry_stuck(self, self._run.id, as_experiment=True)
