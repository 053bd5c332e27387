"""The screen that compares two runs."""

import asyncio
from collections.abc import Sequence
from functools import partial

from rich.text import Text
from textual.app import ComposeResult
from textual.widgets import Static

from rubylab_tui.core.analysis.comparing import ChangedCase, Comparison
from rubylab_tui.core.domain.changes import Change
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.input_summary import Alike, compared_text, find_alike, input_summary
from rubylab_tui.core.domain.run import Run
from rubylab_tui.core.domain.search import Searchable, SearchIndex
from rubylab_tui.core.domain.search_texts import results_text
from rubylab_tui.core.reports.formats.registry import COMPARISON_EXTENSIONS
from rubylab_tui.core.reports.text import figures, run_remarks
from rubylab_tui.core.reports.text.comparison_content import changed_case_content
from rubylab_tui.core.reports.text.snapshot_changes import setting_changes
from rubylab_tui.display.cases import input_cell
from rubylab_tui.display.comparing import change_label, comparison_lines, score_change, three_way_diff
from rubylab_tui.display.failures import failure_line
from rubylab_tui.display.palette import FAINT
from rubylab_tui.display.text import one_line
from rubylab_tui.keys import Scope, bindings
from rubylab_tui.screens.dialogs import Pick
from rubylab_tui.screens.exporting import Excerpt, ExportTarget
from rubylab_tui.screens.judging.judge_reports import judge_head_to_head
from rubylab_tui.screens.listing import ListScreen
from rubylab_tui.screens.runs.case_results import accept, open_case_history
from rubylab_tui.screens.runs.trace import TraceScreen
from rubylab_tui.screens.shell import cancellable, job
from rubylab_tui.screens.versions.changes import ChangesScreen
from rubylab_tui.screens.waiting import WorkCancelledError
from rubylab_tui.widgets.input_line import InputLine
from rubylab_tui.widgets.lines_view import LinesView
from rubylab_tui.widgets.list_over_diff import ListOverDiff, sample_of
from rubylab_tui.widgets.row_list import Column, RowList


def _columns(moved: Sequence[ChangedCase]) -> tuple[Column, ...]:
    """Returns the list's columns. The first is wider if a case "scored higher" or "scored lower"."""
    width = max([len("✗ regressed"), *(change_label(case).cell_len for case in moved)])
    return Column("Change", width), Column("What was wrong", 17, share=1), Column("Input", share=2)


def _failure(case: ChangedCase, width: int) -> Text:
    """Returns the change of a partial score, or else what was wrong in the worse of the two results."""
    return one_line(score_change(case)) or failure_line(case.after if case.regressed else case.before, width)


def _id_and_input(changed: ChangedCase) -> tuple[str, str]:
    case = changed.after.case
    return case.id, compared_text(case)


def _run_label(run: Run) -> str:
    return "  ".join([f"run {run.id}", figures.rate(run.totals), *run_remarks.remarks(run)])


def _searchable(case: ChangedCase) -> Searchable:
    return results_text(case.example(), [change_label(case).plain])


