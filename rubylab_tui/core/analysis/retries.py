"""Finds which cases a retry fixed or broke.

A retry's cases were chosen by their outcome, so some would change by chance alone (regression to the mean). A retry is
therefore never tested as better or worse.
"""

import enum
from collections.abc import Iterable, Mapping
from dataclasses import replace

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.result import Scored, Status


class LastOutcome(enum.Enum):
    """How a case went in a run, over all of its trials."""

    PASSED = enum.auto()
    """Every trial passed."""
    FAILED = enum.auto()
    UNSCORED = enum.auto()
    """No trial failed, but one ended in an error that says nothing about the agent."""


# None stands for a trial that is unfinished or ungraded. One such trial keeps its case from counting as passed.
_WORST_FIRST = (LastOutcome.FAILED, LastOutcome.UNSCORED, None, LastOutcome.PASSED)


@immutable
class RetryChanges:
    """The ids of the cases that pass now and did not before, and of those that passed before and fail now."""

    fixed: list[str]
    broken: list[str]
    graded_differently: int = 0
    """How many of those cases were edited since, or have other grading, so that the agent may not be the cause."""
    is_same_agent: bool = False
    """Whether every case was only tried again, unedited and by the same agent, so that nothing counts as fixed."""


@immutable
class Standings:
    """Each case's latest outcome before a retry, and the ids of the cases that were graded differently then."""

    outcomes: dict[str, LastOutcome]
    edited: set[str]
    is_same_agent: bool = False


def last_outcomes(trials: Iterable[Scored]) -> dict[str, LastOutcome]:
    """Returns each case's worst outcome in one run. Unfinished and ungraded cases are left out."""
    by_case: dict[str, set[LastOutcome | None]] = {}
    for trial in trials:
        by_case.setdefault(trial.case_id, set()).add(_outcome_of(trial))
    worst = {case_id: min(outcomes, key=_WORST_FIRST.index) for case_id, outcomes in by_case.items()}
    return {case_id: outcome for case_id, outcome in worst.items() if outcome is not None}


def _outcome_of(trial: Scored) -> LastOutcome | None:
    if trial.status.is_failure:
        return LastOutcome.UNSCORED if trial.score is None else LastOutcome.FAILED
    return LastOutcome.PASSED if trial.status is Status.PASSED else None


def latest_outcomes(newest_first: Iterable[Mapping[str, LastOutcome]]) -> dict[str, LastOutcome]:
    """Returns each case's newest outcome over several runs. An unscored one does not hide an earlier pass or fail."""
    latest: dict[str, LastOutcome] = {}
    for outcomes in newest_first:
        for case_id, outcome in outcomes.items():
            if latest.get(case_id) in (None, LastOutcome.UNSCORED):
                latest[case_id] = outcome
    return latest


def retry_changes(before: Standings, trials: Iterable[Scored]) -> RetryChanges:
    """Compares a retry's trials with each case's outcome before it."""
    changes = RetryChanges([], [], is_same_agent=before.is_same_agent)
    for case_id, now in last_outcomes(trials).items():
        then = before.outcomes.get(case_id)
        if now is LastOutcome.PASSED and then in (LastOutcome.FAILED, LastOutcome.UNSCORED):
            changes.fixed.append(case_id)
        elif now is LastOutcome.FAILED and then is LastOutcome.PASSED:
            changes.broken.append(case_id)
    return replace(changes, graded_differently=len(before.edited.intersection(changes.fixed + changes.broken)))
