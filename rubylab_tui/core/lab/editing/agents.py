"""Edits, renames, copies and deletes agents. An edit keeps the comments and the other settings in their files."""

import shlex
import shutil
from dataclasses import field, fields, replace
from pathlib import Path

import tomlkit

from rubylab_tui.core.domain.agent import DEFAULT_HARNESS
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.names import check_name
from rubylab_tui.core.domain.shell_syntax import typed_words
from rubylab_tui.core.domain.undo import Undo
from rubylab_tui.core.domain.values import Json, to_json
from rubylab_tui.core.lab.editing.agent_snippets import STAGES
from rubylab_tui.core.workspace.agents import agent_path, agent_text, check_keys, load_agent, parse_agent
from rubylab_tui.core.workspace.config import parse_toml
from rubylab_tui.core.workspace.harness_types.registry import (
    built_in_owners,
    foreign_settings,
    harness_named_in,
    harness_type,
    is_built_in,
)
from rubylab_tui.core.workspace.root import Workspace
from rubylab_tui.core.workspace.schemas import parse_schema
from rubylab_tui.core.workspace.suites import suites_folder
from rubylab_tui.core.workspace.trash import discard, move_all

# The settings that can be kept in a file of their own, with the suffix that a new file gets.
_SUFFIXES = {"prompt": ".md", "message": ".message.md", "schema": ".schema.json"}
_STARTER_CODE = '''\
def {name}(message):
    """Takes a case's input and returns the agent's output."""
    raise NotImplementedError("write the agent in {file}")
'''


@immutable(kw_only=True)
class AgentFields:
    """The fields of the agent form. Each is text, and is empty where the setting is not set."""

    name: str = ""
    harness: str = DEFAULT_HARNESS
    description: str = ""
    model: str = ""
    effort: str = ""
    function: str = ""
    python: str = ""
    url: str = ""
    output: str = ""
    command: str = ""
    program: str = ""
    otel: str = ""
    """Either "true" or empty."""
    isolation: str = ""
    concurrency: str = ""
    timeout: str = ""
    examples: str = ""
    prompt: str = ""
    message: str = ""
    schema: str = ""


# The form's fields that are written directly into the agent's TOML file.
_INLINE_SETTINGS = [key.name for key in fields(AgentFields) if key.name not in ("name", *_SUFFIXES)]


@immutable
class AgentDraft:
    """An agent opened for editing, with what its files held at that moment."""

    workspace: Workspace
    fields: AgentFields = field(default_factory=AgentFields)
    text: str | None = None
    """The text of the agent's own file, or None for a new agent."""
    seen: dict[Path, str | None] = field(default_factory=dict)
    """The text of its prompt, message and schema files, so that saving can tell if someone else changed them."""

    @classmethod
    def open(cls, workspace: Workspace, name: str) -> "AgentDraft":
        """Reads an agent for editing. Raises `RubyLabError` if its file has a fault that the form could not fix."""
        text = agent_text(workspace, name)
        path = agent_path(workspace, name)
        content = parse_toml(text, workspace.label(path))
        check_keys(text, workspace.label(path))
        harness = "pipeline" if "stages" in content else harness_named_in(content)
        # The form does not show a plugin's options, even one that shares a name with a form field, such as `url`.
        without_field = () if is_built_in(harness) else harness_type(harness).option_names
        shown = {key: content[key] for key in _INLINE_SETTINGS if key in content and key not in without_field}
        values = {key: shlex.join(value) if key == "command" else str(value) for key, value in shown.items()}
        values["harness"] = harness
        values["otel"] = "true" if shown.get("otel") else ""
        seen = {}
        for key in _SUFFIXES:
            if file := content.get(f"{key}_file"):
                named = path.parent / str(file)
                seen[named] = workspace.read(named)
                values[key] = seen[named] or ""
            elif key in content:
                values[key] = to_json(content[key], indent=2) if key == "schema" else str(content[key])
        return cls(workspace, AgentFields(name=name, **values), text, seen)

    @property
    def has_stages(self) -> bool:
        return "stages" in harness_type(self.fields.harness).settings

    def changes(self, new: AgentFields) -> dict[Path, str]:
        """Checks that `new` makes a valid agent, and returns the new text of each file that it changes."""
        files = self._unchecked_changes(new)
        path = self._path(new)
        parse_agent(self.workspace, path.stem, files[path], unsaved=files)
        return files

    def _path(self, new: AgentFields) -> Path:
        """Returns the agent's own file. An agent that exists is saved under its old name, and renamed afterwards."""
        return agent_path(self.workspace, new.name if self.text is None else self.fields.name)

    def _unchecked_changes(self, new: AgentFields) -> dict[Path, str]:
        if new.name != self.fields.name or self.text is None:
            check_name(new.name, "an agent")
            self.workspace.check_unchanged(agent_path(self.workspace, new.name), None)
        if new.schema.strip():
            parse_schema(new.schema, "Schema")
        path = self._path(new)
        document = tomlkit.parse(self.text or "")
        for key in _INLINE_SETTINGS:
            value = getattr(new, key).strip()
            if value == getattr(self.fields, key):
                continue
            if value:
                document[key] = _to_setting_value(key, value)
            else:
                document.pop(key, None)
        if new.harness != self.fields.harness:
            self._remove_foreign_settings(document, new.harness)
        files: dict[Path, str] = {}
        for key in ("prompt", "message"):
            if key in harness_type(new.harness).settings:
                self._put_text(key, getattr(new, key), document, path, files)
            else:
                # The file that held the text stays where it is.
                document.pop(key, None)
                document.pop(f"{key}_file", None)
        self._put_text("schema", new.schema, document, path, files)
        # A function in a file that does not exist yet gets a starter file.
        file, _, function = new.function.strip().rpartition(":")
        if file.endswith(".py") and "/" not in file and not (path.parent / file).exists():
            files[path.parent / file] = _STARTER_CODE.format(name=function, file=f"agents/{file}")
        files[path] = tomlkit.dumps(document)
        if new.harness == "pipeline" and "stages" not in document:
            files[path] += f"\n{STAGES}\n"
        return files

    def _remove_foreign_settings(self, document: Json, harness: str) -> None:
        """Removes the form fields and plugin options that the new `harness` does not accept.

        Other settings that it does not accept, such as `headers`, stay in the file, and validation reports them.
        """
        for key in foreign_settings(harness, previous=self.fields.harness):
            if key in _INLINE_SETTINGS or key not in built_in_owners():
                document.pop(key, None)

    def _put_text(self, key: str, text: str, document: Json, path: Path, files: dict[Path, str]) -> None:
        """Puts the prompt, the message or the schema where the agent already keeps it.

        A new message goes in the agent's own file, and a new prompt or schema in a new file beside `path`.
        """
        named = path.parent / str(document[f"{key}_file"]) if f"{key}_file" in document else None
        # Unchanged text is written only if the file that should hold it is missing.
        if text == getattr(self.fields, key) and (named is None or self.seen.get(named) is not None):
            return
        if not text.strip() and (key != "prompt" or named is None):
            document.pop(key, None)
            document.pop(f"{key}_file", None)
        elif named is not None:
            files[named] = text
        elif key == "message" or (key == "prompt" and key in document):
            # TOML drops a line break at the very start of a multi-line string.
            document[key] = tomlkit.string(text, multiline="\n" in text.lstrip("\n") and text[0] != "\n")
        else:
            named = _unused_path(path.parent, path.stem, _SUFFIXES[key])
            document.pop(key, None)
            document[f"{key}_file"] = named.name
            files[named] = text

    def save(self, new: AgentFields) -> None:
        """Saves every field except a changed name. Use `rename_agent` for that."""
        self._write(new, self.changes(new))

    def save_unfinished(self, new: AgentFields) -> None:
        """Saves an agent that may still lack a required option of its harness, so that its file can be edited next."""
        self._write(new, self._unchecked_changes(new))

    def _write(self, new: AgentFields, files: dict[Path, str]) -> None:
        seen = self.seen | {self._path(new): self.text}
        self.workspace.write_all({path: (seen.get(path), text) for path, text in files.items()})

    def check_gets_prompt(self) -> None:
        """Raises `RubyLabError` if a prompt would never reach the agent, so that editing it would change nothing."""
        name = self.fields.name
        problem = f"{name} is never sent a prompt"
        if "prompt" not in harness_type(self.fields.harness).settings:
            raise RubyLabError(problem, fix=f"The harness '{self.fields.harness}' does not take one.")
        try:
            agent = load_agent(self.workspace, name)
        except RubyLabError:
            # The prompt file may be missing, which editing the prompt fixes. Any other error is reported on saving.
            return
        if not agent.traits.gets_prompt:
            raise RubyLabError(problem, fix="To pass one on, put {{prompt}} in its body or its command.")

    def save_prompt(self, prompt: str) -> None:
        self.save(replace(self.fields, prompt=prompt))


