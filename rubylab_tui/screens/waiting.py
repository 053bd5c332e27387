"""Shows slow work in the footer, and lets the user cancel it with esc.

Every `job` and every first load of a screen is shown without being asked for. `cancellable` in `shell.py` gives work
a name, and lets esc stop it.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from rich.text import Text
from textual.app import App
from textual.screen import Screen

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.progress import listening_to_progress
from rubylab_tui.display import indicators
from rubylab_tui.display.text import one_line
from rubylab_tui.widgets.bars import ShortcutBar

T = TypeVar("T")
# Work that ends sooner than this is not shown, so that the footer does not flicker.
_PATIENCE_SECONDS = 0.4
_REDRAW_SECONDS = 0.2
_BAR_WIDTH = 16


class WorkCancelledError(RubyLabError):
    """The user pressed esc to stop slow work."""

    def __init__(self) -> None:
        super().__init__("cancelled")


@dataclass(slots=True, eq=False)
class Wait:
    """A piece of work that the user of a screen is waiting for."""

    screen: Screen[Any]
    what: str
    on_escape: Callable[[], object] | None = None
    """Stops the work, or is None if it cannot be stopped."""
    since: float = field(default_factory=time.monotonic)
    share: float | None = None
    """The fraction that is done, if the work reports it."""
    is_cancelled: bool = False

    def advance(self, done: int, total: int) -> None:
        if self.is_cancelled:
            raise WorkCancelledError
        self.share = min(1.0, done / total) if total else None

    def line(self, accent: str) -> Text:
        """Returns what the footer shows in place of the shortcuts."""
        parts = [one_line(f"{self.what}…")]
        if self.share is not None:
            parts.append(indicators.bar(self.share, _BAR_WIDTH))
        if seconds := int(time.monotonic() - self.since):
            parts.append(Text(f"{seconds} s"))
        if self.on_escape:
            parts.append(Text.assemble(("esc", f"bold {accent}"), " Cancel"))
        return Text("  ").join(parts)


class Waits:
    """The work that is under way on the app's screens. The footer shows the latest that the top screen started."""

    def __init__(self, app: App[Any]) -> None:
        self._app = app
        self._waits: list[Wait] = []
        self._shown: Wait | None = None
        self._redraw: asyncio.TimerHandle | None = None
        self.last_shown_at = 0.0
        """When the user was last seen waiting, by `time.monotonic`."""

    @contextmanager
    def showing(self, wait: Wait) -> Iterator[None]:
        """Shows the wait in the footer if the block takes long."""
        self._waits.append(wait)
        self._draw_soon()
        try:
            yield
        finally:
            self.forget(wait)

    def forget(self, wait: Wait) -> None:
        """Stops showing a wait, although its work may go on."""
        if wait in self._waits:
            self._waits.remove(wait)
        if wait is self._shown:
            self._draw()

    async def cancellable(self, screen: Screen[Any], what: str, work: Awaitable[T]) -> T:
        """Returns the work's result. Raises `WorkCancelledError` if the user presses esc first."""
        wait = Wait(screen, what)
        try:
            # A timeout that esc moves to the present cancels the work, and leaves the task itself running.
            async with asyncio.timeout(None) as deadline:
                wait.on_escape = lambda: deadline.reschedule(0)
                with self.showing(wait), listening_to_progress(wait.advance):
                    return await work
        except TimeoutError:
            if wait.is_cancelled:
                raise WorkCancelledError from None
            raise

    def cancel_shown(self) -> bool:
        """Cancels the work that the footer offers to cancel. Returns False if there is none."""
        wait = self._shown
        if wait is None or wait.on_escape is None or wait.is_cancelled or not wait.screen.is_active:
            return False
        wait.is_cancelled = True
        wait.on_escape()
        return True

    def _draw_soon(self) -> None:
        if self._redraw is None and self._waits:
            self._redraw = asyncio.get_running_loop().call_later(_REDRAW_SECONDS, self._draw_again)

    def _draw_again(self) -> None:
        self._redraw = None
        self._draw()
        self._draw_soon()

    def _draw(self) -> None:
        now = time.monotonic()
        slow = []
        for wait in self._waits:
            if not wait.screen.is_active:
                # The time that the user spends in a dialog or a form is not time spent waiting.
                wait.since = now
            elif now - wait.since >= _PATIENCE_SECONDS:
                slow.append(wait)
        # Of several, one that can be cancelled says the most.
        shown = max(reversed(slow), key=lambda wait: wait.on_escape is not None, default=None)
        if self._shown and self._shown is not shown:
            _show_in_footer(self._shown.screen, None)
        if shown:
            self.last_shown_at = now
            _show_in_footer(shown.screen, shown.line(self._app.current_theme.accent or ""))
        self._shown = shown


def _show_in_footer(screen: Screen[Any], line: Text | None) -> None:
    for child in screen.children:
        if isinstance(child, ShortcutBar):
            child.show_instead(line)
