"""A scrolling pane of text that is laid out to fit its width."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice

from rich.text import Text
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from rubylab_tui.display.wrapping import wrapped
from rubylab_tui.keys import Scope, bindings
from rubylab_tui.widgets.strips import strip_of

Layout = Callable[[int], Iterable[Text]]
"""A function that returns the lines to show at a given width."""

# A long text is laid out this many lines at a time, so that keys are answered in between.
_LINES_AT_A_TIME = 200


class LinesView(ScrollView, can_focus=True):
    """Shows lines of text, and draws only the visible ones."""

    BINDINGS = bindings(Scope.MOVING)
    ALLOW_SELECT = False

    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self.lines: list[Text] = []
        self._lay_out: Layout = lambda width: ()

    def show(self, lay_out: Layout, *, keep_place: bool = False) -> None:
        """Shows the lines that `lay_out` returns, and calls it again whenever the pane is resized."""
        self._lay_out = lay_out
        self._fit()
        if not keep_place:
            self.action_jump(0)

    def show_text(self, text: Text, *, indent: int | None = None) -> None:
        """Shows text wrapped to the pane's width. `indent` is that of `wrapped`."""
        self.show(lambda width: (Text(" ") + line for line in wrapped(text, width - 2, indent)))

    @property
    def text_width(self) -> int:
        """The width for text. One cell is kept free, so that no line rewraps when the scroll bar appears."""
        return self.size.width - 1

    def _fit(self) -> None:
        if self.size.width:
            self.workers.cancel_group(self, "layout")
            self.lines = []
            lines = iter(self._lay_out(self.text_width))
            if self._add(lines, self.scroll_offset.y + self.size.height + _LINES_AT_A_TIME):
                self.run_worker(partial(self._add_the_rest, lines), group="layout")  # type: ignore[arg-type]

    def _add(self, lines: Iterator[Text], most: int) -> bool:
        """Adds some of the lines, and returns whether there may be more."""
        added = list(islice(lines, most))
        self.lines += added
        self.virtual_size = Size(0, len(self.lines))
        self.refresh()
        return len(added) == most

    async def _add_the_rest(self, lines: Iterator[Text]) -> None:
        while True:
            await asyncio.sleep(0.001)
            if not self._add(lines, _LINES_AT_A_TIME):
                return

    def on_resize(self) -> None:
        self._fit()

    def action_move(self, step: int) -> None:
        self.scroll_to(y=self.scroll_offset.y + step, animate=False, immediate=True)

    def action_page(self, step: int) -> None:
        self.action_move(step * max(1, self.size.height - 1))

    def action_jump(self, index: int) -> None:
        """Scrolls to the top if `index` is 0, and otherwise to the end."""
        self.scroll_to(y=self.max_scroll_y if index else 0, animate=False, immediate=True)

    def render_line(self, y: int) -> Strip:
        index = y + self.scroll_offset.y
        return strip_of(self, self.lines[index] if index < len(self.lines) else Text(), self.rich_style)
