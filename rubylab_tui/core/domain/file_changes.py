"""The files that an agent changed in its folder."""

from rubylab_tui.core.domain.immutable import immutable

_GENERATED_FOLDERS = frozenset({".git", "node_modules", ".venv", ".pytest_cache", ".mypy_cache", ".ruff_cache"})


@immutable(kw_only=True)
class FileChange:
    """A file that the agent changed in its folder.

    `change` is "added", "changed" or "removed". If the `text` is not kept, `note` says why.
    """

    path: str
    change: str
    text: str | None = None
    diff: str = ""
    note: str = ""

    @property
    def is_count(self) -> bool:
        """Whether this is not a file, but the entry that counts the files that were not kept."""
        return self.change == "more"

    @property
    def is_generated(self) -> bool:
        return is_generated(self.path)


def is_generated(path: str) -> bool:
    """Whether a file is in a folder that tools fill, such as `node_modules`."""
    return not _GENERATED_FOLDERS.isdisjoint(path.split("/"))
