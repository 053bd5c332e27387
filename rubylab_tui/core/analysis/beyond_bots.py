"""Measures the share of the answer keys' items that a variant found and no imported bot did."""

from collections.abc import Sequence
from math import fsum

from rubylab_tui.core.analysis.experiments import Ranking
from rubylab_tui.core.analysis.intervals import wilson_by_case
from rubylab_tui.core.analysis.repeats import by_case
from rubylab_tui.core.domain.checks import KEY, Mark
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.result import Result


@immutable(kw_only=True)
class BeyondBots:
    """What one variant found that no imported bot did. The other variants play no part in these figures."""

    bots: list[str]
    found: float
    """How many such items it found. With repeats, it is the mean, since each bot had only one try."""
    items: int
    """The number of items in the cases for which this variant and every bot have a verdict."""
    missed_by_bots: int
    """How many of those items no bot found."""
    left_out: int
    """The number of items in the other cases."""
    interval: tuple[float, float] | None

    @property
    def share(self) -> float | None:
        return self.found / self.items if self.items else None


def beyond_bots(ranking: Ranking, results: Sequence[Sequence[Result]]) -> dict[str, BeyondBots]:
    """Returns the figures of each variant that is not a bot, by its letter. `results` is in the ranking's order.

    There are none if the experiment has no imported bot or no answer key.
    """
    variants = list(zip(ranking.variants, results, strict=True))
    bots = {variant.run.agent: _scored(own) for variant, own in variants if variant.run.options.imported_from}
    return {
        variant.letter: _of_variant(own, bots)
        for variant, own in variants
        if bots and not variant.run.options.imported_from and any(result.case.answer_key for result in own)
    }


def _scored(results: Sequence[Result]) -> dict[str, list[Result]]:
    """Groups the trials that have a verdict by case. What any other trial found is unknown."""
    return by_case(result for result in results if result.score is not None)


def _items_marked(result: Result, *marks: Mark) -> set[str]:
    return {check.id for check in result.verdict.checks if check.kind == KEY and check.mark in marks}


def _of_variant(results: Sequence[Result], bots: dict[str, dict[str, list[Result]]]) -> BeyondBots:
    scored = _scored(results)
    found, sizes = [], []
    missed_by_bots = left_out = 0
    for case_id, trials in by_case(results).items():
        items = {item.id for item in trials[0].case.answer_key or ()}
        if not all(case_id in each for each in (scored, *bots.values())):
            left_out += len(items)
            continue
        # A bot that held an item back as already reported did notice it.
        noticed = (_items_marked(each, Mark.PASS, Mark.ALREADY_KNOWN) for bot in bots.values() for each in bot[case_id])
        missed = items.difference(*noticed)
        counts = [len(missed & _items_marked(trial, Mark.PASS)) for trial in scored[case_id]]
        found.append(sum(counts) / len(counts))
        sizes.append(len(items))
        missed_by_bots += len(missed)
    return BeyondBots(
        bots=sorted(bots),
        found=round(fsum(found), 9),
        items=sum(sizes),
        missed_by_bots=missed_by_bots,
        left_out=left_out,
        interval=wilson_by_case(fsum(found) / sum(sizes), sizes) if any(sizes) else None,
    )
