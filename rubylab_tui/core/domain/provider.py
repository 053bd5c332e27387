"""Who serves a model, and what a call to it costs."""

import enum
from dataclasses import dataclass, field
from urllib.parse import urlsplit

USD_PER_CREDIT = 0.001


def credits_of(cost_usd: float | None) -> float | None:
    return None if cost_usd is None else round(cost_usd / USD_PER_CREDIT, 9)


class Api(enum.StrEnum):
    OPENAI_CHAT = "openai-chat"
    OPENAI_RESPONSES = "openai-responses"
    ANTHROPIC = "anthropic"


@dataclass(frozen=True, slots=True, kw_only=True)
class Price:
    """USD a million tokens."""

    input: float
    output: float
    cached_input: float | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Provider:
    name: str
    base_url: str = field(repr=False)
    api: Api = Api.OPENAI_CHAT
    api_key_env: str | None = None
    requests_per_minute: float | None = None
    key: str | None = field(default=None, repr=False)

    @property
    def address(self) -> str:
        """The base URL without the parts that can hold a secret."""
        url = urlsplit(self.base_url)
        return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path.rstrip('/')}"

    @property
    def serves_one_at_a_time(self) -> bool:
        return self.name in ("ollama", "llamacpp")


@dataclass(frozen=True, slots=True, kw_only=True)
class Usage:
    """`input_tokens` includes the cached ones, and `output_tokens` the reasoning."""

    input_tokens: int
    output_tokens: int
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class Call:
    """A row of the ledger. `model` is the one asked for, as PROVIDER:MODEL."""

    model: str | None
    answered_by: str | None = None
    usage: Usage | None = None
    cost_usd: float | None = None
    abandoned: bool = False
    """Sent and cut off before the reply: the provider may bill it, but reported nothing."""


def split_model(model: str) -> tuple[str, str]:
    """PROVIDER:MODEL as its two parts. A model's own name may hold colons."""
    provider, _, name = model.partition(":")
    return provider, name
