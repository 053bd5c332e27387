"""What a retry changed, case by case. Its cases were chosen by their outcome, so it is never "better" or "worse"."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from rubylab_tui.core.domain.result import Status


@dataclass(frozen=True, slots=True)
class RetryChanges:
    fixed: list[str]
    broken: list[str]


def outcomes(trials: Iterable[tuple[str, Status]]) -> dict[str, bool]:
    """Whether each case passed: it did if every one of its trials did. Undecided cases are left out."""
    seen: dict[str, set[Status]] = {}
    for case_id, status in trials:
        seen.setdefault(case_id, set()).add(status)
    return {
        case_id: statuses == {Status.PASSED}
        for case_id, statuses in seen.items()
        if statuses == {Status.PASSED} or any(status.is_failure for status in statuses)
    }


def retry_changes(before: Mapping[str, bool], trials: Iterable[tuple[str, Status]]) -> RetryChanges:
    changed = {case_id: passed for case_id, passed in outcomes(trials).items() if before.get(case_id) is (not passed)}
    return RetryChanges(
        fixed=[case_id for case_id, passed in changed.items() if passed],
        broken=[case_id for case_id, passed in changed.items() if not passed],
    )
