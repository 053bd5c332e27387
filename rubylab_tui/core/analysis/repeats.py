"""Groups trials by case, and measures how consistent an agent is when cases are repeated."""

from collections.abc import Iterable, Sequence
from math import comb
from statistics import fmean
from typing import TypeVar

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.result import Scored, Status

T = TypeVar("T", bound=Scored)


@immutable
class Consistency:
    """How reliably an agent passes a case that it tries `k` times."""

    k: int
    pass_at_k: float
    """pass@k: the chance that at least one try passes."""
    pass_all_k: float
    """pass^k: the chance that every try passes."""


def by_case(trials: Iterable[T]) -> dict[str, list[T]]:
    """Groups trials by the id of their case, keeping their order."""
    grouped: dict[str, list[T]] = {}
    for trial in trials:
        grouped.setdefault(trial.case_id, []).append(trial)
    return grouped


def by_case_across(variants: Iterable[Iterable[T]]) -> dict[str, list[list[T]]]:
    """Returns, for each case, a list of its trials under each variant. The list is empty if the variant lacks it."""
    grouped = [by_case(trials) for trials in variants]
    case_ids = dict.fromkeys(case_id for variant in grouped for case_id in variant)
    return {case_id: [variant.get(case_id, []) for variant in grouped] for case_id in case_ids}


def passes_by_case(trials: Iterable[Scored]) -> dict[str, list[bool]]:
    """Returns, for each case, whether each of its scored trials passed."""
    passes: dict[str, list[bool]] = {}
    for trial in trials:
        if trial.score is not None:
            # The status decides, because a judged trial can pass with a score below 1.
            passes.setdefault(trial.case_id, []).append(trial.status is Status.PASSED)
    return passes


def flaky_cases(trials: Iterable[Scored]) -> list[str]:
    """Returns the ids of the cases that passed in some repeats and not in others."""
    return [case_id for case_id, passes in passes_by_case(trials).items() if any(passes) and not all(passes)]


def consistency(scores: Iterable[Sequence[float]], k: int) -> Consistency | None:
    """Estimates pass@k and pass^k from the cases that have at least `k` scores. Returns None if there are none.

    These are the unbiased combinatorial estimators: for each case, the share of all choices of `k` of its trials in
    which at least one passes (pass@k), or all do (pass^k).

    Raising the overall pass rate to the power `k` would be wrong, because some cases are much harder than others.
    """
    any_passes = []
    all_pass = []
    for case_scores in scores:
        trials = len(case_scores)
        if trials >= k:
            passes = sum(score == 1 for score in case_scores)
            any_passes.append(1 - comb(trials - passes, k) / comb(trials, k))
            all_pass.append(comb(passes, k) / comb(trials, k))
    return Consistency(k, fmean(any_passes), fmean(all_pass)) if any_passes else None
