"""Reads the messages of a model call from its span's attributes."""

from typing import Literal

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.values import ABSENT, Json, as_text, json_or_text, objects
from rubylab_tui.core.spans.span import Span

_ROLES = {"human": "user", "ai": "assistant", "model": "assistant", "developer": "system", "function": "tool"}


@immutable(kw_only=True)
class ToolUse:
    """A call to a tool. `result` is ABSENT if no span shows it, and `span` is None if the tool wrote no span."""

    name: str
    arguments: Json = None
    id: str = ""
    result: Json = ABSENT
    error: str | None = None
    span: Span | None = None
    start: int = 0
    """When the tool's span began, or else when the reply that requested the call ended, in Unix nanoseconds."""


@immutable(kw_only=True)
class SpanMessage:
    """One message to or from a model. Its `role` is "system", "user", "assistant" or "tool"."""

    role: str
    text: str = ""
    reasoning: str = ""
    tool_calls: tuple[ToolUse, ...] = ()
    tool_call_id: str = ""
    """In a tool's message, the id of the call that it answers."""
    left_out: tuple[str, ...] = ()
    """The types of the parts that are not text, such as "image"."""
    files: tuple[str, ...] = ()
    """The content of each of those parts, in base64 or as a `data:` address. It is "" if the span lacks it."""


def messages_of(span: Span, side: Literal["input", "output"]) -> tuple[SpanMessage, ...]:
    """Returns what a model was sent, with the system prompt first, or what it replied."""
    found = [each for message in _parsed_list(span.first(f"gen_ai.{side}.messages")) for each in _from_parts(message)]
    if not found:
        found = [
            _from_fields(_without(fields, "message.")) for fields in _numbered(span.attributes, f"llm.{side}_messages.")
        ]
    if not found:
        # These are the names that `gen_ai.input.messages` and `gen_ai.output.messages` replaced.
        prefix = "gen_ai.prompt." if side == "input" else "gen_ai.completion."
        found = [_from_fields(fields) for fields in _numbered(span.attributes, prefix)]
    if side == "input" and (instructions := span.first("gen_ai.system_instructions")):
        parts = _parsed_list(instructions) or [{"type": "text", "content": instructions}]
        found = _from_parts({"role": "system", "parts": parts}) + found
    return tuple(found)


def parsed(value: Json) -> Json:
    """Returns the value that a text holds as JSON. Any other text or value is returned as it is."""
    return json_or_text(value) if isinstance(value, str) else value


def _parsed_list(value: Json) -> list[dict[str, Json]]:
    return objects(parsed(value))


def _role(name: Json) -> str:
    role = str(name or "assistant").lower()
    return _ROLES.get(role, role)


def _from_parts(message: dict[str, Json]) -> list[SpanMessage]:
    """Reads a message in the GenAI conventions. Each tool result in it becomes a message of its own."""
    parts = objects(message, "parts") or [{"type": "text", "content": message.get("content")}]
    texts: list[str] = []
    reasoning: list[str] = []
    results, calls, left_out, files = [], [], [], []
    for part in parts:
        kind, call_id = part.get("type"), str(part.get("id") or "")
        if kind == "tool_call_response":
            result = part.get("response", part.get("result"))
            results.append(
                SpanMessage(role="tool", text="" if result is None else as_text(result), tool_call_id=call_id)
            )
        elif kind == "tool_call":
            calls.append(ToolUse(name=str(part.get("name") or ""), arguments=parsed(part.get("arguments")), id=call_id))
        elif kind not in ("text", "reasoning", "thinking"):
            left_out.append(str(kind))
            files.append(_inline(part.get("content"), part.get("uri") or part.get("url")))
        elif content := part.get("content"):
            (texts if kind == "text" else reasoning).append(as_text(content))
    if len(results) == len(parts):
        return results
    rest = SpanMessage(
        role=_role(message.get("role")),
        text="\n".join(texts),
        reasoning="\n".join(reasoning),
        tool_calls=tuple(calls),
        left_out=tuple(left_out),
        files=tuple(files),
    )
    return [*results, rest]


def _inline(content: Json, address: Json) -> str:
    """Returns a file's content if the span holds it. A file that the span only links to is never fetched."""
    if isinstance(content, str):
        return content
    return address if isinstance(address, str) and address.startswith("data:") else ""


def _from_fields(fields: dict[str, Json]) -> SpanMessage:
    """Reads a message that is spread over many attributes, as in OpenInference."""
    texts = [as_text(fields["content"])] if fields.get("content") else []
    reasoning: list[str] = []
    left_out, files = [], []
    for numbered in _numbered(fields, "contents."):
        part = _without(numbered, "message_content.")
        if part.get("text"):
            (reasoning if part.get("type") == "reasoning" else texts).append(as_text(part["text"]))
        elif part.get("type") not in ("text", "reasoning", "tool_use"):
            left_out.append(str(part.get("type")))
            files.append(_inline(None, part.get("image.image.url")))
    calls = [_without(_without(each, "tool_call."), "function.") for each in _numbered(fields, "tool_calls.")]
    return SpanMessage(
        role="tool" if fields.get("tool_call_id") else _role(fields.get("role")),
        text="\n".join(texts),
        reasoning="\n".join(reasoning),
        tool_calls=tuple(
            ToolUse(
                name=str(call.get("name") or ""), arguments=parsed(call.get("arguments")), id=str(call.get("id") or "")
            )
            for call in calls
        ),
        tool_call_id=str(fields.get("tool_call_id") or ""),
        left_out=tuple(left_out),
        files=tuple(files),
    )


def _numbered(attributes: dict[str, Json], prefix: str) -> list[dict[str, Json]]:
    """Groups the attributes named PREFIX + N.FIELD by their number N, and returns each group's fields in order."""
    groups: dict[int, dict[str, Json]] = {}
    for name, value in attributes.items():
        if name.startswith(prefix):
            number, _, field = name[len(prefix) :].partition(".")
            if number.isdecimal() and len(number) < 10:
                groups.setdefault(int(number), {})[field] = value
    return [groups[number] for number in sorted(groups)]


def _without(fields: dict[str, Json], prefix: str) -> dict[str, Json]:
    return {name.removeprefix(prefix): value for name, value in fields.items()}
