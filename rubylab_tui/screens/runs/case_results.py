"""The screen that shows one case across runs, and the actions on a result that several screens share."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from textual.app import ComposeResult

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.result import Result, ResultRow
from rubylab_tui.core.domain.run import Run, Snapshot
from rubylab_tui.core.domain.search import SearchIndex
from rubylab_tui.core.domain.search_texts import results_text
from rubylab_tui.core.domain.values import to_json
from rubylab_tui.core.reports.json.runs import result_json
from rubylab_tui.core.reports.text import figures, run_remarks
from rubylab_tui.core.reports.text.labelling import accepted_summary, refusals
from rubylab_tui.display.cases import expectation
from rubylab_tui.display.diff import diff_of
from rubylab_tui.display.pairs import Pair
from rubylab_tui.display.runs import RESULT_HEADERS, result_cells
from rubylab_tui.display.text import one_line
from rubylab_tui.keys import Scope, bindings
from rubylab_tui.screens.base import LabScreen
from rubylab_tui.screens.dialogs import Choose
from rubylab_tui.screens.exporting import Excerpt, ExportTarget
from rubylab_tui.screens.listing import ListScreen
from rubylab_tui.screens.runs.trace import TraceScreen
from rubylab_tui.screens.shell import cancellable, job
from rubylab_tui.widgets.diff_view import DiffView
from rubylab_tui.widgets.input_line import InputLine
from rubylab_tui.widgets.list_over_diff import ListOverDiff, sample_of
from rubylab_tui.widgets.row_list import Column, RowList

_Trial = tuple[Run, Result]
VARIANT_WIDTH = 26


async def regrade(screen: LabScreen[Any], run_id: int, *, as_experiment: bool = False) -> int | None:
    """Regrades a run and returns the new run's id.

    If regrading would call a judge, the user is asked first. Returns None if the user declines.
    """
    regrading = screen.lab.regrading
    if judges := await regrading.judges_needed(run_id):
        names = " and ".join(judge.model for judge in judges)
        message = f"{names} will judge the stored outputs again. No agent is called."
        question = Choose("Regrade?", message, ["Cancel", "Regrade"])
        if await screen.app.push_screen_wait(question) != "Regrade":
            return None
    graded = await cancellable(screen, "Regrading", regrading.prepare(run_id, as_experiment=as_experiment))
    new_run_id = await regrading.store(graded)
    await tell_limits_of_regrade(screen, run_id, as_experiment=as_experiment)
    return new_run_id


async def tell_limits_of_regrade(screen: LabScreen[Any], run_id: int, *, as_experiment: bool) -> None:
    """Says which cases a regrade of the run leaves out, and how many marks it keeps."""
    notes = []
    if cases := await screen.lab.regrading.left_out(run_id):
        notes.append(figures.left_out(cases))
    if (marks := await screen.lab.regrading.kept_marks(run_id, as_experiment=as_experiment)).kept:
        notes.append(figures.kept_marks(*marks))
    if notes:
        screen.shell.tell(" ".join(notes))


async def accept(screen: LabScreen[Any], run: Run, result: Result) -> None:
    """Makes the result's output the case's expected output, and remembers how to undo that."""
    case, undo = await screen.lab.labelling.accept(run, result)
    screen.shell.undos.append(undo)
    screen.shell.tell(f"Now expected: {expectation(case).plain[:120]}. u undoes it; ctrl+r on a run regrades.")


async def accept_marked(screen: LabScreen[Any], run: Run, rows: RowList[ResultRow]) -> None:
    """Accepts the outputs of all marked results as one undo step. Those that cannot be accepted stay marked."""
    marked = rows.marked
    done, undo = await screen.lab.labelling.accept_trials(run, [row.position for row in marked])
    rows.unmark([row.position for row in marked if row.case_id not in done.refused])
    message = accepted_summary(len(done.changes), done.unchanged, done.refused)
    if done.changes:
        screen.shell.undos.append(undo)
        message += " u undoes it; ctrl+r regrades."
    if done.refused:
        details = f"{message}\n\nThese stay marked:\n{refusals(done.refused)}"
        await screen.app.push_screen_wait(Choose("Not every output was accepted", details, ["OK"]))
    else:
        screen.shell.tell(message)


async def open_case_history(screen: LabScreen[Any], run: Run, case_id: str) -> None:
    """Opens the case's results in the latest runs of the suite."""
    lines = await screen.lab.insights.case_history(run.suite_agent, run.suite, case_id)
    screen.app.push_screen(CaseResultsScreen((run.suite_agent, run.suite, case_id), lines, {}))


