"""Exports a report as one HTML page that loads nothing and runs nothing."""

import re
from collections.abc import Iterator
from pathlib import Path

from rubylab_tui.core.domain.batches import encoded
from rubylab_tui.core.domain.provider import credits_of
from rubylab_tui.core.domain.text import clipped, visible
from rubylab_tui.core.domain.token_diff import edits_between
from rubylab_tui.core.reports.formats.report import Report
from rubylab_tui.core.reports.text import figures
from rubylab_tui.core.reports.text.answers import TEXT_LENGTH
from rubylab_tui.core.reports.text.content import ReportContent

_TEMPLATE = Path(__file__).parent / "report.html.jinja"
# A word, or any other single character.
_TOKEN = re.compile(r"[^\W_]+|[\W_]")
# A diff takes quadratic time, so longer texts are shown without highlights.
_MAX_DIFF_TOKENS = 2000
# The size of a letter in the plot, as a fraction of each axis.
_LETTER_WIDTH = 0.015
_LETTER_HEIGHT = 0.07


def write(report: Report) -> Iterator[bytes]:
    return encoded(html_parts(report.make_content()))


def html_parts(content: ReportContent) -> Iterator[str]:
    from jinja2 import Environment

    environment = Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True, finalize=_printable
    )
    template = environment.from_string(_TEMPLATE.read_text(encoding="utf-8"))
    # If every variant is free, the cost axis still needs a length.
    highest_cost = max((cost for _, cost, _ in content.points), default=0) or 0.001
    # Positions are rounded, so that variants which would overlap share one dot.
    dots: dict[tuple[float, float], list[str]] = {}
    for letter, cost, score in content.points:
        dots.setdefault((round(cost / highest_cost, 2), round(score, 2)), []).append(letter)
    # Each tick of the cost axis is its position, from 0 to 1, and its label in credits.
    ticks = [(share, figures.amount((credits_of(highest_cost) or 0) * share)) for share in (0, 0.5, 1)]
    return template.generate(
        report=content, places=dots, labels=_place_labels(dots), ticks=ticks, marked=_highlighted, visible=visible
    )


def _printable(value: object) -> object:
    """Shortens each text that the template prints, and makes its control characters visible."""
    # Jinja's escaped text is a subclass of `str`, and must pass through unchanged.
    return visible(clipped(value, TEXT_LENGTH)) if type(value) is str else value


def _highlighted(text: str, expected: str) -> list[tuple[str, bool]]:
    """Splits the text into parts, each with whether it differs from the expected output."""
    text = clipped(text, TEXT_LENGTH)
    expected_tokens = _TOKEN.findall(expected[:TEXT_LENGTH])
    tokens = _TOKEN.findall(text)
    if max(len(expected_tokens), len(tokens)) > _MAX_DIFF_TOKENS:
        return [(text, False)]
    edits = edits_between(expected_tokens, tokens)
    return [("".join(tokens[start:end]), kind != "equal") for kind, _, _, start, end in edits if start < end]


def _place_labels(dots: dict[tuple[float, float], list[str]]) -> list[tuple[float, float, str]]:
    """Returns the position and text of each dot's label. A label is moved right until it overlaps no other label."""
    placed: list[tuple[float, float, str]] = []
    for (cost, score), letters in sorted(dots.items()):
        right_edges = [x + _LETTER_WIDTH * (len(text) + 1) for x, y, text in placed if abs(y - score) < _LETTER_HEIGHT]
        placed.append((max([cost, *right_edges]), score, " ".join(letters)))
    return placed
