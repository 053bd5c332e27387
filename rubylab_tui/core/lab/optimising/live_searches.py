"""Carries out this process's searches on the runner's loop, so that a frozen screen does not pause them."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import NamedTuple

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.run import RunStatus
from rubylab_tui.core.lab.comparing import Comparing
from rubylab_tui.core.lab.control import Control
from rubylab_tui.core.lab.history import History
from rubylab_tui.core.lab.optimising.job import Job, Services, frozen_plan
from rubylab_tui.core.running.runner import Runner
from rubylab_tui.core.store import prompt_searches
from rubylab_tui.core.store.database import Transaction
from rubylab_tui.core.store.sqlite import RunLock
from rubylab_tui.core.workspace.root import Workspace

TakeSearch = Callable[[Transaction], tuple[int, RunLock]]
"""Creates or reopens a search in the store, and returns its number and its lock."""


class _LiveSearch(NamedTuple):
    task: asyncio.Task[None]
    cancelled: asyncio.Event


class LiveSearches:
    """The searches that this process owns. Its methods may be called on any event loop."""

    def __init__(self, workspace: Workspace, runner: Runner) -> None:
        self._runner = runner
        # A store's connections belong to one loop, so the searches get services of their own.
        store = runner.store
        history = History(workspace, store, runner)
        control = Control(workspace, store, runner, history)
        self._lab = Services(workspace, store, runner, control, history, Comparing(history))
        self._searches: dict[int, _LiveSearch] = {}
        self._starting: set[asyncio.Task[int]] = set()

    @property
    def numbers(self) -> list[int]:
        return list(self._searches)

    async def begin(self, take: TakeSearch, cluster: str | None = None) -> int:
        """Takes a search over in the store, starts it, and returns its number."""

        async def take_and_start() -> int:
            search_id, lock = await self._lab.store.write(take)
            cancelled = asyncio.Event()
            task = asyncio.create_task(self._carry_out(search_id, lock, cancelled, cluster))
            self._searches[search_id] = _LiveSearch(task, cancelled)
            return search_id

        async def shielded() -> int:
            # Once the search may be in the store, it has to be carried out whether or not the caller still waits.
            task = asyncio.create_task(take_and_start())
            self._starting.add(task)
            task.add_done_callback(self._starting.discard)
            return await asyncio.shield(task)

        return await self._runner.on_own_loop(shielded())

    async def wait(self, search_id: int, seconds: float | None = None) -> None:
        """Waits at most `seconds` for a search of this process to stop."""
        if search := self._searches.get(search_id):
            await self._runner.on_own_loop(asyncio.wait([search.task], timeout=seconds))

    async def wait_for_all(self) -> None:
        while numbers := self.numbers:
            await self.wait(numbers[0])

    def cancel(self, search_id: int) -> None:
        """Cancels a search without waiting. Does nothing unless this process is running it."""
        if search := self._searches.get(search_id):
            search.task.get_loop().call_soon_threadsafe(search.cancelled.set)

    async def close(self) -> None:
        """Cancels every search, including one that is still starting, and waits until they have stopped."""

        async def cancel_all() -> None:
            await asyncio.gather(*self._starting, return_exceptions=True)
            for search in self._searches.values():
                search.cancelled.set()

        await self._runner.on_own_loop(cancel_all())
        await self.wait_for_all()

    async def _carry_out(self, search_id: int, lock: RunLock, cancelled: asyncio.Event, cluster: str | None) -> None:
        lab = self._lab
        try:
            try:
                search = await lab.store.read(prompt_searches.get_search, search_id)
                record = await lab.store.read(frozen_plan, search.record_id, cluster)
                status, reason = await Job(lab, search, record, cancelled).run()
            except Exception as error:  # noqa: BLE001 - nobody awaits a search, so its failure is stored for watchers
                status = RunStatus.INTERRUPTED
                reason = str(error) if isinstance(error, RubyLabError) else f"RubyLab failed: {error!r}."
            # If the store cannot be written, the free lock still shows the search as interrupted.
            with contextlib.suppress(RubyLabError):
                await lab.store.write(prompt_searches.set_status, search_id, status, reason)
        finally:
            lock.release()
            del self._searches[search_id]