class CaseResultsScreen(ListScreen[None]):
    """Lists one case's results in several runs or variants, with the diff of the one under the cursor.

    `names` maps a run's id to its variant's name. If it is empty, runs are shown by number.
    """

    SCOPES = (Scope.CASE, Scope.LISTS, Scope.EVERYWHERE)
    BINDINGS = bindings(*SCOPES)
    ABOUT = "Each result is shown against what its own run expected, which an edit may have changed since."

    def __init__(self, crumbs: Sequence[str], lines: Sequence[_Trial], names: Mapping[int, str]) -> None:
        super().__init__(crumbs)
        self._lines = lines
        self._snapshots: dict[int, Snapshot] = {}
        self._input = InputLine()
        self._diff = DiffView()
        run_title, status_title, time_title, output_title = RESULT_HEADERS
        self._list: RowList[_Trial] = RowList(
            title="Results",
            columns=[
                Column("Variant", VARIANT_WIDTH) if names else Column(run_title, 8),
                Column(status_title, 11),
                Column(time_title, 7),
                Column(output_title, share=1),
            ],
            cells=lambda line: result_cells(*line, names.get(line[0].id, "")),
            identity=lambda line: (line[0].id, line[1].position),
            finder=SearchIndex[_Trial](
                lambda line: results_text([line[1]], [str(line[0].id), names.get(line[0].id, "")])
            ).find,
            id="results",
        )
        self._panes = ListOverDiff(self._list, self._input, diff=self._diff)

    def compose_body(self) -> ComposeResult:
        yield self._panes

    async def load(self) -> None:
        if not self._snapshots:
            self._snapshots = {run.id: await self.lab.history.snapshot(run.id) for run, _ in self._lines}
            self._list.show(self._lines)
            self._panes.fit(
                len(self._lines),
                sample_of(self._lines),
                lambda line, width: self._diff.lines_of(self._pairs(line), width),
            )

    def _pairs(self, line: _Trial) -> list[Pair]:
        run, result = line
        snapshot = self._snapshots[run.id]
        return diff_of(result, snapshot.grading, snapshot.agent.schema)

    @property
    def _line(self) -> _Trial:
        if self._list.current is None:
            raise RubyLabError("there is no result here", fix="Clear the search.")
        return self._list.current

    def on_row_list_moved(self) -> None:
        if self._list.current is None:
            self._input.show(None)
            self._diff.show_diff([])
            self._diff.border_subtitle = None
            return
        run, result = self._list.current
        self._input.show(result.case)
        self._diff.show_diff(self._pairs(self._list.current))
        self._diff.border_subtitle = one_line(", ".join([f"run {run.id}", *run_remarks.remarks(run)]))

    def excerpt(self) -> Excerpt:
        return Excerpt.of_outputs([self._line[1]])

    def export_target(self) -> ExportTarget:
        texts = {".json": to_json(result_json(*self._line), indent=2), ".txt": self.excerpt().text}

        async def write(path: Path) -> Path | None:
            return await self.lab.exports.write_text(texts[path.suffix.lower()], path)

        return ExportTarget("this result", "result.json", write, list(texts))

    @job
    def action_open(self) -> None:
        self.app.push_screen(TraceScreen(self.crumbs, [self._line]))

    @job
    async def action_accept(self) -> None:
        await accept(self, *self._line)
