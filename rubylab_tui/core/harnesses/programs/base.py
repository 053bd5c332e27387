"""The adapter for any program, and the base of the adapters for programs that print JSON Lines."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from typing import TYPE_CHECKING, ClassVar

from rubylab_tui.core.domain import schema as schemas
from rubylab_tui.core.domain.agent import Agent
from rubylab_tui.core.domain.attempt import Answer, EventKind, Reason, StopRunError
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.provider import Call, Provider
from rubylab_tui.core.domain.values import Json, dig, json_or_text
from rubylab_tui.core.harnesses.programs.endpoint import Endpoint, check_needs_no_gateway, emptied
from rubylab_tui.core.harnesses.replies import call_in, read_reply, report_tool_calls
from rubylab_tui.core.providers.faults import classify
from rubylab_tui.core.providers.request_errors import is_too_long
from rubylab_tui.core.providers.strict_schema import in_words
from rubylab_tui.core.trial.context import TrialContext

if TYPE_CHECKING:
    from rubylab_tui.core.trial.gateway import Gateway
    from rubylab_tui.core.trial.spans.collector import SpanCollector

_NAMED_STATUS = re.compile(r'(?i)(?:^|status:? |API Error:? \(?|HTTP |"code\\?": ?)([45][0-9][0-9])\b')

CommandLine = tuple[list[str], dict[str, str]]
"""A command line, and the environment variables to add."""


@immutable
class Invocation:
    """What an adapter is given for one start of a program. `values` are the values of the placeholders."""

    agent: Agent
    context: TrialContext
    values: dict[str, Json]
    gateway: "Gateway | None"
    endpoint: Endpoint | None
    """How to reach the provider. It is None unless the program is a known one and the agent names a model."""
    spans: "SpanCollector | None" = None


class Adapter:
    """Starts a program and reads its output. A new adapter is made for each turn.

    This class handles a user's own program. Such a program gets only the placeholders that its agent's file uses, and
    prints its output to stdout.
    """

    executable = ""
    install = "Install it, or give its path from the agents folder."
    stdin = "{{input}}"
    supported_settings: ClassVar[tuple[str, ...]] = ()
    """The placeholders whose values the adapter passes to the program, even if the agent's file does not use them."""
    options_of_settings: ClassVar[dict[str, str]] = {}
    """For some settings, a pattern for the option that the adapter sets. The user's own option replaces it."""
    takes_prompt_as_argument = False
    """Whether the adapter puts the prompt on the command line, where a case's values must not go."""
    has_more_providers = False
    """Whether the program has providers of its own, so an agent may name one that the workspace does not have."""

    def __init__(self, invocation: Invocation) -> None:
        self.agent = invocation.agent
        self.context = invocation.context
        self.values = invocation.values
        self.gateway = invocation.gateway
        self.endpoint = invocation.endpoint
        self.spans = invocation.spans
        self.channel = invocation.context.channel

    @classmethod
    def check_provider(cls, agent: Agent, provider: Provider) -> None:
        """Raises `RubyLabError` if the program's calls would not reach the provider."""

    async def command_line(self, words: list[str]) -> CommandLine:
        """Returns the full command and the variables to add, given the command in the agent's file."""
        return words, {}

    def on_lines(self, lines: str) -> None:
        """Receives whole lines of stdout while the program runs."""

    def shown(self, stdout: str) -> str:
        """Returns the part of stdout that is not in the trace already."""
        return stdout

    def answer(self, stdout: str, *, failed: bool) -> Answer | None:
        """Records what the program spent, and returns its answer.

        Returns None if the program gave neither an answer nor an explanation of its failure.
        """
        body = json_or_text(stdout)
        call = call_in(self.agent, body, self.channel)
        self.spend(replace(call, abandoned=failed and call.usage is None and call.cost_usd is None))
        if failed:
            return None
        report_tool_calls(self.agent, body, self.channel, self.gateway.own_tools if self.gateway else None)
        # Programs end their output with a line break, which is not part of the answer.
        return read_reply(self.agent, re.sub(r"\r?\n\Z", "", stdout))

    def spend(self, call: Call) -> None:
        """Records a paid call, unless the gateway has already counted the program's calls."""
        if self.gateway and self.gateway.calls:
            return
        if self.spans is None:
            self.channel.spend(call)
        elif call.usage or call.cost_usd is not None:
            self.spans.report(call, is_total=True)


