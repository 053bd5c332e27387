"""What every screen can ask of the app."""

import asyncio
import functools
import inspect
import os
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

from rich.text import Text
from textual import events
from textual.app import App, SuspendNotSupported
from textual.dom import DOMNode
from textual.worker import get_current_worker

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.lab.lab import Lab
from rubylab_tui.core.workspace.trash import Undo
from rubylab_tui.display.text import safe
from rubylab_tui.screens.dialogs import Choose
from rubylab_tui.screens.typeahead import JOBS, Typeahead

P = ParamSpec("P")
N = TypeVar("N", bound=DOMNode)


class Shell(App[None]):
    def __init__(self, lab: Lab) -> None:
        super().__init__()
        self.lab = lab
        self.activity = Text()
        self.last_opened_run: int | None = None
        self.in_editor = False
        self.undos: list[Undo] = []
        self.typeahead = Typeahead(self)

    def on_ready(self) -> None:
        self.run_worker(self.typeahead.deliver(super().on_event))

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.Paste) and not event.is_forwarded:
            self.typeahead.keys.put_nowait(event)
        else:
            await super().on_event(event)

    def tell(self, message: str) -> None:
        self.clear_notifications()
        self.notify(safe(message, limit=400).plain, markup=False)

    def complain(self, error: RubyLabError) -> None:
        self.push_screen(Choose("That did not work", str(error), ["OK"]))

    async def edit_outside(self, path: Path) -> None:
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
            failure = "this terminal cannot be lent to it"
        finally:
            self.in_editor = False
        self.screen.refresh(layout=True)
        if failure:
            raise RubyLabError(f"the editor '{editor}' did not start: {failure}", fix="Set $EDITOR to yours.")


def shell_of(node: DOMNode) -> Shell:
    return cast(Shell, node.app)


def job(action: Callable[Concatenate[N, P], Any]) -> Callable[Concatenate[N, P], None]:
    """Makes an action that may wait for a dialog and whose errors are shown. A second press meanwhile is ignored."""

    @functools.wraps(action)
    def start(node: N, /, *args: P.args, **kwargs: P.kwargs) -> None:
        async def guarded() -> None:
            try:
                if inspect.isawaitable(outcome := action(node, *args, **kwargs)):
                    await outcome
            except RubyLabError as error:
                shell_of(node).complain(error)
            except OSError as error:
                shell_of(node).complain(RubyLabError(error.strerror or str(error), where=str(error.filename or "")))

        name = action.__name__
        if not any(worker.node is node and worker.name == name and not worker.is_finished for worker in node.workers):
            node.run_worker(guarded, name=name, group=JOBS)  # type: ignore[arg-type]

    return start


def stop_holding_keys() -> None:
    """For a job that now waits on the outside world: keys are delivered meanwhile."""
    get_current_worker().group = "waiting"
