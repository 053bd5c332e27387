"""The cases in the workbench: which are pinned at first, and how a draft's result compares with the earlier one."""

import enum
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rubylab_tui.core.domain.agent import Agent
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.result import Result, Status
from rubylab_tui.core.domain.run import Snapshot
from rubylab_tui.core.domain.suite import Case
from rubylab_tui.core.domain.values import ABSENT, at_pointer

MAX_FAILURES = 50
"""The most failures that are pinned without being marked, so that one key press cannot cost as much as a large run."""
GUARDS = 3
"""How many passing cases are pinned, to show whether a draft breaks what worked."""


class PinState(enum.StrEnum):
    """How a case in the workbench stands."""

    FIXED = "fixed"
    BROKE = "broke"
    FAILED = "failed"
    ERROR = "error"
    PASSED = "passed"
    UNGRADED = "ungraded"
    RUNNING = "running"
    NOT_RUN = "not run"
    DELETED = "deleted"


@immutable(kw_only=True)
class PinResult:
    """A case's result, with what is needed to tell whether it still describes the draft."""

    run_id: int
    name: str
    """Where the result is from, as the user knows it, such as "run 3"."""
    result: Result
    snapshot: Snapshot
    prompt: str
    other_settings: Agent
    """The agent without its prompt. See `PromptSource.other_settings_of`."""

    def is_of(self, case: Case) -> bool:
        """Tells whether the case is still what it was for this result. Its tags cannot change a result."""
        then = self.result.case.unshifted
        # A stored case also has the hashes of its files, which its JSON leaves out.
        return then == case or then.as_json() | {"tags": None} == case.as_json() | {"tags": None}


@dataclass(slots=True, kw_only=True)
class Pin:
    """One case in the workbench. A case that is unpinned stays listed, so that it can be pinned again."""

    case: Case
    """The case as it is in the suite now, or as it last was if it has been deleted."""
    before: PinResult | None
    """The case's result in the run that the workbench was opened from, or in that run's baseline."""
    tried: PinResult | None = None
    """The result of the latest draft that finished this case."""
    running_in: int | None = None
    """The id of the draft's run that is working on the case."""
    is_pinned: bool = True
    is_deleted: bool = False

    @property
    def latest(self) -> PinResult | None:
        return self.tried or self.before

    @property
    def state(self) -> PinState:
        if self.is_deleted:
            return PinState.DELETED
        if self.running_in is not None:
            return PinState.RUNNING
        if self.latest is None:
            return PinState.NOT_RUN
        # A change counts only between two scored results of the same case. So neither an edit of the case nor a
        # provider's error is ever called a fix or a break.
        if self.tried and self.before and self.before.is_of(self.tried.result.case.unshifted):
            old, new = self.before.result, self.tried.result
            if old.score is not None and new.score is not None and old.status.is_failure != new.status.is_failure:
                return PinState.BROKE if new.status.is_failure else PinState.FIXED
        return PinState(self.latest.result.status.value)


def deciding_trials(results: Iterable[Result]) -> dict[str, Result]:
    """Returns the trial that stands for each case. With repeats, a case passes only if all its trials pass."""
    deciding: dict[str, Result] = {}
    for result in sorted(results, key=lambda each: (each.status is not Status.FAILED, not each.status.is_failure)):
        if result.status.finished:
            deciding.setdefault(result.case_id, result)
    return deciding


def choose_guards(passing: Sequence[Case], failures: Iterable[Result]) -> list[Case]:
    """Chooses the passing cases that a fix of these failures is most likely to break.

    If a failure was wrongly given `lost_card`, a fix steers the agent away from that answer, so a case that does expect
    `lost_card` is at risk. Any other guards are spread evenly over the suite.
    """
    guards: dict[str, Case] = {}
    differences = [failure.verdict.differences[0] for failure in failures if failure.verdict.differences]
    # Each difference costs a search through the suite.
    for wrong in differences[: GUARDS * 3]:
        at_risk = (case for case in passing if at_pointer(case.expected_output, wrong.path) == wrong.actual)
        if wrong.actual is not ABSENT and len(guards) < GUARDS and (found := next(at_risk, None)):
            guards[found.id] = found
    others = [case for case in passing if case.id not in guards]
    missing = min(GUARDS - len(guards), len(others))
    return [*guards.values(), *(others[number * len(others) // missing] for number in range(missing))]
