"""The panes of the run screen: the list of results, and the input and the diff of one of them."""

import contextlib
from collections.abc import Iterator, Sequence
from itertools import islice

from rich.text import Text

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.result import FAILURES, Result, ResultRow, Status
from rubylab_tui.core.domain.run import RunStatus, Snapshot
from rubylab_tui.core.lab.live_run import LiveRun
from rubylab_tui.core.reports.text import figures
from rubylab_tui.display.diff import diff_of
from rubylab_tui.display.palette import WARN
from rubylab_tui.display.text import one_line
from rubylab_tui.widgets.diff_view import DiffView
from rubylab_tui.widgets.input_line import InputLine
from rubylab_tui.widgets.list_over_diff import SAMPLE_SIZE, ListOverDiff, sample_of
from rubylab_tui.widgets.result_list import ResultList


class ResultPanes(ListOverDiff):
    """Shows a run's results above the input and the diff of one result."""

    def __init__(self) -> None:
        self.results = ResultList()
        self.diff = DiffView()
        self._input = InputLine()
        super().__init__(self.results, self._input, diff=self.diff)
        # The positions of the results whose diffs the panes were last sized for.
        self._sized_for: list[int] | None = None

    def show_result(self, result: Result | None, snapshot: Snapshot, *, keep_place: bool) -> None:
        self._input.show(result.case if result else None)
        pairs = diff_of(result, snapshot.grading, snapshot.agent.schema) if result else []
        self.diff.show_diff(pairs, keep_place=keep_place)
        self.diff.border_subtitle = _result_note(result) if result else None

    async def fit_to(self, live: LiveRun, snapshot: Snapshot, rows: Sequence[ResultRow]) -> None:
        """Sizes the list and the diff for a sample of the failures, or of any results while there is no failure."""
        failed = (row.position for row in rows if row.status in FAILURES)
        if live.run.status is RunStatus.RUNNING:
            # The first few are taken, so that the panes soon stop changing.
            finished = (row.position for row in rows if row.status.finished)
            positions = list(islice(failed, SAMPLE_SIZE)) or list(islice(finished, SAMPLE_SIZE))
        else:
            positions = sample_of(list(failed) or [row.position for row in rows])
        if positions == self._sized_for:
            return
        self._sized_for = positions

        def lines_of(result: Result, width: int) -> Iterator[Text]:
            return self.diff.lines_of(diff_of(result, snapshot.grading, snapshot.agent.schema), width)

        sample = []
        # A missing blob is reported when the cursor gets to its result.
        with contextlib.suppress(RubyLabError):
            sample = await live.results(positions)
        self.fit(len(rows), sample, lines_of)


def _result_note(result: Result) -> Text:
    """Returns the note on the bottom border of the diff."""
    if result.verdict.schema_problem:
        return one_line(f"Breaks the schema: {result.verdict.schema_problem}", WARN)
    if result.status is Status.RUNNING and result.active_at is None:
        return Text("Waiting for a rate limit, a retry, a process, a worker or the user", WARN)
    cost = [] if result.cost_usd is None else [figures.credits(result.cost_usd)]
    return one_line(" · ".join(filter(None, [result.case.id, result.answered_by, *cost])))
