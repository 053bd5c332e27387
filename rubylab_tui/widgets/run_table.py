"""The table of a suite's runs."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from rich.text import Text

from rubylab_tui.core.domain.run import Run
from rubylab_tui.core.domain.search import Searchable, SearchIndex, in_batches, searchable
from rubylab_tui.core.reports.text import run_remarks
from rubylab_tui.display.indicators import moment
from rubylab_tui.display.runs import RUN_HEADERS, cell_widths, fitting_widths, run_cells, run_details
from rubylab_tui.display.text import one_line
from rubylab_tui.widgets.row_list import Column, RowList

# The two borders, the cursor's column, the scroll bar, and the space after the note.
_FRAME_WIDTH = 5
_NOTE_WIDTH = 10


class _RowSize(NamedTuple):
    """The room that a run's row needs, with the run and the state that it was measured for."""

    run: Run
    state: object
    cells: tuple[int, ...]
    has_note: bool


def _searchable(run: Run) -> Searchable:
    words = [str(run.id), run.status, f"v{run.prompt_version}", run.model or "", *run_remarks.list_remarks(run)]
    return searchable([" ".join(words)])


class RunTable(RowList[Run]):
    """Lists runs with their figures, in columns that are sized to fit the terminal."""

    def __init__(self) -> None:
        super().__init__(
            title="Runs",
            cells=self._cells_of,
            identity=lambda run: run.id,
            finder=SearchIndex(_searchable).find,
            orders={
                "pass rate": lambda run: -(run.totals.pass_rate or 0),
                "s/test": lambda run: (run.totals.seconds_per_test is None, run.totals.seconds_per_test),
                "credits": lambda run: (run.cost_usd is None, run.cost_usd),
            },
            markable=True,
            id="runs",
        )
        self.search_fields = ()
        self._headers: Sequence[str] = RUN_HEADERS
        self._with_old_prompt: Collection[int] = ()
        self._runs: Sequence[Run] = ()
        self._sizes: dict[int, _RowSize] = {}
        # The distinct widths of the rows' cells, which are few however many runs there are.
        self._rows: set[tuple[int, ...]] = set()
        self._has_notes = False

    async def show_runs(self, runs: Sequence[Run], *, empty: str, with_old_prompt: Collection[int] = ()) -> None:
        """Shows the runs. `with_old_prompt` has the ids of those whose agent has changed its prompt since."""
        sizes = [self._size_of(run, run.id in with_old_prompt) async for batch in in_batches(runs) for run in batch]
        self._with_old_prompt = with_old_prompt
        self._rows = {size.cells for size in sizes}
        self._has_notes = any(size.has_note for size in sizes)
        self._runs = runs
        self._fit_columns()
        self.show(runs, empty=empty)

    def _size_of(self, run: Run, has_old_prompt: bool) -> _RowSize:
        """Measures a run's row, unless it was measured before. An unchanged run is the same object in every list."""
        size = self._sizes.get(run.id)
        # The date is shown as a time until the day ends.
        state = has_old_prompt, moment(run.created_at)
        if size is None or size.run is not run or size.state != state:
            cells = cell_widths(run_cells(run, has_old_prompt=has_old_prompt))
            size = self._sizes[run.id] = _RowSize(run, state, cells, bool(run_remarks.list_remarks(run)))
        return size

    def on_resize(self) -> None:
        self._fit_columns()

    def _fit_columns(self) -> None:
        runs, rows = self._runs, self._rows
        note_width = _NOTE_WIDTH if self._has_notes else len("Note")
        room = self.app.size.width - _FRAME_WIDTH - note_width
        # The columns get a second space between them if that costs nothing.
        widths = fitting_widths(runs, rows, room, gap=1)
        padding = 1 if fitting_widths(runs, rows, room, gap=2) == widths else 0
        self._headers = list(widths)
        self.columns = [*(Column(header, width + padding) for header, width in widths.items()), Column("Note", share=1)]
        self._update_border()
        self.refresh()

    def _cells_of(self, run: Run) -> list[Text]:
        cells = dict(zip(RUN_HEADERS, run_cells(run, has_old_prompt=run.id in self._with_old_prompt), strict=True))
        return [*(cells[header] for header in self._headers), one_line(", ".join(run_remarks.list_remarks(run)))]

    def on_row_list_moved(self) -> None:
        self._update_border()

    def _update_border(self) -> None:
        super()._update_border()
        # The bottom border has what a narrow list leaves out, unless it is showing a search, an order or marks.
        if self.current and not self.border_subtitle and len(self._headers) < len(RUN_HEADERS):
            self.border_subtitle = one_line(run_details(self.current))
