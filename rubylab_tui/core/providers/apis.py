"""The model APIs that RubyLab speaks."""

from rubylab_tui.core.domain.provider import Api, Dialect, Provider
from rubylab_tui.core.providers.anthropic import VERSION, AnthropicMessages
from rubylab_tui.core.providers.openai_chat import OpenAiChat
from rubylab_tui.core.providers.openai_responses import OpenAiResponses

APIS: dict[Api, type[OpenAiChat | OpenAiResponses | AnthropicMessages]] = {
    Api.OPENAI_CHAT: OpenAiChat,
    Api.OPENAI_RESPONSES: OpenAiResponses,
    Api.ANTHROPIC: AnthropicMessages,
}


def headers_for(provider: Provider) -> dict[str, str]:
    """Its key, in the header that it reads, and whatever else every request to it needs."""
    if provider.api is Api.ANTHROPIC:
        return {"anthropic-version": VERSION} | ({"x-api-key": provider.key} if provider.key else {})
    if not provider.key:
        return {}
    return (
        {"api-key": provider.key} if provider.dialect is Dialect.AZURE else {"Authorization": f"Bearer {provider.key}"}
    )
