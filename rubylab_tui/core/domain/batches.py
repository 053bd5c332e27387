"""Splits a long sequence into batches that are each small enough to work on at once."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

BATCH_SIZE = 2**20
"""About how many characters a batch may hold before it ends."""
_TEXTS_IN_A_PIECE = 1000


def in_batches(items: Iterable[T], most: int, size_of: Callable[[T], int]) -> Iterator[list[T]]:
    """Yields the items in order, in lists that end after `most` items or once their sizes add up to `BATCH_SIZE`."""
    batch: list[T] = []
    size = 0
    for item in items:
        batch.append(item)
        size += size_of(item)
        if len(batch) == most or size >= BATCH_SIZE:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def encoded(texts: Iterable[str]) -> Iterator[bytes]:
    """Joins many short texts into pieces of UTF-8 that are each worth one write."""
    return ("".join(batch).encode() for batch in in_batches(texts, _TEXTS_IN_A_PIECE, len))
