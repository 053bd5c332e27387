"""Runs work that reads many results on a thread of its own, where it can be cancelled between two pages."""

import asyncio
import contextvars
import threading
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from rubylab_tui.core.domain.progress import listening_to_progress, report_progress

P = ParamSpec("P")
T = TypeVar("T")


async def off_loop(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Calls a function on another thread. If the caller is cancelled, it stops at its next `report_progress`."""
    cancelled = threading.Event()
    callers_context = contextvars.copy_context()

    def on_progress(done: int, total: int) -> None:
        if cancelled.is_set():
            raise asyncio.CancelledError
        callers_context.run(report_progress, done, total)

    def listened_to() -> T:
        with listening_to_progress(on_progress):
            return work(*args, **kwargs)

    future = asyncio.get_running_loop().run_in_executor(None, listened_to)
    try:
        return await asyncio.shield(future)
    except asyncio.CancelledError:
        cancelled.set()
        # The caller may close the store next, so the work has to have ended.
        await asyncio.gather(future, return_exceptions=True)
        raise
