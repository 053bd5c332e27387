"""Reads and writes the prompt that a run used, wherever the workspace keeps it."""

import contextlib
from dataclasses import replace
from pathlib import Path

import tomlkit

from rubylab_tui.core.domain.agent import Agent
from rubylab_tui.core.domain.errors import RubyLabError, suggest
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.prompt_versions import Prompt
from rubylab_tui.core.domain.prompts import Syntax
from rubylab_tui.core.domain.values import Json, dig
from rubylab_tui.core.lab.editing.agents import AgentDraft
from rubylab_tui.core.workspace.agents import agent_names, agent_path, agent_text, parse_agent, text_files
from rubylab_tui.core.workspace.config import parse_toml
from rubylab_tui.core.workspace.overrides import apply_overrides
from rubylab_tui.core.workspace.root import Workspace


def prompt_setting(stage: str | None) -> str:
    """Returns the dotted name of the prompt of an agent, or of one of its stages, as `--set` takes it."""
    return f"stages.{stage}.prompt" if stage else "prompt"


@immutable
class PromptSource:
    """The place of one prompt: a `prompt_file`, or the `prompt` setting of an agent or of a pipeline's stage.

    Every method reads the agent's file again, so that a change made in an editor is never missed.
    """

    workspace: Workspace
    agent: str
    stage: str | None
    overrides: dict[str, Json]
    """The run's overrides. If they name another `prompt_file`, that file is the one that is edited."""

    @property
    def setting(self) -> str:
        return prompt_setting(self.stage)

    @property
    def file(self) -> Path | None:
        """The prompt's own file, or None if the agent's file holds the prompt or there is none."""
        name = self._table().get("prompt_file")
        return self._agent_file.parent / str(name) if name else None

    @property
    def place(self) -> str:
        """The file that saving changes, from the workspace's root."""
        return self.workspace.label(self.file or self._agent_file)

    def read(self) -> str:
        """Returns the prompt as it is saved. A missing file counts as empty, since saving creates it."""
        if file := self.file:
            return self.workspace.read(file) or ""
        return str(self._table().get("prompt", ""))

    def agent_with(self, text: str) -> Agent:
        """Returns the agent as it would be once the text was saved. Raises `RubyLabError` if that is not valid."""
        files = self._changes(text)
        settings = files.get(self._agent_file) or agent_text(self.workspace, self.agent)
        return parse_agent(self.workspace, self.agent, settings, overrides=self.overrides, unsaved=files)

    def write(self, text: str) -> None:
        """Saves the text, and leaves the rest of the agent's file as it is."""
        settings = agent_text(self.workspace, self.agent)
        files = self._changes(text)
        seen = {path: settings if path == self._agent_file else self.workspace.read(path) for path in files}
        self.workspace.write_all({path: (seen[path], new) for path, new in files.items()})

    def text_in(self, agent: Agent) -> str:
        """Returns this prompt as a stored run had it."""
        part = Prompt.of(agent).by_setting.get(self.setting)
        return part.text if part else ""

    def other_settings_of(self, agent: Agent) -> Agent:
        """Returns the agent without this prompt, and without the settings that cannot change an answer."""
        edited = agent.stages.get(self.stage or "", agent)

        def cleared(part: Agent) -> Agent:
            # Two stages may share one prompt file.
            if part is edited or (part.prompt_file and part.prompt_file == edited.prompt_file):
                return replace(part, prompt="", prompt_file=None, prompt_syntax=Syntax.TEXT)
            return part

        stages = {name: cleared(stage) for name, stage in agent.stages.items()}
        return replace(cleared(agent), stages=stages, description="", concurrency=None)

    def shared_with(self) -> list[str]:
        """Returns the names of the other agents that read the prompt's file."""
        file = self.file
        if file is None:
            return []
        others = (name for name in agent_names(self.workspace) if name != self.agent)
        return [name for name in others if file.resolve() in text_files(self.workspace, name)]

    def check_is_sent(self) -> None:
        """Raises `RubyLabError` if the agent never gets this prompt, so that editing it would change nothing."""
        if self.stage is None and "harness" not in self.overrides:
            AgentDraft.open(self.workspace, self.agent).check_gets_prompt()
            return
        is_sent = True
        # Any other fault is reported when the draft is run or saved. Editing the prompt may be what fixes it.
        with contextlib.suppress(RubyLabError):
            agent = self.agent_with(self.read())
            is_sent = agent.stages.get(self.stage or "", agent).traits.gets_prompt
        if not is_sent:
            subject = f"the stage {self.stage}" if self.stage else self.agent
            raise RubyLabError(
                f"{subject} is never sent a prompt", fix="To pass one on, use {{prompt}} in its settings."
            )

    @property
    def _agent_file(self) -> Path:
        return agent_path(self.workspace, self.agent)

    def _table(self) -> dict[str, Json]:
        """Returns the settings of the agent or the stage, with the overrides applied."""
        content = parse_toml(agent_text(self.workspace, self.agent), self.workspace.label(self._agent_file))
        apply_overrides(content, self.overrides)
        if self.stage is None:
            return content
        table = dig(content, "stages", self.stage)
        if not isinstance(table, dict):
            fix = suggest(self.stage, dig(content, "stages") or ())
            raise RubyLabError(f"{self.agent} has no stage '{self.stage}'", fix=fix)
        return table

    def _changes(self, text: str) -> dict[Path, str]:
        """Returns the new text of each file that saving would change."""
        if file := self.file:
            return {file: text}
        if text == self.read():
            return {}
        if self.stage is None:
            draft = AgentDraft.open(self.workspace, self.agent)
            return draft.changes(replace(draft.fields, prompt=text))
        document: Json = tomlkit.parse(agent_text(self.workspace, self.agent))
        # TOML drops a line break at the very start of a multi-line string.
        is_multiline = "\n" in text and not text.startswith("\n")
        document["stages"][self.stage]["prompt"] = tomlkit.string(text, multiline=is_multiline)
        return {self._agent_file: tomlkit.dumps(document)}
