"""A list whose large items wait in a temporary file."""

from collections.abc import Iterator, Sequence
from typing import TypeVar, overload

from rubylab_tui.core.files.spill import Spill, Spilled, loaded

T = TypeVar("T")

_ITEMS_IN_MEMORY = 20


class SpilledList(Sequence[T]):
    """A list that only grows. An item in the file is read again each time that it is used."""

    def __init__(self) -> None:
        self._spill = Spill()
        self._items: list[T | Spilled[T]] = []

    def append(self, item: T, size: int | None = None) -> None:
        """Adds an item. `size` is about how many characters it has, which saves measuring a small one."""
        if size is not None:
            self._items.append(self._spill.keep(item, size))
        else:
            self._items.append(item if len(self._items) < _ITEMS_IN_MEMORY else self._spill.put(item))

    def __len__(self) -> int:
        return len(self._items)

    def __iter__(self) -> Iterator[T]:
        return map(loaded, self._items)

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> "SpilledList[T]": ...
    def __getitem__(self, index: int | slice) -> "T | SpilledList[T]":
        if isinstance(index, int):
            return loaded(self._items[index])
        part: SpilledList[T] = SpilledList()
        part._items = self._items[index]
        return part
