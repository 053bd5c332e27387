"""Spaces out the calls to one provider."""

import asyncio
import time


class Pacer:
    def __init__(self) -> None:
        self.requests_per_minute: float | None = None
        self._last_call = float("-inf")
        self._queue = asyncio.Lock()

    @property
    def limited(self) -> bool:
        return self.requests_per_minute is not None

    async def turn(self) -> None:
        async with self._queue:
            await asyncio.sleep(self._last_call + 60 / (self.requests_per_minute or 1) - time.monotonic())
            self._last_call = time.monotonic()
