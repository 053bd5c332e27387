"""`SimpleHarness`, the base class for a plugin's harness that only has to answer messages."""

import contextlib
import traceback
from collections.abc import AsyncIterator, Collection
from typing import TYPE_CHECKING, Generic, TypeVar

from rubylab_tui.core.domain.agent import Isolation
from rubylab_tui.core.domain.attempt import Answer, Channel, EventKind, Reason, StopRunError
from rubylab_tui.core.domain.dialogue import Turn
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.provider import Call, Usage
from rubylab_tui.core.domain.values import Json, parse_json, to_json
from rubylab_tui.core.harnesses.replies import read_output
from rubylab_tui.core.plugins import is_cancellation

if TYPE_CHECKING:
    from rubylab_tui.core.harnesses.base import Respond
    from rubylab_tui.core.trial.context import TrialContext
    from rubylab_tui.core.trial.setup import RunSetup

Options = TypeVar("Options")


@immutable
class Reply:
    """An output together with what it cost. Tokens are priced by the agent's `model`."""

    output: Json
    usage: Usage | None = None
    cost_usd: float | None = None

    def __post_init__(self) -> None:
        if self.cost_usd is not None and not 0 <= self.cost_usd < float("inf"):
            raise ValueError(f"cost_usd should be a number from 0 up, not {self.cost_usd}")


class SimpleHarness(Generic[Options]):
    """A harness in which only `answer` has to be written.

    One instance serves all trials of a run, several at a time, inside RubyLab's own process. So `answer` must not
    block: it should await its requests, or pass slow work to `asyncio.to_thread`.
    """

    def __init__(self, setup: "RunSetup") -> None:
        self.agent = setup.agent
        self.options: Options = setup.options
        """The harness's options model, with every `${VARIABLE}` filled in."""

    async def answer(self, turn: Turn) -> Json:
        """Returns the agent's output for one message: any JSON value, or a `Reply` that also gives its cost.

        A `RubyLabError` stops the run. Any other exception counts as a crash of the agent in this trial.
        """
        raise NotImplementedError("the harness has no answer method")

    async def start(self) -> None:
        """Prepares for a run, before any case is sent. It may raise `RubyLabError` to say why the agent cannot work."""

    async def close(self) -> None:
        """Releases what the harness holds, when the run has ended or could not start."""

    async def open(self, context: "TrialContext", overridden: Collection[str]) -> None:
        """Called by RubyLab when a run begins. A subclass overrides `start`, not this."""
        # `answer` cannot use an environment, tools or isolation, so they are refused rather than ignored.
        problem = fix = ""
        if context.setup.environment:
            problem, fix = "cannot use a suite's environment", "Use a suite without one."
        elif self.agent.tools:
            problem, fix = "cannot use tool servers", "Remove the agent's tools."
        elif context.setup.isolation is Isolation.ISOLATED:
            problem = "runs inside RubyLab, so its trials cannot be isolated"
            fix = 'Set isolation = "parallel" or "sequential".'
        if problem:
            raise RubyLabError(f"the harness '{self.agent.harness}' {problem}", where=self.agent.file, fix=fix)
        try:
            await self.start()
        except RubyLabError:
            raise
        except BaseException as error:
            if is_cancellation(error):
                raise
            problem = f"the harness '{self.agent.harness}' cannot start: {type(error).__name__}: {error}"
            raise RubyLabError(problem, where=self.agent.file) from None

    @contextlib.asynccontextmanager
    async def conversation(self, context: "TrialContext") -> AsyncIterator["Respond"]:
        yield lambda turn: self._respond(turn, context.channel)

    async def _respond(self, turn: Turn, channel: Channel) -> Answer:
        model = self.agent.model
        try:
            returned = await self.answer(turn)
        except BaseException as error:
            # The failed call may still have been billed.
            channel.spend(Call(model=model, abandoned=True))
            if isinstance(error, RubyLabError | StopRunError) or is_cancellation(error):
                raise
            channel.trace(EventKind.TRACEBACK, "Traceback", "".join(traceback.format_exception(error)))
            return Answer(problem=Reason.CRASH, message=f"{type(error).__name__}: {error}")
        reply = returned if isinstance(returned, Reply) else Reply(returned)
        # A call with neither tokens nor a price is recorded too, so that the cost shows as unknown and not as 0.
        channel.spend(Call(model=model, usage=reply.usage, cost_usd=reply.cost_usd))
        try:
            # The round trip checks that the value is JSON.
            output = parse_json(to_json(reply.output))
        except (TypeError, ValueError, RecursionError) as error:
            return Answer(problem=Reason.CRASH, message=f"The harness returned a value that is not JSON: {error}.")
        return read_output(output, self.agent.schema)
