"""The screen that frees disk space."""

from rich.text import Text
from textual.app import ComposeResult

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.pruning import Pruning, days_from
from rubylab_tui.core.reports.text.pruning import WHAT_STAYS, age, pruning_lines
from rubylab_tui.display.palette import FAINT
from rubylab_tui.display.text import safe
from rubylab_tui.keys import Scope, bindings
from rubylab_tui.screens.base import LabScreen
from rubylab_tui.screens.dialogs import Ask, Choose
from rubylab_tui.screens.exporting import Excerpt
from rubylab_tui.screens.shell import cancellable, job
from rubylab_tui.widgets.lines_view import LinesView

_FIRST_DAYS = 30.0


class PruneScreen(LabScreen[None]):
    """Shows the size of the store and what pruning would free, and prunes once the user has confirmed."""

    SCOPES = (Scope.PRUNE, Scope.EVERYWHERE)
    BINDINGS = bindings(*SCOPES)
    ABOUT = f"{WHAT_STAYS} An unfinished run is never pruned. Pruning is safe beside a live run, and esc stops it."

    def __init__(self) -> None:
        super().__init__(("RubyLab", "Disk space"))
        self._days = _FIRST_DAYS
        self._cluster: str | None = None
        self._preview: Pruning | None = None
        self._lines: list[str] = []
        self._view = LinesView()

    def compose_body(self) -> ComposeResult:
        yield self._view

    def on_mount(self) -> None:
        self.action_measure()

    def excerpt(self) -> Excerpt:
        return Excerpt("the sizes", "\n".join(self._lines), "prune.txt")

    def offers(self, action: str) -> bool:
        return action != "prune" or bool(self._preview and self._preview.has_work)

    def _show(self, lines: list[str], hint: str) -> None:
        self._lines = lines
        with_cluster = f", and on {self._cluster}" if self._cluster else ""
        self._view.border_title = safe(f"Older than {age(self._days)}{with_cluster}")
        self._view.show_text(Text("\n").join([*map(safe, lines), Text(), Text(hint, FAINT)]))
        self.draw_bars()

    @job
    async def action_measure(self) -> None:
        await self._measure()

    async def _measure(self) -> Pruning:
        self._preview = None
        # This stays on the screen if the user cancels.
        self._show(["The sizes are not measured yet."], "Press r to measure them.")
        self._preview = preview = await cancellable(
            self, "Measuring", self.lab.pruning.preview(self._days, self._cluster)
        )
        hint = "Press d to change the age."
        self._show(pruning_lines(preview), f"{WHAT_STAYS}\nPress p to prune. {hint}" if preview.has_work else hint)
        return preview

    @job
    async def action_choose_age(self) -> None:
        question = Ask(
            "Older than how many days?", f"{self._days:g}", about="With 0, age does not matter.", accept=days_from
        )
        if typed := await self.app.push_screen_wait(question):
            self._days = days_from(typed)
            await self._measure()

    @job
    async def action_choose_cluster(self) -> None:
        about = "The caches of its workers are pruned too. Leave it empty for this machine's cache alone."
        question = Ask("A Dask scheduler's address", self._cluster or self.lab.pruning.usual_cluster or "", about=about)
        if (typed := await self.app.push_screen_wait(question)) is not None:
            self._cluster = typed or None
            await self._measure()

    @job
    async def action_prune(self) -> None:
        preview = self._preview or await self._measure()
        if not preview.has_work:
            self.shell.tell("There is nothing to prune.")
            return
        question = Choose(f"Prune what is older than {age(self._days)}?", WHAT_STAYS, ("Cancel", "Prune"))
        if await self.app.push_screen_wait(question) != "Prune":
            return
        self._preview = None
        hint = "Press r to measure again."
        self._show(["Pruning has begun. If it is stopped, the next prune does the rest."], hint)
        stopped: list[Pruning] = []
        try:
            pruned = await cancellable(
                self, "Pruning", self.lab.pruning.prune(self._days, self._cluster, stopped.append)
            )
        except RubyLabError:
            self._show(pruning_lines(stopped[0]) if stopped else ["Nothing was pruned."], hint)
            raise
        self._show(pruning_lines(pruned), hint)
