"""`HarnessType`, the description that makes a harness known to RubyLab."""

from collections.abc import Callable
from typing import Any

from pydantic import BaseModel

from rubylab_tui.core.domain.agent import Agent, Traits
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.values import Json, as_text
from rubylab_tui.core.workspace.agent_files import AgentFiles
from rubylab_tui.core.workspace.config import Config, Place, setting_names

MODEL_SETTINGS = (
    "model",
    "effort",
    "prompt",
    "prompt_file",
    "message",
    "message_file",
    "examples",
    "skills",
    "params",
    "max_tokens",
    "max_turns",
    "max_credits",
)
"""The shared settings that describe a model and how it is called."""


class NoOptions(Config):
    """The options of a harness that has none."""


def _list_options(agent: Agent) -> str:
    listed = ", ".join(f"{name}: {as_text(value)}" for name, value in agent.options.items() if value != "")
    return listed or "none"


@immutable(kw_only=True)
class HarnessType:
    """Describes a harness: the options that it takes, the class that runs it, and how it behaves.

    A plugin makes one of these and names it in the entry-point group `rubylab.harnesses`. Only `factory` is required.
    """

    factory: str | Callable[..., Any]
    """The harness's class, which is given a `RunSetup`. Written as "module:Class", it is imported only for a run."""
    options: type[BaseModel] = NoOptions
    """A Pydantic model of the settings that belong to this harness. They go at the top level of an agent's file."""
    uses: tuple[str, ...] = ()
    """Which of `MODEL_SETTINGS` the harness passes on. An agent that sets any other is refused."""
    summary: Callable[[Agent], str] = _list_options
    """Returns the line on the agent's card that says what the agent runs on."""
    summary_label: str = "Options"
    traits: Callable[[Agent], Traits] = lambda agent: Traits()
    check: Callable[[Agent, Any, Place], None] | None = None
    """Given the agent and its options model, raises `RubyLabError` for settings that cannot work together."""
    freeze: Callable[[Any, AgentFiles, Place], dict[str, Json]] | None = None
    """Turns the options model into `Agent.options`. By default, options are kept as written, with defaults added."""

    @property
    def option_names(self) -> list[str]:
        return setting_names(self.options)

    @property
    def settings(self) -> set[str]:
        """The settings that this harness accepts and some other harness would refuse."""
        other_ways_to_prompt = ("prompt_file", "skills") if "prompt" in self.uses else ()
        message_file = ("message_file",) if "message" in self.uses else ()
        return {*self.uses, *other_ways_to_prompt, *message_file, *self.option_names}
