"""One OpenTelemetry span, with plain JSON values as its attributes."""

from dataclasses import field

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.values import Json


@immutable(kw_only=True)
class Span:
    """A piece of work that a program timed and described. Ids are hexadecimal, and times are Unix nanoseconds."""

    trace_id: str
    span_id: str
    parent_id: str = ""
    has_remote_parent: bool = False
    """Whether the parent belongs to another program."""
    name: str = ""
    start: int = 0
    end: int = 0
    attributes: dict[str, Json] = field(default_factory=dict)
    dropped_attributes: int = 0
    """How many attributes the program's SDK left out because the span had too many."""
    error: str | None = None
    """Why the work failed, or None if it did not."""
    scope: str = ""
    """The name of the library that wrote the span."""
    resource: dict[str, Json] = field(default_factory=dict)
    """The attributes of the whole program, such as `service.name`."""

    @property
    def seconds(self) -> float:
        return max(0, self.end - self.start) / 1e9

    def first(self, *names: str) -> Json:
        """Returns the value of the first of these attributes that the span has, or None."""
        return next((self.attributes[name] for name in names if self.attributes.get(name) not in (None, "")), None)

    def text(self, *names: str) -> str:
        """Like `first`, but returns text, which is empty if the span has none of the attributes."""
        value = self.first(*names)
        return "" if value is None else str(value)
