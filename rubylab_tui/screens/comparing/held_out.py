"""The screen that shows the cases behind a search's verdict."""

from collections.abc import Sequence

from rubylab_tui.core.analysis.comparing import Comparison
from rubylab_tui.display.trace import result_steps
from rubylab_tui.keys import Scope, bindings
from rubylab_tui.screens.comparing.comparing import CompareScreen
from rubylab_tui.screens.exporting import ExportTarget
from rubylab_tui.screens.runs.trace import TraceScreen
from rubylab_tui.screens.shell import job


# The comparison's other shortcuts are for runs that are in the suite's list, and these two runs are not.
class HeldOutScreen(CompareScreen, inherit_bindings=False):
    """Lists the held-out cases that the best candidate fixed or broke."""

    SCOPES = (Scope.HELD_OUT, Scope.LISTS, Scope.EVERYWHERE)
    BINDINGS = bindings(*SCOPES)
    ABOUT = (
        "The agent's own prompt and the best candidate each ran once on the held-out cases. The candidate is called"
        " better or worse only when a paired test gives p below 0.05. Undecided does not mean equal."
    )

    def __init__(self, crumbs: Sequence[str], comparison: Comparison) -> None:
        super().__init__((*crumbs, "held-out cases"), comparison.before.run.id, comparison.after.run.id)
        self._verdict = comparison

    async def load(self) -> None:
        if self._comparison is None:
            await self.show_comparison(self._verdict, empty="No held-out case changed its score. Press esc to go back.")

    def export_target(self) -> ExportTarget:
        target = super().export_target()
        return ExportTarget(target.what, "held-out-cases.html", target.write, target.extensions)

    @job
    async def action_open(self) -> None:
        result = await self.lab.history.result(self._verdict.after.run.id, self._case.after.position)
        self.app.push_screen(TraceScreen((*self.crumbs, result.case.id), steps=result_steps(result)))
