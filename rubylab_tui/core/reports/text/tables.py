"""A titled table of plain text, which the terminal and each export format draw in their own way."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.result import Result
from rubylab_tui.core.domain.result_groups import ResultGroup

ResultsByVariant = Mapping[str, Sequence[Result]]
"""Each variant's results, by the variant's letter. A single run has the letter ""."""


@immutable
class TextTable:
    """A title, column headers and rows. No string in it is markup."""

    title: str
    headers: Sequence[str]
    rows: list[list[str]]
    wraps: bool = False
    """Whether a cell that is too long for a terminal goes on over more lines. Otherwise it is cut short."""
    groups: Sequence[ResultGroup] = ()
    """In a table about one run, the results behind each row."""


def non_empty(tables: Iterable[TextTable]) -> list[TextTable]:
    """Returns the tables that have rows, so that a report shows only the sections that apply."""
    return [table for table in tables if table.rows]


def wrapping(tables: Iterable[TextTable]) -> list[TextTable]:
    """Returns the tables that have rows, marked so that no cell is ever cut short."""
    return [replace(table, wraps=True) for table in non_empty(tables)]


def with_letter(letter: str, text: str) -> str:
    """Puts a variant's letter before the text. A single run has no letter."""
    return f"{letter} {text}".strip()
