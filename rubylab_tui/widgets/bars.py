"""The line at the top of every screen, and the one at the bottom."""

from collections.abc import Sequence

from rich.style import Style
from rich.text import Text
from textual import events
from textual.widget import Widget

from rubylab_tui.display.text import one_line
from rubylab_tui.keys import Key


class TopBar(Widget):
    """Where you are on the left; what is running and what it has cost on the right."""

    def __init__(self) -> None:
        super().__init__()
        self._crumbs: Sequence[str] = ()
        self._status = Text()

    def show(self, crumbs: Sequence[str], status: Text) -> None:
        if (crumbs, status) != (self._crumbs, self._status):
            self._crumbs, self._status = crumbs, status
            self.refresh()

    def render(self) -> Text:
        *earlier, last = self._crumbs or [""]
        place = Text.assemble(one_line("".join(f"{crumb} > " for crumb in earlier)), " " * bool(earlier))
        place.append_text(one_line(last, "bold"))
        room = max(8, self.size.width - self._status.cell_len - 2)
        if place.cell_len > room:
            place = Text("…") + place[-(room - 1) :]
        place.truncate(room, pad=True)
        return Text.assemble(place, "  ", self._status, no_wrap=True, overflow="crop")


class KeyBar(Widget):
    """As many of the screen's main keys as fit, in order. Clicking one presses it."""

    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__()
        self._keys: Sequence[Key] = ()

    def show(self, keys: Sequence[Key]) -> None:
        if keys != self._keys:
            self._keys = keys
            self.refresh()

    def render(self) -> Text:
        line = Text(no_wrap=True, overflow="crop")
        for key in self._keys:
            entry = Text.assemble((key.shown, f"bold {self.app.current_theme.accent}"), f" {key.label}")
            if line.cell_len + entry.cell_len > self.size.width:
                break
            entry.stylize(Style(meta={"key_action": key.action}))
            line.append_text(entry).append("  ")
        return line

    async def on_click(self, event: events.Click) -> None:
        if action := event.style.meta.get("key_action"):
            await self.screen.run_action(action)
