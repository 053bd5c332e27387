"""The entry point of `rubylab`: starts the command, and turns errors into messages and exit statuses.

--help imports every command's module. To keep it quick, a module imports the lab only when its command runs.
"""

import contextlib
import gc
import sys
from typing import Annotated

import typer

from rubylab_tui.cli.command_table import LazyCommands
from rubylab_tui.cli.common import BAD_INPUT, choose_workspace
from rubylab_tui.cli.consent_question import ask_in_terminal
from rubylab_tui.cli.options import WorkspaceOption
from rubylab_tui.cli.output.console import say
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.lab.trust import asking_with

_M_ARENA_MAX = -8

app = typer.Typer(
    cls=LazyCommands,
    help="Test and benchmark LLM agents. With no command, it opens the screens.",
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
    add_completion=False,
)


@app.callback(invoke_without_command=True)
def root(
    context: typer.Context,
    workspace: WorkspaceOption = None,
    version: Annotated[bool, typer.Option("--version", help="Print the version and exit.")] = False,
) -> None:
    if version:
        from importlib import metadata

        print(f"rubylab {metadata.version('rubylab-tui')}")
        raise typer.Exit
    context.obj = workspace
    if context.invoked_subcommand is None:
        from rubylab_tui.cli.init import open_screens

        open_screens(choose_workspace(context, None))


def _share_one_heap_between_threads() -> None:
    """Stops glibc from giving each thread a heap of its own, each of which keeps the large values that it frees."""
    if sys.platform == "linux":
        import ctypes

        # Not every C library has this function.
        if set_option := getattr(ctypes.CDLL(None), "mallopt", None):
            set_option(_M_ARENA_MAX, 1)


def main() -> None:
    _share_one_heap_between_threads()
    # With the default thresholds, the garbage collector keeps scanning the cases of a large run for cycles.
    gc.set_threshold(50_000, 20, 100)
    has_terminal = sys.stdin is not None and sys.stdin.isatty()
    try:
        with asking_with(ask_in_terminal) if has_terminal else contextlib.nullcontext():
            app(prog_name="rubylab")
    except RubyLabError as error:
        say(f"Error: {error}")
        sys.exit(BAD_INPUT)
    except OSError as error:
        problem = f"{error.filename}: {error.strerror}" if error.filename else error.strerror or error
        say(f"Error: {problem}.")
        sys.exit(BAD_INPUT)
    finally:
        # Without this, the garbage collector would scan every object several times while Python exits.
        gc.freeze()
