"""What a retry changed, case by case. Its cases were chosen by their outcome, so it is never "better" or "worse"."""

import enum
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from rubylab_tui.core.domain.result import Scored, Status


class Standing(enum.Enum):
    PASSED = enum.auto()
    """In every one of its trials."""
    FAILED = enum.auto()
    UNSCORED = enum.auto()
    """It met errors that say nothing about the agent."""


@dataclass(frozen=True, slots=True)
class RetryChanges:
    fixed: list[str]
    broken: list[str]


def standings(trials: Iterable[Scored]) -> dict[str, Standing]:
    """Cases that are undecided or ungraded are left out."""
    seen: dict[str, set[Standing | None]] = {}
    for trial in trials:
        standing = Standing.PASSED if trial.status is Status.PASSED else None
        if trial.status.is_failure:
            standing = Standing.UNSCORED if trial.score is None else Standing.FAILED
        seen.setdefault(trial.case_id, set()).add(standing)
    worst_first = (Standing.FAILED, Standing.UNSCORED, None, Standing.PASSED)
    worst = {case_id: min(found, key=worst_first.index) for case_id, found in seen.items()}
    return {case_id: standing for case_id, standing in worst.items() if standing}


def latest_standings(newest_first: Iterable[Mapping[str, Standing]]) -> dict[str, Standing]:
    """An unscored trial does not hide what an earlier run found."""
    found: dict[str, Standing] = {}
    for run in newest_first:
        found |= {name: each for name, each in run.items() if found.get(name, Standing.UNSCORED) is Standing.UNSCORED}
    return found


def retry_changes(before: Mapping[str, Standing], trials: Iterable[Scored]) -> RetryChanges:
    changes = RetryChanges([], [])
    for case_id, now in standings(trials).items():
        then = before.get(case_id)
        if now is Standing.PASSED and then in (Standing.FAILED, Standing.UNSCORED):
            changes.fixed.append(case_id)
        elif now is Standing.FAILED and then is Standing.PASSED:
            changes.broken.append(case_id)
    return changes
