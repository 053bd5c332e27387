"""Delivers key presses one at a time, so that each goes to the screen that the earlier ones opened.

A slow connection sends key presses in bursts. By default, Textual gives a whole burst to the screen that is on top when
it arrives. Text meant for a form that is still opening would then act as shortcuts on the list behind the form.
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
"""The group of workers that key presses wait for."""
_MAX_WAIT_SECONDS = 3.0


class Typeahead:
    """A queue of key presses, each delivered once the app has finished reacting to the one before."""

    def __init__(self, app: App[Any]) -> None:
        self._app = app
        self.keys: asyncio.Queue[events.Event] = asyncio.Queue()
        # The jobs that outlasted `_MAX_WAIT_SECONDS`. Key presses no longer wait for them.
        self._too_slow: set[Worker[Any]] = set()
        self._had_focus: WeakSet[Screen[Any]] = WeakSet()
        self._times_discarded = 0

    def discard(self) -> None:
        """Drops the key presses that are waiting, since they were meant to follow work that has been cancelled."""
        self._times_discarded += 1
        while not self.keys.empty():
            self.keys.get_nowait()
            self.keys.task_done()

    async def deliver(self, send: Callable[[events.Event], Awaitable[None]]) -> None:
        """Passes each queued key press to `send`, for as long as the app runs."""
        while True:
            key = await self.keys.get()
            try:
                await self._deliver_one(key, send)
            finally:
                # A key that quits the app ends this task before it has been followed to its end.
                self.keys.task_done()

    async def _deliver_one(self, key: events.Event, send: Callable[[events.Event], Awaitable[None]]) -> None:
        times_discarded = self._times_discarded
        await self._until_settled()
        if times_discarded != self._times_discarded:
            return
        path: list[MessagePump] = list((self._app.focused or self._app.screen).ancestors_with_self)
        await send(key)
        # The path is walked twice: the key bubbles up to its binding, and then the binding's messages bubble up.
        for node in path * 2:
            await _wait_until_idle(node)

    async def _until_settled(self) -> None:
        """Waits until the top screen is ready and has no job running, or until the wait gets too long."""
        deadline = time.monotonic() + _MAX_WAIT_SECONDS
        while self._running_jobs() or not self._screen_is_ready():
            if time.monotonic() > deadline:
                # Later keys do not wait for these jobs again, or each key would take as long as this one.
                still_running = {worker for worker in self._too_slow if not worker.is_finished}
                self._too_slow = still_running | self._running_jobs()
                return
            await asyncio.sleep(0.002)

    def _running_jobs(self) -> set[Worker[Any]]:
        """Returns the top screen's unfinished jobs.

        The jobs of lower screens do not count, since they are waiting for the top screen's answer.
        """
        jobs = {worker for worker in self._app.workers if worker.group == JOBS and worker.node is self._app.screen}
        return {worker for worker in jobs - self._too_slow if not worker.is_finished}

    def _screen_is_ready(self) -> bool:
        screen = self._app.screen
        # A new screen takes the focus a moment after it is mounted, and is not ready before that. It may lose the focus
        # later and still be ready, so `_had_focus` remembers it.
        if screen.focused is not None or not self._app.app_focus:
            self._had_focus.add(screen)
        return screen.is_mounted and screen in self._had_focus and getattr(screen, "loaded", True)


async def _wait_until_idle(node: MessagePump) -> None:
    """Returns once the node has handled what is in its queue, or has closed."""
    handled = asyncio.Event()
    if node.call_later(handled.set):
        while not handled.is_set() and node.is_running:
            waiting = asyncio.create_task(handled.wait())
            # A node that closes never runs the callback, so the wait is cut short to check for that.
            await asyncio.wait([waiting], timeout=0.02)
            waiting.cancel()
