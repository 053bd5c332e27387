"""Tries a call again after a fault that passes. The waits are traced, and are off the trial's clock."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from typing import TypeVar

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type

from rubylab_tui.core.domain.attempt import Channel, EventKind
from rubylab_tui.core.providers.faults import ProviderError, Severity

T = TypeVar("T")

_TRIES = {Severity.PASSING: 5, Severity.UNREACHABLE: 5, Severity.THROTTLED: 10}


async def with_retries(call: Callable[[], Awaitable[T]], channel: Channel) -> T:
    try:
        return await call()
    except ProviderError as error:
        return await _again(call, [error], channel)


async def _again(call: Callable[[], Awaitable[T]], first: list[ProviderError], channel: Channel) -> T:
    """Apart, so that the call which works at once pays nothing for it."""

    def note_retry(state: RetryCallState) -> None:
        channel.trace(EventKind.RETRY, f"Retry in {state.upcoming_sleep:.1f} s", str(_fault(state)))

    async def back_off(seconds: float) -> None:
        with channel.off_clock():
            await asyncio.sleep(seconds)

    retrying = AsyncRetrying(
        retry=retry_if_exception_type(ProviderError),
        stop=lambda state: state.attempt_number >= _TRIES.get(_fault(state).severity, 1),
        wait=_delay,
        before_sleep=note_retry,
        sleep=back_off,
        reraise=True,
    )

    async def once() -> T:
        if first:
            raise first.pop()
        return await call()

    return await retrying(once)


def _fault(state: RetryCallState) -> ProviderError:
    error = state.outcome.exception() if state.outcome else None
    assert isinstance(error, ProviderError)
    return error


def _delay(state: RetryCallState) -> float:
    asked = _fault(state).wait
    if asked is not None:
        return asked * random.uniform(1, 1.1)
    longest = 30.0 if _fault(state).severity is Severity.THROTTLED else 8.0
    return min(longest, 0.5 * 2.0 ** (state.attempt_number - 1)) * random.uniform(0.75, 1)
