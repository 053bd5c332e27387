"""The line that says which shortcut labels a run's or a suite's cases, or scores their new labels."""

import asyncio
from functools import partial

from rich.text import Text
from textual.widgets import Static

from rubylab_tui.core.domain.case_memo import CaseMemo
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.run import Run, RunStatus
from rubylab_tui.core.domain.suite import Grading, Suite
from rubylab_tui.core.domain.text import count
from rubylab_tui.core.lab.lab import Lab
from rubylab_tui.core.lab.labelling.labels import needs_label
from rubylab_tui.core.reports.text.labelling import labelled_afterwards
from rubylab_tui.display.palette import WARN


class LabelHint(Static):
    """Points to labelling where it is needed, and takes no room elsewhere."""

    DEFAULT_CSS = "LabelHint { display: none; height: auto; padding: 0 1; }"

    def __init__(self) -> None:
        super().__init__()
        self.unlabelled = 0
        self._shown_for: object = None
        self._grading: Grading | None = None
        self._needs_label: CaseMemo[bool] | None = None

    def forget(self) -> None:
        """Makes the next `show_run` count again, for when the suite may have changed."""
        self._shown_for = None

    async def show_run(self, lab: Lab, run: Run, changes: int) -> None:
        """Says how many of a run's cases have no label, or got theirs after the run.

        They are counted again when the run stops, or when `changes`, the number of undo steps, is another.
        """
        state = (run.status, bool(run.totals.ungraded), changes)
        if state == self._shown_for:
            return
        self._shown_for = state
        if run.status is RunStatus.RUNNING or not (run.totals.ungraded or run.answers_of):
            self.unlabelled = run.totals.ungraded
            self._show([Text("Some outputs have no expected value. Press l to label them.")] if self.unlabelled else [])
            return
        try:
            status = await lab.labelling.status(run)
        except RubyLabError:
            # A suite that cannot be read is reported where it is needed.
            self._show([])
            return
        self.unlabelled = status.unlabelled
        lines = [Text(labelled_afterwards(status.labelled_afterwards), WARN)] if status.labelled_afterwards else []
        if status.unlabelled:
            lines.append(_to_label(status.unlabelled))
        if status.not_scored and run.status is RunStatus.COMPLETED:
            lines.append(
                Text(f"{count(status.not_scored, 'case')} labelled since this run. Press ctrl+r to see the score.")
            )
        self._show(lines)

    async def show_suite(self, suite: Suite) -> None:
        """Says how many of a suite's cases have nothing to check."""
        if self._needs_label is None or suite.grading != self._grading:
            self._grading = suite.grading
            self._needs_label = CaseMemo(partial(needs_label, grading=suite.grading))
        is_checked_as_a_whole = suite.grading.checks or suite.grading.graders
        needs = await asyncio.to_thread(self._needs_label.values, () if is_checked_as_a_whole else suite.cases)
        self.unlabelled = sum(needs.values())
        self._show([_to_label(self.unlabelled)] if self.unlabelled else [])

    def _show(self, lines: list[Text]) -> None:
        self.display = bool(lines)
        self.update(Text("\n").join(lines))


def _to_label(cases: int) -> Text:
    verb, them = ("has", "it") if cases == 1 else ("have", "them")
    return Text.assemble(f"{count(cases, 'case')} {verb} no expected output. ", (f"Press l to label {them}.", "bold"))
