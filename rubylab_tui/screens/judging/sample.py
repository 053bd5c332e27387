"""The screen on which a person passes or fails randomly dealt outputs, to correct the judge's pass rate."""

from collections.abc import Sequence

from rich.text import Text
from textual.app import ComposeResult
from textual.widgets import Static

from rubylab_tui.core.domain.checks import Mark
from rubylab_tui.core.domain.labels import OutputToLabel
from rubylab_tui.core.domain.run import Run
from rubylab_tui.core.reports.text import figures
from rubylab_tui.core.reports.text.samples import output_sections, trial_name
from rubylab_tui.display.text import one_line, safe
from rubylab_tui.keys import Scope, bindings
from rubylab_tui.screens.base import LabScreen
from rubylab_tui.screens.pager import PagerScreen
from rubylab_tui.screens.shell import job
from rubylab_tui.widgets.lines_view import LinesView

_ALL_LABELLED = "Every output that the judge decided has a label. Press esc to go back."


class SampleScreen(LabScreen[None]):
    """Shows the next output to label, without the judge's verdict, under the corrected pass rate so far."""

    SCOPES = (Scope.SAMPLE, Scope.EVERYWHERE)
    BINDINGS = bindings(*SCOPES)
    FOLLOWS_LIVE_RUNS = False
    ABOUT = (
        "RubyLab picks outputs at random from the judge's passes and its failures, and hides the verdict. Pass or fail"
        " each one yourself. You cannot skip an output, because a sample without the hard ones is not random. Stop"
        " whenever you like: your labels are saved, and each one narrows the interval."
    )

    def __init__(self, crumbs: Sequence[str], run: Run) -> None:
        super().__init__((*crumbs, "sample"))
        self._run = run
        self._dealt: OutputToLabel | None = None
        self._summary = Static(id="total")
        self._view = LinesView()

    def compose_body(self) -> ComposeResult:
        yield self._summary
        yield self._view

    async def load(self) -> None:
        outputs = await self.lab.samples.next_outputs(self._run, limit=1)
        correction = await self.lab.samples.correction(self._run)
        by_the_judge = f"The judge's pass rate {figures.rate(self._run.totals)}"
        self._summary.update(Text(f"{by_the_judge}\n{figures.corrected_rate(correction)}"))
        if not outputs:
            self._dealt = None
            self._view.border_title = None
            self._view.show_text(Text(_ALL_LABELLED))
        elif outputs[0] != self._dealt:
            # Drawing scrolls to the top, so the same output is not drawn again while the person reads it.
            self._dealt = outputs[0]
            self._draw(outputs[0])

    def _draw(self, dealt: OutputToLabel) -> None:
        style = f"bold {self.app.current_theme.accent}"
        blocks = [Text.assemble(one_line(heading, style), "\n", safe(body)) for heading, body in output_sections(dealt)]
        self._view.border_title = one_line(f"Case {trial_name(dealt)}")
        self._view.show_text(Text("\n\n").join(blocks))

    def offers(self, action: str) -> bool:
        return self._dealt is not None or not action.startswith("label")

    @job
    async def action_label(self, passes: bool) -> None:
        """Labels the output on the screen, and shows the next."""
        if self._dealt is None:
            self.shell.tell(_ALL_LABELLED)
            return
        mark = Mark.PASS if passes else Mark.FAIL
        self.shell.undos.append(await self.lab.samples.label(self._run, self._dealt.position, mark))
        await self.reload()

    def action_whole(self) -> None:
        if self._dealt:
            self.app.push_screen(PagerScreen(self.crumbs, output_sections(self._dealt)))
