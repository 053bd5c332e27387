"""Estimates a candidate's score for display. The search decides nothing by it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from rubylab_tui.core.optimising.cases import Outcome
from rubylab_tui.core.optimising.racing import Race

# What a candidate takes over from its parent and its race counts as this many cases at most.
_MOST_INHERITED = 24
# A candidate is kept partly for its luck in the race, so it is credited with only a share of its gain there.
# That share is half when the race's chi-squared statistic is this, and more when the result is clearer.
_HALF_TRUSTED = 2
# A case that an ancestor has run may have shaped the prompt, so it counts for less than a new one.
_WEIGHT_OF_REUSED = 0.5


@dataclass(frozen=True, slots=True)
class ScoreEstimate:
    """A mean over random cases that a candidate ran after it was chosen, starting from its parent's estimate.

    Its other outcomes would flatter it: it was written for the failures that were shown, and kept for its race.
    """

    total: float = 0
    cases: float = 0

    @property
    def mean(self) -> float | None:
        return self.total / self.cases if self.cases else None

    def with_sample(self, outcomes: Mapping[str, Outcome], reused: Collection[str] = ()) -> "ScoreEstimate":
        total, cases = self.total, self.cases
        for case_id, outcome in outcomes.items():
            if outcome.score is not None:
                weight = _WEIGHT_OF_REUSED if case_id in reused else 1
                total += weight * outcome.score
                cases += weight
        return ScoreEstimate(total, cases)

    def after(self, race: Race) -> "ScoreEstimate":
        """Returns a first estimate for the candidate that raced against this one.

        The race gives the share of the missing points that it wins back, and the share of the others that it loses.
        A race stops just after a change in the leader's favour, so one such change is left out.
        """
        if self.mean is None:
            return self
        changes = sorted(race.changes.values(), key=lambda change: change[1] - change[0])
        if race.gain:
            changes.pop(-1 if race.gain > 0 else 0)
        # The 1 keeps a share that comes from very few cases from being taken at its face value.
        won = sum(max(0.0, new - old) for old, new in changes) / (1 + sum(1 - old for old, _ in changes))
        lost = sum(max(0.0, old - new) for old, new in changes) / (1 + sum(old for old, _ in changes))
        evidence = (race.fixed - race.broken) ** 2 / max(1, race.fixed + race.broken)
        trust = evidence / (evidence + _HALF_TRUSTED)
        cases = min(self.cases, _MOST_INHERITED)
        return ScoreEstimate(cases * (self.mean + trust * (won * (1 - self.mean) - lost * self.mean)), cases)
