"""The base class of every screen."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import ClassVar, TypeVar

from textual.app import ComposeResult

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.values import encodable
from rubylab_tui.core.reports.formats.registry import check_format
from rubylab_tui.keys import Scope, Shortcut, in_footer_order, shortcuts_of
from rubylab_tui.screens.dialogs import Ask, Choose
from rubylab_tui.screens.exporting import Excerpt, ExportTarget
from rubylab_tui.screens.help import HelpDialog
from rubylab_tui.screens.reloading import ReloadingScreen
from rubylab_tui.screens.shell import cancellable, job
from rubylab_tui.widgets.bars import ShortcutBar, TopBar

T = TypeVar("T")
_ALWAYS_OFFERED = ("help", "back", "app.command_palette", "app.usage", "app.quit")
_MOST_COPIED = 5_000_000


class LabScreen(ReloadingScreen[T]):
    """A screen with a breadcrumb above it and a footer of shortcuts below it.

    A subclass yields its widgets from `compose_body` and fills them in `load`.
    """

    SCOPES: ClassVar[tuple[Scope, ...]] = ()
    """The groups of shortcuts that apply here. If two groups use the same key, the earlier group wins."""
    ABOUT: ClassVar[str] = ""
    """The explanation at the top of the help dialog."""

    def __init__(self, crumbs: Sequence[str]) -> None:
        super().__init__()
        # The parts of the breadcrumb in the top bar, such as ("triage", "smoke", "run 3").
        self.crumbs = tuple(crumbs)
        self._top_bar = TopBar()
        self._footer = ShortcutBar()

    def compose(self) -> ComposeResult:
        self._add_size_classes()
        yield self._top_bar
        yield from self.compose_body()
        yield self._footer

    def _add_size_classes(self) -> None:
        """Adds the classes for the terminal's size. Textual does it later, and then has to restyle every widget."""
        app = self.app
        for size, breakpoints in zip(app.size, (app.HORIZONTAL_BREAKPOINTS, app.VERTICAL_BREAKPOINTS), strict=True):
            if reached := [each for each in breakpoints or () if each[0] <= size]:
                self.add_class(max(reached)[1])

    def compose_body(self) -> ComposeResult:
        """Yields the widgets between the top bar and the footer."""
        raise NotImplementedError

    def offers(self, action: str) -> bool:
        """Returns whether the footer should show the action right now. Its shortcut works either way."""
        return True

    def excerpt(self) -> Excerpt:
        """Returns what the user is looking at, for `y` to copy."""
        raise RubyLabError("there is nothing here to copy")

    def footer_label(self, shortcut: Shortcut) -> str:
        """Returns the footer's name for a shortcut. A screen overrides this if the name depends on its state."""
        return shortcut.label

    @property
    def shortcuts(self) -> list[Shortcut]:
        return shortcuts_of(*self.SCOPES)

    def on_descendant_focus(self) -> None:
        self.draw_bars()

    def on_key(self) -> None:
        # The key's action may change what the footer says, and the next poll can be seconds away.
        self.call_after_refresh(self.draw_bars)

    def draw_bars(self) -> None:
        """Redraws the top bar and the footer."""
        self._top_bar.show(self.crumbs, self.shell.activity)
        offered = [each for each in in_footer_order(self.shortcuts) if self._works_now(each)]
        self._footer.show([replace(each, label=self._label_now(each)) for each in offered])

    def _label_now(self, shortcut: Shortcut) -> str:
        """Returns the footer's name for a shortcut. A base class overrides this for the actions that it provides."""
        return self.footer_label(shortcut)

    def _works_now(self, shortcut: Shortcut) -> bool:
        key = shortcut.shown
        # A text field takes a letter as typing, so the shortcut would not run.
        if len(key) == 1 and self.focused and self.focused.check_consume_key(key, key):
            return False
        return self.has_target(shortcut.action) and (shortcut.action in _ALWAYS_OFFERED or self.offers(shortcut.action))

    def has_target(self, action: str) -> bool:
        """Returns False for an action that every screen has, but that has nothing to act on here."""
        if action == "undo" and type(self).action_undo is LabScreen.action_undo:
            return bool(self.shell.undos)
        if action == "app.focus_next":
            return len(self.focus_chain) > 1
        return action != "back" or self._can_go_back

    def action_help(self) -> None:
        moving = (Scope.MOVING,) if Scope.EVERYWHERE in self.SCOPES else ()
        self.app.push_screen(HelpDialog(self.ABOUT, (*self.SCOPES, *moving)))

    async def confirm_marks(self) -> bool:
        """Returns whether an action may go on with the rows that are marked. A screen with lists may ask the user."""
        return True

    async def excerpt_to_copy(self) -> Excerpt:
        """Returns what `y` copies. Override this instead of `excerpt` if the text has to be read from the store."""
        return self.excerpt()

    @job
    async def action_copy(self) -> None:
        if not await self.confirm_marks():
            return
        excerpt = await cancellable(self, "Copying", self.excerpt_to_copy())
        if not excerpt.text:
            self.shell.tell("There is nothing to copy here yet.")
            return
        if len(excerpt.text) > _MOST_COPIED:
            problem = f"{len(excerpt.text):,} characters are too many for a terminal's clipboard"
            raise RubyLabError(problem, fix="Press w to write them to a file.")
        self.app.copy_to_clipboard(encodable(excerpt.text))
        # A terminal does not say whether it took the text.
        key = next((each.shown for each in self.shortcuts if each.action == "write"), None)
        other_way = f" If your terminal ignores that, {key} writes a file." if key else ""
        self.shell.tell(f"Sent {excerpt.what} to the clipboard.{other_way}")

    def export_target(self) -> ExportTarget:
        """Returns what `w` writes. By default that is the text that `y` copies."""
        return self.excerpt().as_target(self.lab.exports)

    @job
    async def action_write(self) -> None:
        if not await self.confirm_marks():
            return
        target = self.export_target()

        def new_path(typed: str) -> Path:
            check_format(Path(typed), target.extensions, target.what)
            return self.lab.exports.new_path(typed)

        question = Ask(f"Write {target.what} to a file", target.name, about=target.hint, accept=new_path)
        if typed := await self.app.push_screen_wait(question):
            # The path is new, but a file that is written beside it may replace one of the user's.
            kept = await cancellable(self, f"Writing {typed}", target.write(new_path(typed))) or []
            message = f"Wrote {typed}."
            for copy in kept if isinstance(kept, list) else [kept]:
                message += f" The {copy.name} that it replaced is kept as {self.lab.workspace.label(copy)}"
            self.shell.tell(message)

    @job
    async def action_undo(self) -> None:
        if not self.shell.undos:
            self.shell.tell("There is nothing to undo.")
            return
        undone = self.shell.undos[-1]
        try:
            # `apply` returns an awaitable if the undo is asynchronous.
            # Any other may have a large file to write, so it runs in a thread.
            if restoring := await asyncio.to_thread(undone.apply):
                await restoring
        except (RubyLabError, OSError) as error:
            # A refused undo stays, so that it can be tried again, unless the user wants to reach an earlier one.
            if len(self.shell.undos) == 1:
                raise
            message = f"{error}\n\nIf you skip this change, it stays as it is, and u undoes the one before it."
            if (
                await self.app.push_screen_wait(Choose("This cannot be undone now", message, ("Back", "Skip")))
                == "Skip"
            ):
                self.shell.undos.remove(undone)
                self.shell.tell(f"Skipped. Press u to restore {self.shell.undos[-1].what}.")
            return
        self.shell.undos.pop()
        self.shell.tell(f"Restored {undone.what}.")
        await self.reload()
