"""The Textual app: it wires the screens to an open workspace."""

import asyncio
import contextlib
from collections.abc import Iterable
from functools import partial
from typing import Any, ClassVar

from rich.text import Text
from rich.traceback import Traceback
from textual.app import SystemCommand
from textual.binding import Binding, BindingType
from textual.command import CommandPalette
from textual.screen import Screen

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.text import count
from rubylab_tui.core.domain.totals import Spend
from rubylab_tui.core.lab import live_work
from rubylab_tui.core.reports.text import figures
from rubylab_tui.display.palette import BUSY
from rubylab_tui.keys import Scope
from rubylab_tui.screens.agents.agent_list import AgentsScreen
from rubylab_tui.screens.base import LabScreen
from rubylab_tui.screens.dialogs import Choose
from rubylab_tui.screens.form import FormScreen
from rubylab_tui.screens.reloading import WATCH_SECONDS
from rubylab_tui.screens.runs.usage import UsageScreen
from rubylab_tui.screens.shell import Shell, job
from rubylab_tui.screens.theme import THEME

_NOTICE_SECONDS = 20
_KEEP = "Quit and keep running"
_CANCEL = "Cancel and quit"


def _spent(spend: Spend) -> str:
    """Returns the credits for the top bar. The usage screen counts the calls that have no price."""
    if not spend.priced_usd:
        return ""
    spent = f"{figures.credits(spend.priced_usd)} used"
    return f"at least {spent}" if spend.unpriced_calls else spent


class RubyLabApp(Shell):
    """The terminal interface. It sets the theme, opens the list of agents, and handles quitting."""

    TITLE = "RubyLab"
    CSS_PATH = "app.tcss"
    # The stylesheet spreads forms and dialogs out on a screen that has one of these classes.
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (120, "-broad")]  # noqa: RUF012 - Textual declares the type
    VERTICAL_BREAKPOINTS = [(0, "-short"), (40, "-tall")]  # noqa: RUF012
    # The second "с" is Cyrillic: it is what the same key sends under a Russian layout.
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c,ctrl+с", "quit", show=False)]

    def on_mount(self) -> None:
        # Each frame of an animation is traffic on an SSH link.
        self.animation_level = "none"
        self.register_theme(THEME)
        self.theme = THEME.name
        self.push_screen(AgentsScreen())
        self.run_worker(self._watch_activity())
        if self.lab.env_notice:
            self.notify(self.lab.env_notice, severity="warning", timeout=_NOTICE_SECONDS, markup=False)

    async def _watch_activity(self) -> None:
        watch = self.lab.watch()
        while True:
            with contextlib.suppress(RubyLabError):
                if await watch.has_changed():
                    async with watch.reading():
                        await self.show_activity()
            await asyncio.sleep(WATCH_SECONDS)

    async def show_activity(self) -> None:
        """Updates the number of live runs and the total cost in the top bar."""
        activity = await self.lab.history.activity()
        running = (f"{activity.running} running  " if activity.running else "", f"bold {BUSY}")
        self.activity = Text.assemble(running, _spent(activity.spend))
        # The top screen may be a dialog, with the screen below it still visible.
        for screen in self.screen_stack[-2:]:
            if isinstance(screen, LabScreen) and screen.is_mounted:
                screen.draw_bars()

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        """Lists the screen's shortcuts in the command palette."""
        if not isinstance(screen, LabScreen):
            return
        for shortcut in screen.shortcuts:
            if shortcut.action != "app.command_palette":
                title = f"{shortcut.help} ({shortcut.shown})"
                yield SystemCommand(title, "", partial(screen.run_action, shortcut.action))
        # This is needed too seldom to have a shortcut on every screen.
        if Scope.EVERYWHERE in screen.SCOPES and not {Scope.USAGE, Scope.PRUNE}.intersection(screen.SCOPES):
            yield SystemCommand("Free disk space, by pruning old traces and trash", "", self.action_disk_space)

    def action_command_palette(self) -> None:
        if not isinstance(self.screen, CommandPalette):
            self.push_screen(
                CommandPalette(placeholder="Type to find an action, then press enter", id="--command-palette")
            )

    async def action_quit(self) -> None:
        self._quit()

    @job
    async def _quit(self) -> None:
        if any(isinstance(screen, FormScreen) and screen.edited for screen in self.screen_stack):
            question = Choose("Quit without saving?", "What you typed in the form will be lost.", ["Stay", "Quit"])
            if await self.push_screen_wait(question) != "Quit":
                return
        # Runs of a draft end with the screens, so there is nothing to ask about them.
        if live := await self._live_work():
            message = f"{live} still going as you pressed quit. What you cancel can be resumed."
            choice = await self.push_screen_wait(Choose("Quit?", message, ["Stay", _KEEP, _CANCEL]))
            if choice == _CANCEL:
                live_work.cancel_all(self.lab)
                await live_work.wait_for_all(self.lab)
            elif choice != _KEEP:
                return
        self.exit()

    async def _live_work(self) -> str:
        """Counts this process's live runs and searches in words. The text is empty if there are none."""
        runs, searches = len(await live_work.live_runs(self.lab)), len(self.lab.live_searches)
        parts = [count(runs, "run")] if runs else []
        if searches:
            parts.append("1 search" if searches == 1 else f"{searches:,} searches")
        return " and ".join(parts)

    def leave_unasked(self) -> None:
        """Quits without asking, for when the terminal has gone. Unsaved text in a form is copied to the trash."""
        if self.is_running:
            for screen in self.screen_stack:
                if isinstance(screen, FormScreen) and screen.edited:
                    with contextlib.suppress(RubyLabError, OSError):
                        screen.keep_typed()
            self.exit()

    def action_usage(self) -> None:
        if not isinstance(self.screen, UsageScreen):
            self.push_screen(UsageScreen())

    def action_disk_space(self) -> None:
        from rubylab_tui.screens.pruning import PruneScreen

        self.push_screen(PruneScreen())

    def _fatal_error(self) -> None:
        """Overrides Textual's crash report to leave out local variables, since they may hold API keys."""
        self.panic(Traceback(show_locals=False))
