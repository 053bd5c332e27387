"""The bars at the top and the bottom of every screen."""

from collections.abc import Sequence

from rich.style import Style
from rich.text import Text
from textual import events
from textual.widget import Widget

from rubylab_tui.display.text import one_line
from rubylab_tui.keys import Shortcut


class TopBar(Widget):
    """Shows the breadcrumb on the left, and the live runs and total cost on the right."""

    def __init__(self) -> None:
        super().__init__()
        self._crumbs: Sequence[str] = ()
        self._status = Text()

    def show(self, crumbs: Sequence[str], status: Text) -> None:
        if (crumbs, status) != (self._crumbs, self._status):
            self._crumbs = crumbs
            self._status = status
            self.refresh()

    def render(self) -> Text:
        *earlier, last = self._crumbs or [""]
        breadcrumb = Text()
        if earlier:
            breadcrumb = Text.assemble(one_line(" > ".join(earlier) + " >"), " ")
        breadcrumb.append_text(one_line(last, "bold"))
        room = max(8, self.size.width - self._status.cell_len - 2)
        if breadcrumb.cell_len > room:
            # The end of the breadcrumb says where the user is, so the start is what gets cut.
            breadcrumb = Text("…") + breadcrumb[-(room - 1) :]
        breadcrumb.truncate(room, pad=True)
        return Text.assemble(breadcrumb, "  ", self._status, no_wrap=True, overflow="crop")


class ShortcutBar(Widget):
    """Shows as many of the screen's shortcuts as fit, in order. Clicking one runs its action."""

    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__()
        self._shortcuts: Sequence[Shortcut] = ()
        self._instead: Text | None = None

    def show_instead(self, line: Text | None) -> None:
        """Shows a line in place of the shortcuts, or the shortcuts again if it is None."""
        if line != self._instead:
            self._instead = line
            self.refresh()

    def show(self, shortcuts: Sequence[Shortcut]) -> None:
        if shortcuts != self._shortcuts:
            self._shortcuts = shortcuts
            self.refresh()

    def render(self) -> Text:
        line = Text(no_wrap=True, overflow="crop")
        if self._instead:
            return line.append_text(self._instead)
        for shortcut in self._shortcuts:
            entry = Text.assemble((shortcut.shown, f"bold {self.app.current_theme.accent}"), f" {shortcut.label}")
            if line.cell_len + entry.cell_len > self.size.width:
                # A later shortcut with a shorter label may still fit.
                continue
            entry.stylize(Style(meta={"action": shortcut.action}))
            line.append_text(entry).append("  ")
        return line

    async def on_click(self, event: events.Click) -> None:
        if action := event.style.meta.get("action"):
            await self.screen.run_action(action)
