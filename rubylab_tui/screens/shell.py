"""The base class of the app, and the `job` decorator for actions that wait."""

import asyncio
import contextlib
import functools
import inspect
import os
import shlex
import time
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

from rich.text import Text
from textual import events
from textual.app import App, SuspendNotSupported
from textual.dom import DOMNode
from textual.worker import get_current_worker

from rubylab_tui.core.domain.consent import DeclinedError
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.undo import Undo
from rubylab_tui.core.lab.lab import Lab
from rubylab_tui.core.lab.trust import asking_with
from rubylab_tui.display.text import safe
from rubylab_tui.screens.consent import ScreenAsker
from rubylab_tui.screens.dialogs import Choose
from rubylab_tui.screens.garbage import collect_garbage_in_pauses
from rubylab_tui.screens.typeahead import JOBS, Typeahead
from rubylab_tui.screens.waiting import Wait, Waits, WorkCancelledError

P = ParamSpec("P")
N = TypeVar("N", bound=DOMNode)
T = TypeVar("T")
_wait_of_job: ContextVar[Wait] = ContextVar("wait_of_job")


class Shell(App[None]):
    """The part of the app that screens use: the lab, notifications, the undo stack and the user's editor.

    RubyLabApp imports the screens, so the screens import this class instead, to avoid a circular import.
    """

    def __init__(self, lab: Lab) -> None:
        super().__init__()
        self.lab = lab
        # The right side of the top bar: the number of live runs and the total cost.
        self.activity = Text()
        # The suite's screen moves its cursor to this run when the user comes back to it.
        self.last_opened_run: int | None = None
        self.in_editor = False
        self.undos: list[Undo] = []
        self.typeahead = Typeahead(self)
        self.waits = Waits(self)
        self._last_key_at = time.monotonic()
        self._while_open = contextlib.ExitStack()

    def on_load(self) -> None:
        self._while_open.enter_context(asking_with(ScreenAsker(self)))

    def on_unmount(self) -> None:
        self._while_open.close()

    def on_ready(self) -> None:
        self.run_worker(self.typeahead.deliver(super().on_event))
        self.run_worker(collect_garbage_in_pauses(self._last_active_at))

    def _last_active_at(self) -> float:
        # A pause would be added to the times of a live run's trials.
        return time.monotonic() if self.lab.control.live else max(self._last_key_at, self.waits.last_shown_at)

    async def on_event(self, event: events.Event) -> None:
        # Typeahead decides when each key press is delivered. Its module explains why.
        if isinstance(event, events.Key | events.Paste) and not event.is_forwarded:
            self._last_key_at = time.monotonic()
            if isinstance(event, events.Key) and event.key == "escape" and self.waits.cancel_shown():
                self.typeahead.discard()
            else:
                self.typeahead.keys.put_nowait(event)
        else:
            await super().on_event(event)

    def tell(self, message: str) -> None:
        """Shows a short notification in place of any earlier one."""
        self.clear_notifications()
        self.notify(safe(message, limit=400).plain, markup=False)

    def complain(self, error: RubyLabError) -> None:
        """Shows an error in a dialog."""
        self.push_screen(Choose("That did not work", str(error), ["OK"]))

    async def edit_outside(self, path: Path) -> None:
        """Hands the terminal to the user's editor, and returns when the editor exits."""
        editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
        failure = None
        self.in_editor = True
        try:
            with self.batch_update(), self.suspend():
                # An error must not leave this block: the terminal would stay suspended.
                try:
                    process = await asyncio.create_subprocess_exec(*shlex.split(editor), path)
                    await process.wait()
                except (OSError, ValueError) as error:
                    failure = getattr(error, "strerror", str(error))
        except SuspendNotSupported:
            failure = "this terminal cannot be handed over to another program"
        finally:
            self.in_editor = False
        self.screen.refresh(layout=True)
        if failure:
            raise RubyLabError(f"the editor '{editor}' did not start: {failure}", fix="Set $EDITOR to your editor.")


def shell_of(node: DOMNode) -> Shell:
    """Returns the app that a screen or widget belongs to."""
    return cast(Shell, node.app)


def job(action: Callable[Concatenate[N, P], Any]) -> Callable[Concatenate[N, P], None]:
    """Runs an action in a worker, so that it can wait for a dialog, and shows any error that it raises.

    While the action is running, a second call to it is ignored. If it takes long, the footer says so.
    """

    @functools.wraps(action)
    def start(node: N, /, *args: P.args, **kwargs: P.kwargs) -> None:
        async def guarded() -> None:
            try:
                outcome = action(node, *args, **kwargs)
                if inspect.isawaitable(outcome):
                    wait = Wait(node.app.screen if node is node.app else node.screen, "Working")
                    _wait_of_job.set(wait)
                    with shell_of(node).waits.showing(wait):
                        await outcome
            except WorkCancelledError:
                shell_of(node).tell("Cancelled.")
            except DeclinedError as error:
                shell_of(node).tell(str(error))
            except RubyLabError as error:
                shell_of(node).complain(error)
            except OSError as error:
                shell_of(node).complain(RubyLabError(error.strerror or str(error), where=str(error.filename or "")))

        name = action.__name__
        unfinished = [worker.name for worker in node.workers if worker.node is node and not worker.is_finished]
        if name not in unfinished:
            node.run_worker(guarded, name=name, group=JOBS)  # type: ignore[arg-type]

    return start


async def cancellable(node: DOMNode, what: str, work: Awaitable[T]) -> T:
    """Awaits work inside a job. If it takes long, the footer shows `what`, and esc cancels the work and ends the job.

    The footer also has a bar if the work calls `report_progress`. A thread cannot be cancelled: it goes on until its
    next report, and its result is dropped. So use this for work that only reads, or that can stop at any moment.
    """
    return await shell_of(node).waits.cancellable(node.screen, what, work)


def stop_holding_keys() -> None:
    """Lets key presses through while the current job waits on something slow, such as a model.

    Typeahead holds key presses back while a worker in the `JOBS` group runs, so this moves the job out of that group.
    The job shows its own progress from here on, and the footer has the shortcuts again.
    """
    worker = get_current_worker()
    worker.group = "waiting"
    if wait := _wait_of_job.get(None):
        shell_of(worker.node).waits.forget(wait)
