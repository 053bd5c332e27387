"""Finds and reads the files that an agent's file names, such as its prompt and its code."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.templates import IN_WORKSPACE
from rubylab_tui.core.workspace.root import Workspace


@immutable
class AgentFiles:
    """Resolves the paths in an agent's file, all of which are relative to the agents folder."""

    workspace: Workspace
    unsaved: Mapping[Path, str]
    """The text of files that are about to be written, which is used in place of what is on disk."""

    def path(self, relative: str | Path) -> Path:
        return self.workspace.root / "agents" / relative

    def label(self, relative: str | Path) -> str:
        """Returns the path as runs and messages show it, from the workspace's root."""
        return self.workspace.label(self.path(relative))

    def read(self, key: str, relative: str, where: str) -> str:
        """Returns the text of the file that the setting `key` names. Raises `RubyLabError` if there is none."""
        path = self.path(relative)
        content = self.unsaved.get(path, self.workspace.read(path))
        if content is None:
            raise RubyLabError(
                f"{key} names {self.label(relative)}, which does not exist",
                where=where,
                fix="Create it, or fix the path, which starts from the agents folder.",
            )
        return content

    def command(self, words: Sequence[str] | None) -> tuple[str, ...]:
        """Returns the command with each path to a file rewritten to start with `{{workspace}}`.

        A command runs in its trial's folder, where a path relative to the agents folder would not be found.
        """
        return tuple(self._in_full(word, is_program=index == 0) for index, word in enumerate(words or ()))

    def trial_command(self, words: Sequence[str] | None) -> tuple[str, ...]:
        """Rewrites a command as `command` does, and also each path in it that starts with `..` and exists.

        Such a path may be a folder, or the value in `--option=PATH`. From a trial's folder it would lead nowhere.
        """
        return tuple(map(self._from_workspace, self.command(words)))

    def _from_workspace(self, word: str) -> str:
        found = re.fullmatch(r"([\w-]+=)?(\.\.(?:/.*)?)", word)
        if not (found and os.path.exists(self.path(found[2]))):  # noqa: PTH110 - it may be too long for `pathlib`
            return word
        return (found[1] or "") + IN_WORKSPACE + os.path.relpath(self.path(found[2]), self.workspace.root)

    def _in_full(self, word: str, *, is_program: bool) -> str:
        path = self.path(word)
        is_on_search_path = is_program and os.sep not in word and not os.access(path, os.X_OK)
        # A word may be too long to be a file's name. `os.path` then returns False, where `pathlib` raises.
        if is_on_search_path or os.path.isabs(word) or not os.path.isfile(path):  # noqa: PTH113, PTH117
            return word
        return IN_WORKSPACE + os.path.relpath(path, self.workspace.root)
