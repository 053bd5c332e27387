"""Fits a diff to a width, side by side or in one column."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest

from rich.console import Console
from rich.text import Text

from rubylab_tui.core.grading.match import Outcome
from rubylab_tui.display.diff import Pair
from rubylab_tui.display.palette import BAD, FAINT, GOOD

_CONSOLE = Console()
DIVIDER = "│"


def left_width(width: int) -> int:
    return (width - len(DIVIDER)) // 2


def side_by_side(pairs: Iterable[Pair], width: int) -> Iterator[Text]:
    half = left_width(width)
    for pair in pairs:
        left = _fit(pair.left, _sign(pair, "-"), "", half)
        right = _fit(pair.right, _sign(pair, "+"), pair.note, width - half - len(DIVIDER))
        for one, other in zip_longest(left, right, fillvalue=Text()):
            yield Text.assemble(one, " " * (half - one.cell_len), (DIVIDER, FAINT), other)


def one_column(pairs: Iterable[Pair], width: int) -> Iterator[Text]:
    for pair in pairs:
        if pair.right is None:
            yield from _fit(pair.left, _sign(pair, "-"), pair.note, width)
            continue
        if pair.left is not None and pair.left.plain.rstrip(",") != pair.right.plain.rstrip(","):
            yield from _fit(pair.left, _sign(pair, "-"), "" if pair.outcome is Outcome.DIFFERENT else "expected", width)
        yield from _fit(pair.right, _sign(pair, "+"), pair.note, width)


def _sign(pair: Pair, sign: str) -> Text:
    return Text(sign, GOOD if sign == "-" else BAD) if pair.outcome is Outcome.DIFFERENT else Text(" ")


def _fit(text: Text | None, sign: Text, note: str, width: int) -> list[Text]:
    """The text behind its sign, wrapped under its own indent, with the note at the right edge."""
    lines = []
    if text is not None:
        indent = min(len(text) - len(text.plain.lstrip(" ")), width // 3)
        for number, line in enumerate(text[indent:].wrap(_CONSOLE, max(4, width - 3 - indent), overflow="fold")):
            line.rstrip()
            lines.append(Text.assemble(sign if number == 0 else " ", " " * (1 + indent), line))
    if note:
        if not lines or lines[-1].cell_len + len(note) + 2 > width:
            lines.append(Text())
        lines[-1].append(note.rjust(width - 1 - lines[-1].cell_len), "dim italic")
    return lines
