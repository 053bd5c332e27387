"""Picks out what an experiment's tables and notes need of its results, which may be too many to hold."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from rubylab_tui.core.analysis.outlines import outline_of, outlines_by_position
from rubylab_tui.core.analysis.repeats import by_case_across
from rubylab_tui.core.analysis.suspects import agree_on_a_wrong_answer
from rubylab_tui.core.domain.attempt import Answer
from rubylab_tui.core.domain.result import Result, Status
from rubylab_tui.core.domain.stored_results import TrialScore, results_by_case, trial_scores
from rubylab_tui.core.domain.suite import Case
from rubylab_tui.core.files.spill import Spill
from rubylab_tui.core.files.spilled_cases import kept_small

Variants = Sequence[Sequence[Result]]
"""Each variant's results."""


def cases_across(
    variants: Variants, is_wanted: Callable[[list[list[TrialScore]]], bool]
) -> Iterator[list[list[Result]]]:
    """Yields each variant's results for one case at a time, and reads only the cases whose scores are wanted."""
    wanted = list(filter(is_wanted, by_case_across(map(trial_scores, variants)).values()))
    columns = [results_by_case(results, [case[index] for case in wanted]) for index, results in enumerate(variants)]
    return map(list, zip(*columns, strict=True))


def results_for_tables(variants: Variants) -> list[list[Result]]:
    """Returns each variant's outlines. A case on which the variants agree wrongly also has what they answered."""
    kept = [outlines_by_position(results) for results in variants]
    spill = Spill()
    for by_variant in filter(agree_on_a_wrong_answer, cases_across(variants, _is_missed_by_several)):
        example = next(trial for trials in by_variant for trial in trials if trial.score is not None)
        for own, trials in zip(kept, by_variant, strict=True):
            own |= {trial.position: _with_differences(trial) for trial in trials if trial is not example}
            if any(trial is example for trial in trials):
                case = kept_small(example.case, len(example.case.input_text), spill)
                own[example.position] = replace(example, case=case)
    return [[own[position] for position in sorted(own)] for own in kept]


def _is_missed_by_several(by_variant: list[list[TrialScore]]) -> bool:
    """Says whether at least two variants have a score for a case, and none ever passed it."""
    for trials in by_variant:
        for trial in trials:
            if trial.status is Status.PASSED:
                return False
    return sum(any(trial.score is not None for trial in trials) for trials in by_variant) > 1


def _with_differences(result: Result) -> Result:
    outline = outline_of(result) or replace(result, case=Case(id=result.case.id, input=""), answer=Answer())
    return replace(outline, verdict=result.verdict)
