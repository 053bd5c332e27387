"""The list of a run's results."""

from collections.abc import Sequence
from operator import attrgetter

from rich.text import Text

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.result import Result, ResultRow
from rubylab_tui.core.domain.search import Search
from rubylab_tui.core.lab.live_run import LiveRun
from rubylab_tui.core.reports.text import figures
from rubylab_tui.display import indicators
from rubylab_tui.display.cases import input_cell
from rubylab_tui.display.failures import failure_line
from rubylab_tui.display.palette import BAD, FAINT, GOOD, WARN
from rubylab_tui.display.text import one_line
from rubylab_tui.widgets.row_list import Column, RowList

_FIXED_COLUMNS = (Column("Result", 11), Column("Time", 7, right=True))
_VALUES_TITLE = "Expected → actual"
_REASON_TITLE = "Reason"
# The reason takes at most this share of the width that it and the input have together.
_MAX_REASON_SHARE = 0.6
# A reason has a space on each side, so that it does not run into the time or the input.
_MARGINS = 2
_ROWS_READ_AHEAD = 30
_MAX_KEPT_FAILURES = 500


class ResultList(RowList[ResultRow]):
    """Lists a run's trials, and says what each failed one expected and gave.

    A row does not hold those values, so the whole results of the failures in and near the view are read as it moves.
    """

    def __init__(self) -> None:
        super().__init__(
            title="Results",
            columns=(*_FIXED_COLUMNS, Column("", len(_REASON_TITLE) + _MARGINS), Column("Input", share=1)),
            cells=self._cells_of,
            identity=attrgetter("position"),
            finder=self._find,
            orders={
                "failures first": lambda row: (not row.status.is_failure, row.summary),
                "slowest": lambda row: -(row.seconds or 0),
            },
            markable=True,
            id="results",
        )
        self.live: LiveRun | None = None
        self._was_moved = False
        self._failures: dict[int, Result] = {}
        # The widest reason so far. It never shrinks, so the inputs do not shift back and forth.
        self._reason_needs = 0
        self._reason_title = ""
        self._is_reading = False

    @property
    def _run(self) -> LiveRun:
        if self.live is None:
            raise RubyLabError("the run has not been read yet")
        return self.live

    @property
    def is_untouched(self) -> bool:
        """Whether the user has left the cursor, the scrolling and the search as they were."""
        return not (self._was_moved or self.search)

    def move_to(self, index: int) -> None:
        self._was_moved = True
        super().move_to(index)

    def on_mouse_scroll_down(self) -> None:
        self._was_moved = True

    def go_to_first_failure(self) -> None:
        """Moves the cursor to the first failure, if there is one. This does not count as a move by the user."""
        super().move_to(next((index for index, row in enumerate(self.shown) if row.status.is_failure), self.cursor))

    async def _find(self, rows: Sequence[ResultRow], search: Search) -> list[ResultRow]:
        return await self._run.search.find(rows, search)

    def _unread_failures(self) -> list[int]:
        top = self.scroll_offset.y
        in_view = self.shown[max(0, top - _ROWS_READ_AHEAD) : top + self.size.height + _ROWS_READ_AHEAD]
        # The view has not scrolled to the cursor yet if the list has not been laid out.
        at_cursor = self.shown[max(0, self.cursor - _ROWS_READ_AHEAD) : self.cursor + _ROWS_READ_AHEAD]
        rows = (*in_view, *at_cursor)
        return sorted({row.position for row in rows if row.status.is_failure and self._failure_of(row) is None})

    def _failure_of(self, row: ResultRow) -> Result | None:
        result = self._failures.get(row.position)
        # A resumed run may try a trial again.
        return result if result and (result.status, result.seconds) == (row.status, row.seconds) else None

    async def read_failures(self) -> None:
        """Reads the failures in and near the view that have not been read yet."""
        if self._is_reading or self.live is None:
            return
        self._is_reading = True
        try:
            if len(self._failures) > _MAX_KEPT_FAILURES:
                kept = list(self._failures.items())[-_MAX_KEPT_FAILURES // 2 :]
                self._failures = dict(kept)
            tried: set[int] = set()
            # The view may move during a read, and then has other failures.
            while positions := [each for each in self._unread_failures() if each not in tried]:
                tried.update(positions)
                self._failures |= {result.position: result for result in await self._readable(positions)}
                self.refresh()
        finally:
            self._is_reading = False
        self._fit_columns()

    async def _readable(self, positions: list[int]) -> list[Result]:
        try:
            return await self._run.results(positions)
        except RubyLabError:
            # A row can do with its stored summary. The diff reports a missing blob when the cursor gets there.
            return []

    def _read_soon(self) -> None:
        self.run_worker(self.read_failures, group="failures")  # type: ignore[arg-type]

    def on_row_list_moved(self) -> None:
        self._read_soon()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self._read_soon()

    def on_resize(self) -> None:
        self._read_soon()

    def _fit_columns(self) -> None:
        """Makes the column of reasons as wide as the reasons in view need, within its share of the list."""
        room = self.size.width - sum(column.width + 1 for column in _FIXED_COLUMNS) - 3 - _MARGINS
        most = max(len(_REASON_TITLE), int(room * _MAX_REASON_SHARE))
        top = self.scroll_offset.y
        for row in self.shown[top : top + self.size.height + _ROWS_READ_AHEAD]:
            if self._reason_needs < most or self._reason_title != _VALUES_TITLE:
                if reason := self._reason(row, most):
                    self._reason_needs = max(self._reason_needs, reason.cell_len)
                    self._reason_title = self._reason_title or _REASON_TITLE
                if (failure := self._failure_of(row)) and failure.verdict.differences:
                    self._reason_title = _VALUES_TITLE
        width = min(most, max(self._reason_needs, len(self._reason_title)))
        columns = (*_FIXED_COLUMNS, Column(f" {self._reason_title}", width + _MARGINS), Column("Input", share=1))
        if columns != self.columns:
            self.columns = columns
            self.refresh()

    def _cells_of(self, row: ResultRow) -> list[Text]:
        live = self._run
        repeat = f"#{row.repeat} " if live.run.options.repeat > 1 else ""
        return [
            indicators.trial_status(live.run, row),
            Text(figures.duration(row.seconds) if row.status.finished else "", FAINT),
            Text(" ") + self._reason(row, self.columns[2].width - _MARGINS),
            Text.assemble(
                (repeat, FAINT),
                input_cell(row.case_id, row.preview, live.alike, self.column_widths()[-1] - len(repeat)),
            ),
        ]

    def _reason(self, row: ResultRow, width: int) -> Text:
        """Returns why a trial failed, after any tags such as "flaky" or "leak"."""
        tags = _tags(self._run, row)
        if failure := self._failure_of(row):
            reason = failure_line(failure, width - sum(tag.cell_len + 1 for tag in tags))
        else:
            reason = one_line(row.summary) or Text("breaks the schema" if row.breaks_schema else "", WARN)
        return Text(" ").join(filter(None, [*tags, reason]))


def _tags(live: LiveRun, row: ResultRow) -> list[Text]:
    """Returns the words that go before a row's reason."""
    tags = []
    if row.signs:
        tags.append(Text("leak" if row.signs[0].proves_a_leak else "flagged", WARN))
    if row.case_id in live.flaky:
        tags.append(Text("flaky", WARN))
    elif row.case_id in live.fixed:
        tags.append(Text("this time", WARN) if live.changes.is_same_agent else Text("fixed", GOOD))
    elif live.broke(row):
        tags.append(Text("this time", WARN) if live.changes.is_same_agent else Text("broke", BAD))
    if row.reused_from is not None:
        tags.append(Text("reused", FAINT))
    return tags
