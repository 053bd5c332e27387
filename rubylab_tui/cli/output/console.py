"""Writes to the two streams. A command's result goes to stdout, and its messages and progress go to stderr."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console

from rubylab_tui.core.domain.text import visible
from rubylab_tui.core.domain.values import Json, to_json
from rubylab_tui.display.text import safe

_PIPE_WIDTH = 120
_drawing: list[Console] = []
"""The consoles that are drawing progress on stderr."""


def console(*, stderr: bool = False) -> Console:
    """Returns a console that prints text as it is, never as markup."""
    if stderr and _drawing:
        # Only the console that draws the progress can clear it before a line, and draw it again below.
        return _drawing[-1]
    stream = sys.stderr if stderr else sys.stdout
    # Rich would assume 80 columns for a pipe, where nothing needs to be cut that short.
    width = None if stream.isatty() or "COLUMNS" in os.environ else _PIPE_WIDTH
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


@contextmanager
def drawing_on(stderr: Console) -> Iterator[None]:
    """Sends all messages through this console while it draws progress, so that they appear above that."""
    _drawing.append(stderr)
    try:
        yield
    finally:
        _drawing.remove(stderr)


def streams_share_a_terminal() -> bool:
    """Says whether stdout and stderr both go to a terminal, so that the user sees what is written to either."""
    return sys.stdout.isatty() and sys.stderr.isatty()


def say(message: str) -> None:
    """Prints a message to stderr."""
    console(stderr=True).print(safe(message), soft_wrap=True)


def say_kept(copy: Path | None) -> None:
    """Says where the copy of a replaced file is, if one was kept."""
    if copy:
        say(f"The file that it replaced is kept as {copy}")


def print_json(value: Json) -> None:
    """Prints one JSON value to stdout."""
    write_json_text(f"{to_json(value)}\n")
    sys.stdout.flush()


class JsonItems:
    """Writes the items of a JSON list one at a time, so that they are never all in memory. It writes no brackets."""

    def __init__(self) -> None:
        self._separator = ""

    def write(self, items: Iterable[Json]) -> None:
        for item in items:
            write_json_text(self._separator + to_json(item))
            self._separator = ", "


def write_json_text(text: str) -> None:
    """Writes a piece of JSON to stdout, as UTF-8 whatever the locale."""
    # JSON escapes only the control characters below U+0020. `visible` writes the others as JSON escapes too.
    sys.stdout.buffer.write(visible(text).encode())
