"""What passes between the runner and one try at a trial."""

import enum
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.provider import Call
from rubylab_tui.core.domain.values import ABSENT, Json


class Fault(enum.StrEnum):
    """Whose error it was. The agent's scores 0; any other has no score."""

    AGENT = "agent"
    PROVIDER = "provider"
    GRADER = "grader"
    RUBYLAB = "rubylab"


class Reason(enum.StrEnum):
    """Why a trial did not pass."""

    MISMATCH = "mismatch"
    NOT_JSON = "not_json"
    REFUSAL = "refusal"
    CUT_OFF = "cut_off"
    TIMEOUT = "timeout"
    CRASH = "crash"
    PROVIDER_ERROR = "provider_error"
    GRADER_ERROR = "grader_error"
    INTERNAL_ERROR = "internal_error"

    @property
    def fault(self) -> Fault | None:
        """Whose error this is, or None where the trial has an answer, though a wrong one."""
        return _FAULTS.get(self)


_FAULTS = {
    Reason.TIMEOUT: Fault.AGENT,
    Reason.CRASH: Fault.AGENT,
    Reason.PROVIDER_ERROR: Fault.PROVIDER,
    Reason.GRADER_ERROR: Fault.GRADER,
    Reason.INTERNAL_ERROR: Fault.RUBYLAB,
}


class EventKind(enum.StrEnum):
    REQUEST = "request"
    REPLY = "reply"
    RETRY = "retry"
    STEP = "step"
    PRINTED = "printed"
    TRACEBACK = "traceback"


@dataclass(frozen=True, slots=True, kw_only=True)
class Event:
    """A line of a trace, `at` seconds after the attempt began."""

    kind: EventKind
    at: float
    title: str
    body: Json


@dataclass(frozen=True, slots=True, kw_only=True)
class Answer:
    """What an attempt came to: an output, or the `problem` that left it without one."""

    output: Json = ABSENT
    raw: str | None = None
    unset: tuple[str, ...] = ()
    """Pointers to optional fields that strict mode forced to null."""
    problem: Reason | None = None
    message: str = ""
    seconds: float | None = None


class StopRunError(RubyLabError):
    """Every other trial would fail the same way, so the run stops and can be resumed.

    One that is not `certain` is only this trial's error if other trials get through.
    """

    def __init__(self, problem: str, *, where: str = "", fix: str = "", certain: bool = True) -> None:
        super().__init__(problem, where=where, fix=fix)
        self.certain = certain


class Channel(Protocol):
    """An attempt's only way out."""

    def trace(self, kind: EventKind, title: str, body: Json) -> None: ...

    def spend(self, call: Call) -> None: ...

    def loaded(self, code: dict[str, str]) -> None:
        """Reports the hashes of the agent's code files. Raises `StopRunError` if one is not the run's."""

    def off_clock(self) -> AbstractContextManager[None]:
        """Time spent inside counts toward neither the trial's time nor its deadline."""
