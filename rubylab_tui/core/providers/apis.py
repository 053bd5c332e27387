"""The model APIs that RubyLab speaks."""

from collections.abc import Callable

from rubylab_tui.core.domain.agent import Agent
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.provider import Api, Provider
from rubylab_tui.core.providers.base import ModelApi
from rubylab_tui.core.providers.openai_chat import OpenAiChat

_APIS: dict[Api, Callable[[Agent], ModelApi]] = {Api.OPENAI_CHAT: OpenAiChat}


def speaks(provider: Provider) -> bool:
    return provider.api in _APIS


def api_of(provider: Provider) -> Callable[[Agent], ModelApi]:
    if not speaks(provider):
        raise RubyLabError(
            f"the provider '{provider.name}' uses the {provider.api} API, which RubyLab does not speak",
            fix="Reach the model through a Chat Completions server, such as openrouter.",
        )
    return _APIS[provider.api]
