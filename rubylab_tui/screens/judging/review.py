"""The screen on which a person confirms or overturns a judge's marks, and adds findings to an answer key."""

from collections.abc import Sequence
from dataclasses import replace

from rich.text import Text
from textual.app import ComposeResult
from textual.widgets import Static

from rubylab_tui.core.domain.checks import KEY, Check, Finding, Mark
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.labels import Labels, label_of
from rubylab_tui.core.domain.result import Result
from rubylab_tui.core.domain.run import Run
from rubylab_tui.core.domain.search import Search, Searchable, SearchIndex, searchable
from rubylab_tui.core.domain.search_texts import results_text
from rubylab_tui.core.lab.reviews import judged_checks, overturned
from rubylab_tui.core.reports.text import figures
from rubylab_tui.core.reports.text.judging import agreement_summary, confusion_table
from rubylab_tui.display.checks import check_pair, finding_pair, mark_text, output_heading, work_pairs
from rubylab_tui.display.diff import output_pairs
from rubylab_tui.display.pairs import Pair
from rubylab_tui.display.palette import FAINT, GOOD, WARN
from rubylab_tui.display.text import one_line, paragraph
from rubylab_tui.keys import Scope, bindings
from rubylab_tui.screens.dialogs import Choose
from rubylab_tui.screens.exporting import Excerpt, ExportTarget
from rubylab_tui.screens.judging.judge_reports import measure_on_a_file
from rubylab_tui.screens.judging.sample import SampleScreen
from rubylab_tui.screens.listing import ListScreen
from rubylab_tui.screens.report import ReportScreen
from rubylab_tui.screens.runs.trace import TraceScreen
from rubylab_tui.screens.shell import job
from rubylab_tui.widgets.diff_view import DiffView
from rubylab_tui.widgets.list_over_diff import ListOverDiff, sample_of
from rubylab_tui.widgets.row_list import Column, RowList

_REGRADE = "Regrade"


@immutable
class _Row:
    """A judged check, or a finding that is not in the answer key.

    `number` tells apart the rows of one result. Findings are numbered 1, 2, 3 and checks 0, -1, -2, so they never
    clash.
    """

    result: Result
    number: int
    subject: Check | Finding


def _rows_of(results: Sequence[Result]) -> list[_Row]:
    rows = []
    for result in results:
        if result.answer.problem:
            continue
        rows += [_Row(result, -number, check) for number, check in enumerate(judged_checks(result))]
        numbered = enumerate(result.verdict.findings, start=1)
        rows += [_Row(result, number, finding) for number, finding in numbered if finding.is_outside_the_key]
    return rows


def _details(row: _Row, work: Sequence[tuple[str, str]] = ()) -> list[Pair]:
    """Returns the lines of the row's check or finding, followed by the output and the work that it is about."""
    subject = row.subject
    if isinstance(subject, Finding):
        pairs = [finding_pair(row.number, subject)]
    else:
        pair = check_pair(subject, row.result)
        pairs = [pair]
        # For an item of an answer key, `check_pair` leaves out the judge's reason, but the reviewer needs to see it.
        if subject.note and subject.note not in str(pair.right):
            pairs.append(Pair(None, paragraph(subject.note, FAINT), pair.outcome))
    return [*pairs, output_heading(), *output_pairs(row.result), *work_pairs(work)]


