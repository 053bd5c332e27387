"""The screen that shows a trial's trace."""

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.containers import Horizontal

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.result import Result
from rubylab_tui.core.domain.run import Run
from rubylab_tui.core.reports.text import figures, run_remarks
from rubylab_tui.display.trace import Step, result_steps
from rubylab_tui.keys import Scope, Shortcut, bindings
from rubylab_tui.screens.dialogs import Pick
from rubylab_tui.screens.exporting import Excerpt
from rubylab_tui.screens.listing import ListScreen
from rubylab_tui.screens.pager import PagerScreen
from rubylab_tui.screens.shell import job
from rubylab_tui.widgets.trace_view import TraceView

Trial = tuple[Run, Result]


def _name(run: Run, result: Result) -> str:
    repeat = f" #{result.repeat}" if run.options.repeat > 1 else ""
    return ", ".join([f"run {run.id}{repeat} {result.status}", *run_remarks.variant_remarks(run)])


def _title(run: Run, result: Result) -> str:
    parts = [_name(run, result)]
    if result.seconds is not None:
        parts.append(figures.duration(result.seconds))
    if result.cost_usd is not None:
        parts.append(figures.credits(result.cost_usd))
    return ", ".join(parts)


class TraceScreen(ListScreen[None]):
    """Shows a trace as it grows. The user can open the same case's trace from another run beside it.

    Pass one or two `trials`. For a tried message, which belongs to no run, pass its `steps` instead.
    """

    SCOPES = (Scope.TRACE, Scope.LISTS, Scope.EVERYWHERE)
    BINDINGS = bindings(*SCOPES)
    ABOUT = (
        "The figures on the right of each step are how long it took, its tokens in and out, its credits, and its"
        " seconds from the start. With the cursor on the last line, a live trace scrolls by itself."
    )

    def __init__(self, crumbs: Sequence[str], trials: Sequence[Trial] = (), steps: Sequence[Step] = ()) -> None:
        super().__init__((*crumbs, "trace"))
        self._trials = list(trials)
        self._steps = steps
        self._views = TraceView(), TraceView()
        # The result last read for the left side and for the right side.
        self._drawn: list[Result | None] = [None, None]

    def compose_body(self) -> ComposeResult:
        with Horizontal(classes="traces"):
            yield from self._views

    async def load(self) -> None:
        self._views[1].display = len(self._trials) > 1
        if self._steps and not self._views[0].steps:
            self._views[0].show_steps(self._steps)
        for side, (run, result) in enumerate(self._trials):
            await self._load_side(side, run, result.position)

    async def _load_side(self, side: int, run: Run, position: int) -> None:
        """Reads a trial again unless it has finished, and redraws it if it has made progress."""
        drawn = self._drawn[side]
        if drawn is not None and drawn.status.finished:
            return
        result = await self.lab.history.result(run.id, position)
        self._drawn[side] = result
        if drawn is None or len(drawn.trace) != len(result.trace) or drawn.status != result.status:
            self._views[side].title = _title(run, result)
            self._views[side].show_steps(result_steps(result))

    @property
    def _view(self) -> TraceView:
        """The side that the shortcuts act on."""
        left, right = self._views
        return right if self.rows is right and len(self._trials) > 1 else left

    def offers(self, action: str) -> bool:
        return action != "beside" or bool(self._trials)

    def footer_label(self, shortcut: Shortcut) -> str:
        return "One trace" if shortcut.action == "beside" and len(self._trials) > 1 else shortcut.label

    def on_input_changed(self) -> None:
        # A search applies to both sides, not only to the one that has the focus.
        if self._search.display:
            for view in self._views:
                view.find(self._search.value)

    def action_back(self) -> None:
        for view in self._views:
            if view is not self.rows:
                view.clear_choice()
        super().action_back()

    def excerpt(self) -> Excerpt:
        return Excerpt.of_sections("the trace", [(step.heading, step.body) for step in self._view.steps], "trace.txt")

    def action_open(self) -> None:
        self._view.fold()

    def action_fold_all(self) -> None:
        self._view.fold_all()

    def action_step(self, direction: int) -> None:
        self._view.go_to_step(direction)

    def action_whole(self) -> None:
        if step := self._view.step:
            self.app.push_screen(PagerScreen(self.crumbs, [(step.heading, step.body)]))

    @job
    async def action_beside(self) -> None:
        """Opens another run's trace of the same case on the right, or closes the one that is there."""
        if not self._trials:
            raise RubyLabError("a tried message has no other run to compare with")
        run, result = self._trials[0]
        if len(self._trials) > 1:
            self._trials.pop()
            self._drawn[1] = None
            self.set_focus(self._views[0])
        else:
            others = {_name(*each): each for each in await self.lab.insights.others_like(run, result)}
            if not others:
                raise RubyLabError("no other run has this case", fix="Press b on the run to start an experiment.")
            names = list(others)
            chosen = names[0] if len(names) == 1 else await self.app.push_screen_wait(Pick("Show beside it", names))
            if chosen:
                self._trials.append(others[chosen])
        await self.reload()
