"""Finds the cases whose expected output may be wrong, because unrelated models all give the same other answer."""

from collections.abc import Sequence
from itertools import combinations

from rubylab_tui.core.analysis.experiments import Ranking
from rubylab_tui.core.analysis.repeats import by_case_across
from rubylab_tui.core.analysis.variants import Variant
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.result import Result
from rubylab_tui.core.domain.values import canonical


@immutable(kw_only=True)
class Suspects:
    """An experiment's suspect labels."""

    results: list[Result]
    """A result for each case whose label is suspect."""
    unconfirmed: int
    """The number of cases on which the variants agree too, but without two model families among them."""
    withheld: str | None
    """Why this experiment can list no label at all, or None if it can."""


def suspect_labels(ranking: Ranking, results: Sequence[Sequence[Result]]) -> Suspects:
    """Finds the cases where every scored trial gave the same wrong answer. `results` is in the ranking's order.

    Models of one family make the same mistakes, so the variants that agree must include two different families.
    """
    suspects = []
    unconfirmed = 0
    for by_variant in by_case_across(results).values():
        if agree_on_a_wrong_answer(by_variant):
            scored = _scored(by_variant)
            if _has_two_families([variant for variant, trials in zip(ranking.variants, scored, strict=True) if trials]):
                suspects.append(next(filter(None, scored))[0])
            else:
                unconfirmed += 1
    return Suspects(results=suspects, unconfirmed=unconfirmed, withheld=_why_none(ranking.variants))


def agree_on_a_wrong_answer(by_variant: Sequence[Sequence[Result]]) -> bool:
    """Says whether at least two variants answered a case, and all of their trials gave the same wrong values."""
    voters = list(filter(None, _scored(by_variant)))
    answers = {_wrong_values(trial) for trials in voters for trial in trials}
    return len(voters) > 1 and len(answers) == 1 and all(answers)


def _scored(by_variant: Sequence[Sequence[Result]]) -> list[list[Result]]:
    # An error that was not the agent's is no answer, so it neither agrees nor disagrees.
    return [[trial for trial in trials if trial.score is not None] for trials in by_variant]


def _wrong_values(result: Result) -> frozenset[tuple[str, str]]:
    return frozenset((difference.path, canonical(difference.actual)) for difference in result.verdict.differences)


def _has_two_families(variants: Sequence[Variant]) -> bool:
    known = [variant.families for variant in variants if variant.families]
    return any(first.isdisjoint(second) for first, second in combinations(known, 2))


def _why_none(variants: Sequence[Variant]) -> str | None:
    if not variants or _has_two_families(variants):
        return None
    if unknown := sorted(variant.letter for variant in variants if not variant.families):
        return f"the model family of {', '.join(unknown)} is unknown"
    if shared := frozenset.intersection(*(variant.families for variant in variants)):
        return f"every variant is of the {min(shared)} family"
    return "no two variants are of wholly different model families"
