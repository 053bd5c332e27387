"""The result of one trial: its status, its verdict and its answer."""

import enum
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

from rubylab_tui.core.domain.attempt import Answer, Event, Fault, Reason
from rubylab_tui.core.domain.audit import AuditKind
from rubylab_tui.core.domain.checks import Check, DroppedFinding, Finding, Mark, group_by_kind, style_of, tally
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.suite import Case
from rubylab_tui.core.domain.values import ABSENT, Json, dotted

_DIFFERENCES_IN_A_SUMMARY = 20
_REASON_BY_VALUE = {reason.value: reason for reason in Reason}


class Status(enum.StrEnum):
    """How far a trial has got, or how it ended."""

    QUEUED = "queued"
    RUNNING = "running"
    PASSED = "passed"
    FAILED = "failed"
    ERROR = "error"
    UNGRADED = "ungraded"
    CANCELLED = "cancelled"

    @property
    def finished(self) -> bool:
        return self not in UNFINISHED

    @property
    def is_failure(self) -> bool:
        return self in FAILURES


UNFINISHED = (Status.QUEUED, Status.RUNNING, Status.CANCELLED)
FAILURES = (Status.FAILED, Status.ERROR)


class Scored(Protocol):
    """The parts of a trial that statistics need."""

    @property
    def case_id(self) -> str: ...

    @property
    def status(self) -> Status: ...

    @property
    def score(self) -> float | None: ...

    @property
    def seconds(self) -> float | None: ...


class Flag(enum.StrEnum):
    """A warning about a trial that does not change its verdict."""

    SCHEMA = "schema_violation"
    """In a suite that has `require_schema`, this is also the reason why the trial failed."""
    STUCK = "stuck"
    FLAKY = "flaky"


@immutable(kw_only=True)
class Difference:
    """One place where an output differs from the expected one. `path` is a JSON Pointer."""

    path: str
    expected: Json = ABSENT
    actual: Json = ABSENT
    note: str = ""
    """A detail that the two values do not show. It is printed after the field's name, as in `tags lacks "unused"`."""

    @property
    def summary(self) -> str:
        field = dotted(self.path) or "output"
        return f"{field} {self.note}" if self.note else field


@immutable(kw_only=True)
class PluginScore:
    """What one plugin gave a trial. It is stored so that the trial can be scored again without the plugin."""

    grader: str
    score: float
    passed: bool


def problem_named(reason: str | None) -> Reason | None:
    """Returns the `Reason` with this value, or None if the reason is a grader's, such as "mismatch"."""
    return _REASON_BY_VALUE.get(reason) if reason else None


@immutable(kw_only=True)
class Verdict:
    """The combined result of all the graders for one trial."""

    status: Status
    reason: str | None = None
    """Why the trial did not pass: a grader's reason, such as "mismatch", or a `Reason` if nothing could be graded."""
    score: float | None = None
    differences: tuple[Difference, ...] = ()
    schema_problem: str | None = None
    checks: tuple[Check, ...] = ()
    findings: tuple[Finding, ...] = ()
    dropped: tuple[DroppedFinding, ...] = ()
    plugin_scores: tuple[PluginScore, ...] = ()

    @property
    def fault(self) -> Fault | None:
        """Who is responsible for the trial's error, or None if it had no error."""
        problem = problem_named(self.reason)
        return problem.fault if problem else None

    def as_error(self, problem: Reason) -> "Verdict":
        """Returns the verdict of a trial whose grading failed part-way. It has no score, and keeps the other marks.

        A judge's marks are dropped, because recall and the judge's agreement count only trials that were judged whole.
        """
        checks = tuple(check for check in self.checks if not check.is_judged)
        return replace(self, status=Status.ERROR, reason=problem, score=None, checks=checks, findings=(), dropped=())

    def tally(self, kind: str) -> tuple[int, int]:
        """Returns how many checks of a kind passed, and how many count towards the score."""
        return tally(check for check in self.checks if check.kind == kind)

    @property
    def raised(self) -> int:
        """The number of findings that the agent reported, not counting those that it withheld."""
        return sum(not finding.already_known for finding in self.findings)

    @property
    def summary(self) -> str:
        """One line with the fields that differ and the counts of the checks, or the reason why there is no output."""
        if not (self.differences or self.checks or self.reason):
            return ""
        parts = [difference.summary for difference in self.differences[:_DIFFERENCES_IN_A_SUMMARY]]
        problem = problem_named(self.reason)
        if problem and problem.fault not in (Fault.JUDGE, Fault.GRADER):
            return ", ".join([*parts, problem.replace("_", " ")])
        if self.reason == Flag.SCHEMA:
            parts.append(f"breaks the schema: {self.schema_problem}")
        # The row that should not have changed says more than a count.
        parts += [check.evidence for check in self.checks if check.is_only_changes and check.evidence]
        for kind, checks in group_by_kind(self.checks).items():
            passed, counted = tally(check for check in checks if not (check.is_only_changes and check.evidence))
            style = style_of(kind)
            # A judged trial can pass with some checks missed, so its count is always worth showing.
            if counted and (style.is_judged or passed < counted):
                parts.append(f"{passed}/{counted} {style.unit}")
        if problem:
            parts.append(problem.replace("_", " "))
        return ", ".join(parts)

    @property
    def missed(self) -> list[Check]:
        """The checks that count and did not pass."""
        return [check for check in self.checks if check.mark not in (Mark.PASS, Mark.NOT_APPLICABLE)]

    @property
    def flags(self) -> tuple[Flag, ...]:
        return () if self.schema_problem is None else (Flag.SCHEMA,)


class ResultRow(NamedTuple):
    """The parts of a result that a list of results shows."""

    position: int
    case_id: str
    repeat: int
    preview: str
    """The start of the case's input."""
    status: Status
    summary: str
    score: float | None
    seconds: float | None
    breaks_schema: bool
    signs: tuple[AuditKind, ...]
    """The kinds of flag that the audit raised."""
    active_at: float | None
    """When a running trial last did something. It is None while the trial waits with its clock stopped."""
    reused_from: int | None = None
    """See `Result.reused_from`."""

    @property
    def is_flagged(self) -> bool:
        return bool(self.signs)


@immutable(kw_only=True)
class Result:
    """One trial of a run, with all that is stored about it."""

    position: int
    case: Case
    repeat: int
    verdict: Verdict
    answer: Answer
    cost_usd: float | None
    answered_by: str | None
    active_at: float | None = None
    trace: tuple[Event, ...] = ()
    reused_from: int | None = None
    """The number of the run in which the agent gave this answer, if this run did not call the agent for it."""

    @property
    def spilled_size(self) -> int:
        """The size in bytes of the values that the result and its case keep in a file. See `Case`."""
        return self.case.spilled_size

    def in_memory(self) -> "Result":
        """Returns the result with its answer and its verdict read, for code that uses them many times."""
        return self

    def changed(self, **changes: Any) -> "Result":
        """Returns a copy with these fields changed. Unlike `replace`, it leaves the other values in their file."""
        return replace(self, **changes)

    @property
    def case_id(self) -> str:
        return self.case.id

    @property
    def status(self) -> Status:
        return self.verdict.status

    @property
    def score(self) -> float | None:
        return self.verdict.score

    @property
    def seconds(self) -> float | None:
        return self.answer.seconds
