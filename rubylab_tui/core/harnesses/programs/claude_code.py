"""Claude Code, in print mode."""

from typing import ClassVar

from rubylab_tui.core.domain import schema as schemas
from rubylab_tui.core.domain.attempt import Answer, EventKind, Reason, ToolCall, TrialError
from rubylab_tui.core.domain.provider import USD_PER_CREDIT, Call
from rubylab_tui.core.domain.values import Json, objects, part, to_json
from rubylab_tui.core.harnesses.programs.base import EventAdapter, Invocation, Occasion, with_options
from rubylab_tui.core.harnesses.reported import read_output
from rubylab_tui.core.harnesses.toolbox import trace_result
from rubylab_tui.core.providers.anthropic import AnthropicMessages
from rubylab_tui.core.providers.base import text_of
from rubylab_tui.core.providers.strict_schema import WRAPPER, wrapped

_OUTPUT_TOOL = "StructuredOutput"
_ENDINGS = {
    "error_max_turns": (Reason.TURN_LIMIT, "Claude Code reached its limit on turns."),
    "error_max_budget_usd": (Reason.SPEND_LIMIT, "Claude Code reached its limit on spending."),
    "error_max_structured_output_retries": (Reason.NOT_JSON, "Claude Code gave no answer that fits the schema."),
}
_STOPS = {"refusal": (Reason.REFUSAL, "The model refused to answer.")}


class ClaudeCode(EventAdapter):
    executable = "claude"
    install = "Install it with `npm install -g @anthropic-ai/claude-code`."
    passes: ClassVar[tuple[str, ...]] = ("model", "effort", "prompt_file", "max_tokens", "max_turns", "max_credits")

    def __init__(self, occasion: Occasion) -> None:
        super().__init__(occasion)
        self._result: dict[str, Json] | None = None
        self._answered_by: str | None = None
        self._tools: dict[str, str] = {}
        schema = self.agent.schema
        # Its answer is the input of a tool, which has to be an object.
        self._wrapped = not schemas.is_text(schema) and schemas.types(schema, schema) != {"object"}
        self._schema = None if schemas.is_text(schema) else wrapped(schema) if self._wrapped else schema

    async def invocation(self, words: list[str]) -> Invocation:
        agent, values = self.agent, self.values
        options: list[list[Json]] = [
            ["--print"],
            ["--output-format", "stream-json"],
            ["--verbose"],
            ["--model", values["model"]],
            ["--effort", agent.effort],
            ["--append-system-prompt-file", values.get("prompt_file")],
            ["--json-schema", self._schema and to_json(self._schema)],
            ["--max-turns", agent.max_turns],
            ["--max-budget-usd", agent.max_credits and agent.max_credits * USD_PER_CREDIT],
            ["--mcp-config", values.get("tools_file")],
            ["--allowedTools", ",".join(f"mcp__{server}" for server in self.servers) or None],
            ["--strict-mcp-config"],
            # Nobody is there to ask. In the sandbox nothing needs asking.
            ["--permission-mode", "bypassPermissions" if self.scene.is_sandboxed else "dontAsk"],
            # The settings, hooks and memory of whoever runs the test are no part of the agent.
            ["--setting-sources", "project"],
            ["--no-session-persistence"],
        ]
        variables = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
        variables |= {"CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(agent.max_tokens)} if agent.max_tokens else {}
        return with_options(words, options), variables

    def on_event(self, event: dict[str, Json]) -> None:
        kind = event.get("type")
        if kind == "result":
            self._result = event
        elif kind == "system" and event.get("subtype") == "api_retry":
            self.channel.trace(EventKind.RETRY, "Claude Code retries", event)
        elif kind == "system" and event.get("subtype") == "init":
            for server in objects(event, "mcp_servers"):
                if server.get("name") in self.servers and server.get("status") == "failed":
                    raise TrialError(Reason.TOOL_ERROR, f"Claude Code could not reach the tools of '{server['name']}'.")
        elif kind in ("assistant", "user"):
            model = part(event, "message", "model")
            if isinstance(model, str) and model != "<synthetic>" and not event.get("parent_tool_use_id"):
                self._answered_by = model
            for block in objects(event, "message", "content"):
                self._on_block(block, by_the_model=kind == "assistant")

    def _on_block(self, block: dict[str, Json], *, by_the_model: bool) -> None:
        kind, name = block.get("type"), str(block.get("name"))
        if kind == "text" and by_the_model:
            self.said(text_of(block.get("text")))
        elif kind == "thinking" and block.get("thinking"):
            self.channel.trace(EventKind.REASONING, "Reasoning", block["thinking"])
        elif kind == "tool_use":
            self.before_a_step()
            if name != _OUTPUT_TOOL and not self.is_ours(name):
                self._tools[str(block.get("id"))] = name
                self.channel.called(ToolCall(name=name, arguments=block.get("input")))
        elif kind == "tool_result" and (tool := self._tools.get(str(block.get("tool_use_id")))):
            trace_result(self.channel, tool, text_of(block.get("content")), bool(block.get("is_error")))

    def answer(self, stdout: str, *, failed: bool) -> Answer | None:
        result = self._result
        cost, usage = part(result, "total_cost_usd"), AnthropicMessages.usage(result)
        # Its own sum takes in the helper models that `usage` leaves out. For another maker's model it is a guess.
        is_known = type(cost) in (int, float) and cost > 0 and self.values["provider"] in (None, "anthropic")
        cost = cost if is_known else None
        unpaid = usage is None and cost is None
        self.spend(
            Call(model=self.agent.model, answered_by=self._answered_by, usage=usage, cost_usd=cost, abandoned=unpaid)
        )
        if result is None:
            return None
        text = text_of(result.get("result"))
        if ending := _ENDINGS.get(str(result.get("subtype"))) or _STOPS.get(str(result.get("stop_reason"))):
            return Answer(raw=text or None, problem=ending[0], message=ending[1])
        if result.get("is_error") or result.get("subtype") != "success":
            return self.failure(
                text or to_json(result.get("errors") or result.get("subtype")), result.get("api_error_status")
            )
        if (output := result.get("structured_output")) is None:
            return read_output(text, self.agent.schema)
        return Answer(output=part(output, WRAPPER) if self._wrapped else output)
