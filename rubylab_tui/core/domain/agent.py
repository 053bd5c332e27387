"""An agent, which is the thing under test, in the form that is stored with each run."""

import enum
from collections.abc import Iterator
from dataclasses import field

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.prompts import ESCAPE, IN_A_PROMPT, Example, Syntax
from rubylab_tui.core.domain.values import Json, as_text

DEFAULT_CONCURRENCY = 16
MAX_CONCURRENCY = 4096
DEFAULT_TIMEOUT = 600.0
DEFAULT_MAX_TURNS = 25
DEFAULT_TOOL_TIMEOUT = 120.0
DEFAULT_MEMORY_MB = 4096
DEFAULT_MAX_PROCESSES = 256
DEFAULT_DRY_RUN_REPLY = "OK"
DEFAULT_HARNESS = "model"
CALLABLE_HARNESS = "callable"
EVERY_TOOL = "*"


class Isolation(enum.StrEnum):
    """How the trials of a run are kept apart: not at all, by running one at a time, or each in its own sandbox."""

    PARALLEL = "parallel"
    SEQUENTIAL = "sequential"
    ISOLATED = "isolated"


@immutable(kw_only=True)
class ToolServer:
    """An MCP server that gives an agent tools: either a `command` that is started for each trial, or a `url`."""

    command: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    url: str | None = None
    headers: dict[str, str] = field(default_factory=dict)
    timeout: float = DEFAULT_TOOL_TIMEOUT
    dry_run: tuple[str, ...] = ()
    """The tools whose calls are answered with `dry_run_reply` instead of being carried out."""
    dry_run_reply: str = DEFAULT_DRY_RUN_REPLY
    live: bool = False
    """Whether the real server is used even when the suite has a frozen environment."""

    def is_dry(self, tool: str) -> bool:
        return tool in self.dry_run or EVERY_TOOL in self.dry_run


@immutable(kw_only=True)
class Traits:
    """What the rest of RubyLab needs to know about how an agent's harness works.

    Code outside a harness reads these fields, and never looks at the harness's name or its options. The defaults
    suit a harness about which nothing is known.
    """

    calls_model: bool = False
    """Whether the harness calls the agent's model through RubyLab's connection to the provider."""
    is_only_a_model: bool = False
    """Whether the agent is nothing but calls to a model, so that it has no code and keeps no state."""
    has_gateway: bool = False
    """Whether the agent makes its own model calls, and sends them through RubyLab's gateway."""
    has_folder: bool = False
    """Whether the agent works in the trial's folder, where it finds a case's files and attachments."""
    gets_prompt: bool = True
    """Whether the harness passes the configured prompt on to the agent."""
    shows_tool_calls: bool = False
    """Whether the harness reports the agent's tool calls, so that cases can check them."""
    lists_tool_calls: bool = False
    """Whether the agent's own output lists its tool calls, so that the gateway must not record them again."""
    isolation: Isolation = Isolation.PARALLEL
    """The isolation that the agent gets if its file sets none."""
    fills_variables: bool = True
    """Whether `${VARIABLE}` is filled in throughout the options. Every such variable is treated as a secret."""
    target: str = ""
    """The function, URL or program that does the work. Variants with the same target share one concurrency limit."""
    command: tuple[str, ...] = ()
    """The command that the harness starts. The workspace files that it names are sent to a cluster's workers."""
    python_file: str | None = None
    """The workspace file that the harness imports."""
    request: tuple[Json, ...] = ()
    """The templates of the request that the harness sends to a server: its address, headers and body."""
    stdin: str | None = None
    """The template of the text that the harness writes to its program."""


MODEL_TRAITS = Traits(calls_model=True, is_only_a_model=True, shows_tool_calls=True, fills_variables=False)


