"""Shrinks the store's file without keeping a live run from writing."""

import asyncio
import shutil
import threading
import time

from rubylab_tui.core.domain.attachments import size_text
from rubylab_tui.core.domain.progress import report_progress
from rubylab_tui.core.files.leases import is_open_elsewhere
from rubylab_tui.core.store import prompt_searches, run_queries, shrinking
from rubylab_tui.core.store.database import Store, Transaction

_WORK_SECONDS = 0.25
# A writer that finds the store locked tries again at least every 0.1 s, so it cannot miss a pause of this length.
_PAUSE_SECONDS = 0.11
# A process that starts a run during a rewrite waits for it, and would give up after a minute.
_REWRITE_SECONDS = 5
_LOG_TRIES = 10


class Pacer:
    """Leaves gaps in a long series of transactions. SQLite has no queue, so others could otherwise wait for all."""

    def __init__(self) -> None:
        self._pause_at = time.monotonic() + _WORK_SECONDS

    async def let_others_write(self) -> None:
        if time.monotonic() >= self._pause_at:
            await asyncio.sleep(_PAUSE_SECONDS)
            self._pause_at = time.monotonic() + _WORK_SECONDS


async def shrink(store: Store) -> list[str]:
    """Gives the store's empty space back to the disk. Returns a sentence for anything that prevented it."""
    notes = []
    space = await store.outside_transaction(shrinking.space)
    if space.shrinks_in_steps:
        await _shrink_in_steps(store, space.empty)
    elif space.empty and (obstacle := await _rewrite(store, space)):
        notes.append(
            f"{size_text(space.empty)} in the store is free for new runs, but its file has not shrunk. An earlier"
            f" release made the file, so it has to be rewritten once. {obstacle}"
        )
    for _ in range(_LOG_TRIES):
        if await store.outside_transaction(shrinking.empty_log):
            return notes
        await asyncio.sleep(_PAUSE_SECONDS)
    return [*notes, "Another process is reading the store, so its files may shrink further once that has closed it."]


async def _shrink_in_steps(store: Store, total: int) -> None:
    pacer = Pacer()
    left = total
    while left:
        report_progress(total - left, total)
        # A live run empties pages too, which is not waited for.
        now_left = (await store.outside_transaction(shrinking.shrink_a_little)).empty
        left = now_left if now_left < left else 0
        await pacer.let_others_write()


async def _rewrite(store: Store, space: shrinking.Space) -> str | None:
    """Rewrites an older store's file. If it cannot, it returns what the user should do."""
    # The rewrite takes a temporary copy and a log of that size too.
    needed = 2 * space.used
    lacks_room = f"Prune again when {size_text(needed)} is free, on its disk and for temporary files."
    if await store.read(_has_live_work):
        return "Prune again when no run is live."
    await store.outside_transaction(shrinking.empty_log)
    if shutil.disk_usage(store.folder).free < needed:
        return lacks_room
    is_cancelled = threading.Event()
    deadline = time.monotonic() + _REWRITE_SECONDS

    def should_stop() -> bool:
        return is_cancelled.is_set() or (time.monotonic() > deadline and is_open_elsewhere(store.folder))

    try:
        cause = await store.outside_transaction(lambda sql: shrinking.rewrite(sql, should_stop))
    finally:
        is_cancelled.set()
    if cause == "SQLITE_INTERRUPT":
        return "Prune again when no other RubyLab has this workspace open."
    return cause and lacks_room


def _has_live_work(transaction: Transaction) -> bool:
    return bool(run_queries.running_count(transaction) or prompt_searches.running_count(transaction))
