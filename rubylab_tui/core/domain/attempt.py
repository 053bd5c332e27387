"""The values that pass between the runner and an attempt, which is one try at a trial."""

import enum
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from dataclasses import field
from typing import Protocol

from rubylab_tui.core.domain.allowed_changes import KEPT_ROWS
from rubylab_tui.core.domain.attachments import Attachment
from rubylab_tui.core.domain.audit import AuditFlag, AuditKind
from rubylab_tui.core.domain.code_marks import CodeMark
from rubylab_tui.core.domain.dialogue import Message
from rubylab_tui.core.domain.environment_use import EnvironmentUse
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.file_changes import FileChange
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.kept_marks import KeptMarks
from rubylab_tui.core.domain.provider import Call, Role
from rubylab_tui.core.domain.secrets import Secrets
from rubylab_tui.core.domain.stages import StageWork
from rubylab_tui.core.domain.values import ABSENT, Json

OUTAGE = "outage"
"""The cause of a `StopRunError` when the provider has kept saying that it is busy or down."""


class Fault(enum.StrEnum):
    """Who is responsible for a trial's error. The agent's own error scores 0, and any other error has no score."""

    AGENT = "agent"
    PROVIDER = "provider"
    TOOL = "tool"
    USER = "user"
    """The simulated user."""
    JUDGE = "judge"
    GRADER = "grader"
    RUBYLAB = "rubylab"


class Reason(enum.StrEnum):
    """Why a trial has no output that could be graded."""

    NOT_JSON = "not_json"
    REFUSAL = "refusal"
    CUT_OFF = "cut_off"
    TIMEOUT = "timeout"
    CRASH = "crash"
    NO_OUTPUT = "no_output"
    TURN_LIMIT = "turn_limit"
    SPEND_LIMIT = "spend_limit"
    BAD_REQUEST = "bad_request"
    """The provider refused the agent's request because of what was in it, such as a prompt that is too long."""
    PROVIDER_ERROR = "provider_error"
    TOOL_ERROR = "tool_error"
    SETUP_ERROR = "setup_error"
    WORKER_LOST = "worker_lost"
    USER_ERROR = "user_error"
    JUDGE_ERROR = "judge_error"
    GRADER_ERROR = "grader_error"
    INTERNAL_ERROR = "internal_error"

    @property
    def fault(self) -> Fault | None:
        """Who is responsible, or None if the agent did reply and the reply is unusable, as with a refusal."""
        return _FAULT_BY_REASON.get(self)


_FAULT_BY_REASON = {
    Reason.TIMEOUT: Fault.AGENT,
    Reason.CRASH: Fault.AGENT,
    Reason.NO_OUTPUT: Fault.AGENT,
    Reason.TURN_LIMIT: Fault.AGENT,
    Reason.SPEND_LIMIT: Fault.AGENT,
    Reason.BAD_REQUEST: Fault.AGENT,
    Reason.PROVIDER_ERROR: Fault.PROVIDER,
    Reason.TOOL_ERROR: Fault.TOOL,
    Reason.SETUP_ERROR: Fault.TOOL,
    Reason.WORKER_LOST: Fault.RUBYLAB,
    Reason.USER_ERROR: Fault.USER,
    Reason.JUDGE_ERROR: Fault.JUDGE,
    Reason.GRADER_ERROR: Fault.GRADER,
    Reason.INTERNAL_ERROR: Fault.RUBYLAB,
}


class EventKind(enum.StrEnum):
    """The kinds of step in a trace."""

    USER = "user"
    MESSAGE = "message"
    REASONING = "reasoning"
    REQUEST = "request"
    REPLY = "reply"
    RETRY = "retry"
    TOOL_CALL = "tool_call"
    TOOL_RESULT = "tool_result"
    DRY_RUN = "dry_run"
    """A tool call that RubyLab answered itself, without calling the tool."""
    NO_SUCH_TOOL = "no_such_tool"
    MISSED = "missed"
    """A tool call that the recording has no reply for, or a query that failed only because of its dialect."""
    BLOCKED = "blocked"
    """A request that the sandbox or the gateway blocked."""
    HOOK = "hook"
    """Work that RubyLab did around the agent, such as running its setup command."""
    NOT_CLEARED = "not_cleared"
    """The teardown command failed."""
    USAGE = "usage"
    """The cost of a call that has no reply in the trace to show it on."""
    STAGE = "stage"
    STEP = "step"
    """A free-form note, from the agent or from RubyLab."""
    PRINTED = "printed"
    TRACEBACK = "traceback"
    PRUNED = "pruned"
    """Stands for all the steps of a trace that `prune` removed."""


