"""A verdict's checks as pairs of lines: what was asked for on the left, and what was found on the right."""

from collections.abc import Iterator
from itertools import groupby

from rich.text import Text

from rubylab_tui.core.domain.checks import Check, CheckKind, Mark
from rubylab_tui.core.domain.result import Result
from rubylab_tui.core.domain.values import as_text
from rubylab_tui.core.grading.match import Outcome
from rubylab_tui.core.reports import words
from rubylab_tui.display.pairs import Pair
from rubylab_tui.display.palette import BAD, FAINT, GOOD
from rubylab_tui.display.text import safe

_TITLES = {CheckKind.TOOLS: "Tool calls"}
_LOOKS = {Mark.PASS: ("✓", GOOD), Mark.FAIL: ("✗", BAD)}


def _flowing(text: str, style: str = "") -> Text:
    return safe(" ".join(text.split()), style, limit=2000)


def _heading(left: str, right: str = "") -> Pair:
    return Pair(safe(left, "bold underline"), safe(right, "bold"), Outcome.SAME)


def check_pair(check: Check) -> Pair:
    glyph, style = _LOOKS[check.mark]
    return Pair(
        Text.assemble((f"{glyph} ", style), _flowing(check.text)), _flowing(check.evidence, style), Outcome.SAME
    )


def check_pairs(result: Result) -> Iterator[Pair]:
    for kind, checks in groupby(result.verdict.checks, lambda check: check.kind):
        yield _heading(_TITLES[kind])
        yield from map(check_pair, checks)


def stage_pairs(result: Result) -> Iterator[Pair]:
    for stage in result.answer.stages:
        kept = (
            ""
            if stage.kept is None
            else f"kept {stage.kept} of {stage.kept + len(stage.dropped)}, "
            if stage.dropped
            else f"passed on {stage.kept}, "
        )
        yield _heading(f"Stage {stage.name}", kept + words.duration(stage.seconds))
        for each in stage.dropped:
            yield Pair(_flowing(f"Dropped: {as_text(each.finding)}", FAINT), _flowing(each.reason, FAINT), Outcome.SAME)
