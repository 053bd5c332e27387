"""Reads what one span says about a model call or a tool call."""

import enum

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.provider import Usage
from rubylab_tui.core.domain.values import ABSENT, Json, dig
from rubylab_tui.core.spans.messages import SpanMessage, ToolUse, messages_of, parsed
from rubylab_tui.core.spans.span import Span


class SpanKind(enum.Enum):
    """What a span describes. The totals on an agent's span repeat its model calls, so that span is OTHER."""

    MODEL = enum.auto()
    EMBEDDING = enum.auto()
    TOOL = enum.auto()
    OTHER = enum.auto()


_KINDS = {
    "chat": SpanKind.MODEL,
    "text_completion": SpanKind.MODEL,
    "completion": SpanKind.MODEL,
    "generate_content": SpanKind.MODEL,
    "llm": SpanKind.MODEL,
    "embeddings": SpanKind.EMBEDDING,
    "embedding": SpanKind.EMBEDDING,
    "execute_tool": SpanKind.TOOL,
    "tool": SpanKind.TOOL,
}
_KIND = ("openinference.span.kind", "gen_ai.operation.name", "llm.request.type", "traceloop.span.kind")
_INPUT = ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt")
_OUTPUT = ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion")
_CACHED = (
    "gen_ai.usage.cache_read.input_tokens",
    "gen_ai.usage.cache_read_input_tokens",
    "gen_ai.usage.details.cache_read_tokens",
    "llm.token_count.prompt_details.cache_read",
)
_CACHE_WRITE = (
    "gen_ai.usage.cache_creation.input_tokens",
    "gen_ai.usage.cache_write.input_tokens",
    "gen_ai.usage.cache_creation_input_tokens",
    "gen_ai.usage.details.cache_write_tokens",
    "llm.token_count.prompt_details.cache_write",
)
_REASONING = (
    "gen_ai.usage.reasoning.output_tokens",
    "gen_ai.usage.reasoning_tokens",
    "gen_ai.usage.details.reasoning_tokens",
    "llm.token_count.completion_details.reasoning",
)
_MAX_TOKENS = 10**12


@immutable(kw_only=True)
class ModelCall:
    """One call to a model. A text is empty, and `usage` is None, if the span does not give it."""

    span: Span
    model: str = ""
    """The model that was requested, or else the one that answered."""
    answered_by: str = ""
    provider: str = ""
    response_id: str = ""
    input: tuple[SpanMessage, ...] = ()
    output: tuple[SpanMessage, ...] = ()
    usage: Usage | None = None
    is_embedding: bool = False

    @property
    def text(self) -> str:
        """The text of the model's reply."""
        return "\n".join(message.text for message in self.output if message.text)

    @property
    def requested_tools(self) -> list[ToolUse]:
        return [call for message in self.output for call in message.tool_calls]


def kind_of(span: Span) -> SpanKind:
    if name := span.text(*_KIND):
        return _KINDS.get(name.lower(), SpanKind.OTHER)
    # Older libraries name no operation, and a span with too many attributes may have lost it.
    if span.first("gen_ai.tool.name"):
        return SpanKind.TOOL
    is_model = span.first("gen_ai.request.model", "gen_ai.response.model", "llm.model_name", *_INPUT) is not None
    return SpanKind.MODEL if is_model else SpanKind.OTHER


def names_its_kind(span: Span) -> bool:
    return bool(span.text(*_KIND))


def conversation_of(span: Span) -> str:
    """Returns the id of the conversation that a span belongs to, or "" if it names none."""
    return span.text("gen_ai.conversation.id", "session.id")


def model_call(span: Span) -> ModelCall:
    """Reads a span whose kind is MODEL or EMBEDDING."""
    is_embedding = kind_of(span) is SpanKind.EMBEDDING
    answered_by = span.text("gen_ai.response.model", "llm.model_name", "embedding.model_name")
    # OpenInference has the requested model and the response's id only inside the request and the response.
    settings = parsed(span.first("llm.invocation_parameters", "embedding.invocation_parameters"))
    return ModelCall(
        span=span,
        model=span.text("gen_ai.request.model") or str(dig(settings, "model") or answered_by),
        answered_by=answered_by,
        provider=span.text("gen_ai.provider.name", "gen_ai.system", "llm.provider", "llm.system"),
        response_id=span.text("gen_ai.response.id") or str(dig(parsed(span.first("output.value")), "id") or ""),
        input=messages_of(span, "input"),
        output=messages_of(span, "output"),
        usage=_usage(span, is_embedding),
        is_embedding=is_embedding,
    )


def tool_use(span: Span) -> ToolUse:
    """Reads a span whose kind is TOOL."""
    result = span.first("gen_ai.tool.call.result", "tool_response", "output.value", "traceloop.entity.output")
    # LangChain records the whole message that holds the result.
    if dig(message := parsed(result), "type") == "tool" and dig(message, "data", "content") is not None:
        result = message["data"]["content"]
    return ToolUse(
        name=span.text("gen_ai.tool.name", "tool.name", "traceloop.entity.name")
        or span.name.removeprefix("execute_tool "),
        arguments=parsed(span.first("gen_ai.tool.call.arguments", "tool_arguments", "input.value")),
        id=span.text("gen_ai.tool.call.id", "tool.id", "tool_call.id"),
        result=ABSENT if result is None else parsed(result),
        error=span.error,
        span=span,
        start=span.start,
    )


def _usage(span: Span, is_embedding: bool) -> Usage | None:
    sent, received = _count(span.first(*_INPUT)), _count(span.first(*_OUTPUT))
    if is_embedding:
        received = received or 0
    if sent is None or received is None:
        return None
    cached, written, reasoning = (_count(span.first(*names)) or 0 for names in (_CACHED, _CACHE_WRITE, _REASONING))
    # Both sets of conventions count these inside the totals. A total that is smaller than its part has left it out.
    if cached + written > sent:
        sent += cached + written
    if reasoning > received:
        received += reasoning
    return Usage(
        input_tokens=sent,
        output_tokens=received,
        cached_tokens=cached,
        cache_write_tokens=written,
        reasoning_tokens=reasoning,
    )


def _count(value: Json) -> int | None:
    """Reads a number of tokens, which some libraries write as a decimal or as text."""
    number = parsed(value)
    if isinstance(number, bool) or not isinstance(number, int | float) or not 0 <= number < _MAX_TOKENS:
        return None
    return int(number)
