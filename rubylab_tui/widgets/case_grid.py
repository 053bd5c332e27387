"""The list that shows how each variant of an experiment did on each case."""

import asyncio
from collections.abc import Sequence
from operator import attrgetter

from rich.text import Text

from rubylab_tui.core.analysis.grid import GridRow, Outcome
from rubylab_tui.core.domain.input_summary import Alike, find_alike
from rubylab_tui.core.lab.experiments import ExperimentState
from rubylab_tui.core.reports.text import figures
from rubylab_tui.display.cases import input_cell
from rubylab_tui.display.palette import BAD, FAINT, GOOD, WARN
from rubylab_tui.widgets.row_list import Column, RowList
from rubylab_tui.widgets.row_search import Finder

_STYLES = {
    Outcome.PASSED: GOOD,
    Outcome.FAILED: BAD,
    Outcome.PARTLY_PASSED: WARN,
    Outcome.ERROR: WARN,
    Outcome.UNGRADED: FAINT,
    Outcome.UNFINISHED: FAINT,
}


class CaseGrid(RowList[GridRow]):
    """Lists cases, with a narrow column for each variant."""

    def __init__(self, finder: Finder[GridRow]) -> None:
        super().__init__(
            cells=lambda row: _cells(row, self._alike, self.column_widths()[-1]),
            identity=attrgetter("case_id"),
            finder=finder,
            id="grid",
        )
        self._alike: Alike = {}

    async def show_rows(self, state: ExperimentState, title: str, rows: Sequence[GridRow]) -> None:
        self._alike = await asyncio.to_thread(find_alike, ((row.case_id, row.preview) for row in rows))
        run = state.runs[0]
        # A column must fit its widest possible cell: "3/3" with three repeats, or "100%" with a judge.
        width = len(f"{run.options.repeat}/{run.options.repeat}")
        if run.totals.judged:
            width = max(width, len("100%"))
        self.title = title
        self.columns = [*(Column(each.letter, width) for each in state.ranking.variants), Column("Input", share=1)]
        self.show(rows, empty="No case belongs in this view. Press f for the next view.")


def _cells(row: GridRow, alike: Alike, width: int) -> list[Text]:
    marks = [Text(figures.grid_cell(cell.trials), _STYLES[cell.outcome]) for cell in row.cells]
    return [*marks, input_cell(row.case_id, row.preview, alike, width)]