class CompareScreen(ListScreen[None]):
    """Says whether the later run is better, and lists the cases that regressed or were fixed."""

    SCOPES = (Scope.COMPARE, Scope.LISTS, Scope.EVERYWHERE)
    BINDINGS = bindings(*SCOPES)
    ABOUT = (
        "The scores are of the cases that both runs were asked, under the newer run's grading. A run is called better"
        " or worse only when a paired test gives p below 0.05. Undecided does not mean equal."
    )

    def __init__(self, crumbs: Sequence[str], before: int, after: int) -> None:
        super().__init__(crumbs)
        self._parent_crumbs = tuple(crumbs)
        self._run_ids = before, after
        self._comparison: Comparison | None = None
        self._alike: Alike = {}
        self._summary = Static(id="total")
        self._input = InputLine()
        self._sides = LinesView(id="sides")
        self._sides.border_title = "Outputs"
        self._list: RowList[ChangedCase] = RowList(
            title="Cases that changed",
            columns=_columns([]),
            cells=self._cells,
            identity=lambda case: case.case_id,
            finder=SearchIndex(_searchable).find,
            id="results",
        )
        self._panes = ListOverDiff(self._list, self._input, diff=self._sides)

    def _cells(self, case: ChangedCase) -> list[Text]:
        shown = case.after.case
        _, failure_width, input_width = self._list.column_widths()
        given = input_cell(shown.id, input_summary(shown), self._alike, input_width)
        return [change_label(case), _failure(case, failure_width - 1), given]

    def compose_body(self) -> ComposeResult:
        yield self._summary
        yield self._panes

    async def _is_up_to_date(self) -> bool:
        """Returns whether the comparison on screen is of the chosen runs, and neither has changed since."""
        if self._comparison is None:
            return False
        compared = self._comparison.before.run, self._comparison.after.run
        for run_id, shown in zip(self._run_ids, compared, strict=True):
            stored = await self.lab.history.run(run_id)
            if (stored.id, stored.status, stored.totals) != (shown.id, shown.status, shown.totals):
                return False
        return True

    async def load(self) -> None:
        if await self._is_up_to_date():
            return
        comparison = await self.lab.comparing.compare_stored(*self._run_ids)
        self.crumbs = (*self._parent_crumbs, f"{comparison.before.name} → {comparison.after.name}")
        await self.show_comparison(comparison, empty="No case changed its score. Press b to compare with another run.")

    async def show_comparison(self, comparison: Comparison, *, empty: str) -> None:
        """Shows the verdict and the cases that changed, or the message `empty` if none did."""
        moved = [*comparison.regressed, *comparison.fixed]
        alike = await asyncio.to_thread(find_alike, map(_id_and_input, moved))
        columns = await asyncio.to_thread(_columns, moved)
        self._comparison, self._alike, self._list.columns = comparison, alike, columns
        before, after = comparison.before, comparison.after
        changed = ", ".join(change.name for change in setting_changes(before.snapshot, after.snapshot))
        changes = Text(f"Changed: {changed}. Press p to see how." if changed else "Same agent and settings.", FAINT)
        self._summary.update(Text("\n").join([*comparison_lines(comparison), changes]))
        self._list.show(moved, empty=empty)
        self._panes.fit(len(moved), sample_of(moved), lambda case, width: three_way_diff(comparison, case, width))

    @property
    def _loaded_comparison(self) -> Comparison:
        if self._comparison is None:
            raise RubyLabError("the runs have not been compared yet")
        return self._comparison

    @property
    def _case(self) -> ChangedCase:
        if self._list.current is None:
            raise RubyLabError("there is no case here")
        return self._list.current

    def on_row_list_moved(self) -> None:
        case = self._list.current
        comparison = self._comparison
        self._input.show(case.after.case if case else None)
        self._sides.show(lambda width: three_way_diff(comparison, case, width) if case and comparison else ())

    def excerpt(self) -> Excerpt:
        if case := self._list.current:
            return Excerpt.of_case("the case and both outputs", changed_case_content(case))
        return Excerpt("the verdict", "\n".join(line.plain for line in comparison_lines(self._loaded_comparison)))

    def export_target(self) -> ExportTarget:
        write = partial(self.lab.exports.write_comparison, self._loaded_comparison)
        before, after = self._run_ids
        return ExportTarget("the comparison", f"comparison-{before}-{after}.html", write, COMPARISON_EXTENSIONS)

    def offers(self, action: str) -> bool:
        return self._list.current is not None or action not in ("traces", "accept")

    @job
    async def action_open(self) -> None:
        await open_case_history(self, self._loaded_comparison.after.run, self._case.after.case.id)

    @job
    async def action_accept(self) -> None:
        await accept(self, self._loaded_comparison.after.run, self._case.after)

    @job
    def action_traces(self) -> None:
        shown = self._loaded_comparison
        case = self._case
        self.app.push_screen(TraceScreen(self.crumbs, [(shown.before.run, case.before), (shown.after.run, case.after)]))

    @job
    async def action_head_to_head(self) -> None:
        shown = self._loaded_comparison
        await judge_head_to_head(self, shown.before.run, shown.after.run)

    @job
    def action_changes(self) -> None:
        """Shows how the agent, the grading and the set of cases differ between the two runs."""
        shown = self._loaded_comparison
        changes = list(setting_changes(shown.before.snapshot, shown.after.snapshot))
        cases = shown.pairing
        unpaired = {"Added": cases.added, "Removed": cases.removed, "Edited": cases.edited, "Unscored": shown.unscored}
        unpaired["Differently graded"] = list(cases.set_aside)
        for kind, ids in unpaired.items():
            if ids:
                changes.append(Change(f"{kind} cases, left out of the comparison", note=", ".join(ids)))
        headline = f"From {shown.before.name} (-) to {shown.after.name} (+)" if changes else "Nothing changed."
        self.app.push_screen(ChangesScreen((*self.crumbs, "changes"), headline, changes))

    @job
    async def action_choose_baseline(self) -> None:
        after = self._loaded_comparison.after.run
        runs = [run for run in await self.lab.history.runs(after.suite_agent, after.suite) if run.id != after.id]
        labels = await asyncio.to_thread(lambda: {_run_label(run): run.id for run in runs})
        if chosen := await self.app.push_screen_wait(Pick(f"Compare run {after.id} with", list(labels))):
            shown, self._run_ids = self._run_ids, (labels[chosen], after.id)
            try:
                await cancellable(self, "Comparing", self.reload())
            except WorkCancelledError:
                self._run_ids = shown
                raise
