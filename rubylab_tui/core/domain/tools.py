"""Tools and their replies, in MCP's terms."""

import enum
from dataclasses import dataclass

from rubylab_tui.core.domain.values import Json, part, to_json


class Served(enum.Enum):
    REALLY = enum.auto()
    DRY_RUN = enum.auto()
    NO_SUCH_TOOL = enum.auto()
    MISSED = enum.auto()


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    description: str
    schema: Json


@dataclass(frozen=True, slots=True, kw_only=True)
class ToolReply:
    content: list[Json]
    """MCP's content blocks, as they are on the wire."""
    structured: Json = None
    is_error: bool = False
    kind: Served = Served.REALLY

    @classmethod
    def of(cls, text: str) -> "ToolReply":
        return cls(content=[{"type": "text", "text": text}])

    @classmethod
    def error(cls, text: str) -> "ToolReply":
        return cls(content=[{"type": "text", "text": text}], is_error=True)

    @property
    def text(self) -> str:
        """What a model is given. A block that is not text, such as an image, is only named."""
        if not self.content and self.structured is not None:
            return to_json(self.structured)
        return "\n".join(
            block["text"] if "text" in block else part(block, "resource", "text") or f"[{block['type']} left out]"
            for block in self.content
        )
