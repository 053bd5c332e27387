"""One try at a trial, with its clock, its timeout, its trace and its paid calls."""

import asyncio
import contextlib
import itertools
import time
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from dataclasses import replace

from rubylab_tui.core.domain.attachments import Attachment
from rubylab_tui.core.domain.attempt import (
    AgentRequest,
    Answer,
    Channel,
    Event,
    EventKind,
    Fault,
    Reason,
    StopRunError,
    ToolCall,
    TrialError,
)
from rubylab_tui.core.domain.dialogue import Message
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.nested_texts import joined_texts
from rubylab_tui.core.domain.provider import Call, Role
from rubylab_tui.core.domain.values import Json
from rubylab_tui.core.running.access import ProviderAccess
from rubylab_tui.core.running.inline_files import without_inline_files
from rubylab_tui.core.running.trace_limits import (
    BODY_LENGTH,
    MAX_EVENTS,
    MAX_STEPS,
    TITLE_LENGTH,
    TraceRoom,
    is_turn,
    shortened,
)

Act = Callable[[AgentRequest, Channel], Awaitable[Answer]]
NextTurn = Callable[[Sequence[Message], Channel], Awaitable[str | None]]


class Attempt:
    """The runner's side of a `Channel`. Secrets are hidden in the trace as it is written."""

    def __init__(self, access: ProviderAccess, user: NextTurn | None = None, test_data: object = None) -> None:
        """`test_data` is the case or the input. See `Secrets.sparing`."""
        self._access = access
        self._user = user
        self.secrets = access.secrets.sparing(test_data)
        self._room = TraceRoom(self.secrets)
        self._limits_reached: set[int] = set()
        self.raw_events: dict[int, Event] = {}
        """The events in which something was hidden, as they were before, by their position. They are never stored."""
        self.began = time.monotonic()
        # The two clocks are compared only once, so that steps which are backdated to one time keep their order.
        self._began_in_unix_time = time.time()
        # The time on the clock is `_counted`, plus the time since `_counting_since` while the clock is running.
        self._counted = 0.0
        self._counting_since: float | None = None
        self._deadline: asyncio.Timeout | None = None
        self._timeout = 0.0
        # The number of `off_clock` blocks that are open. They can nest.
        self._waits = 0
        self._role, self._stage = Role.AGENT, ""
        # Each call with its time, because one that is backdated is reported after later ones.
        self._tool_calls: list[tuple[float, ToolCall]] = []
        self._tool_calls_gap = ""
        self._backdated_to: float | None = None
        self._is_out_of_order = False
        self._attachments: tuple[Attachment, ...] = ()
        self.events: list[Event] = []
        self.calls: list[Call] = []

    @property
    def waiting(self) -> bool:
        """Whether the attempt is off the clock, for example in a wait for a rate limit."""
        return self._waits > 0

    @property
    def seconds(self) -> float:
        return self._counted + (0 if self._counting_since is None else time.monotonic() - self._counting_since)

    def trace(self, kind: EventKind, title: str, body: Json, seconds: float | None = None) -> None:
        limit = MAX_STEPS if kind is EventKind.STEP else MAX_EVENTS
        if len(self.events) >= limit and not is_turn(kind, title):
            if limit in self._limits_reached:
                return
            self._limits_reached.add(limit)
            # The body has the form by which a judge is told that it does not see all of the work.
            kind, title, body = (
                EventKind.STEP,
                f"Steps after the first {limit:,} are left out",
                "[cut: 1 or more steps]",
            )
        at = self._now()
        if self._attachments:
            body = without_inline_files(body, self._attachments)
        title = shortened(title, TITLE_LENGTH, self.secrets, keep_end=False)
        text = joined_texts((title, body))
        fitted = self._room.fitted(kind, title, body, len(text) - len(title) - 1)
        # The body is copied, because a harness may go on changing it, as it does a conversation.
        kept = _copied(fitted)
        event = Event(kind=kind, at=at, title=title, body=kept, seconds=seconds, role=self._role, stage=self._stage)
        self._add(event, text if fitted is body else None)

    def _now(self) -> float:
        return time.monotonic() - self.began if self._backdated_to is None else self._backdated_to

    @contextlib.contextmanager
    def backdated(self, unix_time: float) -> Iterator[None]:
        # The agent's clock may be wrong, so the time is kept between the start of its turn and now.
        starts = (EventKind.USER, EventKind.STAGE)
        earliest = next((event.at for event in reversed(self.events) if event.kind in starts), 0.0)
        self._backdated_to = max(earliest, min(unix_time - self._began_in_unix_time, self._now()))
        try:
            yield
        finally:
            self._backdated_to = None

    def put_in_order(self) -> None:
        """Moves backdated steps to their places. Call it only at the end, since a live trace may only grow."""
        if not self._is_out_of_order:
            return
        # On a cluster, a simulated user's steps are timed by another clock, so no step is moved past one of those.
        parts = itertools.groupby(enumerate(self.events), key=lambda each: each[1].role)
        ordered = [each for _, part in parts for each in sorted(part, key=lambda each: each[1].at)]
        self.events = [event for _, event in ordered]
        self.raw_events = {new: self.raw_events[old] for new, (old, _) in enumerate(ordered) if old in self.raw_events}

    def _add(self, raw: Event, text: str | None = None) -> None:
        """Adds an event with its secrets hidden. `text` is the `joined_texts` of its title and body."""
        if self.events and raw.at < self.events[-1].at:
            self._is_out_of_order = True
        texts = raw.title, raw.body
        event = raw
        if (hidden := self.secrets.hide(texts, text)) is not texts:
            self.raw_events[len(self.events)] = raw
            event = replace(raw, title=hidden[0], body=hidden[1])
        self.events.append(event)

    def raw_trace(self, first: int = 0) -> list[Event]:
        """Returns the trace from the position `first` on, with nothing hidden, for the local graders."""
        return [
            replace(self.raw_events[position], spent=event.spent) if position in self.raw_events else event
            for position, event in enumerate(self.events[first:], start=first)
        ]

    def tool_calls_of(self, answer: Answer) -> tuple[ToolCall, ...]:
        """Returns the tool calls that were traced, unless the harness has listed its own in the answer."""
        return answer.tool_calls or tuple(call for _, call in sorted(self._tool_calls, key=lambda each: each[0]))

    def called(self, call: ToolCall) -> None:
        self._tool_calls.append((self._now(), replace(call, arguments=_copied(call.arguments))))
        self.trace(EventKind.TOOL_CALL, f"Call {call.full_name}", call.arguments)

    def missed_tool_calls(self, reason: str) -> None:
        self._tool_calls_gap = reason

    def spend(self, call: Call) -> None:
        if self._role is not Role.AGENT or self._stage:
            call = replace(call, role=self._role, stage=self._stage)
        call = self._access.prices.priced(call)
        if call.answered_by and not (call.model or "").endswith(call.answered_by):
            call = self.secrets.hide(call)
        self.calls.append(call)
        if call.usage or call.cost_usd is not None:
            follows_its_reply = (
                self.events and self.events[-1].kind is EventKind.REPLY and self.events[-1].spent is None
            )
            if not follows_its_reply:
                if len(self.events) >= MAX_EVENTS:
                    # The trace is full. The call is still in `calls`, so it is charged.
                    return
                self.trace(EventKind.USAGE, f"Usage of {call.answered_by or call.model or 'the agent'}", "")
            self.events[-1] = replace(self.events[-1], spent=call)

    def calling(self, model: str | None) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    async def back_off(self, seconds: float, *, give_way: bool) -> None:
        with self.off_clock():
            await asyncio.sleep(seconds)

    def late_spender(self) -> Callable[[Call], None]:
        # The function outlives the attempt, so it must not refer to `self` and keep the trace in memory.
        prices = self._access.prices
        role, stage = self._role, self._stage
        charge = self.ledger()
        return lambda call: charge(prices.priced(replace(call, role=role, stage=stage)))

    def ledger(self) -> Callable[[Call], None]:
        """Returns a function that records a priced call, and that still works after the attempt has ended."""
        return self.calls.append

    def take_over(self, events: list[Event], calls: list[Call]) -> None:
        """Adds what a cluster's worker has traced and paid for this attempt."""
        for event in events:
            self._add(event)
        self.calls += calls

    def spent_usd(self) -> float:
        return sum(call.cost_usd or 0 for call in self.calls if (call.role, call.stage) == (self._role, self._stage))

    def loaded(self, code: dict[str, str]) -> None:
        """Does nothing here, because only a run keeps the hashes of the agent's code."""

    async def next_turn(self, messages: Sequence[Message]) -> str | None:
        if self._user is None:
            return None
        with self.acting(Role.USER), self.off_clock():
            return await self._user(messages, self)

    @contextlib.contextmanager
    def acting(self, role: Role, stage: str = "") -> Iterator[None]:
        before = self._role, self._stage
        self._role, self._stage = role, stage
        try:
            yield
        finally:
            self._role, self._stage = before

    @contextlib.asynccontextmanager
    async def on_clock(self, timeout: float) -> AsyncIterator[None]:
        self._timeout = timeout
        try:
            async with asyncio.timeout(timeout) as deadline:
                self._deadline = deadline
                self._counting_since = time.monotonic()
                yield
        except TimeoutError:
            if not deadline.expired():
                raise
            raise TrialError(Reason.TIMEOUT, f"No answer within the timeout of {timeout:g} s.") from None
        finally:
            self._counted = self.seconds
            self._counting_since = None
            self._deadline = None

    @contextlib.contextmanager
    def off_clock(self) -> Iterator[None]:
        self._waits += 1
        self._set_clock()
        try:
            yield
        finally:
            self._waits -= 1
            self._set_clock()

    def _set_clock(self) -> None:
        """Stops or restarts the clock and the timeout, after a wait has begun or ended."""
        if self._deadline is None or self._deadline.expired():
            return
        self._counted = self.seconds
        if self._waits:
            self._counting_since = None
            self._deadline.reschedule(None)
        else:
            self._counting_since = time.monotonic()
            self._deadline.reschedule(asyncio.get_running_loop().time() + self._timeout - self._counted)

    async def make(self, act: Act, task: AgentRequest) -> Answer:
        """Carries out the attempt and returns its raw answer. The caller has to hide the secrets in that.

        It raises only `StopRunError`. Any other error is recorded in the answer.
        """
        self._attachments = task.attachments
        try:
            answer = await act(task, self)
        except StopRunError as error:
            self.secrets.hide_in_error(error)
            if not error.certain:
                error.work = self.secrets.hide(self._with_tool_calls(error.work))
            raise
        except RubyLabError as error:
            # Something that worked when the run began has since broken, such as the sandbox.
            self.secrets.hide_in_error(error)
            raise StopRunError(
                error.problem, where=error.where, fix=error.fix, certain=False, reason=Reason.SETUP_ERROR
            ) from None
        except Exception as error:  # noqa: BLE001 - the one place that catches everything
            self.trace(EventKind.TRACEBACK, "Traceback", "".join(traceback.format_exception(error)))
            message = f"RubyLab failed on this trial: {type(error).__name__}: {error}"
            answer = Answer(problem=Reason.INTERNAL_ERROR, message=message)
        if answer.problem:
            # No grader reads these texts, which may be all that a program printed.
            raw = answer.raw and shortened(answer.raw, BODY_LENGTH, self.secrets)
            answer = replace(answer, raw=raw, message=shortened(answer.message, BODY_LENGTH, self.secrets))
        seconds: float | None = self.seconds if answer.seconds is None else answer.seconds
        if answer.problem and answer.problem.fault not in (None, Fault.AGENT):
            # How fast a provider fails says nothing about the agent.
            seconds = None
        return self._with_tool_calls(answer, seconds)

    def _with_tool_calls(self, answer: Answer, seconds: float | None = None) -> Answer:
        gap = answer.tool_calls_gap or self._tool_calls_gap
        return replace(answer, seconds=seconds, tool_calls=self.tool_calls_of(answer), tool_calls_gap=gap)


def _copied(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _copied(child) if isinstance(child, (dict, list)) else child for key, child in value.items()}
    return [_copied(child) for child in value] if isinstance(value, list) else value
