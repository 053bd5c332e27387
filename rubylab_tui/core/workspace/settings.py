"""Reads rubylab.toml, which holds the providers, the models' prices and families, and the cluster."""

import re
from dataclasses import replace
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeFloat, PositiveFloat

from rubylab_tui.core.domain.agent import MAX_CONCURRENCY
from rubylab_tui.core.domain.errors import RubyLabError, suggest
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.provider import (
    CHAT_API,
    MESSAGES_API,
    RESPONSES_API,
    Dialect,
    Price,
    Provider,
    StructuredOutput,
    is_web_address,
    split_model,
)
from rubylab_tui.core.domain.templates import placeholders_in
from rubylab_tui.core.providers.apis import MODEL_APIS
from rubylab_tui.core.workspace.config import Config, Place, check_toml, toml_place
from rubylab_tui.core.workspace.root import SETTINGS_FILE, Workspace

DEFAULT_STUCK_AFTER = 300.0
BUILT_IN = {
    name: Provider(
        name=name,
        base_url=address,
        api=api,
        api_key_env=key,
        dialect=Dialect(name) if name in list(Dialect) else Dialect.OTHER,
    )
    for name, address, api, key in (
        ("openai", "https://api.openai.com/v1", RESPONSES_API, "OPENAI_API_KEY"),
        ("anthropic", "https://api.anthropic.com/v1", MESSAGES_API, "ANTHROPIC_API_KEY"),
        ("gemini", "https://generativelanguage.googleapis.com/v1beta/openai", CHAT_API, "GEMINI_API_KEY"),
        ("openrouter", "https://openrouter.ai/api/v1", CHAT_API, "OPENROUTER_API_KEY"),
        ("groq", "https://api.groq.com/openai/v1", CHAT_API, "GROQ_API_KEY"),
        ("mistral", "https://api.mistral.ai/v1", CHAT_API, "MISTRAL_API_KEY"),
        ("deepseek", "https://api.deepseek.com", CHAT_API, "DEEPSEEK_API_KEY"),
        ("xai", "https://api.x.ai/v1", RESPONSES_API, "XAI_API_KEY"),
        ("ollama", "http://localhost:11434/v1", CHAT_API, None),
        ("llamacpp", "http://127.0.0.1:8080/v1", CHAT_API, None),
        ("vllm", "http://localhost:8000/v1", CHAT_API, None),
    )
}
_AZURE_FIX = 'Add [providers.azure] to rubylab.toml, with base_url = "https://RESOURCE.openai.azure.com/openai/v1".'


def _web_address(text: str) -> str:
    if not is_web_address(text):
        raise ValueError("should be an address such as http://127.0.0.1:8080/v1")
    return text


def _api_name(text: str) -> str:
    if text not in MODEL_APIS:
        raise ValueError(f"should be one of {', '.join(MODEL_APIS.names())}, not '{text}'")
    return text


def _variable_name(text: str) -> str:
    if not text.isidentifier():
        raise ValueError("should be the name of a variable, such as LOCAL_KEY. The API key itself goes in .env")
    return text


