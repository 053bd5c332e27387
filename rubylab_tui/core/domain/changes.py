"""How a setting differs between two states of an agent, and what adopting a run did to an agent."""

from collections.abc import Iterable
from dataclasses import field

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.undo import Undo


@immutable
class Change:
    """A setting's value before and after, as text. If the values are not known, `note` says what changed."""

    name: str
    before: str = ""
    after: str = ""
    note: str = ""

    @classmethod
    def of_code(cls, files: Iterable[str]) -> "Change":
        return cls("code", note="\n".join(f"{file} changed" for file in files))


@immutable(kw_only=True)
class Adoption:
    """The outcome of adopting a run, or of restoring a prompt."""

    agent: str
    source: str
    """What was adopted or restored, such as "run 3" or "v2"."""
    run: int | None = None
    """The run that was adopted. It is None for a restore."""
    search: int | None = None
    """The search whose best candidate was applied."""
    suite: str | None = None
    """The adopted run's suite, if it is one of the agent's own."""
    version: int | None = None
    """The number of the agent's prompt afterwards."""
    changes: list[Change] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    """The files that were written."""
    notes: list[str] = field(default_factory=list)
    remaining: list[Change] = field(default_factory=list)
    """How the agent still differs from the adopted run's."""
    undo: Undo | None = None
    """None if nothing had to change."""
