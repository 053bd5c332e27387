"""Edits a workspace's files as plain text, and keeps unsaved text safe in the trash."""

import shutil
from collections.abc import Awaitable, Callable
from pathlib import Path

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.workspace.root import SETTINGS_FILE, Workspace
from rubylab_tui.core.workspace.settings import parse_settings
from rubylab_tui.core.workspace.trash import keep_copy


@immutable
class FileDraft:
    """A file opened for editing as text."""

    workspace: Workspace
    path: Path
    seen: str | None
    """The file's text when it was opened, or None if there was no file."""
    check: Callable[[str], object]
    """Raises a RubyLabError for text that the file must not hold."""
    prepare: Callable[[str], str] = str
    """Turns text that has passed the check into the text that is written."""

    @classmethod
    def open(cls, workspace: Workspace, path: Path, check: Callable[[str], object] = str) -> "FileDraft":
        return cls(workspace, path, workspace.read(path), check)

    @property
    def label(self) -> str:
        return self.workspace.label(self.path)

    def save(self, text: str) -> None:
        """Writes the text, unless it fails the check or the file has changed since it was opened."""
        self.check(text)
        self.workspace.write(self.path, self.prepare(text), seen=self.seen)


def settings_draft(workspace: Workspace) -> FileDraft:
    """Opens the workspace's rubylab.toml."""
    return FileDraft.open(workspace, workspace.root / SETTINGS_FILE, parse_settings)


def keep_unsaved(workspace: Workspace, texts: list[str]) -> str:
    """Copies texts that could not be saved to one file in the trash, and returns its name for a message."""
    return workspace.label(keep_copy(workspace, "typed.txt", "\n\n".join(texts)))


async def edit_as_file(workspace: Workspace, name: str, text: str, edit: Callable[[Path], Awaitable[None]]) -> str:
    """Puts the text in a file, waits for `edit` to change that file, and returns the new text."""
    # The file is in the trash, so the user's work survives if their connection drops while the editor is open.
    path = keep_copy(workspace, name, text)
    before = workspace.read(path) or ""
    await edit(path)
    after = workspace.read(path) or ""
    if after != before:
        # Editors add a final newline, which must not become part of a text that had none.
        return after if before.endswith("\n") else after.removesuffix("\n")
    # Any other file in the folder is the editor's, and may hold unsaved work.
    if list(path.parent.iterdir()) == [path]:
        shutil.rmtree(path.parent)
    return text
