"""Makes a command's imports quicker. They are most of the time that a short command takes."""

import contextlib
import gc
import importlib
import threading
from collections.abc import Iterator


@contextlib.contextmanager
def importing() -> Iterator[None]:
    """Keeps the garbage collector away from what is imported in the block, all of which lives until the exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def start_importing_aiohttp() -> None:
    """Imports aiohttp on another thread. Half of that is spent loading certificates, which can run in parallel."""
    threading.Thread(target=importlib.import_module, args=["aiohttp"], name="import").start()
