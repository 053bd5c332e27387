"""Keeps a list's rows in the order that the user chose, and sorts a long list in the background."""

import heapq
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Generic, TypeVar

from textual.widget import Widget

from rubylab_tui.core.domain.progress import report_progress
from rubylab_tui.core.lab.long_reads import off_loop

T = TypeVar("T")
SortKey = Callable[[T], Any]

# A list of up to this many items is sorted on the spot.
_SHORT = 500
# One call of `sorted` keeps every other thread waiting, so a long list is sorted in pieces that are then merged.
_PIECE = 2000


class RowOrder(Generic[T]):
    """The chosen order of a list.

    When the items of a long list change, they keep their places until they have been sorted again, and new ones go
    last. `changed` is called when that is done.
    """

    def __init__(
        self,
        owner: Widget,
        orders: Mapping[str, SortKey[T]],
        identity: Callable[[T], Hashable],
        changed: Callable[[], None],
    ) -> None:
        self._owner = owner
        self._orders = orders
        self._identity = identity
        self._changed = changed
        self.name: str | None = None
        """The name of the order, or None if the items are in the order that they were given in."""
        self._items: Sequence[T] = ()
        # The identities of a long list's items, as they were last sorted.
        self._sorted: list[Hashable] = []
        self._is_outdated = False
        self._is_sorting = False

    @property
    def has_choices(self) -> bool:
        return bool(self._orders)

    async def choose_next(self) -> None:
        """Sorts by the next order. After the last one comes the order that the items were given in."""
        names = [None, *self._orders]
        name = names[(names.index(self.name) + 1) % len(names)]
        self._is_outdated = False
        self._sorted = await self._sort(name) if name and len(self._items) > _SHORT else []
        self.name = name
        if self._is_outdated:
            self.follow(self._items)

    def follow(self, items: Sequence[T]) -> None:
        """Takes the latest items, including those that a filter hides."""
        self._items = items
        self._is_outdated = True
        if self.name and len(items) > _SHORT and not self._is_sorting:
            self._is_sorting = True
            self._owner.run_worker(self._catch_up, group="sort")  # type: ignore[arg-type]

    def arranged(self, items: Sequence[T]) -> Sequence[T]:
        """Returns some or all of the followed items, in order."""
        if self.name is None:
            return items
        if len(items) <= _SHORT:
            return sorted(items, key=self._orders[self.name])
        unplaced = dict(zip(map(self._identity, items), items, strict=True))
        placed = [unplaced.pop(identity) for identity in self._sorted if identity in unplaced]
        return [*placed, *unplaced.values()]

    async def _catch_up(self) -> None:
        try:
            while self._is_outdated and (name := self.name):
                self._is_outdated = False
                identities = await self._sort(name)
                if name == self.name and identities != self._sorted:
                    self._sorted = identities
                    self._changed()
        finally:
            self._is_sorting = False

    async def _sort(self, name: str) -> list[Hashable]:
        # The items are copied because a live run replaces its rows in place.
        return await off_loop(_sorted_identities, list(self._items), self._orders[name], self._identity)


def _sorted_identities(items: list[T], key: SortKey[T], identity: Callable[[T], Hashable]) -> list[Hashable]:
    keys: list[Any] = []
    pieces = []
    for start in range(0, len(items), _PIECE):
        report_progress(start, len(items))
        keys += [key(item) for item in items[start : start + _PIECE]]
        pieces.append(sorted(range(start, len(keys)), key=keys.__getitem__))
    return [identity(items[index]) for index in heapq.merge(*pieces, key=keys.__getitem__)]