def _headers(headers: dict[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
            raise ValueError(f"has '{name}', which is not the name of a header")
        if name.lower() in ("content-length", "transfer-encoding"):
            raise ValueError(f"cannot set {name}, which depends on the request")
        if not (value.isascii() and value.isprintable()):
            raise ValueError(f"should give {name} one line of ASCII text")
        if placeholders_in(value):
            raise ValueError(f"has a placeholder in {name}. A provider's headers take only ${{VARIABLE}}")
    return headers


def _command(words: object) -> object:
    if not (isinstance(words, list) and words and all(isinstance(word, str) for word in words)):
        raise ValueError('should be a program and its arguments, such as ["gcloud", "auth", "print-access-token"]')
    return tuple(words)


class _ProviderConfig(Config):
    api: Annotated[str, AfterValidator(_api_name)] | None = None
    dialect: Annotated[Dialect, Field(strict=False)] | None = None
    structured_output: Annotated[StructuredOutput, Field(strict=False)] | None = None
    base_url: Annotated[str, AfterValidator(_web_address)] | None = None
    api_key_env: Annotated[str, AfterValidator(_variable_name)] | None = None
    api_key_command: Annotated[tuple[str, ...], BeforeValidator(_command)] | None = None
    headers: Annotated[dict[str, str], AfterValidator(_headers)] | None = None
    concurrency: Annotated[int, Field(ge=1, le=MAX_CONCURRENCY)] | None = None
    requests_per_minute: PositiveFloat | None = None
    outage_seconds: NonNegativeFloat | None = None


class _PriceConfig(Config):
    input: NonNegativeFloat
    output: NonNegativeFloat
    cached_input: NonNegativeFloat | None = None
    cache_write: NonNegativeFloat | None = None
    web_search: NonNegativeFloat | None = None


class _ModelConfig(Config):
    family: str | None = None
    price: _PriceConfig | None = None
    tier_prices: dict[str, _PriceConfig] = Field(default_factory=dict)


class ClusterSettings(Config):
    """The `[cluster]` table: the scheduler's address, and the files for connecting to it over TLS."""

    address: str | None = None
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None


def _as_a_table(cluster: object) -> object:
    return {"address": cluster} if isinstance(cluster, str) else cluster


class _SettingsConfig(Config):
    cluster: Annotated[ClusterSettings, BeforeValidator(_as_a_table)] = Field(default_factory=ClusterSettings)
    stuck_after: PositiveFloat = DEFAULT_STUCK_AFTER
    providers: dict[str, _ProviderConfig] = Field(default_factory=dict)
    models: dict[str, _ModelConfig] = Field(default_factory=dict)


@immutable(kw_only=True)
class Settings:
    """The content of rubylab.toml, with the built-in providers added. It holds no API keys."""

    providers: dict[str, Provider]
    prices: dict[str, Price]
    families: dict[str, str]
    stuck_after: float
    """The seconds without a sign of life after which a trial counts as stuck."""
    cluster: ClusterSettings

    def provider_of(self, model: str, *, where: str) -> Provider:
        """Returns the provider of a PROVIDER:MODEL name. `where` is the file that an error should name."""
        name, _ = split_model(model)
        if name not in self.providers:
            fix = suggest(name, self.providers, otherwise=f"Or add [providers.{name}] to {SETTINGS_FILE}.")
            raise RubyLabError(
                f"there is no provider '{name}'", where=where, fix=_AZURE_FIX if name == "azure" else fix
            )
        return self.providers[name]


def load_settings(workspace: Workspace) -> Settings:
    return parse_settings(workspace.read(workspace.root / SETTINGS_FILE) or "")


def parse_settings(text: str) -> Settings:
    config = check_toml(_SettingsConfig, text, SETTINGS_FILE)

    def place(*location: str) -> str:
        return toml_place(text, SETTINGS_FILE, *location)

    own_providers = {name: _provider(name, given, place) for name, given in config.providers.items()}
    return Settings(
        providers=BUILT_IN | own_providers,
        prices=_prices(config.models, place),
        families={name: model.family for name, model in config.models.items() if model.family},
        stuck_after=config.stuck_after,
        cluster=config.cluster,
    )


def _provider(name: str, given: _ProviderConfig, place: Place) -> Provider:
    """Lays a `[providers.NAME]` table over the defaults for that name and address."""
    defaults = BUILT_IN.get(name)
    if given.base_url and (defaults is None or given.base_url.rstrip("/") != defaults.base_url):
        defaults = _defaults_at_address(name, given.base_url)
    if defaults is None:
        raise RubyLabError(
            f"the provider '{name}' has no base_url",
            where=place("providers", name),
            fix='Add one, such as base_url = "http://127.0.0.1:8080/v1".',
        )
    if given.api_key_command:
        if given.api_key_env:
            raise RubyLabError(
                f"the provider '{name}' has both api_key_env and api_key_command",
                where=place("providers", name, "api_key_command"),
                fix="Keep the one that gives its API key.",
            )
        defaults = replace(defaults, api_key_env=None)
    return replace(defaults, **given.model_dump(exclude_none=True))


def _prices(models: dict[str, _ModelConfig], place: Place) -> dict[str, Price]:
    prices = {}
    for name, model in models.items():
        tiers = {tier: Price(**price.model_dump()) for tier, price in model.tier_prices.items()}
        if model.price:
            prices[name] = Price(**model.price.model_dump(), tiers=tiers)
        elif tiers:
            where = place("models", name, "tier_prices")
            raise RubyLabError(f"'{name}' has tier_prices and no price", where=where, fix="Add its usual price too.")
    return prices


def _defaults_at_address(name: str, address: str) -> Provider:
    """Returns the defaults for a provider at an address that is not its built-in one.

    A built-in provider's API key is not inherited, because it must be sent only to that provider's own address.
    """
    host = urlsplit(address).hostname or ""
    if name in BUILT_IN:
        return replace(BUILT_IN[name], base_url=address, api_key_env=None)
    if name == "azure" or host.endswith(".azure.com"):
        is_azure = name == "azure" and address.startswith("https://") and host.endswith(".azure.com")
        # Current models refuse tools on Chat Completions, but Azure's older addresses lack the Responses API.
        is_older = re.search("/deployments/|/models/?$", urlsplit(address).path) is not None
        return Provider(
            name=name,
            base_url=address,
            api=CHAT_API if is_older else RESPONSES_API,
            dialect=Dialect.AZURE,
            api_key_env="AZURE_OPENAI_API_KEY" if is_azure else None,
        )
    # A custom provider on the same host as a built-in one gets that provider's dialect.
    hosted = (each for each in BUILT_IN.values() if each.api_key_env and urlsplit(each.base_url).hostname == host)
    return Provider(name=name, base_url=address, dialect=next((each.dialect for each in hosted), Dialect.OTHER))
