"""Lets long work say how far it is, without a callback being passed down to it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_listener: ContextVar[Callable[[int, int], None] | None] = ContextVar("progress_listener", default=None)


def report_progress(done: int, total: int) -> None:
    """Tells whoever is waiting how much of the work is done. It does nothing if nobody listens.

    It raises if the user has cancelled the work, so call it only where stopping leaves nothing half done. It also
    works in a thread that `asyncio.to_thread` started.
    """
    if listener := _listener.get():
        listener(done, total)


@contextmanager
def listening_to_progress(listener: Callable[[int, int], None]) -> Iterator[None]:
    """Passes each `report_progress` inside the block to `listener`, including those of tasks and threads it starts."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def progress_held_at(done: int, total: int) -> Iterator[None]:
    """Reports these figures in place of those of a side task, which can still be cancelled."""
    listener = _listener.get()
    with listening_to_progress(lambda *_: listener(done, total) if listener else None):
        yield
