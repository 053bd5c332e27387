"""The screens that ask a judge something outside a run, and show its report."""

from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any

from rich.text import Text

from rubylab_tui.core.domain.checks import Judge
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.run import Run
from rubylab_tui.core.reports.text.head_to_head import head_to_head_summary, head_to_head_table
from rubylab_tui.core.reports.text.judging import agreement_summary, confusion_table
from rubylab_tui.display.palette import BAD, FAINT
from rubylab_tui.display.text import safe
from rubylab_tui.screens.base import LabScreen
from rubylab_tui.screens.dialogs import Ask
from rubylab_tui.screens.file_picker import RECORD_FILES, FilePicker
from rubylab_tui.screens.report import Report, ReportScreen
from rubylab_tui.screens.shell import job, stop_holding_keys

Advance = Callable[[int, int], None]
"""Reports progress: how many items are done, and how many there are."""
_PROGRESS_SECONDS = 0.3


class JudgingScreen(ReportScreen):
    """Shows progress while a judge works, and then its report."""

    ABOUT = "Leaving before the judge has finished stops it. What it has cost so far is counted."

    def __init__(self, crumbs: Sequence[str], work: Callable[[Advance], Awaitable[Report]]) -> None:
        super().__init__(crumbs)
        self._work = work
        self._progress: str | None = "Asking the judge…"

    def on_mount(self) -> None:
        self._judge()

    async def load(self) -> None:
        self.poll_seconds = _PROGRESS_SECONDS if self._progress else None
        if self._progress:
            self._view.show_text(Text(f"{self._progress} esc stops.", FAINT))

    @job
    async def _judge(self) -> None:
        def advance(done: int, total: int) -> None:
            self._progress = f"Judged {done:,} of {total:,}…"

        stop_holding_keys()
        try:
            self._report = await self._work(advance)
            self._draw()
        except RubyLabError as error:
            self._view.show_text(safe(str(error), BAD))
        finally:
            self._progress = None


async def ask_judge(screen: LabScreen[Any], usual: Sequence[Judge], about: str) -> Sequence[Judge]:
    """Asks the user which judges to use, suggesting `usual`. Returns no judges if the user cancels."""
    names = ", ".join(judge.model for judge in usual)

    def read(typed: str) -> Sequence[Judge]:
        if usual and typed == names:
            # The usual judges keep their effort and other settings, which the names alone would lose.
            return usual
        judges = []
        for name in typed.split(","):
            judges += screen.lab.judging.judges_named([name.strip()])
        return judges

    typed = await screen.app.push_screen_wait(Ask("The judge, as PROVIDER:MODEL", names, about=about, accept=read))
    return read(typed) if typed else ()


async def measure_on_a_file(screen: LabScreen[Any], usual: Sequence[Judge]) -> None:
    """Asks for a labelled file and a judge, and shows how well the judge agrees with the file's labels."""
    path = await screen.app.push_screen_wait(FilePicker("A labelled file", screen.lab.workspace.root, RECORD_FILES))
    if path and (judges := await ask_judge(screen, usual, "The judge is called for each item, and twice for a pair.")):

        async def work(advance: Advance) -> Report:
            found = await screen.lab.judging.measure(Path(path), judges, None, advance)
            return agreement_summary(found), [confusion_table(found)]

        screen.app.push_screen(JudgingScreen(("Judge", Path(path).name), work))


async def judge_head_to_head(screen: LabScreen[Any], before: Run, after: Run) -> None:
    """Asks for a judge, and shows which of two runs it prefers, case by case."""
    usual = screen.lab.suites.judges(after.suite_agent, after.suite)
    if judges := await ask_judge(screen, usual, "The judge is called twice per case, once in each order."):

        async def work(advance: Advance) -> Report:
            first, second = [await screen.lab.history.record(run.id) for run in (before, after)]
            judged = await screen.lab.judging.head_to_head(first, second, judges, advance)
            return head_to_head_summary(judged), [head_to_head_table(judged)]

        screen.app.push_screen(JudgingScreen((*screen.crumbs, "head to head"), work))
