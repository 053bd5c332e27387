"""Keeps the runs of an experiment in step, so that a provider's slow hour hits all of them alike."""

import asyncio
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Protocol

from rubylab_tui.core.domain.errors import RubyLabError


class Player(Protocol):
    @property
    def backlog(self) -> int:
        """How many trials it has yet to start; 0 while it may start none."""

    def cancel(self) -> None: ...

    def stop_starting(self, reason: RubyLabError) -> None: ...


@dataclass(eq=False, slots=True)
class _Seat:
    lane: Hashable
    width: int
    holding: set[object] = field(default_factory=set)
    queue: asyncio.Lock = field(default_factory=asyncio.Lock)


class Turns:
    """No run starts a trial while another has more left to start. Runs in one lane share its narrowest concurrency."""

    def __init__(self) -> None:
        self._seats: dict[Player, _Seat] = {}
        self._changed = asyncio.Event()

    @property
    def players(self) -> list[Player]:
        return list(self._seats)

    def join(self, player: Player, lane: Hashable, width: int) -> None:
        self._seats[player] = _Seat(lane, width)

    async def wait(self, player: Player) -> bool:
        """False if the player should start nothing after all. `hold` must follow with no await between."""
        async with self._seats[player].queue:
            while player.backlog and not self._is_turn_of(player):
                self._changed.clear()
                await self._changed.wait()
        return player.backlog > 0

    def hold(self, player: Player, attempt: object) -> None:
        self._seats[player].holding.add(attempt)
        self.wake()

    def release(self, player: Player, attempt: object) -> None:
        self._seats[player].holding.discard(attempt)
        self.wake()

    def wake(self) -> None:
        self._changed.set()

    def _is_turn_of(self, player: Player) -> bool:
        lane = [seat for seat in self._seats.values() if seat.lane == self._seats[player].lane]
        has_room = sum(len(seat.holding) for seat in lane) < min(seat.width for seat in lane)
        return has_room and all(other.backlog <= player.backlog for other in self._seats)
