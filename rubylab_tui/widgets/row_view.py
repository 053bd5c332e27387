"""Draws the visible rows of a list, and moves a cursor through them."""

from collections.abc import Callable, Sequence
from typing import ClassVar, Generic, TypeVar

from rich.text import Text
from textual import events
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from rubylab_tui.display.wrapping import centred
from rubylab_tui.keys import Scope, bindings
from rubylab_tui.widgets.columns import Column, row_line, widths_within
from rubylab_tui.widgets.strips import strip_of

T = TypeVar("T")


class RowView(ScrollView, Generic[T], can_focus=True):
    """Rows with a cursor. Only the visible ones are drawn, so a long list is as quick as a short one.

    `RowList` decides which rows there are.
    """

    BINDINGS = bindings(Scope.MOVING)
    COMPONENT_CLASSES: ClassVar[set[str]] = {"row-list--cursor", "row-list--header"}
    ALLOW_SELECT = False
    ITEM_HEIGHT = 1

    # Screens know these as the messages of a `RowList`, with handlers such as `on_row_list_moved`.
    class Moved(Message, namespace="row_list"):
        """The cursor is on another item, or the items changed under it."""

    class Opened(Message, namespace="row_list"):
        """The user double-clicked an item."""

    def __init__(self, columns: Sequence[Column], cells: Callable[[T], Sequence[Text]], id: str | None) -> None:
        super().__init__(id=id)
        self.columns = columns
        # The items that are listed, in their order. `cursor` is an index into them.
        self.shown: Sequence[T] = ()
        self.cursor = 0
        self._cells = cells

    def is_marked(self, item: T) -> bool:
        raise NotImplementedError

    def _message_for_no_rows(self) -> Text:
        raise NotImplementedError

    @property
    def current(self) -> T | None:
        """The item under the cursor."""
        return self.shown[self.cursor] if self.shown else None

    @property
    def _header_height(self) -> int:
        has_titles = any(column.title for column in self.columns)
        return 1 if has_titles and self.shown else 0

    def move_to(self, index: int) -> None:
        self.cursor = max(0, min(index, len(self.shown) - 1))
        self._reveal_cursor()
        self.refresh()
        self.post_message(self.Moved())

    def action_move(self, step: int) -> None:
        self.move_to(self.cursor + step)

    def action_page(self, step: int) -> None:
        self.action_move(step * max(1, (self.size.height - self._header_height) // self.ITEM_HEIGHT))

    def action_jump(self, index: int) -> None:
        """Moves the cursor to an index. -1 is the last item."""
        self.move_to(index % max(1, len(self.shown)))

    def _scroll(self, y: int) -> None:
        self.scroll_to(y=max(0, y), animate=False, immediate=True, force=True)

    def _reveal_cursor(self) -> None:
        """Scrolls as little as possible to bring the cursor into view."""
        top = self.cursor * self.ITEM_HEIGHT
        room = self.size.height - self._header_height
        if room > 0:
            self._scroll(min(top, max(self.scroll_offset.y, top + self.ITEM_HEIGHT - room)))

    def watch_show_vertical_scrollbar(self, is_shown: bool) -> None:
        # Textual does not move a hidden scrollbar, and the list may have scrolled before its scrollbar appeared.
        if is_shown:
            self.vertical_scrollbar.position = self.scroll_y

    def on_resize(self) -> None:
        self._reveal_cursor()

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is not None and offset.y >= self._header_height:
            index = (offset.y - self._header_height + self.scroll_offset.y) // self.ITEM_HEIGHT
            if index == self.cursor and event.chain > 1:
                self.post_message(self.Opened())
            elif index < len(self.shown):
                self.move_to(index)

    def render_line(self, y: int) -> Strip:
        style = self.rich_style
        width = self.scrollable_content_region.width
        if not self.shown:
            lines = centred(self._message_for_no_rows(), width, self.size.height)
            return strip_of(self, lines[y] if y < len(lines) else Text(), style)
        if y < self._header_height:
            titles = row_line(self.columns, [Text(column.title) for column in self.columns], " ", width)
            return strip_of(self, titles, self.get_component_rich_style("row-list--header"))
        index, line_number = divmod(y - self._header_height + self.scroll_offset.y, self.ITEM_HEIGHT)
        if index >= len(self.shown):
            return Strip.blank(width, style)
        return self.render_item(self.shown[index], line_number, index == self.cursor)

    def render_item(self, item: T, line_number: int, at_cursor: bool) -> Strip:
        """Draws one line of an item. `line_number` is always 0 unless a subclass raises ITEM_HEIGHT."""
        if self.is_marked(item):
            gutter = "*"
        elif at_cursor and self.has_focus:
            gutter = "▌"
        else:
            gutter = " "
        style = self.get_component_rich_style("row-list--cursor") if at_cursor else self.rich_style
        return strip_of(
            self, row_line(self.columns, self._cells(item), gutter, self.scrollable_content_region.width), style
        )

    def column_widths(self) -> list[int]:
        """Returns the number of cells that each column has now."""
        return widths_within(self.columns, self.scrollable_content_region.width)

    def on_focus(self) -> None:
        self.refresh()

    def on_blur(self) -> None:
        self.refresh()