def _to_setting_value(key: str, text: str) -> Json:
    """Converts the text of a form field to the type that the setting has in the file."""
    if key == "command":
        return typed_words(text, "Put the line in a script in the agents folder")
    if key == "otel":
        return True
    if key not in ("concurrency", "timeout"):
        return text
    try:
        return int(text) if text.isdecimal() else float(text)
    except ValueError:
        raise RubyLabError(f"{key} should be a number, not '{text}'") from None


def _unused_path(folder: Path, stem: str, suffix: str) -> Path:
    path = folder / f"{stem}{suffix}"
    number = 1
    while path.exists():
        number += 1
        path = folder / f"{stem}-{number}{suffix}"
    return path


def rename_agent(workspace: Workspace, name: str, new: str) -> None:
    """Renames an agent's file and the folder of its suites."""
    check_name(new, "an agent")
    move_all(workspace, [(place(workspace, name), place(workspace, new)) for place in (agent_path, suites_folder)])


def clone_agent(workspace: Workspace, name: str, new: str) -> None:
    """Copies an agent with its prompt, message, schema and suites, so that editing the copy changes only it."""
    check_name(new, "an agent")
    draft = AgentDraft.open(workspace, name)
    path = agent_path(workspace, new)
    workspace.check_unchanged(path, None)
    document = tomlkit.parse(draft.text or "")
    for key, suffix in _SUFFIXES.items():
        if f"{key}_file" in document:
            # The suffix .j2 is what makes a file a Jinja template.
            is_jinja = str(document[f"{key}_file"]).endswith(".j2")
            copy = _unused_path(path.parent, new, suffix.replace(".md", ".j2") if is_jinja else suffix)
            workspace.write(copy, getattr(draft.fields, key), seen=None)
            document[f"{key}_file"] = copy.name
    workspace.write(path, tomlkit.dumps(document), seen=None)
    if suites_folder(workspace, name).is_dir() and not suites_folder(workspace, new).exists():
        shutil.copytree(suites_folder(workspace, name), suites_folder(workspace, new), symlinks=True)


def delete_agent(workspace: Workspace, name: str) -> Undo:
    """Moves an agent and its suites to the trash. Its prompt, schema and code stay, as others may share them."""
    return discard(workspace, [agent_path(workspace, name), suites_folder(workspace, name)], f"the agent {name}")
