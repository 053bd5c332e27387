"""Prints lines and plain tables to stdout, quickly for any number of rows."""

from collections.abc import Collection, Iterable, Sequence

from rich.console import Console
from rich.text import Text

from rubylab_tui.cli.output.console import console
from rubylab_tui.core.reports.text.tables import TextTable
from rubylab_tui.display.tables import table_lines, titled_table_lines, wrapped_table_lines


def print_lines(lines: Iterable[Text], out: Console | None = None) -> None:
    out = out or console()
    is_terminal = out.is_terminal
    for line in lines:
        if is_terminal:
            out.print(line, soft_wrap=True)
        else:
            # A pipe gets no colours, and `print` is much quicker than Rich.
            print(line.plain)


def print_table(
    headers: Sequence[str], rows: Sequence[Sequence[Text | str]], *, shrinking: Collection[str] = ()
) -> None:
    """Prints one table. The columns named in `shrinking` are cut short if the terminal is too narrow."""
    print_lines(table_lines(headers, rows, _width(), shrinking))


def print_wrapped_table(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Prints one table whole. A cell goes on over more lines if the terminal is too narrow."""
    print_lines(wrapped_table_lines(headers, rows, _width()))


def print_tables(tables: Iterable[TextTable]) -> None:
    """Prints a report's tables, each under its title."""
    print_lines(titled_table_lines(tables, _width()))


def _width() -> int | None:
    """Returns the terminal's width, or None for a pipe, where nothing needs to be cut."""
    return console().width if console().is_terminal else None
