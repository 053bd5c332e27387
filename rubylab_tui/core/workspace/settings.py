"""rubylab.toml: providers and the prices of models."""

from dataclasses import dataclass, replace
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveFloat

from rubylab_tui.core.domain.errors import RubyLabError, suggest
from rubylab_tui.core.domain.provider import Api, Price, Provider, split_model
from rubylab_tui.core.workspace.forms import Form, check_toml, toml_place
from rubylab_tui.core.workspace.root import SETTINGS_FILE, Workspace

DEFAULT_STUCK_AFTER = 300.0
BUILT_IN = {
    provider.name: provider
    for provider in (
        Provider(name="openai", base_url="https://api.openai.com/v1", api_key_env="OPENAI_API_KEY"),
        Provider(
            name="anthropic",
            api=Api.ANTHROPIC,
            base_url="https://api.anthropic.com/v1",
            api_key_env="ANTHROPIC_API_KEY",
        ),
        Provider(
            name="gemini",
            base_url="https://generativelanguage.googleapis.com/v1beta/openai",
            api_key_env="GEMINI_API_KEY",
        ),
        Provider(name="openrouter", base_url="https://openrouter.ai/api/v1", api_key_env="OPENROUTER_API_KEY"),
        Provider(name="ollama", base_url="http://localhost:11434/v1"),
        Provider(name="llamacpp", base_url="http://127.0.0.1:8080/v1"),
    )
}


def _web_address(text: str) -> str:
    try:
        url = urlsplit(text)
        if url.scheme in ("http", "https") and url.hostname and url.port != 0 and text.isprintable():
            return text
    except ValueError:
        pass
    raise ValueError("should be an address such as http://127.0.0.1:8080/v1")


def _variable_name(text: str) -> str:
    if not text.isidentifier():
        raise ValueError("should be the name of a variable, such as LOCAL_KEY. The key itself goes in .env")
    return text


class _ProviderForm(Form):
    api: Annotated[Api, Field(strict=False)] | None = None
    base_url: Annotated[str, AfterValidator(_web_address)] | None = None
    api_key_env: Annotated[str, AfterValidator(_variable_name)] | None = None
    requests_per_minute: PositiveFloat | None = None


class _PriceForm(Form):
    input: NonNegativeFloat
    output: NonNegativeFloat
    cached_input: NonNegativeFloat | None = None


class _ModelForm(Form):
    family: str | None = None
    price: _PriceForm | None = None


class _SettingsForm(Form):
    stuck_after: PositiveFloat = DEFAULT_STUCK_AFTER
    providers: dict[str, _ProviderForm] = Field(default_factory=dict)
    models: dict[str, _ModelForm] = Field(default_factory=dict)


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    providers: dict[str, Provider]
    prices: dict[str, Price]
    stuck_after: float

    def provider_of(self, model: str, *, where: str) -> Provider:
        name, _ = split_model(model)
        if name not in self.providers:
            fix = suggest(name, self.providers, otherwise=f"Or add [providers.{name}] to {SETTINGS_FILE}.")
            raise RubyLabError(f"there is no provider '{name}'", where=where, fix=fix)
        return self.providers[name]


def load_settings(workspace: Workspace) -> Settings:
    return parse_settings(workspace.read(workspace.root / SETTINGS_FILE) or "")


def parse_settings(text: str) -> Settings:
    form = check_toml(_SettingsForm, text, SETTINGS_FILE)
    providers = dict(BUILT_IN)
    for name, given in form.providers.items():
        usual = BUILT_IN.get(name)
        if given.base_url and (usual is None or given.base_url.rstrip("/") != usual.base_url):
            # A key goes only to the provider it is named for, so another address inherits none.
            usual = Provider(name=name, base_url=given.base_url, api=usual.api if usual else Api.OPENAI_CHAT)
        if usual is None:
            raise RubyLabError(
                f"the provider '{name}' has no base_url",
                where=toml_place(text, SETTINGS_FILE, "providers", name),
                fix='Add one, such as base_url = "http://127.0.0.1:8080/v1".',
            )
        providers[name] = replace(usual, **given.model_dump(exclude_none=True))
    prices = {name: Price(**model.price.model_dump()) for name, model in form.models.items() if model.price}
    return Settings(providers=providers, prices=prices, stuck_after=form.stuck_after)
