"""Anthropic's Messages API."""

from collections.abc import Sequence

from rubylab_tui.core.domain.attempt import Reason
from rubylab_tui.core.domain.dialogue import Message, messages_json
from rubylab_tui.core.domain.provider import Provider, Usage, split_model
from rubylab_tui.core.domain.tools import Tool
from rubylab_tui.core.domain.values import Json, objects, part
from rubylab_tui.core.providers.base import Brief, Granted, Reply, Wish, merged, text_of, tokens
from rubylab_tui.core.providers.faults import ProviderError, Severity, fault_in_body
from rubylab_tui.core.providers.schema_rules import ANTHROPIC
from rubylab_tui.core.providers.strict_schema import StrictSchema, in_words

VERSION = "2026-10-21"
_VERSION_WITH_SAMPLING = "2023-06-01"
_SAMPLING = frozenset({"temperature", "top_p", "top_k"})
# The API demands a cap. This one leaves room to think, and is below the size from which its SDK insists on streaming.
_DEFAULT_CAP = 16_000
_PROBLEMS = {"refusal": Reason.REFUSAL, "max_tokens": Reason.CUT_OFF, "model_context_window_exceeded": Reason.CUT_OFF}


class AnthropicMessages:
    path = "messages"
    conversation_key = "messages"
    takes_schema_with_tools = True

    def __init__(self, brief: Brief, provider: Provider) -> None:
        self.headers = {"anthropic-version": _VERSION_WITH_SAMPLING} if brief.params.keys() & _SAMPLING else {}
        self._model, self._system = split_model(brief.model)[1], [brief.system]
        config: dict[str, Json] = {"effort": brief.effort} if brief.effort else {}
        self._schema = None
        if not brief.is_prose and not part(brief.params, "output_config", "format"):
            self._schema = schema = StrictSchema(brief.schema, ANTHROPIC)
            if schema.strict:
                config["format"] = {"type": "json_schema", "schema": schema.wire}
            else:
                # There is no lenient mode here: a schema that it cannot enforce would be refused.
                self._system.append(in_words(schema.wire))
        settings = {"max_tokens": brief.max_tokens or _DEFAULT_CAP} | ({"output_config": config} if config else {})
        self._settings = merged(settings, brief.params)

    def items(self, messages: Sequence[Message]) -> list[Json]:
        return messages_json(messages)

    def results(self, granted: Sequence[Granted]) -> list[Json]:
        blocks = [
            {"type": "tool_result", "tool_use_id": each.wish.id, "content": each.text}
            | ({"is_error": True} if each.is_error else {})
            for each in granted
        ]
        return [{"role": "user", "content": blocks}]

    def request(self, items: Sequence[Json], tools: Sequence[Tool], *, with_schema: bool) -> dict[str, Json]:
        request: dict[str, Json] = {"model": self._model, "messages": [one for one in items if one["role"] != "system"]}
        instructions = [*self._system, *(item["content"] for item in items if item["role"] == "system")]
        if system := "\n\n".join(filter(None, instructions)):
            request["system"] = system
        request |= self._settings
        if tools:
            request["tools"] = [
                {"name": each.name, "description": each.description, "input_schema": each.schema} for each in tools
            ] + request.get("tools", [])
        return request

    def reply(self, body: Json) -> Reply:
        if part(body, "error"):
            raise fault_in_body(body)
        stop, content = str(part(body, "stop_reason")), objects(body, "content")
        if stop == "schema_enforcement_failed":
            raise ProviderError(Severity.PASSING, "the provider failed to enforce the schema")
        if not isinstance(part(body, "content"), list):
            raise ProviderError(Severity.PASSING, "the reply holds no message")
        uses = [block for block in content if block.get("type") == "tool_use"]
        return Reply(
            text=text_of(content) or text_of(part(body, "stop_details", "explanation")),
            items=[{"role": "assistant", "content": content}] if content else [],
            reasoning=text_of(content, "thinking", "thinking"),
            wishes=tuple(Wish(str(use.get("id")), str(use.get("name")), use.get("input")) for use in uses),
            problem=_PROBLEMS.get(stop),
            paused=stop == "pause_turn",
        )

    @staticmethod
    def usage(body: Json) -> Usage | None:
        usage = part(body, "usage")
        read, written = tokens(usage, "cache_read_input_tokens"), tokens(usage, "cache_creation_input_tokens")
        # Here, unlike elsewhere, the input count leaves the cache out.
        inputs = tokens(usage, "input_tokens") + read + written
        if not inputs or not isinstance(usage.get("output_tokens"), int):
            return None
        return Usage(
            input_tokens=inputs,
            output_tokens=tokens(usage, "output_tokens"),
            cached_tokens=read,
            cache_write_tokens=written,
            hour_cache_write_tokens=min(written, tokens(usage, "cache_creation", "ephemeral_1h_input_tokens")),
            reasoning_tokens=tokens(usage, "output_tokens_details", "thinking_tokens"),
        )

    def restore(self, value: Json) -> tuple[Json, tuple[str, ...]]:
        return self._schema.restore(value) if self._schema else (value, ())
