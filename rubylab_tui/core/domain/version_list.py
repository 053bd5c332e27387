"""The list of an agent's prompt versions, with their scores."""

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.prompt_versions import CURRENT, Prompt, no_such_version, number_in
from rubylab_tui.core.domain.run import Run


@immutable(kw_only=True)
class VersionEntry:
    """A version in the list. An agent's current prompt is listed even if it has no number yet."""

    number: int | None = None
    prompt: Prompt
    created_at: float | None = None
    """When the prompt was first run."""
    is_current: bool
    run: Run | None = None
    """The latest run of this version that covers the whole suite."""

    @property
    def name(self) -> str:
        return f"v{self.number}" if self.number else CURRENT


@immutable
class VersionList:
    """An agent's versions, newest first. Their scores are those on `suite`, which is None if the agent has none."""

    agent: str
    suite: str | None
    entries: list[VersionEntry]

    def find(self, name: str) -> VersionEntry:
        """Returns the version that a user named, such as "v2", "2" or "current"."""
        for entry in self.entries:
            if entry.is_current if name == CURRENT else entry.number and entry.number == number_in(name):
                return entry
        if name == CURRENT:
            raise RubyLabError(f"the agent {self.agent} cannot be read", fix="`rubylab doctor` says why.")
        raise no_such_version(self.agent, name, max((entry.number or 0 for entry in self.entries), default=0))

    def previous(self, entry: VersionEntry) -> VersionEntry | None:
        """Returns the version that was first run before this one."""
        older = self.entries[[each.name for each in self.entries].index(entry.name) + 1 :]
        return older[0] if older else None
