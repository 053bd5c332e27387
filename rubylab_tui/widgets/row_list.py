"""The list widget that every table of agents, runs, cases and results is built on."""

import operator
from collections.abc import Callable, Collection, Hashable, Sequence
from itertools import compress
from typing import Any, TypeVar

from rich.text import Text
from textual.geometry import Size

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.search import Field, Search, how_to_search, searchable
from rubylab_tui.core.reports.text.tables import TextTable
from rubylab_tui.widgets.columns import Column as Column
from rubylab_tui.widgets.row_order import RowOrder
from rubylab_tui.widgets.row_search import BackgroundSearch, Finder
from rubylab_tui.widgets.row_view import RowView

T = TypeVar("T")


class RowList(RowView[T]):
    """A list with a cursor, search, sort orders and marks."""

    def __init__(
        self,
        *,
        title: str = "",
        columns: Sequence[Column] = (),
        cells: Callable[[T], Sequence[Text]],
        identity: Callable[[T], Hashable],
        words: Callable[[T], str] = str,
        finder: Finder[T] | None = None,
        orders: dict[str, Callable[[T], Any]] | None = None,
        markable: bool = False,
        id: str | None = None,
    ) -> None:
        """Creates an empty list.

        Args:
            cells: Returns an item's cells, one for each column.
            identity: Returns a value that identifies an item across reloads, for the cursor and the marks.
            words: Returns the text that a search looks through.
            finder: Searches in the background, in place of `words`. A list that can be long needs one.
            orders: The sort functions, by the name that the user sees.
        """
        super().__init__(columns, cells, id)
        self.title = title
        # Words for the bottom border, while it has nothing to say about a search, an order or marks.
        self.legend = ""
        self.markable = markable
        self.marks: set[Hashable] = set()
        # This grows whenever the shown items or the marks change, for those who keep a figure that depends on them.
        self.revision = 0
        self.search = ""
        # The fields that a word can be limited to. A list with a finder is one of results, unless it changes this.
        self.search_fields: Sequence[Field] = tuple(Field) if finder else ()
        self._identity = identity
        self._words = words
        self._background = BackgroundSearch(self, finder, identity, self._show_found) if finder else None
        self._order = RowOrder(self, orders or {}, identity, self._show_in_order)
        self._items: Sequence[T] = ()
        self._in_order: Sequence[T] = ()
        self._unfiltered: Sequence[T] = ()
        self._empty_message = Text("Loading…", "dim")

    @property
    def marked(self) -> list[T]:
        """The marked items, including any that the search or a filter hides."""
        return self._among(self._unfiltered, self.marks) if self.marks else []

    @property
    def hidden_marks(self) -> set[Hashable]:
        """The identities of the marked items that the search or a filter hides."""
        is_any_hidden = len(self.shown) < len(self._unfiltered)
        return self.marks.difference(map(self._identity, self.shown)) if self.marks and is_any_hidden else set()

    @property
    def chosen(self) -> list[T]:
        """The items that an action applies to: the marked ones, or else the one under the cursor."""
        return self.marked or ([] if self.current is None else [self.current])

    def only(self, noun: str) -> T | None:
        """Returns the chosen item for an action that takes only one. `noun` names an item in the error for several."""
        if len(self.marks) > 1:
            raise RubyLabError(
                f"this needs one {noun}, and {len(self.marks):,} are marked", fix="Press esc to unmark them."
            )
        if self.hidden_marks:
            raise RubyLabError(f"the marked {noun} is hidden", fix="Clear the search or the filter to see it.")
        return next(iter(self.chosen), None)

    def unmark(self, identities: Collection[Hashable] | None = None) -> None:
        """Removes the marks of these items, or of all."""
        self.marks = set() if identities is None else self.marks.difference(identities)
        self.revision += 1
        self._update_border()
        self.refresh()

    def is_marked(self, item: T) -> bool:
        return self._identity(item) in self.marks

    @property
    def is_current_marked(self) -> bool:
        return self.current is not None and self.is_marked(self.current)

    @property
    def can_sort(self) -> bool:
        return self._order.has_choices

    def show(self, items: Sequence[T], *, empty: Text | str = "", among: Sequence[T] | None = None) -> None:
        """Replaces the items, or shows the message `empty` if there are none.

        The cursor stays on its item, and that item stays at the same height on the screen. If a filter chose the
        items, `among` has all that it chose from, so that the others keep their marks.
        """
        self._items = items
        self._unfiltered = items if among is None else among
        self._empty_message = Text(empty, "dim") if isinstance(empty, str) else empty
        if self.marks:
            self.marks = self.marks.intersection(map(self._identity, self._unfiltered))
        if self._background:
            self._background.update(items, self.search)
        self._order.follow(self._unfiltered)
        self._show_in_order()

    def _show_in_order(self) -> None:
        self._in_order = self._order.arranged(self._items)
        self._show_found()

    def _show_found(self) -> None:
        old_cursor = self.cursor
        self._filter()
        if self.scroll_y and self.cursor != old_cursor:
            self._scroll(self.scroll_offset.y + (self.cursor - old_cursor) * self.ITEM_HEIGHT)
        if self.cursor != old_cursor:
            self._reveal_cursor()

    def as_table(self, items: Sequence[T]) -> TextTable:
        """Returns the items' cells as plain text, under the list's title and headers."""
        rows = [[cell.plain for cell in self._cells(item)] for item in items]
        return TextTable(self.title, [column.title for column in self.columns], rows)

    def find(self, search: str) -> None:
        """Shows only the items that contain every word of the search."""
        if self._background and search != self.search:
            self._background.update(self._items, search)
        self.search = search
        self._filter()
        self._reveal_cursor()

    async def search_answered(self) -> None:
        """Returns once the list shows the items that match its search."""
        if self._background:
            await self._background.answered()

    async def next_order(self) -> None:
        """Switches to the next sort order. If this is cancelled, the list stays as it was."""
        await self._order.choose_next()
        self._show_in_order()
        self.move_to(0)

    def toggle_mark(self) -> None:
        if self.current is not None:
            self.marks ^= {self._identity(self.current)}
            self.revision += 1
            self._update_border()
            self.action_move(1)

    def clear_choice(self) -> bool:
        """Clears the search if there is one, and otherwise the marks. Returns False if there was nothing to clear."""
        if self.search:
            self.find("")
            return True
        had_marks = bool(self.marks)
        self.unmark()
        return had_marks

    def select(self, identity: Hashable) -> None:
        """Moves the cursor to the item with this identity, if it is shown."""
        self.move_to(self._index_of(identity))

    def _index_of(self, identity: Hashable) -> int:
        """Returns the item's index, or the cursor's if the item is gone."""
        # On most reloads the item has not moved, and this saves searching a long list.
        if self.cursor < len(self.shown) and self._identity(self.shown[self.cursor]) == identity:
            return self.cursor
        try:
            return operator.indexOf(map(self._identity, self.shown), identity)
        except ValueError:
            return max(0, min(self.cursor, len(self.shown) - 1))

    def _among(self, items: Sequence[T], identities: set[Hashable]) -> list[T]:
        """Returns the items that have these identities. It is several times quicker than a comprehension."""
        return list(compress(items, map(identities.__contains__, map(self._identity, items))))

    def _matching(self) -> Sequence[T]:
        if self._background:
            found = self._background.found
            return self._in_order if found is None else self._among(self._in_order, found)
        search = Search(self.search)
        if not search.terms:
            return self._in_order
        return [item for item in self._in_order if search.matches(searchable([self._words(item)]))]

    def _filter(self) -> None:
        current = self.current
        self.shown = self._matching()
        self.revision += 1
        self.cursor = 0 if current is None else self._index_of(self._identity(current))
        self.virtual_size = Size(0, len(self.shown) * self.ITEM_HEIGHT + self._header_height)
        self._update_border()
        self.refresh()
        self.post_message(self.Moved())

    def _update_border(self) -> None:
        total, shown = len(self._items), len(self.shown)
        size = f"{shown:,} of {total:,}" if self.search else f"{total:,}"
        self.border_title = Text(f"{self.title} ({size})" if total else self.title)
        notes = []
        if self.search:
            notes.append(f"/{self.search}")
        if self._order.name:
            notes.append(f"by {self._order.name}")
        if self.marks:
            hidden = len(self.hidden_marks)
            notes.append(
                f"{len(self.marks):,} marked, {hidden:,} of them hidden" if hidden else f"{len(self.marks):,} marked"
            )
        self.border_subtitle = Text("  ".join(notes) or self.legend) or None

    def _message_for_no_rows(self) -> Text:
        if self._background and self._background.is_slow:
            return Text("Searching… Press esc to stop.", "dim")
        if not self._items:
            return self._empty_message
        message = Text(f"Nothing matches '{self.search}'. Press esc to see all.", "dim")
        if self.search_fields:
            message.append(f"\n{how_to_search(self.search_fields)}")
        return message
