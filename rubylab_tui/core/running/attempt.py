"""One try at a trial: its clock, its deadline, its trace and its calls."""

import asyncio
import contextlib
import time
import traceback
from collections.abc import Iterator
from dataclasses import replace

from rubylab_tui.core.domain.attempt import Answer, Event, EventKind, Fault, Reason, StopRunError
from rubylab_tui.core.domain.provider import Call
from rubylab_tui.core.domain.values import Json
from rubylab_tui.core.harnesses.base import Harness
from rubylab_tui.core.running.plan import Access

MAX_STEPS = 1000


class Attempt:
    """The runner's end of an attempt's channel. Everything that comes through it loses its secrets."""

    def __init__(self, access: Access) -> None:
        self._access = access
        self._began = time.monotonic()
        self._waited = 0.0
        self._deadline = asyncio.timeout(None)
        self.events: list[Event] = []
        self.calls: list[Call] = []
        self.waiting = False

    def trace(self, kind: EventKind, title: str, body: Json) -> None:
        if kind is not EventKind.STEP or len(self.events) < MAX_STEPS:
            hide = self._access.secrets.hide
            self.events.append(Event(kind=kind, at=time.monotonic() - self._began, title=hide(title), body=hide(body)))

    def spend(self, call: Call) -> None:
        self.calls.append(self._access.prices.priced(call))

    def loaded(self, code: dict[str, str]) -> None:
        """Only a run has a fingerprint to keep."""

    @contextlib.contextmanager
    def off_clock(self) -> Iterator[None]:
        paused, deadline = time.monotonic(), self._deadline.when()
        assert deadline is not None
        self._deadline.reschedule(None)
        self.waiting = True
        try:
            yield
        finally:
            self.waiting = False
            waited = time.monotonic() - paused
            self._waited += waited
            self._deadline.reschedule(deadline + waited)

    async def make(self, harness: Harness, case_input: Json, timeout: float) -> Answer:
        """Raises only `StopRunError`; any other trouble is recorded in the answer."""
        hide = self._access.secrets.hide
        try:
            self._deadline = asyncio.timeout(timeout)
            async with self._deadline:
                answer = await harness.answer(case_input, self)
        except StopRunError as error:
            error.problem = hide(error.problem)
            raise
        except Exception as error:  # noqa: BLE001 - the one place that catches everything
            if self._deadline.expired():
                answer = Answer(problem=Reason.TIMEOUT, message=f"No answer within the timeout of {timeout:g} s.")
            else:
                self.trace(EventKind.TRACEBACK, "Traceback", "".join(traceback.format_exception(error)))
                message = f"RubyLab failed on this trial: {type(error).__name__}: {error}"
                answer = Answer(problem=Reason.INTERNAL_ERROR, message=message)
        seconds: float | None = time.monotonic() - self._began - self._waited
        if answer.problem and answer.problem.fault not in (None, Fault.AGENT):
            # How fast a provider fails says nothing about the agent.
            seconds = None
        return replace(
            answer,
            output=hide(answer.output),
            raw=hide(answer.raw),
            message=hide(answer.message),
            seconds=seconds if answer.seconds is None else answer.seconds,
        )