@immutable(kw_only=True)
class Agent:
    """An agent with the contents of its prompt, skill and schema files, so that a run can store a complete copy.

    Paths are relative to the workspace. Commands, addresses, headers, bodies and `env` are templates. They refer to a
    secret as `${VARIABLE}`, and never contain its value.

    A stage of a pipeline is an `Agent` too, with the pipeline's name.
    """

    name: str
    harness: str = DEFAULT_HARNESS
    description: str = ""
    model: str | None = None
    effort: str | None = None
    prompt: str = ""
    prompt_file: str | None = None
    prompt_syntax: Syntax = Syntax.TEXT
    message: str = ""
    """The template of the user's message. If it is empty, the message is the case's input itself."""
    message_file: str | None = None
    message_syntax: Syntax = Syntax.PLACEHOLDERS
    examples: tuple[Example, ...] = ()
    examples_file: str | None = None
    skills: tuple[str, ...] = ()
    """The text of each skill, which is appended to the prompt."""
    schema: Json = None
    params: dict[str, Json] = field(default_factory=dict)
    max_tokens: int | None = None
    max_turns: int | None = None
    max_credits: float | None = None
    tools: dict[str, ToolServer] = field(default_factory=dict)
    concurrency: int | None = None
    timeout: float = DEFAULT_TIMEOUT
    isolation: Isolation | None = None
    """The isolation that the agent's file sets, if any. `Snapshot.isolation` is the one that a run uses."""
    reset: tuple[str, ...] = ()
    """A command that runs before each sequential trial, to clear what the previous one left behind."""
    setup: tuple[str, ...] = ()
    """A command that runs before each trial. Whatever it starts keeps running until `teardown` has run."""
    teardown: tuple[str, ...] = ()
    mounts: tuple[str, ...] = ()
    """Extra files and folders that a sandboxed trial may read."""
    allow_hosts: tuple[str, ...] = ()
    """The hosts that a sandboxed trial may connect to."""
    memory_mb: int = DEFAULT_MEMORY_MB
    max_processes: int = DEFAULT_MAX_PROCESSES
    env: dict[str, str] = field(default_factory=dict)
    stages: dict[str, "Agent"] = field(default_factory=dict)
    validates: str | None = None
    """In a stage that validates, the JSON Pointer to the findings that it keeps or drops."""

    options: dict[str, Json] = field(default_factory=dict)
    """The settings that belong to the harness, such as `url`. A built-in harness leaves out those at their defaults."""
    traits: Traits = MODEL_TRAITS

    @property
    def file(self) -> str:
        return f"agents/{self.name}.toml"

    @property
    def system_prompt(self) -> str:
        """The prompt, followed by the skills. If the prompt differs by case, `Turn.prompt` has it filled in."""
        if self.prompt_syntax is Syntax.PLACEHOLDERS:
            return self.with_skills(ESCAPE.sub("", self.prompt))
        return self.with_skills(self.prompt)

    def with_skills(self, prompt: str) -> str:
        return "\n\n".join(part for part in (prompt, *self.skills) if part)

    @property
    def prompt_differs_by_case(self) -> bool:
        """Whether the prompt is filled in from each case's input."""
        if self.prompt_syntax is Syntax.PLACEHOLDERS:
            return any(match[1] for match in IN_A_PROMPT.finditer(self.prompt))
        return self.prompt_syntax is Syntax.JINJA

    @property
    def is_templated(self) -> bool:
        """Whether this agent or stage is sent anything other than a fixed prompt and the case's input."""
        return bool(self.message or self.examples) or self.prompt_differs_by_case

    @property
    def given_text(self) -> str:
        """All the text that the agent's own settings send it. An agent that repeats some of it has found no leak."""
        texts = []
        for part in self.stages_or_self:
            texts += [part.system_prompt, part.message]
            texts += [as_text(value) for example in part.examples for value in (example.input, example.output)]
        return "\n".join(filter(None, texts))

    @property
    def stages_or_self(self) -> list["Agent"]:
        """The agents that do the work: a pipeline's stages, or else this agent alone."""
        return list(self.stages.values()) or [self]

    @property
    def models(self) -> list[str]:
        """The agent's model, or the models of its stages without duplicates."""
        return list(dict.fromkeys(part.model for part in self.stages_or_self if part.model))

    @property
    def label(self) -> str | None:
        """The agent's models as one text, for lists of runs."""
        return " + ".join(self.models) or None

    @property
    def has_gateway(self) -> bool:
        return self.traits.has_gateway

    @property
    def is_callable(self) -> bool:
        """Whether the agent is a function that a program gave to the Python API, and that only that program has."""
        return self.harness == CALLABLE_HARNESS

    @property
    def is_metered(self) -> bool:
        """Whether the model calls of this agent or stage pass through RubyLab, which can then count their cost."""
        return self.traits.calls_model or self.traits.has_gateway

    @property
    def called_models(self) -> list[str]:
        """The models that RubyLab calls for the agent, and so needs API keys for."""
        return [part.model for part in self.stages_or_self if part.model and part.is_metered]

    @property
    def usual_isolation(self) -> Isolation:
        """The default isolation. Trials are sandboxed if one could leave state behind for the next."""
        wanted = {Isolation.ISOLATED if part.tools else part.traits.isolation for part in self.stages_or_self}
        if self.setup or Isolation.ISOLATED in wanted:
            return Isolation.ISOLATED
        return Isolation.SEQUENTIAL if Isolation.SEQUENTIAL in wanted else Isolation.PARALLEL

    def takes_turns(self, isolation: Isolation) -> bool:
        """Tells whether a trial with this isolation must hold the agent's lock.

        Sequential trials must. So must the parallel trials of an agent that has a reset command, or they could run in
        the middle of another variant's sequential trial.
        """
        return isolation is Isolation.SEQUENTIAL or (bool(self.reset) and isolation is Isolation.PARALLEL)

    @property
    def is_only_models(self) -> bool:
        """Whether the agent, or every stage of it, is nothing but calls to a model."""
        return all(part.traits.is_only_a_model for part in self.stages_or_self)

    @property
    def sees_only_its_input(self) -> bool:
        """Whether the agent has no code and no tools with which it could find a case's answer."""
        return self.is_only_models and not any(part.tools for part in self.stages_or_self)

    @property
    def shows_tool_calls(self) -> bool:
        """Whether RubyLab sees the tool calls of every stage."""
        return all(part.traits.shows_tool_calls or part.tools or part.has_gateway for part in self.stages_or_self)

    def remote_templates(self) -> Iterator[Json]:
        """Yields the templates that may be sent to a server. A variable that one of them names is a secret."""
        for part in self.stages_or_self:
            yield from part.traits.request
            if part.traits.fills_variables:
                yield part.options
            for server in part.tools.values():
                yield from (server.url, server.headers)

    def env_templates(self) -> Iterator[Json]:
        """Yields the `env` tables of the agent's programs and tool servers."""
        for part in self.stages_or_self:
            yield part.env
            for server in part.tools.values():
                yield server.env
