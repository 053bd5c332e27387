"""The interface of a model API, and the values that pass through it."""

import abc
import copy
from collections.abc import Sequence
from dataclasses import field, replace
from typing import ClassVar, Self

from rubylab_tui.core.domain import schema as schemas
from rubylab_tui.core.domain.attachments import Attachment
from rubylab_tui.core.domain.attempt import Reason
from rubylab_tui.core.domain.dialogue import Message, messages_json
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.provider import Dialect, Provider, Usage
from rubylab_tui.core.domain.tools import Tool
from rubylab_tui.core.domain.values import Json, dig


@immutable(kw_only=True)
class ModelSettings:
    """The settings that every request to one model shares. `model` is written PROVIDER:MODEL."""

    model: str
    system: str = ""
    schema: Json = None
    effort: str | None = None
    max_tokens: int | None = None
    params: dict[str, Json] = field(default_factory=dict)

    @property
    def is_prose(self) -> bool:
        """Whether the answer is free text. A string with a fixed set of allowed values does not count."""
        return schemas.is_text(self.schema) and not schemas.choices(self.schema, self.schema)


@immutable
class ToolRequest:
    """A tool call that a model asks for. If the model's arguments are not valid JSON, they are kept as text."""

    id: str
    name: str
    arguments: Json


@immutable
class ToolResult:
    """What a tool returned for one request, to be sent back to the model."""

    tool_request: ToolRequest
    text: str
    is_error: bool

    @property
    def marked_text(self) -> str:
        """The text for an API that has no field to say that a tool failed."""
        return f"Error: {self.text}" if self.is_error else self.text


@immutable(kw_only=True)
class Reply:
    """A model's reply, in the same form for every API."""

    text: str
    items: list[Json]
    """The reply in the API's own format, to be added to the conversation in the next request."""
    reasoning: str = ""
    tool_requests: tuple[ToolRequest, ...] = ()
    problem: Reason | None = None
    """Why the text is not an answer, such as a refusal."""
    paused: bool = False
    """The model has not finished its turn, and goes on when it is called again."""


class ModelApi(abc.ABC):
    """Writes one API's requests and reads its replies. It sends nothing itself.

    To add an API, subclass this in a new file and add a line to `MODEL_APIS` in `apis.py`.
    """

    path: ClassVar[str]
    """Where requests are posted, below the provider's `base_url`."""
    conversation_field: ClassVar[str]
    """The request's field that lists the conversation."""
    reply_field: ClassVar[str]
    """The name of a list that only this API's replies have. It is used to detect a wrong `api` setting."""
    text_part_type: ClassVar[str] = "text"
    """The `type` of the text in a user's message that has several parts."""
    sdk_prefix: ClassVar[str] = "OPENAI"
    """The maker's SDK reads the variables PREFIX_BASE_URL and PREFIX_API_KEY."""
    sdk_adds_version: ClassVar[bool] = False
    """Whether that SDK adds `/v1` to the address by itself."""
    model_list_query: ClassVar[dict[str, int]] = {}
    """The query parameters of the request that lists the provider's models."""

    def __init__(self, settings: ModelSettings, provider: Provider) -> None:
        """Raises `RubyLabError` if the settings hold something that this API would refuse or ignore."""
        self.settings = settings
        self.provider = provider
        self.headers: dict[str, str] = {}
        """The headers that these settings need, besides `auth_headers`."""
        self.takes_schema_with_tools = True
        """If this is false, tools are offered without the schema, and the schema is sent in a last request."""

    def with_system(self, system: str) -> Self:
        """Returns a copy with another system prompt, which `request` has to read from `settings` each time.

        A prompt may differ for every case, and preparing the schema again each time would be slow.
        """
        changed = copy.copy(self)
        changed.settings = replace(self.settings, system=system)
        return changed

    @staticmethod
    def auth_headers(provider: Provider, api_key: str | None) -> dict[str, str]:
        """Returns the headers that every request to the provider needs."""
        if not api_key:
            return {}
        # Azure reads its own keys from this header. An access token, which is what a command prints, is a bearer token.
        if provider.dialect is Dialect.AZURE and not provider.api_key_command:
            return {"api-key": api_key}
        return {"Authorization": f"Bearer {api_key}"}

    def items(self, messages: Sequence[Message]) -> list[Json]:
        """Returns messages as items of the conversation. `RequestEncoder` puts in the attachments' contents."""
        items = messages_json(messages)
        for item, message in zip(items, messages, strict=True):
            if message.attachments:
                # Anthropic advises images before the text, and refuses a text part that is blank.
                item["content"] = [self.attachment_part(each) for each in message.attachments]
                if message.content.strip():
                    item["content"].append({"type": self.text_part_type, "text": message.content})
        return items

    def attachment_part(self, attachment: Attachment) -> Json:
        """Returns an attachment as a part of a user's message, with its `reference` where its base64 belongs."""
        raise RubyLabError(f"the API '{self.provider.api}' cannot be sent attachments")

    @abc.abstractmethod
    def results(self, tool_results: Sequence[ToolResult]) -> list[Json]:
        """Returns the results of a reply's tool calls as items of the conversation."""

    @abc.abstractmethod
    def request(self, items: Sequence[Json], tools: Sequence[Tool], *, with_schema: bool) -> dict[str, Json]:
        """Returns the body of a request."""

    @abc.abstractmethod
    def reply(self, body: Json) -> Reply:
        """Reads a response's body. Raises `ProviderError` if it holds no reply."""

    def restore(self, value: Json) -> tuple[Json, tuple[str, ...]]:
        """Undoes the rewrite of the schema in an answer.

        Returns the answer in the terms of the user's schema, and pointers to the optional fields that were made null.
        """
        return value, ()

    @staticmethod
    @abc.abstractmethod
    def usage(body: Json) -> Usage | None:
        """Reads the token counts in a response's body, which may have them even if it holds no reply."""

    @staticmethod
    @abc.abstractmethod
    def join_stream(events: Sequence[dict[str, Json]]) -> Json:
        """Puts the events of a streamed reply together, as the body that it would have had without streaming."""

    @staticmethod
    def usage_options(request: dict[str, Json], provider: Provider) -> dict[str, Json]:
        """Returns what must be added to a program's own request for its reply to report token counts."""
        return {}


def merged(ours: dict[str, Json], params: dict[str, Json]) -> dict[str, Json]:
    """Adds the user's params to a request's settings.

    The params take precedence. If both have an object of the same name, such as `reasoning`, its fields are merged.
    """
    result = ours | params
    for name, value in params.items():
        if isinstance(value, dict) and isinstance(ours.get(name), dict):
            result[name] = ours[name] | value
    return result


def joined(*paragraphs: str) -> str:
    """Joins the paragraphs that are not empty."""
    return "\n\n".join(filter(None, paragraphs))


def tokens(usage: Json, *path: str) -> int:
    """Returns the token count at a path in a reply, or 0 if the count is missing or implausible."""
    number = dig(usage, *path)
    return number if isinstance(number, int) and 0 < number < 2**40 else 0


def text_of(content: Json, kind: str = "text", key: str = "text") -> str:
    """Returns a message's text.

    `content` is a string or a list of parts. For a list, this joins the field `key` of each part whose type is `kind`.
    """
    if isinstance(content, list):
        return "".join(text_of(part.get(key)) for part in content if dig(part, "type") == kind)
    return content if isinstance(content, str) else ""
