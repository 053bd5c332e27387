"""A race between a new candidate and the best one: how it stands, when it ends and who has won."""

from dataclasses import dataclass, field

from rubylab_tui.core.optimising.cases import Outcome

# While most candidates win, a wrong decision is rare and soon made up for, so a small lead ends a race.
# The lead that wins grows with each candidate that is dropped.
_FIRST_WINNING_LEAD = 2
_LAST_WINNING_LEAD = 4
_LEAD_PER_DROP = 0.5
_LOSING_LEAD = -2
_SHORTEST_RACE = 24
# Later gains are smaller and take more cases to see, so each round's race may be this much longer.
_RACE_GROWTH = 3
_MOST_WEIGHT = 2


def most_cases_in_race(round_number: int) -> int:
    return _SHORTEST_RACE + _RACE_GROWTH * round_number


@dataclass(slots=True, kw_only=True)
class Race:
    """How a candidate has done against the best one, on the cases that both have a score for."""

    dropped_before: int = 0
    """How many candidates the search has dropped so far."""
    known_failures: int = 0
    """How many cases the best candidate is known to fail."""
    shown_failures: int = 0
    """How many of those the rewriter was shown. They are not in the race."""
    changes: dict[str, tuple[float, float]] = field(default_factory=dict)
    """The old and the new score of each case."""
    lead: float = 0
    """The cases that got better less those that got worse, counting those that still fail."""
    covers_every_case: bool = False

    def add(self, case_id: str, old: Outcome, new: Outcome) -> None:
        if old.score is None or new.score is None:
            return
        self.changes[case_id] = old.score, new.score
        change = new.is_better_than(old) - old.is_better_than(new)
        self.lead += change * (self._weight_of_failure if old.has_failed else 1)

    @property
    def _weight_of_failure(self) -> float:
        """Makes up for the shown failures. Without them, a race has too few cases to fix and as many to break."""
        left = self.known_failures - self.shown_failures
        return min(_MOST_WEIGHT, 1 + self.shown_failures / max(1, left))

    @property
    def fixed(self) -> int:
        return sum(new > old for old, new in self.changes.values())

    @property
    def broken(self) -> int:
        return sum(new < old for old, new in self.changes.values())

    @property
    def gain(self) -> float:
        return sum(new - old for old, new in self.changes.values())

    @property
    def is_decided(self) -> bool:
        winning = min(_LAST_WINNING_LEAD, _FIRST_WINNING_LEAD + _LEAD_PER_DROP * self.dropped_before)
        return not _LOSING_LEAD < self.lead < winning

    @property
    def is_won(self) -> bool:
        """Whether the candidate leads. One whose score in the race is lower never wins."""
        return self.lead > 0 and self.gain >= 0

    @property
    def is_at_least_tied(self) -> bool:
        return bool(self.changes) and self.fixed >= self.broken and self.gain >= 0
