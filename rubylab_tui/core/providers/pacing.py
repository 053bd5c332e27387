"""Spaces out the calls that one process makes to one provider."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Callable

_SLOWEST = 2.0
"""Calls a second. Below this, the refused calls' own waits do the slowing, since each holds a worker."""
_REVIEW_SECONDS = 1.0
_FORGET_SECONDS = 60.0
_TOLERATED_SHARE = 0.3


class Pacer:
    """Unlimited until a 429, which halves the pace. Each second's share of 429s then moves it down or up."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.requests_per_minute: float | None = None
        self._clock = clock
        self._pace = math.inf
        self._recent: deque[float] = deque(maxlen=1024)
        self._slowed_at = self._reviewed_at = self._refused_at = -math.inf
        self._accepted = self._refused = 0
        self._queue = asyncio.Lock()

    @property
    def calls_per_second(self) -> float:
        if self._clock() - self._refused_at > _FORGET_SECONDS:
            self._pace = math.inf
        return min(self._pace, (self.requests_per_minute or math.inf) / 60)

    async def turn(self) -> None:
        """Waits until the next call may go. `sent` must follow with no await between."""
        async with self._queue:
            while self._recent and (wait := self._recent[-1] + 1 / self.calls_per_second - self._clock()) > 0.001:
                await asyncio.sleep(min(wait, _REVIEW_SECONDS))

    def sent(self) -> float:
        self._recent.append(self._clock())
        return self._recent[-1]

    def answered(self, sent_at: float, *, refused: bool) -> None:
        now = self._clock()
        if refused:
            self._refused_at = now
            if self._pace == math.inf:
                self._slow_to(self._recent_pace(now) / 2, now)
        # A call sent before the last slowing says nothing about the new pace.
        if self._pace == math.inf or sent_at <= self._slowed_at:
            return
        self._refused += refused
        self._accepted += not refused
        if now - self._reviewed_at < _REVIEW_SECONDS:
            return
        share = self._refused / (self._accepted + self._refused)
        if share > _TOLERATED_SHARE:
            self._slow_to(min(self._pace, self._recent_pace(now)) * max(0.5, 1 - share), now)
        else:
            self._pace = min(self._pace * (1.1 if share else 1.5), 4 * max(_SLOWEST, self._recent_pace(now)))
            self._accepted, self._refused, self._reviewed_at = 0, 0, now

    def _slow_to(self, pace: float, now: float) -> None:
        self._pace = max(_SLOWEST, pace)
        self._accepted, self._refused, self._reviewed_at, self._slowed_at = 0, 0, now, now

    def _recent_pace(self, now: float) -> float:
        return sum(now - moment <= _REVIEW_SECONDS for moment in self._recent) / _REVIEW_SECONDS
