"""A list whose large items wait in a temporary file."""

import pickle
from collections.abc import Iterator, Sequence
from typing import TypeVar, overload

from rubylab_tui.core.files.spill import Spill, Spilled, loaded

T = TypeVar("T")


class SpilledList(Sequence[T]):
    """A list that only grows. An item in the file is read again each time that it is used."""

    def __init__(self) -> None:
        self._spill = Spill()
        self._items: list[T | Spilled[T]] = []
        self._uses_file = False

    def append(self, item: T, size: int | None = None) -> None:
        """Adds an item. `size` is about how many characters it has, which saves measuring a small one."""
        if size is None and self._uses_file:
            kept = self._spill.put(item)
        else:
            kept = self._spill.keep(item, len(pickle.dumps(item)) if size is None else size)
        self._uses_file |= isinstance(kept, Spilled)
        self._items.append(kept)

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
