"""A list that draws only its visible rows, so that its length costs nothing."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from rich.text import Text
from textual import events
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from rubylab_tui.keys import Scope, bindings
from rubylab_tui.widgets.strips import strip_of

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Column:
    """A column is `width` cells wide, or else shares what is left with the others that have a `share`."""

    title: str
    width: int = 0
    share: int = 0
    right: bool = False


class RowList(ScrollView, Generic[T], can_focus=True):
    BINDINGS = bindings(Scope.MOVING)
    COMPONENT_CLASSES: ClassVar[set[str]] = {"row-list--cursor", "row-list--header"}
    ALLOW_SELECT = False
    ITEM_HEIGHT = 1

    class Moved(Message):
        """The cursor is on another item, or the items changed under it."""

    class Opened(Message):
        """An item was clicked while the cursor was on it."""

    def __init__(
        self,
        *,
        title: str = "",
        columns: Sequence[Column] = (),
        cells: Callable[[T], Sequence[Text]],
        identity: Callable[[T], Hashable],
        words: Callable[[T], str],
        orders: dict[str, Callable[[T], Any]] | None = None,
        markable: bool = False,
        id: str | None = None,
    ) -> None:
        """`words` is what a search looks through, and `orders` the ways to sort, by name."""
        super().__init__(id=id)
        self.title = title
        self.columns = columns
        self.markable = markable
        self.marks: set[Hashable] = set()
        self.shown: Sequence[T] = ()
        self.cursor = 0
        self.search = ""
        self._cells = cells
        self._identity = identity
        self._words = words
        self._orders = orders or {}
        self._order: str | None = None
        self._items: Sequence[T] = ()
        self._message = Text("Loading…", "dim")

    @property
    def current(self) -> T | None:
        return self.shown[self.cursor] if self.shown else None

    @property
    def marked(self) -> list[T]:
        return [item for item in self._items if self._identity(item) in self.marks] if self.marks else []

    @property
    def _header_height(self) -> int:
        return int(any(column.title for column in self.columns) and bool(self.shown))

    def show(self, items: Sequence[T], *, empty: Text | str = "") -> None:
        """The cursor stays on its item, and that item where it is on the screen."""
        self._items = items
        self._message = Text(empty, "dim") if isinstance(empty, str) else empty
        if self.marks:
            self.marks &= set(map(self._identity, items))
        before = self.cursor
        self._arrange()
        if self.scroll_y and self.cursor != before:
            self._scroll(self.scroll_offset.y + (self.cursor - before) * self.ITEM_HEIGHT)
        if self.cursor != before:
            self._reveal_cursor()

    def find(self, search: str) -> None:
        self.search = search
        self._arrange()
        self._reveal_cursor()

    def next_order(self) -> bool:
        """False where the list has only one."""
        names = [None, *self._orders]
        self._order = names[(names.index(self._order) + 1) % len(names)]
        self._arrange()
        self.move_to(0)
        return bool(self._orders)

    def toggle_mark(self) -> None:
        if self.current is not None:
            self.marks ^= {self._identity(self.current)}
            self._describe()
            self.action_move(1)

    def clear_choice(self) -> bool:
        """Drops the search, or else the marks. False where there was neither."""
        if self.search:
            self.find("")
            return True
        had_marks, self.marks = bool(self.marks), set()
        self._describe()
        self.refresh()
        return had_marks

    def select(self, identity: Hashable) -> None:
        self.move_to(self._index_of(identity))

    def _index_of(self, identity: Hashable) -> int:
        if self.cursor < len(self.shown) and self._identity(self.shown[self.cursor]) == identity:
            return self.cursor
        found = (index for index, item in enumerate(self.shown) if self._identity(item) == identity)
        return next(found, max(0, min(self.cursor, len(self.shown) - 1)))

    def _arrange(self) -> None:
        current = self.current
        shown = self._items
        if terms := self.search.casefold().split():
            shown = [item for item in shown if all(map(self._words(item).casefold().__contains__, terms))]
        self.shown = sorted(shown, key=self._orders[self._order]) if self._order else shown
        self.cursor = 0 if current is None else self._index_of(self._identity(current))
        self.virtual_size = Size(0, len(self.shown) * self.ITEM_HEIGHT + self._header_height)
        self._describe()
        self.refresh()
        self.post_message(self.Moved())

    def _describe(self) -> None:
        total, shown = len(self._items), len(self.shown)
        size = f"{shown:,} of {total:,}" if self.search else f"{total:,}"
        self.border_title = Text(f"{self.title} ({size})" if total else self.title)
        notes = [f"/{self.search}"] if self.search else []
        notes += [f"by {self._order}"] if self._order else []
        notes += [f"{len(self.marks):,} marked"] if self.marks else []
        self.border_subtitle = Text("  ".join(notes)) if notes else None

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
        self.move_to(index % max(1, len(self.shown)))

    def _scroll(self, y: int) -> None:
        self.scroll_to(y=max(0, y), animate=False, immediate=True, force=True)

    def _reveal_cursor(self) -> None:
        top, room = self.cursor * self.ITEM_HEIGHT, self.size.height - self._header_height
        if room > 0:
            self._scroll(min(top, max(self.scroll_offset.y, top + self.ITEM_HEIGHT - room)))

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
        style, width = self.rich_style, self.scrollable_content_region.width
        if not self.shown:
            message = Text(f"Nothing matches '{self.search}'. Press esc to see all.", "dim") if self._items else None
            lines = (message or self._message).wrap(self.app.console, max(1, width - 2))
            return strip_of(self, Text(" ") + lines[y] if y < len(lines) else Text(), style)
        if y < self._header_height:
            titles = self._row([Text(column.title) for column in self.columns], " ", width)
            return strip_of(self, titles, self.get_component_rich_style("row-list--header"))
        index, part = divmod(y - self._header_height + self.scroll_offset.y, self.ITEM_HEIGHT)
        if index >= len(self.shown):
            return Strip.blank(width, style)
        return self.render_item(self.shown[index], part, index == self.cursor)

    def render_item(self, item: T, part: int, at_cursor: bool) -> Strip:
        """Line `part` of an item."""
        gutter = "*" if self._identity(item) in self.marks else "▌" if at_cursor and self.has_focus else " "
        style = self.get_component_rich_style("row-list--cursor") if at_cursor else self.rich_style
        return strip_of(self, self._row(self._cells(item), gutter, self.scrollable_content_region.width), style)

    def _row(self, cells: Sequence[Text], gutter: str, width: int) -> Text:
        spare = max(0, width - 1 - sum(column.width + 1 for column in self.columns))
        shares = sum(column.share for column in self.columns) or 1
        line = Text(gutter)
        for column, cell in zip(self.columns, cells, strict=True):
            room, cell = column.width + spare * column.share // shares, cell.copy()
            cell.truncate(max(1, room), overflow="ellipsis")
            cell.align("right" if column.right else "left", room)
            line.append_text(cell)
            line.append(" ")
        return line

    def on_focus(self) -> None:
        self.refresh()

    def on_blur(self) -> None:
        self.refresh()
