"""Providers of models, and the cost of calls to them."""

import enum
from dataclasses import field
from pathlib import Path
from urllib.parse import urlsplit

from rubylab_tui.core.domain.immutable import immutable

USD_PER_CREDIT = 0.001
DEFAULT_MODEL = "openai:gpt-6-luna"
"""The model of a new agent, and of every example in the screens."""
DEFAULT_OUTAGE_SECONDS = 120.0


def credits_of(cost_usd: float | None) -> float | None:
    """Converts USD to credits. An unknown cost stays unknown."""
    return None if cost_usd is None else round(cost_usd / USD_PER_CREDIT, 9)


CHAT_API = "openai-chat"
RESPONSES_API = "openai-responses"
MESSAGES_API = "anthropic"


class Dialect(enum.StrEnum):
    """Which vendor's variant of an API a server follows. Servers with the same API differ in what they accept."""

    OPENAI = "openai"
    AZURE = "azure"
    GEMINI = "gemini"
    OPENROUTER = "openrouter"
    GROQ = "groq"
    MISTRAL = "mistral"
    DEEPSEEK = "deepseek"
    XAI = "xai"
    OLLAMA = "ollama"
    VLLM = "vllm"
    LLAMACPP = "llamacpp"
    OTHER = "other"


class StructuredOutput(enum.StrEnum):
    """How much support a server has for making an answer match a schema."""

    SCHEMA = "schema"
    """The server accepts a JSON Schema."""
    JSON = "json"
    """The server has only a JSON mode, so the schema goes into the prompt."""
    PROMPT = "prompt"
    """The server has no option for the format, so the schema goes into the prompt."""


class Role(enum.StrEnum):
    """Who made a call: the agent under test, a simulated user, a judge, or the model that rewrites a prompt."""

    AGENT = "agent"
    USER = "user"
    JUDGE = "judge"
    REWRITER = "rewriter"


@immutable(kw_only=True)
class Price:
    """A model's prices, in USD per million tokens."""

    input: float
    output: float
    cached_input: float | None = None
    cache_write: float | None = None
    web_search: float | None = None
    """USD per search."""
    tiers: dict[str, "Price"] = field(default_factory=dict)
    """The prices in each service tier other than the usual one."""


@immutable(kw_only=True)
class KeyCommand:
    """A command that prints an API key, with its working directory and environment variables."""

    words: tuple[str, ...]
    folder: Path
    variables: dict[str, str] = field(repr=False)


@immutable(kw_only=True)
class Provider:
    """A server that runs models, as rubylab.toml or the built-in list describes it."""

    name: str
    base_url: str = field(repr=False)
    api: str = CHAT_API
    dialect: Dialect = Dialect.OTHER
    structured_output: StructuredOutput | None = None
    """None means the dialect's default."""
    api_key_env: str | None = None
    api_key_command: tuple[str, ...] = ()
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    """Sent with every request. Each `${VARIABLE}` in them is filled in when the API key is loaded."""
    concurrency: int | None = None
    """How many calls the server answers at once, if rubylab.toml says so."""
    requests_per_minute: float | None = None
    outage_seconds: float = DEFAULT_OUTAGE_SECONDS
    """How long calls keep trying while the provider is down. With 0, no call is tried again."""
    key: str | None = field(default=None, repr=False)
    key_command: KeyCommand | None = None
    """`api_key_command`, ready to run. Like `key`, it is set only on a provider that is about to be called."""

    @property
    def address(self) -> str:
        """The base URL without the parts that can hold a secret."""
        return shown_address(self.base_url)

    @property
    def calls_at_once(self) -> int | None:
        """How many calls the server answers at once, if that is known. More trials would only time its queue."""
        return self.concurrency or (1 if self.dialect in (Dialect.OLLAMA, Dialect.LLAMACPP) else None)


@immutable(kw_only=True)
class Usage:
    """The tokens of one call. `input_tokens` includes the cached ones, and `output_tokens` includes the reasoning."""

    input_tokens: int
    output_tokens: int
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    hour_cache_write_tokens: int = 0
    """How many of the `cache_write_tokens` are kept for an hour, at a higher price."""


@immutable(kw_only=True)
class Extras:
    """What changes the price of a call besides its tokens."""

    tier: str = ""
    """The service tier, such as "flex". It is empty for the standard tier."""
    is_fast: bool = False
    """Whether the provider reported its "fast" speed, which has its own prices."""
    region: str = ""
    """The region that the call was restricted to, if that is not the default."""
    web_searches: int = 0
    has_unpriced_parts: bool = False
    """Whether the call used something that RubyLab cannot price, such as a provider's built-in tool."""


@immutable(kw_only=True)
class Call:
    """One paid call. `model` is the model that was requested, as PROVIDER:MODEL.

    Each call becomes a row of the ledger, which is the store's `calls` table.
    """

    model: str | None
    answered_by: str | None = None
    """The model that the provider's reply names."""
    usage: Usage | None = None
    extras: Extras | None = None
    cost_usd: float | None = None
    abandoned: bool = False
    """The call was cut off before its reply. The provider may bill it, but reported no tokens."""
    role: Role = Role.AGENT
    stage: str = ""


def is_web_address(text: str) -> bool:
    try:
        url = urlsplit(text)
        return url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0 and text.isprintable()
    except ValueError:
        return False


def shown_address(address: str) -> str:
    """Returns a URL without its login and its query, which can hold secrets."""
    url = urlsplit(address)
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path.rstrip('/')}" if url.netloc else ""


def split_model(model: str) -> tuple[str, str]:
    """Splits PROVIDER:MODEL into its two parts. The model's own name may hold colons."""
    provider, _, name = model.partition(":")
    return provider, name
