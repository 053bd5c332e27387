"""The `context` argument of an agent's function. A python agent and a callable get the same class.

It runs on the user's interpreter, so it uses only the standard library of Python 3.8. The file's name has a prefix so
that it cannot hide a module of the user's.
"""

from __future__ import annotations

import contextvars
import inspect
import json
import time
from pathlib import Path
from typing import Any, Callable, Protocol

CALLING_FOR = contextvars.ContextVar("calling_for", default=0)
"""The trial for which the running code was called. Asyncio tasks and forks inherit it."""

# RubyLab keeps less than these limits allow. It makes the last cut itself, because only it knows the secrets.
_MAX_STEPS = 1001
_KEPT_AT_EACH_END = 150_000
_SECONDS_BETWEEN_LATE_STEPS = 0.2


class Link(Protocol):
    """Carries a context's messages to RubyLab."""

    def send(self, **message: Any) -> None: ...

    def ask(self, message: dict[str, Any], schemas: dict[str, Any]) -> Any:
        """Sends a message and returns the reply. `schemas` maps some of its fields to their JSON Schemas."""


class ToolError(Exception):
    """Raised in the agent's code when a tool answers with an error."""


class Context:
    """The optional second argument of an agent's function, with its settings, its tools and ways to report usage."""

    ToolError = ToolError

    def __init__(self, link: Link, settings: bytes, turn: dict[str, Any]) -> None:
        self._link = link
        self._made_for: int = turn["trial"]
        self._steps: dict[int, int] = {}
        self._last_step_at = 0.0
        agent = json.loads(settings)
        self._unread: set[str] = set(agent["overridden"])
        self._default_model: str | None = agent["model"]
        self.model: str | None = agent["model"]
        self.effort: str | None = agent["effort"]
        self.prompt: str = agent["prompt"] if turn["prompt"] is None else turn["prompt"]
        self.params: dict[str, Any] = agent["params"]
        self.schema: Any = agent["schema"]
        self.max_tokens: int | None = agent["max_tokens"]
        self.max_turns: int | None = agent["max_turns"]
        self.max_credits: float | None = agent["max_credits"]
        self.conversation_id: str = turn["conversation_id"]
        self.namespace: str = turn["namespace"]
        self.messages: list[dict[str, str]] = turn["messages"]
        self.folder: Path | None = Path(turn["folder"]) if turn["folder"] else None
        self.attachments: list[Path] = [Path(turn["folder"], name) for name in turn["attachments"]]
        self.tools: list[dict[str, Any]] = turn["tools"]
        self.mcp_config: dict[str, Any] | None = turn["mcp_config"]

    def __getattribute__(self, name: str) -> Any:
        """Tells RubyLab when the agent first reads a setting that the run overrides."""
        attributes = object.__getattribute__(self, "__dict__")
        unread = attributes.get("_unread")
        if unread and (name in unread or name == "__dict__"):
            # `vars(context)` gives the agent every setting.
            names = sorted(unread) if name == "__dict__" else [name]
            unread.difference_update(names)
            self._link.send(kind="settings_read", trial=self._trial, names=names)
        return object.__getattribute__(self, name)

    @property
    def _trial(self) -> int:
        """The trial that a message belongs to. An agent may keep its first context, and use it in later calls."""
        return max(self._made_for, CALLING_FOR.get())

    def call_tool(self, name: str, arguments: dict[str, Any] | None = None) -> str:
        """Calls one of `tools` and returns its text. Raises `ToolError` with the text of its error."""
        message = {"kind": "call_tool", "trial": self._trial, "name": str(name), "arguments": arguments or {}}
        schema = next((tool["input_schema"] for tool in self.tools if tool["name"] == name), None)
        reply = self._link.ask(message, {"arguments": schema})
        if reply["is_error"]:
            raise ToolError(reply["text"])
        return str(reply["text"])

    def report_tool_call(self, name: str, arguments: Any = None, result: Any = None) -> None:
        """Records a call to a tool of the agent's own, which a case may expect or forbid."""
        result = _shortened(result)
        self._link.send(kind="tool_call", trial=self._trial, name=str(name), arguments=arguments or {}, result=result)

    def report_usage(
        self,
        input_tokens: int | None = None,
        output_tokens: int | None = None,
        *,
        cached_tokens: int = 0,
        reasoning_tokens: int = 0,
        model: str | None = None,
        answered_by: str | None = None,
        cost_usd: float | None = None,
    ) -> None:
        """Records one paid call. `input_tokens` includes cached tokens, and `output_tokens` includes reasoning."""
        tokens = None
        if input_tokens is not None or output_tokens is not None:
            tokens = {
                "input_tokens": int(input_tokens or 0),
                "output_tokens": int(output_tokens or 0),
                "cached_tokens": int(cached_tokens),
                "reasoning_tokens": int(reasoning_tokens),
            }
            if not all(0 <= count <= 2**40 for count in tokens.values()) or int(cached_tokens) > tokens["input_tokens"]:
                raise ValueError("token counts cannot be negative, and input_tokens includes cached_tokens")
        if cost_usd is not None and not float(cost_usd) >= 0:
            raise ValueError("cost_usd cannot be negative")
        cost = None if cost_usd is None else float(cost_usd)
        names = {"model": str(model) if model else self._default_model, "answered_by": answered_by and str(answered_by)}
        self._link.send(kind="usage", trial=self._trial, tokens=tokens, cost_usd=cost, **names)

    def step(self, title: str, detail: Any = "") -> None:
        """Adds a line to the trial's trace."""
        trial, now = self._trial, time.monotonic()
        steps = self._steps[trial] = self._steps.get(trial, 0) + 1
        # A step beyond the limit is not kept, but one now and then shows that the trial is not stuck.
        if steps <= _MAX_STEPS or now - self._last_step_at > _SECONDS_BETWEEN_LATE_STEPS:
            self._last_step_at = now
            self._link.send(kind="step", trial=trial, title=_shortened(str(title)), detail=_shortened(detail))


def _shortened(value: Any) -> Any:
    """Returns the value itself if it is of a size to send, and otherwise the two ends of its text."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, skipkeys=True, default=str)
    left_out = len(text) - 2 * _KEPT_AT_EACH_END
    if left_out <= 0:
        return value
    return f"{text[:_KEPT_AT_EACH_END]} … [cut: {left_out:,} more characters] … {text[-_KEPT_AT_EACH_END:]}"


def wants_context(function: Callable[..., Any]) -> bool:
    """Tells whether a function takes the context: its second parameter has no default, or is `context` or `ctx`."""
    kinds = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        # Some functions that are written in C do not say what they take.
        return False
    given = [parameter for parameter in parameters if parameter.kind in kinds]
    return len(given) > 1 and (given[1].default is given[1].empty or given[1].name in ("context", "ctx"))
