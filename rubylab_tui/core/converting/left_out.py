"""The parts of a config that have no faithful equivalent."""

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable


@immutable(kw_only=True)
class LeftOut:
    """One part of the config that was not converted."""

    part: str
    """The kind of part: `test`, `prompt`, `provider` or `config`."""
    name: str
    type: str
    """The type of the assertion that stopped it, or else the setting that did."""
    reason: str


class NotConvertibleError(RubyLabError):
    """Says why a part cannot be converted. `kind` is the assertion's type or the setting, if the raiser knows it."""

    def __init__(self, reason: str, kind: str = "") -> None:
        super().__init__(reason)
        self.kind = kind

    def left_out(self, part: str, name: str, kind: str) -> LeftOut:
        """Returns the entry for the list. `kind` is used if the error has none of its own."""
        return LeftOut(part=part, name=name, type=self.kind or kind, reason=self.problem)
