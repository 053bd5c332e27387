"""Tools and their replies, in MCP's terms."""

import base64
import contextlib
import enum

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.values import Json, canonical, dig, json_or_text, to_json

_LINK_FIELDS = ("uri", "name", "title", "description", "mimeType", "size")


class ReplySource(enum.Enum):
    """Where the reply to a tool call came from. Only `TOOL` means that the tool, or its recording, answered."""

    TOOL = enum.auto()
    DRY_RUN = enum.auto()
    NO_SUCH_TOOL = enum.auto()
    MISSED = enum.auto()
    OTHER_DIALECT = enum.auto()
    """The query is valid for the slice's own server, and the database that stands in for it could not run it."""


@immutable
class Tool:
    """A tool that an agent can call. `schema` describes its arguments."""

    name: str
    description: str
    schema: Json


def object_schema(schema: Json) -> Json:
    """Returns a tool's schema with `type` and `properties`. Model APIs require both, and servers often omit them."""
    given = schema if isinstance(schema, dict) else {}
    return given | {"type": "object", "properties": given.get("properties") or {}}


@immutable(kw_only=True)
class ToolReply:
    """What a tool call returned."""

    content: list[Json]
    """MCP's content blocks, as they are on the wire."""
    structured: Json = None
    is_error: bool = False
    kind: ReplySource = ReplySource.TOOL

    @classmethod
    def of(cls, text: str) -> "ToolReply":
        return cls(content=[{"type": "text", "text": text}])

    @classmethod
    def error(cls, text: str) -> "ToolReply":
        return cls(content=[{"type": "text", "text": text}], is_error=True)

    @property
    def text(self) -> str:
        """The reply as a model gets it: each block, and then the structured content unless the blocks repeat it."""
        shown = [_block_text(block) for block in self.content]
        if self.structured is not None and not _is_repeated(self.structured, self.content):
            shown.append(to_json(self.structured))
        return "\n".join(shown)


def _block_text(block: Json) -> str:
    """Returns a content block as text. A block with no text, such as an image, becomes a short note."""
    if "text" in block:
        return str(block["text"])
    if block["type"] == "resource_link":
        about = {field: block[field] for field in _LINK_FIELDS if field in block}
        return f"[Resource link: {to_json(about)}]"
    if block["type"] == "resource":
        uri, text = dig(block, "resource", "uri"), _embedded_text(block)
        return f"[Resource {uri} left out: it is not text]" if text is None else f"[Resource {uri}]\n{text}"
    return f"[{block['type']} left out]"


def _embedded_text(block: Json) -> str | None:
    """Returns the text of an embedded resource. Some servers send a text file as a blob."""
    resource = block.get("resource") or {}
    media_type = str(resource.get("mimeType")).partition(";")[0].strip()
    if "blob" in resource and (media_type.startswith("text/") or media_type.endswith(("json", "/xml", "yaml"))):
        with contextlib.suppress(ValueError):
            return base64.b64decode(resource["blob"]).decode()
    text: str | None = resource.get("text")
    return text


def _is_repeated(structured: Json, content: list[Json]) -> bool:
    """Whether the blocks already hold the structured content, as the MCP specification recommends."""
    texts = [text for block in content if (text := block.get("text", _embedded_text(block))) is not None]
    if not texts:
        return False
    # Servers wrap a non-object value as {"result": ...} or {"content": ...}, and send a list as one block per item.
    values = [structured]
    if isinstance(structured, dict) and list(structured) in (["result"], ["content"]):
        values += structured.values()
    for value in values:
        if any(_text_equals(text, value) for text in texts):
            return True
        if isinstance(value, list) and len(value) == len(texts) and all(map(_text_equals, texts, value)):
            return True
    return canonical(values[-1]) == canonical(content)


def _text_equals(text: str, value: Json) -> bool:
    return text == value or canonical(json_or_text(text)) == canonical(value)
