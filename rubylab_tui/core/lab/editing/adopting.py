"""Works out the edits that give an agent an earlier prompt, and the overrides of a run."""

import os
from collections.abc import Mapping
from itertools import count
from pathlib import Path

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.prompt_versions import (
    TEXT_SETTINGS,
    VERSION_SETTING,
    Prompt,
    PromptPart,
    is_text_setting,
)
from rubylab_tui.core.domain.prompts import JINJA_SUFFIX
from rubylab_tui.core.domain.secrets import has_hidden
from rubylab_tui.core.domain.values import Json
from rubylab_tui.core.lab.editing.replacing import Writes
from rubylab_tui.core.workspace.agents import agent_names, agent_path, agent_text, parse_agent, text_files
from rubylab_tui.core.workspace.config import parse_toml
from rubylab_tui.core.workspace.overrides import apply_overrides
from rubylab_tui.core.workspace.root import Workspace
from rubylab_tui.core.workspace.toml_updates import updated_toml


@immutable
class Edits:
    """The files to write, and sentences about anything that was not done in the obvious way."""

    writes: Writes
    notes: list[str]


def plan_edits(
    workspace: Workspace,
    name: str,
    prompt: Prompt,
    overrides: Mapping[str, Json],
    *,
    reuses_files: bool,
    new_files: Mapping[Path, str] | None = None,
) -> Edits:
    """Returns the edits, once it is sure that they leave a valid agent. It writes nothing.

    With `reuses_files`, the agent is pointed at the file that a text came from, if that file still holds the text.
    Otherwise a text goes where the agent keeps it now. `new_files` are further files that the overrides name.
    """
    path = agent_path(workspace, name)
    label = workspace.label(path)
    text = agent_text(workspace, name)
    editor = _Editor(workspace, name, parse_toml(text, label), reuses_files)
    editor.files |= new_files or {}
    editor.apply(overrides)
    editor.put_prompt(prompt)
    files = editor.files | {path: updated_toml(text, editor.content, label)}
    parse_agent(workspace, name, files[path], unsaved=files)
    old = {file: workspace.read(file) for file in files} | {path: text}
    return Edits({file: (old[file], new) for file, new in files.items() if new != old[file]}, editor.notes)


class _Editor:
    """Edits the content of an agent's file in memory, and collects the new texts of the files that it names."""

    def __init__(self, workspace: Workspace, name: str, content: dict[str, Json], reuses_files: bool) -> None:
        self._workspace = workspace
        self._name = name
        self._folder = agent_path(workspace, name).parent
        self._reuses_files = reuses_files
        self.content = content
        self.files: dict[Path, str] = {}
        self.notes: list[str] = []

    def apply(self, overrides: Mapping[str, Json]) -> None:
        """Applies all the overrides but those of the prompt, whose texts `put_prompt` takes from the run itself."""
        applied = {}
        for key, value in overrides.items():
            if key == VERSION_SETTING or is_text_setting(key):
                continue
            if has_hidden(value):
                self.notes.append(f"{key} was left as it is, because the run's value holds a secret.")
            elif value is not None or self._has(key):
                applied[key] = value
        # They are applied together, as they were for the run, because one can decide what another replaces.
        apply_overrides(self.content, applied)

    def _has(self, dotted_name: str) -> bool:
        # Removing `params.top` from an agent that has no `params` would otherwise add an empty table.
        *parents, _ = dotted_name.split(".")
        table: Json = self.content
        for parent in parents:
            table = table.get(parent) if isinstance(table, dict) else None
        return table is not None

    def put_prompt(self, prompt: Prompt) -> None:
        tables = {None: self.content, **self.content.get("stages", {})}
        parts = {(part.stage, part.name): part for part in prompt.parts}
        for stage in (None, *prompt.stages):
            if stage not in tables:
                self.notes.append(f"{self._name} no longer has the stage {stage}, so its prompt was left out.")
                continue
            for name in TEXT_SETTINGS:
                if part := parts.get((stage, name)):
                    self._put_text(tables[stage], part)
                elif self._text_of(tables[stage], name) != "":
                    # The file that held the text stays where it is.
                    apply_overrides(tables[stage], {name: None})

    def _file_of(self, table: Json, name: str) -> Path | None:
        file = table.get(f"{name}_file")
        return self._folder / str(file) if file else None

    def _text_of(self, table: Json, name: str) -> str | None:
        """Returns the text that a table has now, or None if its file is missing."""
        file = self._file_of(table, name)
        return self._workspace.read(file) if file else table.get(name, "")

    def _put_text(self, table: Json, part: PromptPart) -> None:
        if has_hidden(part.text) and self._text_of(table, part.name) != part.text:
            self.notes.append(f"{part.setting} was left as it is, because the earlier text holds a secret.")
            return
        file = self._file_of(table, part.name)
        has_right_kind = part.is_jinja == (file is not None and file.name.endswith(JINJA_SUFFIX))
        if original := self._reusable_file(part):
            if file is None or file.resolve() != original.resolve():
                self._point(table, part, original)
        elif has_right_kind and self._text_of(table, part.name) == part.text:
            return
        elif file is not None and has_right_kind and not self._is_shared(file):
            self.files[file] = part.text
        elif file is None and has_right_kind and (part.name in table or part.setting != "prompt"):
            table[part.name] = part.text
        else:
            new_file = self._unused_file(part)
            if file is not None and has_right_kind:
                old, new = self._workspace.label(file), self._workspace.label(new_file)
                self.notes.append(f"{old} is used elsewhere too, so it was left as it is. The text is now in {new}.")
            self.files[new_file] = part.text
            self._point(table, part, new_file)

    def _reusable_file(self, part: PromptPart) -> Path | None:
        if not (self._reuses_files and part.file):
            return None
        file = self._workspace.root / part.file
        # The store's folder is not in git, so a clone would lack a file in it.
        if file.is_relative_to(self._workspace.private) or any(file.resolve() == new.resolve() for new in self.files):
            return None
        return file if file.is_file() and self._workspace.read(file) == part.text else None

    def _point(self, table: Json, part: PromptPart, file: Path) -> None:
        apply_overrides(table, {f"{part.name}_file": Path(os.path.relpath(file, self._folder)).as_posix()})

    def _is_shared(self, file: Path) -> bool:
        """Tells whether another agent reads the file too, or another setting of this agent."""
        others = [name for name in agent_names(self._workspace) if name != self._name]
        uses = [each for name in others for each in text_files(self._workspace, name)]
        for table in (self.content, *self.content.get("stages", {}).values()):
            named = [*(table.get(f"{name}_file") for name in TEXT_SETTINGS), *table.get("skills", ())]
            uses += [(self._folder / str(each)).resolve() for each in named if each]
        return uses.count(file.resolve()) > 1

    def _unused_file(self, part: PromptPart) -> Path:
        stem = f"{self._name}.{part.stage}" if part.stage else self._name
        kind = ".message" if part.name == "message" else ""
        suffix = kind + (JINJA_SUFFIX if part.is_jinja else ".md")
        names = (f"{stem}-{number}{suffix}" if number > 1 else f"{stem}{suffix}" for number in count(1))
        paths = (self._folder / name for name in names)
        return next(path for path in paths if not os.path.lexists(path) and path not in self.files)
