"""An agent's whole prompt as one value, and its numbered versions.

A version covers the texts that the user writes for the model: the system prompt and the message template, of the agent
and of each stage. The model, the parameters, the skills, the examples and the schema are settings, and are not covered.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import field

from rubylab_tui.core.domain.agent import Agent
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.flat_agent import flat_json
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.prompts import IN_A_PROMPT, VALIDATOR_PROMPT, Syntax
from rubylab_tui.core.domain.values import Json, digest, to_json

TEXT_SETTINGS = ("prompt", "message")
VERSION_SETTING = "prompt_version"
"""The override that runs an agent with one of its versions. It cannot be written in the agent's file."""
CURRENT = "current"
"""The name of the prompt that an agent has now, whether or not it has a number."""

_TEXT_SETTING = re.compile(r"(stages\.[^.]+\.)?(prompt|message)(_file)?")


def is_text_setting(dotted_name: str) -> bool:
    """Tells whether a setting, such as `stages.find.prompt_file`, gives one of the texts of a prompt."""
    return _TEXT_SETTING.fullmatch(dotted_name) is not None


def overrides_prompt(overrides: Iterable[str]) -> bool:
    return any(map(is_text_setting, overrides))


@immutable(kw_only=True)
class PromptPart:
    """One text of an agent's prompt, as it would be written in the agent's files."""

    name: str
    """The setting that holds the text: "prompt" or "message"."""
    stage: str | None = None
    text: str
    is_jinja: bool = False
    file: str | None = field(default=None, compare=False)
    """The file that held the text, from the workspace's root. Moving a text does not make a new version."""

    @property
    def setting(self) -> str:
        """The setting's dotted name, as `--set` takes it."""
        return f"stages.{self.stage}.{self.name}" if self.stage else self.name

    @property
    def title(self) -> str:
        title = "Prompt" if self.name == "prompt" else "Message template"
        return f"{title} of the stage {self.stage}" if self.stage else title


@immutable
class Prompt:
    """All the texts of an agent's prompt. An agent that has none has an empty prompt, which is a version too."""

    parts: tuple[PromptPart, ...] = ()
    stages: tuple[str, ...] = field(default=(), compare=False)
    """The names of the agent's stages, including those that have no text."""

    @classmethod
    def of(cls, agent: Agent) -> "Prompt":
        return cls.from_stored(flat_json(agent))

    @classmethod
    def from_stored(cls, agent: Json) -> "Prompt":
        """Takes the prompt out of an agent's stored JSON."""
        tables = {None: agent, **agent.get("stages", {})}
        parts = tuple(part for stage, table in tables.items() for part in _parts(table, stage))
        return cls(parts, tuple(agent.get("stages", ())))

    @property
    def hash(self) -> str:
        """Identifies the prompt in the store, so changing what goes into it needs a migration."""
        return digest(to_json(sorted([part.setting, part.is_jinja, part.text] for part in self.parts)))

    @property
    def by_setting(self) -> dict[str, PromptPart]:
        return {part.setting: part for part in self.parts}


def _parts(table: Json, stage: str | None) -> Iterator[PromptPart]:
    for name in TEXT_SETTINGS:
        text, syntax = table.get(name, ""), table.get(f"{name}_syntax")
        if name == "prompt" and table.get("validates") is not None:
            # RubyLab adds these words itself, each time that it reads the stage.
            text = text.removesuffix(VALIDATOR_PROMPT).removesuffix("\n\n")
        if name == "prompt" and syntax in (None, Syntax.TEXT):
            # Version 0.2.0 sent `{{input}}` as it stood. To send the same text now, the braces have to be escaped.
            text = IN_A_PROMPT.sub(lambda match: "\\" + match[0], text)
        if text:
            file = table.get(f"{name}_file")
            yield PromptPart(name=name, stage=stage, text=text, is_jinja=syntax == Syntax.JINJA, file=file)


@immutable(kw_only=True)
class PromptVersion:
    """A prompt that an agent has been run with. An agent's versions count from 1, in order of first use."""

    number: int
    prompt: Prompt
    created_at: float

    @property
    def name(self) -> str:
        return f"v{self.number}"


def number_in(name: str) -> int | None:
    """Returns the number in a version's name, such as "v2" or "2"."""
    found = re.fullmatch("[vV]?([0-9]{1,9})", name)
    return int(found[1]) if found else None


def no_such_version(agent: str, name: str, highest: int) -> RubyLabError:
    known = f"Its versions are v1 to v{highest}." if highest > 1 else "Its only version is v1."
    fix = known if highest else "A prompt gets its number when it is first run."
    return RubyLabError(f"the agent {agent} has no prompt version '{name}'", fix=fix)


def find_version(agent: str, versions: Sequence[PromptVersion], name: str) -> PromptVersion:
    """Returns the version that a user named. Raises `RubyLabError` if there is none."""
    for version in versions:
        if version.number == number_in(name):
            return version
    raise no_such_version(agent, name, len(versions))