@immutable(kw_only=True)
class Event:
    """One step of a trace. It happened `at` seconds after the attempt began, took `seconds`, and cost `spent`."""

    kind: EventKind
    at: float
    title: str
    body: Json
    seconds: float | None = None
    spent: Call | None = None
    role: Role = Role.AGENT
    stage: str = ""


@immutable(kw_only=True)
class ToolCall:
    """A call that the agent made to a tool. `server` is empty for a tool of the agent's own."""

    name: str
    arguments: Json = None
    server: str = ""

    @property
    def full_name(self) -> str:
        return f"{self.server}.{self.name}" if self.server else self.name


@immutable(kw_only=True)
class Answer:
    """The outcome of an attempt: an output, or the `problem` that left it without one."""

    output: Json = ABSENT
    raw: str | None = None
    """The agent's reply as text, before it was parsed."""
    unset: tuple[str, ...] = ()
    """JSON Pointers to the optional fields that a provider's strict schema mode forced to null."""
    problem: Reason | None = None
    message: str = ""
    """The description of `problem` that the user sees."""
    seconds: float | None = None
    tool_calls: tuple[ToolCall, ...] = ()
    tool_calls_gap: str = ""
    """Why `tool_calls` may lack some of the agent's calls. It is empty if nothing suggests that."""
    stages: tuple[StageWork, ...] = ()
    files: tuple[FileChange, ...] = ()
    audit: tuple[AuditFlag, ...] = ()
    visit: EnvironmentUse | None = None
    """What the trial did in its frozen environment, if it had one."""
    cost_usd: float | None = None
    """What the agent's calls cost. It is set only if a `max_credits` check reads it, so that a regrade has it too."""
    work_hash: str = field(default="", compare=False)
    """A hash of the tools' results and of the changed files and rows, if there are any. Labels are tied to it."""
    kept_marks: KeptMarks | None = field(default=None, compare=False)
    """What the local graders found before secrets were hidden in the answer or its trace. None if none were."""
    code_marks: tuple[CodeMark, ...] = field(default=(), compare=False)
    """What the suite's own functions and commands said about the answer."""

    @property
    def signs(self) -> list[AuditKind]:
        """The kinds of flag that the audit raised, without duplicates."""
        return list(dict.fromkeys(flag.sign for flag in self.audit)) if self.audit else []


@immutable(kw_only=True)
class AgentRequest:
    """Everything that an attempt is told about its case. It never includes the expected output."""

    input: Json
    marker: str
    """A new id for each attempt, which also serves as its conversation id."""
    tree: str | None = None
    """The hash of the case's files."""
    attachments: tuple[Attachment, ...] = ()
    unshifted_input: Json = None
    """The input as the suite has it, if its dates were shifted. An example with that input is left out too."""
    needs_folder: bool = False
    """Whether the agent is given a folder even if the case has no files, because a command will check what is in it."""
    is_dialogue: bool = False
    queries: tuple[str, ...] = ()
    """SQL to run on the database after the agent has finished. The agent is never given it."""
    kept_rows: int = KEPT_ROWS
    """How many of the rows that change in each table are kept."""
    earlier: Answer | None = None
    """For a pipeline that starts at its validators, what the stages before them gave in a stored run."""
    is_probe: bool = False
    """Whether the attempt only checks that the provider accepts the request. No tool calls are carried out."""


