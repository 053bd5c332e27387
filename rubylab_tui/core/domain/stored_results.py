"""Reads only a part of a run's results, whether they are in a list or are too many to hold in memory."""

import abc
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from rubylab_tui.core.domain.result import Result, Status


class TrialScore(NamedTuple):
    """The part of a trial that statistics need, which is much cheaper to load and to keep than its result."""

    position: int
    """Where the trial is in its run's results."""
    case_id: str
    case_hash: str
    """The hash of its case as the store has it, or "" if that is not known."""
    status: Status
    score: float | None
    seconds: float | None
    is_flagged: bool
    """Whether the audit flagged the trial. It flags each one in which the environment missed a call."""

    @classmethod
    def of(cls, position: int, result: Result, case_hash: str = "") -> "TrialScore":
        answer, verdict = result.answer, result.verdict
        return cls(
            position, result.case.id, case_hash, verdict.status, verdict.score, answer.seconds, bool(answer.audit)
        )


class StoredResults(Sequence[Result]):
    """A run's results, which are read again on each pass over them."""

    @abc.abstractmethod
    def at(self, positions: Sequence[int]) -> Iterator[Result]:
        """Yields the results at these positions, in the order given."""

    def briefly(self) -> Iterator[Result]:
        """Yields every result, but may leave out its input, the value of its output, its cost and its model."""
        return iter(self)

    @abc.abstractmethod
    def scores(self) -> list[TrialScore]:
        """Returns each result's figures, in a small part of the time that a pass takes."""

    @abc.abstractmethod
    def positions_with(self, fields: Collection[str]) -> Sequence[int]:
        """Returns, in order, at least the results that have one of these fields. See `fields_set_in`."""


def fields_set_in(result: Result) -> Iterator[str]:
    """Yields those of the fields that few results have, and that `positions_with` can look for, which this one has."""
    answer, verdict = result.answer, result.verdict
    yield from (name for name in ("visit", "audit", "stages", "kept_marks") if getattr(answer, name))
    yield from (name for name in ("checks", "findings", "schema_problem") if getattr(verdict, name))
    if any(mark.data for mark in answer.code_marks):
        yield "data"
    if result.case.answer_key is not None:
        yield "answer_key"


def results_at(results: Sequence[Result], positions: Sequence[int]) -> Iterator[Result]:
    """See `StoredResults.at`."""
    return results.at(positions) if isinstance(results, StoredResults) else map(results.__getitem__, positions)


def brief_results(results: Sequence[Result]) -> Iterator[Result]:
    """See `StoredResults.briefly`."""
    return results.briefly() if isinstance(results, StoredResults) else iter(results)


def trial_scores(results: Sequence[Result]) -> list[TrialScore]:
    """See `StoredResults.scores`."""
    if isinstance(results, StoredResults):
        return results.scores()
    return [TrialScore.of(position, result) for position, result in enumerate(results)]


def positions_with(results: Sequence[Result], *fields: str) -> Sequence[int]:
    """See `StoredResults.positions_with`."""
    return results.positions_with(fields) if isinstance(results, StoredResults) else range(len(results))


def results_with(results: Sequence[Result], *fields: str) -> Iterator[Result]:
    """Yields the results at `positions_with`."""
    return results_at(results, positions_with(results, *fields))


def results_by_case(results: Sequence[Result], cases: Sequence[Sequence[TrialScore]]) -> Iterator[list[Result]]:
    """Yields the results of each group of trials."""
    found = results_at(results, [trial.position for trials in cases for trial in trials])
    return ([next(found) for _ in trials] for trials in cases)
