"""Decides whether the best of several variants is a winner."""

from collections.abc import Sequence
from itertools import combinations
from math import fsum

from rubylab_tui.core.analysis.paired import ALPHA, holm, more_cases, paired_p
from rubylab_tui.core.analysis.verdicts.leads import (
    Scores,
    paired_differences,
    why_lead_is_in_doubt,
    why_may_pass_fewer,
)
from rubylab_tui.core.domain.immutable import immutable


@immutable(kw_only=True)
class WinnerTest:
    """The outcome of the paired tests between variants, each of which is named by its index."""

    leaders: list[int]
    """The winner alone, or else the best variant and those that are not shown to be behind it."""
    p_values: dict[int, float]
    """The p-value of each other variant against the best."""
    holm_p_values: dict[int, float]
    """The same p-values with Holm's correction for every pair of variants."""
    more_cases: int | None
    """About how many more cases would make the best a winner."""
    doubt: str | None
    """Why a variant that passed every test is still not the winner."""


def pick_leaders(variants: Sequence[Scores], alpha: float = ALPHA) -> WinnerTest:
    """Tests the first variant, which has the best score, against each of the others.

    It wins if it beats every one of them. That needs no correction for the number of variants, because a false winner
    has to beat the true best variant in particular (Gutmann and Maymin, 1987). Without a winner, saying which variants
    are behind is several claims at once, so those use Holm's correction.
    """
    pairs = list(combinations(range(len(variants)), 2))
    differences = {(a, b): paired_differences(variants[a].means, variants[b].means) for a, b in pairs}
    p_values = {pair: paired_p(differences[pair]) for pair in pairs}
    corrected = dict(zip(pairs, holm(list(p_values.values())), strict=True))
    best = variants[0]
    others = range(1, len(variants))
    # The best overall can still be behind another variant on the cases that both have a score for.
    beaten = [other for other in others if p_values[0, other] < alpha and fsum(differences[0, other]) > 0]
    doubts = {
        other: why_lead_is_in_doubt(best, variants[other], alpha) or why_may_pass_fewer(best, variants[other])
        for other in beaten
    }
    beats_all = len(beaten) == len(others)
    doubt = next(filter(None, doubts.values()), None) if beats_all else None
    if beats_all and not doubt:
        behind = beaten
    else:
        behind = [other for other in beaten if corrected[0, other] < alpha and not doubts[other]]
    needed = [more_cases(differences[0, other]) for other in others if other not in beaten]
    return WinnerTest(
        leaders=[0, *(other for other in others if other not in behind)],
        p_values={other: p_values[0, other] for other in others},
        holm_p_values={other: corrected[0, other] for other in others},
        more_cases=max(filter(None, needed)) if needed and None not in needed else None,
        doubt=doubt,
    )