class TrialError(Exception):
    """Ends an attempt without an output. `raw` is a reply that is worth keeping."""

    def __init__(self, reason: Reason, message: str, raw: str | None = None) -> None:
        super().__init__(message)
        self.reason = reason
        self.answer = Answer(problem=reason, message=message, raw=raw)


class StopRunError(RubyLabError):
    """An error that every other trial would hit too, so the run stops and can be resumed.

    If `certain` is false, the error may affect only this case. It becomes this trial's result if other trials succeed.
    See `RepeatedErrors`.

    `cause` groups errors: two with the same cause count as the same error, repeated. An empty cause means that the
    agent's settings are probably wrong.
    """

    def __init__(
        self,
        problem: str,
        *,
        where: str = "",
        fix: str = "",
        certain: bool = True,
        reason: Reason = Reason.PROVIDER_ERROR,
        cause: str = "",
    ) -> None:
        super().__init__(problem, where=where, fix=fix)
        self.reason = reason
        self.certain = certain
        self.cause = cause
        self.work = Answer()
        """What the agent had done by then: its tool calls, and the files and rows that it changed."""


class WorkerLostError(StopRunError):
    """A cluster's worker was lost, so the trial starts again on another worker, as a new attempt."""

    def __init__(self, problem: str) -> None:
        super().__init__(problem, certain=False, reason=Reason.WORKER_LOST)


class Channel(Protocol):
    """An attempt's only connection to the runner: its trace, its clock, its spending and the user's next turn."""

    @property
    def seconds(self) -> float:
        """The time on the trial's clock so far."""

    @property
    def secrets(self) -> Secrets:
        """The secrets to hide in what this attempt stores, or sends to a judge or a simulated user."""

    def trace(self, kind: EventKind, title: str, body: Json, seconds: float | None = None) -> None:
        """Adds a step to the trace. Secrets in it are hidden."""

    def called(self, call: ToolCall) -> None:
        """Traces a tool call, and keeps it for the graders."""

    def missed_tool_calls(self, reason: str) -> None:
        """Tells the graders that the agent may have made tool calls that were not traced."""

    def backdated(self, unix_time: float) -> AbstractContextManager[None]:
        """Gives the steps inside the block an earlier time, for work that is reported only after it was done."""

    def raw_trace(self, first: int = 0) -> list[Event]:
        """Returns the steps so far from the position `first` on, with no secret hidden."""

    def spend(self, call: Call) -> None:
        """Records a paid call. Its cost is shown on the reply that was traced just before, or as its own step."""

    def calling(self, model: str | None) -> AbstractContextManager[None]:
        """Marks a paid call as under way, so that it is counted even if RubyLab is killed before it ends."""

    async def back_off(self, seconds: float, *, give_way: bool) -> None:
        """Stops the clock and waits before a retry. With `give_way`, another case may run during the wait."""

    def late_spender(self) -> Callable[[Call], None]:
        """Returns a function that charges a call to this attempt even after it ends. The result does not change."""

    def spent_usd(self) -> float:
        """Returns what the agent, or its current stage, has spent in this attempt."""

    def loaded(self, code: dict[str, str]) -> None:
        """Reports the hashes of the agent's code files. Raises `StopRunError` if a file changed during the run."""

    async def next_turn(self, messages: Sequence[Message]) -> str | None:
        """Returns what the user says next, or None once the dialogue is over."""

    def acting(self, role: Role, stage: str = "") -> AbstractContextManager[None]:
        """Attributes the steps and calls inside the block to this role and stage."""

    def on_clock(self, timeout: float) -> AbstractAsyncContextManager[None]:
        """Counts the time inside the block as the trial's. Raises `TrialError` when the timeout is reached."""

    def off_clock(self) -> AbstractContextManager[None]:
        """Stops the clock for a wait, which then counts toward neither the trial's time nor its timeout."""


@immutable(kw_only=True)
class TryResult:
    """The result of trying the agent on one input, outside any run."""

    input: Json
    """The input that was tried, as a case would hold it."""
    answer: Answer
    schema_problem: str | None
    trace: tuple[Event, ...]
    cost_usd: float | None
