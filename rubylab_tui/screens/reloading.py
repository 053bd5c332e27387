"""Decides when a screen reads its data."""

import asyncio
import contextlib
import time
from functools import cached_property
from typing import ClassVar, TypeVar

from textual import events, on
from textual.messages import Prune
from textual.screen import ModalScreen, Screen

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.progress import listening_to_progress
from rubylab_tui.core.lab.lab import Lab
from rubylab_tui.core.lab.watching import Watch
from rubylab_tui.screens.shell import Shell, shell_of
from rubylab_tui.screens.waiting import Wait, WorkCancelledError

T = TypeVar("T")
WATCH_SECONDS = 0.4
"""How often the workspace is checked for changes."""
_LONGEST_REST_SECONDS = 1.0


class ReloadingScreen(Screen[T]):
    """A screen that keeps itself up to date.

    `load` is called when the screen comes on top, and when the store or a file changes while it is in sight. A covered
    screen reads nothing.
    """

    POLL_SECONDS: ClassVar[float | None] = None
    """How often `load` is called even if the workspace has not changed. A screen sets `poll_seconds` while it follows
    something that moves quickly, or that is not stored."""
    FOLLOWS_LIVE_RUNS: ClassVar[bool] = True
    """Whether a run's progress changes what is shown. If not, only its start and its end count as changes."""

    def __init__(self) -> None:
        super().__init__()
        self.loaded = False
        self._has_loaded_once = False
        self.poll_seconds = self.POLL_SECONDS
        self._poll_requested = asyncio.Event()
        self._loading = asyncio.Lock()
        self._load_seconds = 0.0

    @property
    def shell(self) -> Shell:
        return shell_of(self)

    @property
    def lab(self) -> Lab:
        return self.shell.lab

    @cached_property
    def _watch(self) -> Watch:
        return self.lab.watch(follows_live_runs=self.FOLLOWS_LIVE_RUNS)

    async def load(self) -> None:
        """Reads the screen's data and shows it."""

    def load_failed(self, error: RubyLabError) -> None:
        """Tells the user that `load` raised an error."""
        self.shell.tell(str(error))

    def draw_bars(self) -> None:
        """Redraws what is around the screen's data."""

    @property
    def _can_go_back(self) -> bool:
        # The bottom two screens are Textual's blank default screen and the list of agents, which never closes.
        return len(self.app.screen_stack) > 2

    def action_back(self) -> None:
        if self.is_active and self._can_go_back:
            self.dismiss()

    def on_mount(self) -> None:
        self.run_worker(self._poll, group="poll")  # type: ignore[arg-type]

    @on(Prune)
    def _stop_workers(self) -> None:
        # Textual removes a closing screen's widgets first, and cancels its workers last. A worker that woke in between
        # would draw on widgets that have no screen.
        self.workers.cancel_node(self)

    @on(events.ScreenResume)
    def _catch_up(self, event: events.ScreenResume) -> None:
        # The stylesheet never changes, and restyling a form takes a tenth of a second.
        event.refresh_styles = False
        self.poll_now()

    def on_screen_suspend(self) -> None:
        # The data will be stale when this screen is next on top, so Typeahead holds key presses until it is reloaded.
        self.loaded = False

    def poll_now(self) -> None:
        """Asks for a reload without waiting for the next poll."""
        self._poll_requested.set()

    async def reload(self) -> None:
        """Loads the screen's data now, and redraws the bars."""
        async with self._loading:
            began = time.monotonic()
            try:
                async with self._watch.reading():
                    await self.load()
            except WorkCancelledError:
                self.poll_now()
            except RubyLabError as error:
                self.load_failed(error)
            self._load_seconds = time.monotonic() - began
        self.loaded = self._has_loaded_once = True
        self.draw_bars()

    @property
    def _is_in_sight(self) -> bool:
        """Whether the screen is on top, or has only dialogs over it."""
        stack = self.app.screen_stack
        return self in stack and all(isinstance(each, ModalScreen) for each in stack[stack.index(self) + 1 :])

    async def _poll(self) -> None:
        self.draw_bars()
        self.poll_now()
        while True:
            # A covered screen sleeps until it is on top again.
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(self._seconds_to_next_poll() if self._is_in_sight else None):
                    await self._poll_requested.wait()
            is_requested = self._poll_requested.is_set()
            self._poll_requested.clear()
            if self._is_in_sight and (is_requested or self.poll_seconds or await self._is_outdated()):
                await (self.reload() if self.loaded else self._reload_while_keys_wait())

    def _seconds_to_next_poll(self) -> float:
        # A live run changes all the time, so a screen that is slow to load rests for as long between loads.
        rest = self._load_seconds if self._watch.has_live_runs and self.FOLLOWS_LIVE_RUNS else 0
        return max(self.poll_seconds or WATCH_SECONDS, min(rest, _LONGEST_REST_SECONDS))

    async def _is_outdated(self) -> bool:
        try:
            return await self._watch.has_changed()
        except RubyLabError:
            # Loading reports the problem.
            return True

    async def _reload_while_keys_wait(self) -> None:
        """Loads a screen that has just come on top. If that takes long, the footer says so, and esc leaves."""
        wait = Wait(self, "Loading", self._give_up_loading if self._can_go_back else None)
        with self.shell.waits.showing(wait), listening_to_progress(wait.advance):
            await self.reload()

    def _give_up_loading(self) -> None:
        if self._has_loaded_once:
            # The screen may hold marks or typed text, so esc does what it always does here.
            self.call_later(self.action_back)
        else:
            self.dismiss()
