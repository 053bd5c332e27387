"""Decides whether one run's lead over another counts.

A lead counts if the paired test finds it, and would still find it if everything that is unknown went the other way.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field
from math import fsum

from rubylab_tui.core.analysis.paired import ALPHA, TOLERANCE, paired_p
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.result import Result, Scored, Status
from rubylab_tui.core.domain.text import count

Misses = Mapping[str, frozenset[str]]
"""The tool calls and queries that the environment could not answer, by case id."""


@immutable(kw_only=True)
class Scores:
    """How one run did on each case, with repeats averaged. A case with nothing to grade is left out."""

    name: str
    means: Mapping[str, float]
    passes: Mapping[str, float]
    """The share of each case's scored trials that passed."""
    unknown: Mapping[str, float] = field(default_factory=dict)
    """The share of a case's trials that are unfinished, or ended in an error that was not the agent's."""
    misses: Misses = field(default_factory=dict)

    @property
    def cases(self) -> set[str]:
        return self.means.keys() | self.unknown.keys()

    def least(self, values: Mapping[str, float], case_id: str) -> float:
        """Returns a case's value in `means` or `passes`, with its unknown trials counted as 0."""
        return values.get(case_id, 0.0) * (1 - self.unknown.get(case_id, 0.0))

    def most(self, values: Mapping[str, float], case_id: str) -> float:
        """Returns a case's value in `means` or `passes`, with its unknown trials counted as 1."""
        return self.least(values, case_id) + self.unknown.get(case_id, 0.0)


def mean_score(trials: Iterable[Scored]) -> float | None:
    """Returns the mean of the scores that a case's trials have, or None if they have none."""
    scores = [trial.score for trial in trials if trial.score is not None]
    return fsum(scores) / len(scores) if scores else None


def scores_of(name: str, trials_by_case: Mapping[str, Sequence[Scored]], misses: Misses) -> Scores:
    """Sums up a run's trials, case by case."""
    means, passes, unknown = {}, {}, {}
    for case_id, trials in trials_by_case.items():
        # Most runs have one trial for each case, and then there is nothing to average.
        if len(trials) == 1 and (score := trials[0].score) is not None:
            means[case_id], passes[case_id] = score, 1.0 if trials[0].status is Status.PASSED else 0.0
            continue
        scores = [trial.score for trial in trials if trial.score is not None]
        if scores:
            means[case_id] = fsum(scores) / len(scores)
            passes[case_id] = sum(trial.status is Status.PASSED for trial in trials) / len(scores)
        if len(scores) < len(trials):
            without_score = sum(trial.score is None and trial.status is not Status.UNGRADED for trial in trials)
            if without_score:
                unknown[case_id] = without_score / len(trials)
    return Scores(name=name, means=means, passes=passes, unknown=unknown, misses=misses)


def misses_of(trials_by_case: Mapping[str, Sequence[Result]]) -> Misses:
    """Returns the calls and queries that the environment could not answer, for each case that has any."""
    misses: dict[str, frozenset[str]] = {}
    for case_id, trials in trials_by_case.items():
        for trial in trials:
            if trial.answer.visit and trial.answer.visit.misses:
                misses[case_id] = misses.get(case_id, frozenset()).union(trial.answer.visit.misses)
    return misses


def paired_differences(first: Mapping[str, float], second: Mapping[str, float]) -> list[float]:
    """Returns the first value minus the second, for each case that has both."""
    return [value - second[case_id] for case_id, value in first.items() if case_id in second]


def is_ahead(differences: Sequence[float], alpha: float = ALPHA) -> bool:
    """Returns whether the differences are above 0 by more than chance explains."""
    return fsum(differences) > 0 and paired_p(differences) < alpha


def why_lead_is_in_doubt(leader: Scores, other: Scores, alpha: float = ALPHA) -> str | None:
    """Returns why a significant lead does not count, or None if it does.

    An error that only one side had is counted against the leader. So is a case in which the other side made a tool
    call that the environment could not answer, unless the leader made that call too.
    """
    if not (leader.unknown or other.unknown or other.misses):
        return None
    shared = leader.cases & other.cases
    worst = {case_id: _worst_difference(leader, other, case_id) for case_id in shared}
    if not is_ahead(list(worst.values()), alpha):
        unknown = count(len(shared & (leader.unknown.keys() | other.unknown.keys())), "case")
        return f"the lead of {leader.name} is too small to be sure of while {unknown} lack a score on one side"
    missed = [case_id for case_id in shared & other.misses.keys() if _missed_alone(other, leader, case_id)]
    for case_id in missed:
        worst[case_id] = leader.least(leader.means, case_id) - 1
    if not is_ahead(list(worst.values()), alpha):
        return (
            f"the environment had no reply for tool calls of {other.name} in {count(len(missed), 'case')},"
            " which could explain the gap"
        )
    return None


def why_may_pass_fewer(leader: Scores, other: Scores, unshared: Iterable[str] = ()) -> str | None:
    """Returns why a leader on score cannot be called better, or None if it passes at least as many cases.

    `unshared` are cases that only the leader was given. The other side might have passed all of them.
    """
    if fsum(paired_differences(leader.passes, other.passes)) < -TOLERANCE:
        return f"{leader.name} has the higher score, but passes fewer cases than {other.name}"
    shared = leader.cases & other.cases
    lead = fsum(leader.least(leader.passes, case_id) - other.most(other.passes, case_id) for case_id in shared)
    lead -= fsum(1 - leader.least(leader.passes, case_id) for case_id in unshared)
    if lead < -TOLERANCE:
        return f"{leader.name} would pass fewer cases if {other.name} passed those that it has no score for"
    return None


def _worst_difference(leader: Scores, other: Scores, case_id: str) -> float:
    if case_id not in leader.means and case_id not in other.means:
        # Neither side has a score, so the case favours neither.
        return 0.0
    return leader.least(leader.means, case_id) - other.most(other.means, case_id)


def _missed_alone(scores: Scores, other: Scores, case_id: str) -> bool:
    return bool(scores.misses[case_id] - other.misses.get(case_id, frozenset()))
