"""Keeps Python's garbage collector from freezing the screens.

A collection stops every thread while it looks at the objects of a generation. For the oldest one, that is about a
second when a suite has 100,000 cases.
"""

import asyncio
import gc
import time
from collections.abc import Callable

# The two younger generations are kept small. The oldest is collected unasked only if the user never pauses.
_THRESHOLDS = (10_000, 2, 3000)
_PAUSE_SECONDS = 60
# About a million objects have reached the oldest generation after this many collections of the middle one.
_WORTH_COLLECTING = 25


async def collect_garbage_in_pauses(last_active_at: Callable[[], float]) -> None:
    """Runs a full collection only when much has been allocated and nothing has happened for a while."""
    usual = gc.get_threshold()
    gc.set_threshold(*_THRESHOLDS)
    try:
        while True:
            await asyncio.sleep(_PAUSE_SECONDS / 4)
            if gc.get_count()[2] >= _WORTH_COLLECTING and time.monotonic() - last_active_at() >= _PAUSE_SECONDS:
                gc.collect()
    finally:
        gc.set_threshold(*usual)
