"""An open workspace: its files, its store and, once something runs, its runner."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from rubylab_tui.core.lab.catalog import Catalog
from rubylab_tui.core.lab.control import Control
from rubylab_tui.core.lab.history import History
from rubylab_tui.core.store.database import Store
from rubylab_tui.core.workspace.root import Workspace


@dataclass(frozen=True, slots=True)
class Lab:
    workspace: Workspace
    catalog: Catalog
    history: History
    control: Control


@asynccontextmanager
async def open_lab(workspace: Workspace) -> AsyncIterator[Lab]:
    """For use on one event loop. Leaving it cancels the runs that it started and that are still live."""
    store = Store(workspace.private)
    try:
        await store.open()
        failures: dict[int, str] = {}
        history = History(store, failures)
        control = Control(workspace, store, history, failures)
        try:
            yield Lab(workspace, Catalog(workspace, store), history, control)
        finally:
            await asyncio.shield(control.close())
    finally:
        await store.close()
