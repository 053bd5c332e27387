"""What the commands share: exit statuses, finding the workspace, and opening the lab."""

import asyncio
import os
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import typer

from rubylab_tui.cli.consent_question import abandoning_questions
from rubylab_tui.cli.output.console import say
from rubylab_tui.cli.start_up import importing
from rubylab_tui.core.workspace.root import Workspace, open_workspace

if TYPE_CHECKING:
    from rubylab_tui.core.lab.lab import Lab

T = TypeVar("T")

# The exit statuses other than 0.
FAILED = 1
BAD_INPUT = 2
STOPPED = 3


def approves(question: str, *, json: bool) -> bool:
    """Asks the user to confirm. With --json or without a terminal, the answer is yes and nothing is asked."""
    return json or not sys.stdin.isatty() or typer.confirm(question, default=True, err=True)


def approves_draft(question: str, *, save: bool, json: bool) -> bool:
    """Tells whether to save what a model wrote. With --json or without a terminal, only --save does that."""
    if save:
        return True
    if not json and sys.stdin.isatty():
        return typer.confirm(question, default=True, err=True)
    say("Nothing was saved. To save a draft without being asked, pass --save.")
    return False


def choose_workspace(context: typer.Context, given: Path | None) -> Path | None:
    """Returns the folder that the user named as the workspace, if any."""
    # `context.obj` holds a --workspace that was given before the command's name.
    chosen = given or context.obj or os.environ.get("RUBYLAB_WORKSPACE")
    return Path(chosen) if chosen else None


def workspace_of(context: typer.Context, given: Path | None) -> Workspace:
    """Returns the workspace that the user named, or else the nearest one. It says so if git would take its .env."""
    workspace = open_workspace(choose_workspace(context, given))
    if notice := workspace.keep_env_out_of_git():
        say(notice)
    return workspace


def with_lab(workspace: Workspace, work: "Callable[[Lab], Awaitable[T]]") -> T:
    """Opens the lab on a new event loop, calls `work` with it, closes the lab, and returns what `work` returned."""
    with importing():
        from rubylab_tui.core.lab.lab import open_lab

    async def open_and_work() -> T:
        async with open_lab(workspace) as lab:
            with abandoning_questions():
                return await work(lab)

    return asyncio.run(open_and_work())
