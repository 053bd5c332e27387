"""The seam that each model API fills."""

from dataclasses import dataclass
from typing import Protocol

from rubylab_tui.core.domain.attempt import Reason
from rubylab_tui.core.domain.provider import Call
from rubylab_tui.core.domain.values import Json


@dataclass(frozen=True, slots=True, kw_only=True)
class Reply:
    text: str
    problem: Reason | None = None


class ModelApi(Protocol):
    """Writes one agent's requests and reads the replies. It sends nothing itself."""

    path: str

    def request(self, message: str) -> dict[str, Json]: ...

    def call(self, body: Json) -> Call:
        """What the body says of its cost, whether or not it holds a reply."""

    def reply(self, body: Json) -> Reply:
        """Raises `ProviderError` when the body holds no reply."""

    def restore(self, value: Json) -> tuple[Json, tuple[str, ...]]:
        """An answer in the terms of the user's schema, and the pointers that the API forced to null."""
