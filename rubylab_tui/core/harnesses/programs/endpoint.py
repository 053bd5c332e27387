"""Decides where a known program sends its calls, so that they reach only the provider that the agent names."""

import re
from collections.abc import Mapping
from dataclasses import field
from typing import TYPE_CHECKING

from rubylab_tui.core.domain.agent import Agent
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.programs import is_own_provider
from rubylab_tui.core.domain.provider import MESSAGES_API, RESPONSES_API, Dialect, Provider

if TYPE_CHECKING:
    from rubylab_tui.core.trial.gateway import Gateway

KEY_VARIABLE = "RUBYLAB_PROVIDER_KEY"
"""The variable that holds the API key. A program's settings name only this, so the key is in no file or trace."""

OPENROUTER_ADDRESS = "https://openrouter.ai/api/v1"

_PROGRAM_DEFAULTS = {
    "anthropic": ("https://api.anthropic.com/v1", "ANTHROPIC_API_KEY"),
    "openai": ("https://api.openai.com/v1", "OPENAI_API_KEY"),
    "gemini": ("https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY"),
    "openrouter": (OPENROUTER_ADDRESS, "OPENROUTER_API_KEY"),
}
"""For each provider, the `base_url` and the API key variable that the programs use by default."""
_DUMMY_KEY = "not-needed"
_API_NAMES = {MESSAGES_API: "Anthropic's Messages API", RESPONSES_API: "OpenAI's Responses API"}
_SERVE_MESSAGES_AND_RESPONSES = (Dialect.OPENROUTER, Dialect.DEEPSEEK, Dialect.OLLAMA, Dialect.VLLM, Dialect.LLAMACPP)
# The providers that serve each API, whatever their `api` setting says.
_ALSO_SERVED_BY = {
    MESSAGES_API: _SERVE_MESSAGES_AND_RESPONSES,
    RESPONSES_API: (*_SERVE_MESSAGES_AND_RESPONSES, Dialect.OPENAI, Dialect.GROQ, Dialect.XAI),
}


@immutable(kw_only=True)
class Endpoint:
    """The provider of an agent's model, as one start of a program reaches it."""

    provider: Provider
    gateway: "Gateway | None" = None
    key: str | None = field(default=None, repr=False)
    """The provider's API key, if the program calls it directly and may see the key."""

    def is_default_provider(self, agent: Agent) -> bool:
        """Tells whether this is the program's default provider and address, where the user's own login may be used."""
        if self.gateway or not is_own_provider(agent.options.get("program"), agent.model):
            return False
        return (self.provider.address, self.provider.api_key_env) == _PROGRAM_DEFAULTS[self.provider.name]

    @property
    def key_or_dummy(self) -> str:
        """The API key to give the program. It is never empty, or the program would send the user's own login."""
        return self.gateway.key if self.gateway else self.key or _DUMMY_KEY


def check_serves(agent: Agent, provider: Provider, api: str) -> None:
    """Refuses a provider that is known to lack the only API that the agent's program speaks."""
    # Many proxies and local servers have all three APIs. One that does not answers 404, which stops the run.
    is_unknown = provider.dialect is Dialect.OTHER and provider.api != MESSAGES_API
    if provider.api == api or is_unknown or provider.dialect in _ALSO_SERVED_BY[api]:
        return
    raise RubyLabError(
        f"{agent.options['program']} speaks only {_API_NAMES[api]},"
        f" and the provider '{provider.name}' does not serve it",
        where=agent.file,
        fix='Use program = "pi", or reach the model through openrouter. If the provider does serve that API, add it'
        f' to rubylab.toml under another name, with api = "{api}".',
    )


def check_needs_no_gateway(agent: Agent, provider: Provider) -> None:
    """Refuses a provider with settings that only the gateway can apply."""
    if provider.headers:
        raise needs_gateway(agent, provider, "it has headers")
    if provider.api_key_command:
        raise needs_gateway(agent, provider, "it has an api_key_command")
    if provider.base_url.rstrip("/") != provider.address:
        raise needs_gateway(agent, provider, "its base_url holds a login or a query")


def needs_gateway(agent: Agent, provider: Provider, reason: str) -> RubyLabError:
    """Returns the error for a provider that the program could reach only through the gateway."""
    return RubyLabError(
        f"{agent.options['program']} cannot call the provider '{provider.name}' by itself, because {reason}",
        where=agent.file,
        fix="Set gateway = true.",
    )


def without_version(agent: Agent, provider: Provider, address: str) -> str:
    """Returns the address for a client that adds `/v1` by itself, as Anthropic's SDK does."""
    if not address.endswith("/v1"):
        raise needs_gateway(agent, provider, "its base_url does not end in /v1")
    return address.removesuffix("/v1")


def emptied(variables: Mapping[str, str], names: str) -> dict[str, str]:
    """Returns an empty value for each variable whose name matches the pattern. The programs take that as unset."""
    return {name: "" for name in variables if re.fullmatch(names, name)}
