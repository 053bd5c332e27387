"""Serves one Python agent to RubyLab over a socket, one call at a time.

It runs on the user's interpreter, so it uses only the standard library of Python 3.8.
"""

from __future__ import annotations

import contextlib
import dataclasses
import enum
import hashlib
import importlib.util
import inspect
import json
import os
import socket
import sys
import threading
import time
import traceback
from pathlib import Path
from typing import Any, Callable


class Link:
    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self._socket = socket.socket(fileno=descriptor)
        self._socket.setblocking(True)
        self._lock = threading.Lock()
        self._asking = threading.Lock()
        self.lines = self._socket.makefile("rb")

    def send(self, **message: Any) -> None:
        line = json.dumps(message, default=plain, allow_nan=False).encode() + b"\n"
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):
                stream.flush()
        with self._lock:
            self._socket.sendall(line)

    def ask(self, **message: Any) -> Any:
        with self._asking:
            self.send(**message)
            return json.loads(self.lines.readline())


class ToolError(Exception):
    """A tool answered with an error."""


class Context:
    """What the agent's file says, what this trial has, and a way to report usage and steps."""

    ToolError = ToolError

    def __init__(self, link: Link, settings: str, turn: dict[str, Any]) -> None:
        self._link = link
        agent = json.loads(settings)
        self.model: str | None = agent["model"]
        self.effort: str | None = agent["effort"]
        self.prompt: str = agent["prompt"]
        self.params: dict[str, Any] = agent["params"]
        self.schema: Any = agent["schema"]
        self.max_tokens: int | None = agent["max_tokens"]
        self.max_turns: int | None = agent["max_turns"]
        self.max_credits: float | None = agent["max_credits"]
        self.conversation_id: str = turn["conversation_id"]
        self.namespace: str = turn["namespace"]
        self.messages: list[dict[str, str]] = turn["messages"]
        self.folder: Path | None = Path(turn["folder"]) if turn["folder"] else None
        self.tools: list[dict[str, Any]] = turn["tools"]
        self.mcp_config: dict[str, Any] | None = turn["mcp_config"]

    def call_tool(self, name: str, arguments: dict[str, Any] | None = None) -> str:
        """Calls one of `tools` and returns its text. Raises `ToolError` with the text of its error."""
        reply = self._link.ask(kind="call_tool", name=str(name), arguments=arguments or {})
        if reply["is_error"]:
            raise ToolError(reply["text"])
        return str(reply["text"])

    def report_tool_call(self, name: str, arguments: Any = None, result: Any = None) -> None:
        """Records a call to a tool of the agent's own, which a case may expect or forbid."""
        self._link.send(kind="tool_call", name=str(name), arguments=arguments or {}, result=result)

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
        """Records one paid call. `input_tokens` includes the cached ones, and `output_tokens` the reasoning."""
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
        names = {"model": str(model) if model else self.model, "answered_by": answered_by and str(answered_by)}
        self._link.send(kind="usage", tokens=tokens, cost_usd=cost, **names)

    def step(self, title: str, detail: Any = "") -> None:
        """Adds a line to the trial's trace."""
        self._link.send(kind="step", title=str(title), detail=detail)


class CodeWatch:
    """Hashes the user's own modules as they are loaded. Installed packages are left out."""

    def __init__(self) -> None:
        self._seen = set(sys.modules)
        self._standard = str(Path(os.__file__).parent) + os.sep

    def new_files(self) -> dict[str, str]:
        hashes = {}
        for name in set(sys.modules) - self._seen:
            self._seen.add(name)
            with contextlib.suppress(Exception):
                file = vars(sys.modules[name])["__file__"]
                if not file.startswith(self._standard) and "-packages" + os.sep not in file:
                    hashes[file] = hashlib.sha256(Path(file).read_bytes()).hexdigest()
        return hashes


def plain(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    if isinstance(value, enum.Enum):
        return value.value
    for method in ("isoformat", "tolist"):
        if hasattr(value, method):
            return getattr(value, method)()
    raise TypeError(f"a {type(value).__name__} is not JSON")


def failure(error: BaseException, file: str) -> dict[str, Any]:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename != __file__]
    lines = [frame.lineno for frame in frames if frame.filename == file]
    said = str(error)
    if isinstance(error, SyntaxError) and error.filename == file:
        lines, said = [error.lineno], error.msg
    return {
        "kind": "error",
        "message": f"{type(error).__name__}: {said}" if said else type(error).__name__,
        "line": lines[-1] if lines else None,
        "traceback": "".join(traceback.format_list(frames) + traceback.format_exception_only(type(error), error)),
    }


def load(root: str, file: str, name: str) -> Callable[..., Any]:
    path = Path(file)
    sys.path[:1] = [str(path.parent), root]
    module_name = path.stem if path.stem not in sys.modules else f"agent_{path.stem}"
    spec = importlib.util.spec_from_loader(module_name, loader=None, origin=file)
    assert spec is not None
    module = sys.modules[module_name] = importlib.util.module_from_spec(spec)
    module.__file__ = file
    # From the source: cached bytecode misses an edit of the same length made within a second.
    exec(compile(path.read_bytes(), file, "exec", dont_inherit=True), vars(module))
    function: Callable[..., Any] | None = getattr(module, name, None)
    if not callable(function):
        raise AttributeError(f"there is no function '{name}' in this file")
    return function


def wants_context(function: Callable[..., Any]) -> bool:
    kinds = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
    given = [parameter for parameter in inspect.signature(function).parameters.values() if parameter.kind in kinds]
    return len(given) > 1 and (given[1].default is given[1].empty or given[1].name in ("context", "ctx"))


def main() -> None:
    descriptor, root, file, name = sys.argv[1:]
    sys.argv = [file]
    link = Link(int(descriptor))
    settings = link.lines.readline().decode()
    code = CodeWatch()
    try:
        function = load(root, file, name)
        with_context = wants_context(function)
    except BaseException as error:  # noqa: BLE001 - whatever the user's code raises is reported
        link.send(**failure(error, file))
        return
    link.send(kind="ready", with_context=with_context, code=code.new_files())
    loop, usual_folder = None, Path.cwd()
    for line in link.lines:
        turn = json.loads(line)
        arguments = [turn["input"], Context(link, settings, turn)] if with_context else [turn["input"]]
        if turn["folder"]:
            os.chdir(turn["folder"])
        began = time.perf_counter()
        try:
            output = function(*arguments)
            if inspect.isawaitable(output):
                paused = time.perf_counter()
                import asyncio

                # One loop for every call, so that the agent can keep its clients.
                loop = loop or asyncio.new_event_loop()
                began += time.perf_counter() - paused
                output = loop.run_until_complete(output)
            link.send(kind="output", output=output, seconds=time.perf_counter() - began, code=code.new_files())
        except BaseException as error:  # noqa: BLE001
            link.send(**failure(error, file), seconds=time.perf_counter() - began, code=code.new_files())
        if turn["folder"]:
            os.chdir(usual_folder)


if __name__ == "__main__":
    main()
    os._exit(0)
