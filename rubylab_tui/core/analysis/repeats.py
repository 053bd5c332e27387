"""A run's scores by case, and what repeats show."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import comb
from statistics import fmean
from typing import TypeVar

from rubylab_tui.core.domain.result import Scored, Status

T = TypeVar("T", bound=Scored)


@dataclass(frozen=True, slots=True)
class Consistency:
    """Over `k` repeats: the chance that at least one passes, and that all do."""

    k: int
    pass_at_k: float
    pass_all_k: float


def by_case(trials: Iterable[T]) -> dict[str, list[T]]:
    found: dict[str, list[T]] = {}
    for trial in trials:
        found.setdefault(trial.case_id, []).append(trial)
    return found


def by_case_across(variants: Iterable[Iterable[T]]) -> dict[str, list[list[T]]]:
    """For each case, its trials in each variant."""
    grouped = [by_case(trials) for trials in variants]
    names = dict.fromkeys(name for each in grouped for name in each)
    return {name: [each.get(name, []) for each in grouped] for name in names}


def scores_by_case(trials: Iterable[Scored]) -> dict[str, list[float]]:
    """A trial with no score, such as one that a provider failed, is left out."""
    scores: dict[str, list[float]] = {}
    for trial in trials:
        if trial.score is not None:
            scores.setdefault(trial.case_id, []).append(trial.score)
    return scores


def passes_by_case(trials: Iterable[Scored]) -> dict[str, list[bool]]:
    """Of the trials that have a score. One can pass with a score below 1."""
    passes: dict[str, list[bool]] = {}
    for trial in trials:
        if trial.score is not None:
            passes.setdefault(trial.case_id, []).append(trial.status is Status.PASSED)
    return passes


def case_means(trials: Iterable[Scored]) -> dict[str, float]:
    return {case_id: fmean(scores) for case_id, scores in scores_by_case(trials).items()}


def flaky_cases(trials: Iterable[Scored]) -> list[str]:
    return [case_id for case_id, passes in passes_by_case(trials).items() if min(passes) < max(passes)]


def consistency(scores: Iterable[Sequence[float]], k: int) -> Consistency | None:
    """Unbiased, from the cases that have at least `k` scores. Never the overall rate raised to a power."""
    counts = [(len(each), sum(score == 1 for score in each)) for each in scores if len(each) >= k]
    if not counts:
        return None
    at_least_one = fmean(1 - comb(count - passes, k) / comb(count, k) for count, passes in counts)
    return Consistency(k, at_least_one, fmean(comb(passes, k) / comb(count, k) for count, passes in counts))
