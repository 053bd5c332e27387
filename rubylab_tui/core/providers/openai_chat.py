"""OpenAI Chat Completions, as OpenAI and compatible servers speak it."""

from rubylab_tui.core.domain import schema as schemas
from rubylab_tui.core.domain.agent import Agent
from rubylab_tui.core.domain.attempt import Reason
from rubylab_tui.core.domain.provider import Call, Usage, split_model
from rubylab_tui.core.domain.values import Json
from rubylab_tui.core.providers.base import Reply
from rubylab_tui.core.providers.faults import ProviderError, Severity, fault_in_body
from rubylab_tui.core.providers.strict_schema import StrictSchema


class OpenAiChat:
    path = "chat/completions"

    def __init__(self, agent: Agent) -> None:
        self._provider, self._model = split_model(agent.model or "")
        self._system = [{"role": "system", "content": agent.system_prompt}] if agent.system_prompt else []
        self._settings: dict[str, Json] = {}
        self._schema = None
        prose = schemas.is_text(agent.schema) and not schemas.choices(agent.schema, agent.schema)
        if not prose and "response_format" not in agent.params:
            self._schema = StrictSchema(agent.schema)
            json_schema = {"name": "output", "strict": self._schema.strict, "schema": self._schema.wire}
            self._settings["response_format"] = {"type": "json_schema", "json_schema": json_schema}
        if agent.effort:
            self._settings["reasoning_effort"] = agent.effort
        self._settings |= agent.params

    def request(self, message: str) -> dict[str, Json]:
        messages = [*self._system, {"role": "user", "content": message}]
        return {"model": self._model, "messages": messages, **self._settings}

    def reply(self, body: Json) -> Reply:
        choices = _part(body, "choices")
        choice = choices[0] if isinstance(choices, list) and choices else None
        if _part(body, "error") or _part(choice, "error"):
            raise fault_in_body(body if _part(body, "error") else choice)
        finish = str(_part(choice, "finish_reason"))
        message = _part(choice, "message")
        text, refusal = _text(_part(message, "content")), _part(message, "refusal")
        problem = None
        if refusal or finish.startswith("content_filter"):
            problem, text = Reason.REFUSAL, str(refusal or text)
        elif finish == "length":
            problem = Reason.CUT_OFF
        elif finish == "error" or not isinstance(message, dict):
            raise ProviderError(Severity.PASSING, "the reply holds no message")
        return Reply(text=text, problem=problem)

    def call(self, body: Json) -> Call:
        model, cost = _part(body, "model"), _part(body, "usage", "cost")
        return Call(
            model=f"{self._provider}:{self._model}",
            answered_by=model if isinstance(model, str) else None,
            usage=_usage(_part(body, "usage")),
            # Only OpenRouter documents this field as dollars.
            cost_usd=cost if self._provider == "openrouter" and isinstance(cost, int | float) else None,
        )

    def restore(self, value: Json) -> tuple[Json, tuple[str, ...]]:
        return self._schema.restore(value) if self._schema else (value, ())


def _part(value: Json, *keys: str) -> Json:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _text(content: Json) -> str:
    if isinstance(content, list):
        return "".join(_text(part.get("text")) for part in content if _part(part, "type") == "text")
    return content if isinstance(content, str) else ""


def _usage(usage: Json) -> Usage | None:
    def count(*keys: str) -> int:
        number = _part(usage, *keys)
        return number if isinstance(number, int) and 0 < number < 2**40 else 0

    prompt = count("prompt_tokens")
    if not prompt or not isinstance(usage.get("completion_tokens"), int):
        return None
    cached = min(prompt, count("prompt_tokens_details", "cached_tokens"))
    return Usage(
        input_tokens=prompt,
        # Gemini's thinking shows only in the total.
        output_tokens=max(count("completion_tokens"), count("total_tokens") - prompt),
        cached_tokens=cached,
        cache_write_tokens=min(prompt - cached, count("prompt_tokens_details", "cache_write_tokens")),
        reasoning_tokens=count("completion_tokens_details", "reasoning_tokens"),
    )