class EventAdapter(Adapter):
    """The base for known programs, which print each of their steps as a line of JSON."""

    stdin = "{{conversation}}"
    redirecting_variables: ClassVar[str]
    """A pattern for the variables that would send the program's calls to another address."""
    login_variables: ClassVar[str] = ""
    """A pattern for the variables that hold a login or headers, which may be meant for another provider."""

    @classmethod
    def check_provider(cls, agent: Agent, provider: Provider) -> None:
        if redirecting := list(emptied(agent.env, cls.redirecting_variables)):
            raise RubyLabError(
                f"its env sets {redirecting[0]}, which would send the calls for {agent.model} somewhere else",
                where=agent.file,
                fix="Remove it, and give the address as a provider's base_url in rubylab.toml. Or remove model, so that"
                " the program chooses its provider by itself.",
            )
        if not agent.has_gateway:
            check_needs_no_gateway(agent, provider)

    def __init__(self, invocation: Invocation) -> None:
        super().__init__(invocation)
        self.servers: dict[str, Json] = (self.values["tools"] or {}).get("mcpServers", {})
        self.inherited = inherited_variables(self.context)
        self._other_lines: list[str] = []
        self._held_message = ""

    def without_other_providers(self) -> dict[str, str]:
        """Returns empty values for the variables in the user's shell and .env that are meant for another provider."""
        return emptied(self.inherited, f"{self.redirecting_variables}|{self.login_variables}")

    def on_lines(self, lines: str) -> None:
        # `splitlines` would also split at U+2028, which a JSON string may hold unescaped.
        for line in filter(str.strip, lines.split("\n")):
            event = json_or_text(line)
            if isinstance(event, dict):
                self.on_event(event)
            else:
                self._other_lines.append(line)

    def on_event(self, event: dict[str, Json]) -> None:
        """Handles one JSON object that the program printed."""
        raise NotImplementedError

    def shown(self, stdout: str) -> str:
        return "\n".join(self._other_lines)

    def hold_message(self, text: str) -> None:
        """Delays tracing a message until another step follows it.

        A message with no step after it is the answer, which is traced separately.
        """
        self.trace_held_message()
        self._held_message = text

    def trace_held_message(self) -> None:
        """Traces the message that was held back, now that it is known not to be the answer."""
        if self._held_message:
            self.channel.trace(EventKind.MESSAGE, "Agent, on the way", self._held_message)
        self._held_message = ""

    def is_ours(self, tool: str) -> bool:
        """Tells whether a tool is served by RubyLab, whose toolbox traces the calls to it."""
        return any(
            tool.startswith(f"mcp__{name}__") for server in self.servers for name in {server, server.replace("-", "_")}
        )

    def failure(self, message: str, status: Json = None) -> Answer:
        """Returns the answer for a program's error.

        An error that has an HTTP status, or is an API's error object, is classified as the provider's reply would be.
        Any other error is the agent's own.
        """
        if not isinstance(status, int):
            status = _status_in(message)
        if status is None:
            # A program reports a full context in its own words, often without the provider's status.
            problem = Reason.BAD_REQUEST if is_too_long(message) else Reason.CRASH
            return Answer(problem=problem, message=f"{self.executable} failed: {message}")
        ending = classify(status, {}, message).ending(f"{self.executable} was refused: {message}", self.agent.file)
        if isinstance(ending, StopRunError):
            raise ending
        return ending.answer


def _status_in(message: str) -> int | None:
    """Returns the HTTP status that a program's error message names. An API's error without one counts as 400."""
    if named := _NAMED_STATUS.search(message):
        return int(named[1])
    return 400 if dig(json_or_text(message), "error") else None


def inherited_variables(context: TrialContext) -> dict[str, str]:
    """Returns the variables of the user's shell and .env that a program starts with. A sandbox has none of them."""
    return {} if context.is_sandboxed else context.setup.variables


def with_options(words: Sequence[str], options: Sequence[Sequence[Json]]) -> list[str]:
    """Returns a command with RubyLab's options put between the program and the user's own options.

    An option is left out if its value is None, or if the user gives it too.
    """
    program = list(takewhile(lambda word: not word.startswith("-"), words))
    # -c can be repeated, so the user's own does not replace RubyLab's.
    given = {word.partition("=")[0] for word in words} - {"-c"}
    ours = [str(word) for option in options if None not in option and option[0] not in given for word in option]
    return [*program, *ours, *words[len(program) :]]


def prompt_with_schema(prompt: str | None, schema: Json) -> str:
    """Returns the prompt with the schema described in it, for a program that has no other way to be given a schema."""
    if schemas.is_text(schema):
        return prompt or ""
    return f"{prompt or ''}\n\n{in_words(schema)}".lstrip()
