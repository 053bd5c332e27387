"""The seam that each harness fills."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from rubylab_tui.core.domain.agent import Agent
from rubylab_tui.core.domain.attempt import Answer, Channel
from rubylab_tui.core.domain.provider import Provider
from rubylab_tui.core.domain.values import Json
from rubylab_tui.core.providers.pacing import Pacer


@dataclass(frozen=True, slots=True, kw_only=True)
class Setup:
    """All that a harness gets. It holds no case and no expectation."""

    agent: Agent
    root: Path
    provider: Provider | None
    pacer: Pacer
    variables: dict[str, str] = field(repr=False)


class Harness(Protocol):
    """Drives one agent for the length of one run."""

    async def open(self, overridden: Collection[str]) -> None:
        """Raises `RubyLabError`, at no cost, if the agent cannot work or cannot be given those keys."""

    async def answer(self, case_input: Json, channel: Channel) -> Answer: ...

    async def close(self) -> None: ...