class ReviewScreen(ListScreen[bool]):
    """Lists a run's judged checks and unmatched findings. It closes with True if the user wants the run regraded."""

    SCOPES = (Scope.REVIEW, Scope.LISTS, Scope.EVERYWHERE)
    BINDINGS = bindings(*SCOPES)
    ABOUT = (
        "Labels are kept beside the suite, by case, output and criterion, so they outlast a regrade. The verdicts"
        " that you pick here show where the judge goes wrong. To correct its pass rate, press L and label a random"
        " sample."
    )

    def __init__(self, crumbs: Sequence[str], run: Run, start: int) -> None:
        """`start` is the position of the result to begin at."""
        super().__init__((*crumbs, "review"))
        self._run = run
        # This becomes None after the first load, which moves the cursor there.
        self._start: int | None = start
        self._labels: Labels = {}
        # The case id and the text of every item in the suite's answer keys. A finding that is among them was promoted.
        self._promoted: set[tuple[str, str]] = set()
        self._summary = Static(id="total")
        self._diff = DiffView()
        self._list: RowList[_Row] = RowList(
            title="Verdicts and findings",
            columns=(
                Column("Case", 6, share=1),
                Column("Judge says", 16),
                Column("Your label", 11),
                Column("About", share=6),
            ),
            cells=self._cells,
            identity=lambda row: (row.result.position, row.number),
            finder=self._find,
            orders={"verdict": lambda row: self._cells(row)[1].plain},
            id="results",
        )
        self._panes = ListOverDiff(self._list, diff=self._diff)
        self._index = SearchIndex(self._searchable)

    def compose_body(self) -> ComposeResult:
        yield self._summary
        yield self._panes

    def _cells(self, row: _Row) -> list[Text]:
        subject, case_id = row.subject, row.result.case.id
        if isinstance(subject, Finding):
            judges_mark = Text("+ not in the key", WARN)
            users_label = Text("promoted", GOOD) if (case_id, subject.text) in self._promoted else Text()
        else:
            judges_mark = mark_text(subject)
            if subject.votes:
                judges_mark.append(" split", WARN)
            users_label = self._label_text(row.result, subject)
        return [one_line(case_id), judges_mark, users_label, one_line(subject.text)]

    async def _find(self, rows: Sequence[_Row], search: Search) -> list[_Row]:
        return await self._index.find(rows, search)

    def _searchable(self, row: _Row) -> Searchable:
        """Returns the row's case and output with its own check or finding, and not the result's other ones."""
        subject = row.subject
        checks, findings = ((subject,), ()) if isinstance(subject, Check) else ((), (subject,))
        alone = replace(row.result, verdict=replace(row.result.verdict, checks=checks, findings=findings))
        marks = [cell.plain for cell in self._cells(row)[1:3]]
        own = searchable([subject.text], marks)
        whole = results_text([alone])
        return Searchable(f"{own.text}\n{whole.text}", own.labels, whole.fields)

    def _label_text(self, result: Result, check: Check) -> Text:
        label = label_of(result, check, self._labels)
        if label is None:
            return Text()
        return Text("confirmed", GOOD) if label is check.mark else Text("overturned", WARN)

    async def load(self) -> None:
        # The results of a finished run never change, so they are read only the first time.
        if self._start is not None or self._run.totals.finished < self._run.totals.total:
            self._run = await self.lab.history.run(self._run.id)
            rows = _rows_of(await self.lab.history.results(self._run.id))
            self._list.show(rows, empty="No result has been judged yet. Press esc to go back.")
            self._panes.fit(len(rows), sample_of(rows), lambda row, width: self._diff.lines_of(_details(row), width))
        if self._start is not None:
            later = [index for index, row in enumerate(self._list.shown) if row.result.position >= self._start]
            self._list.move_to(later[0] if later else 0)
            self._start = None
        if (labels := self.lab.reviews.labels(self._run)) != self._labels:
            # The user's label is one of the words that a row is found by.
            self._labels, self._index = labels, SearchIndex(self._searchable)
        suite = await self.lab.catalog.suite(self._run.suite_agent, self._run.suite)
        self._promoted = {(case.id, item.text) for case in suite.cases for item in case.answer_key or ()}
        reviewed = await self.lab.reviews.reviewed(self._run)
        correction = await self.lab.samples.correction_if_labelled(self._run)
        lines = figures.judged_figures(self._run.totals, reviewed, correction)
        if correction is None:
            lines.append("To correct the judge's pass rate, press L and label a random sample")
        self._summary.update(Text("\n".join(lines)))
        self._list.refresh()

    def on_row_list_moved(self) -> None:
        row = self._list.current
        self._diff.show_diff(_details(row) if row else [])
        self.draw_bars()
        self._add_work()

    @job
    async def _add_work(self) -> None:
        """Adds the agent's work below the output. The list's results have no traces, so one is read at a time."""
        shown = None
        # The cursor may move while a trace is being read.
        while (row := self._list.current) and row is not shown:
            shown = row
            # The judge of an answer key reads only the output.
            if isinstance(row.subject, Check) and row.subject.kind != KEY:
                work = await self.lab.reviews.work(self._run, row.result)
                if work and row is self._list.current:
                    self._diff.show_diff(_details(row, work), keep_place=True)

    def excerpt(self) -> Excerpt:
        row = self._list.current
        return Excerpt.of_outputs([row.result]) if row else super().excerpt()

    def export_target(self) -> ExportTarget:
        return self.list_target("the verdicts", f"verdicts-{self._run.id}.md")

    def offers(self, action: str) -> bool:
        on_a_finding = self._list.current is not None and isinstance(self._list.current.subject, Finding)
        if action == "promote":
            return on_a_finding
        if action in ("label(True)", "label(False)"):
            return not on_a_finding
        return True

    @property
    def _row(self) -> _Row:
        if self._list.current is None:
            raise RubyLabError("there is no verdict here", fix="Clear the search.")
        return self._list.current

    @job
    def action_open(self) -> None:
        self.app.push_screen(TraceScreen(self.crumbs[:-1], [(self._run, self._row.result)]))

    @job
    async def action_label(self, agrees: bool) -> None:
        """Confirms or overturns the judge's mark. Pressing the same shortcut again removes the label."""
        result, check = self._row.result, self._row.subject
        if not isinstance(check, Check):
            raise RubyLabError("this finding is not in the answer key", fix="If it is true, P adds it.")
        mark: Mark | None = check.mark if agrees else overturned(check)
        if label_of(result, check, self._labels) is mark:
            mark = None
        self.shell.undos.append(self.lab.reviews.label(self._run, result, check, mark))
        await self.reload()
        self._list.action_move(0 if mark is None else 1)

    @job
    async def action_sample(self) -> None:
        """Opens the random sample, whose labels correct the judge's pass rate."""
        run = await self.lab.history.run(self._run.id)
        # This raises if there is nothing to deal, which is better said in a dialog than on an empty screen.
        await self.lab.samples.next_outputs(run, limit=1)
        self.app.push_screen(SampleScreen(self.crumbs[:-1], run))

    @job
    async def action_promote(self) -> None:
        """Adds the current finding to its case's answer key, and offers to regrade."""
        result, finding = self._row.result, self._row.subject
        if not isinstance(finding, Finding):
            raise RubyLabError("only a finding that is not in the answer key can be promoted")
        item, undo = await self.lab.reviews.promote(self._run, result, finding)
        self.shell.undos.append(undo)
        await self.reload()
        what = f"every variant of experiment e{self._run.experiment}" if self._run.experiment else f"run {self._run.id}"
        message = f"The answer key has '{item.id}' now. Regrade {what} to count it? That calls the judge, and no agent."
        if await self.app.push_screen_wait(Choose("Added to the answer key", message, ["Later", _REGRADE])) == _REGRADE:
            self.dismiss(True)

    @job
    async def action_agreement(self) -> None:
        """Shows how well the judge agrees with this run's labels."""
        agreement = await self.lab.reviews.agreement([self._run])
        self.app.push_screen(
            ReportScreen((*self.crumbs, "agreement"), agreement_summary(agreement), [confusion_table(agreement)])
        )

    @job
    async def action_measure(self) -> None:
        """Measures the judge against a labelled file."""
        await measure_on_a_file(self, (await self.lab.history.snapshot(self._run.id)).grading.judges)
