"""Delivers keys one at a time, each to the screen that the keys before it have led to.

A slow link sends keys in bursts. Left to itself, Textual gives a whole burst to the screen that is on top when it
arrives, so the text meant for a form that is still opening would act as commands on the list behind it.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any
from weakref import WeakSet

from textual import events
from textual.app import App
from textual.message_pump import MessagePump
from textual.screen import Screen
from textual.worker import Worker

JOBS = "jobs"
_PATIENCE_SECONDS = 3.0


class Typeahead:
    def __init__(self, app: App[Any]) -> None:
        self._app = app
        self.keys: asyncio.Queue[events.Event] = asyncio.Queue()
        self._too_slow: set[Worker[Any]] = set()
        self._had_focus: WeakSet[Screen[Any]] = WeakSet()

    async def deliver(self, send: Callable[[events.Event], Awaitable[None]]) -> None:
        while True:
            key = await self.keys.get()
            await self._until_settled()
            path: list[MessagePump] = list((self._app.focused or self._app.screen).ancestors_with_self)
            await send(key)
            # Twice: the key bubbles up to its binding, and what that posts bubbles up after it.
            for node in path * 2:
                await _caught_up(node)
            self.keys.task_done()

    async def _until_settled(self) -> None:
        give_up = time.monotonic() + _PATIENCE_SECONDS
        while (busy := self._busy()) or not self._screen_is_ready():
            if time.monotonic() > give_up:
                self._too_slow = {worker for worker in self._too_slow if not worker.is_finished} | busy
                return
            await asyncio.sleep(0.002)

    def _busy(self) -> set[Worker[Any]]:
        """A job of a screen further down is waiting for the answer of the one on top."""
        jobs = {worker for worker in self._app.workers if worker.group == JOBS and worker.node is self._app.screen}
        return {worker for worker in jobs - self._too_slow if not worker.is_finished}

    def _screen_is_ready(self) -> bool:
        screen = self._app.screen
        # A new screen takes the focus a moment after it is mounted. Later it may well have none.
        if screen.focused is not None or not self._app.app_focus:
            self._had_focus.add(screen)
        return screen.is_mounted and screen in self._had_focus and getattr(screen, "loaded", True)


async def _caught_up(node: MessagePump) -> None:
    """Returns once the node has handled what is in its queue, or has closed."""
    handled = asyncio.Event()
    if node.call_later(handled.set):
        while not handled.is_set() and node.is_running:
            waiting = asyncio.create_task(handled.wait())
            await asyncio.wait([waiting], timeout=0.02)
            waiting.cancel()
