"""The messages that pass between the coordinator and a worker. They are pickled."""

from dataclasses import field
from typing import Self

from rubylab_tui.core.domain.agent import Agent, Isolation
from rubylab_tui.core.domain.attempt import Answer, Event, Reason, StopRunError
from rubylab_tui.core.domain.dialogue import Message
from rubylab_tui.core.domain.environment import FrozenEnvironment
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.provider import Call
from rubylab_tui.core.domain.secret_values import Secret

LEASE_SECONDS = 20.0
"""A worker that gets no heartbeat for a run for this long ends that run's trials."""

FilePiece = tuple[str, bytes, bool]
"""A part of a blob that is being uploaded: the blob's name, the next bytes, and whether they are the last."""


@immutable(kw_only=True)
class OpenRun:
    """Asks a worker to prepare for a run."""

    name: str
    """The run's name on this worker. It is also the Dask topic on which the worker sends its messages."""
    agent: Agent
    isolation: Isolation
    environment: FrozenEnvironment | None
    replay_key: bytes | None = field(default=None, repr=False)
    """The key with which real values are looked up in the recording. The people key itself is never sent."""
    files: str
    """The hash of the tree of the agent's files."""
    overridden: tuple[str, ...]
    """The names of the agent's settings that the run overrides."""
    queries: tuple[str, ...]
    """The cases' SQL checks, which the worker validates before the first trial."""
    needs_raw_trace: bool = False
    """Whether the suite has a plugin, which grades the trace as it was before secrets were hidden in it."""


@immutable(kw_only=True)
class RemoteError:
    """An error on a worker, as plain data that can be sent to the coordinator."""

    problem: str
    where: str = ""
    fix: str = ""
    certain: bool = True
    reason: Reason = Reason.SETUP_ERROR
    cause: str = ""
    work: Answer = field(default_factory=Answer)

    @classmethod
    def of(cls, error: RubyLabError) -> Self:
        if not isinstance(error, StopRunError):
            return cls(problem=error.problem, where=error.where, fix=error.fix)
        return cls(
            problem=error.problem,
            where=error.where,
            fix=error.fix,
            certain=error.certain,
            reason=error.reason,
            cause=error.cause,
            work=error.work,
        )

    def as_exception(self, worker: str) -> StopRunError:
        """Returns the error for the coordinator to raise, which names the worker's address."""
        where = f"{self.where}, on the worker {worker}" if self.where else f"The worker {worker}"
        error = StopRunError(
            self.problem, where=where, fix=self.fix, certain=self.certain, reason=self.reason, cause=self.cause
        )
        error.work = self.work
        return error


@immutable(kw_only=True)
class AttemptUpdate:
    """What is new in one attempt. The final update repeats all the events and calls, and adds the outcome."""

    task_key: str
    """The name of the attempt's Dask task."""
    first_event: int
    """The position of `events[0]` in the attempt's whole trace."""
    first_call: int
    """The position of `calls[0]` among all the attempt's paid calls."""
    events: list[Event]
    calls: list[Call]
    code: dict[str, str]
    """The hashes of the agent's code files that have been loaded so far."""
    is_waiting: bool
    """Whether the attempt is off the clock just now."""
    outcome: Answer | RemoteError | None = None
    secrets: tuple[Secret, ...] = ()
    """The worker's secrets that this update holds. The coordinator grades it as it is, and then hides them."""


@immutable
class LateCall:
    """A call that the agent reported after its attempt had ended."""

    task_key: str
    call: Call


@immutable
class AskUser:
    """Asks for the user's next turn. The coordinator plays the user, because a worker never gets the whole case."""

    question_id: int
    task_key: str
    messages: tuple[Message, ...]


@immutable
class AskPace:
    """Asks for permission to call a provider whose rate is being limited."""

    question_id: int
    provider: str


@immutable
class ProviderReplied:
    """Tells the coordinator's pacer how a call to a provider ended."""

    provider: str
    age: float
    """How many seconds ago the call was sent. The two machines' clocks cannot be compared."""
    refused: bool
    """Whether the provider refused the call because of its rate limit."""
    was_paced: bool
    """Whether the coordinator gave permission for the call, and so has counted it already."""


class NotOpenError(Exception):
    """The worker does not have the run open, because it has restarted or the run's lease has expired."""
