"""Loads one file of grading functions, and calls them when RubyLab asks.

It runs on the user's interpreter, so it uses only the standard library of Python 3.8. Its arguments are the file
descriptor of a socket, the workspace's folder and the file. Messages are lines of JSON on that socket, so the functions
are free to print. RubyLab's end is `running/code/functions.py`.

The first message describes the file. After that, each request gets one reply, which has a `result` or an `error`. In
between, the child may `ask` for the trial's folder or database. A reply lists the files that were `opened` since the
last one, so the first reply includes those that the file opened while it was imported.
"""

from __future__ import annotations

import importlib.util
import inspect
import json
import os
import signal
import sys
import threading
import traceback
from pathlib import Path
from types import FrameType, SimpleNamespace
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rubylab_tui.core.grading.child.rubylab_imports import is_own_file, with_imports
    from rubylab_tui.core.grading.child.rubylab_reads import ReadWatch
    from rubylab_tui.core.sandbox.child.rubylab_resources import ResourceWatch
else:
    # RubyLab may not be installed on this interpreter, so the modules are imported from their folders.
    sys.path[:0] = [str(Path(__file__).parent), str(Path(__file__).parents[2] / "sandbox/child")]
    from rubylab_imports import is_own_file, with_imports
    from rubylab_reads import ReadWatch
    from rubylab_resources import ResourceWatch

    del sys.path[:2]

_FORMS = 'a bool, a score from 0 to 1, or {"passed", "score", "reason"}'
_MAX_TEXT = 100_000
# The interpreter's own library, and RubyLab itself, may be installed inside the workspace.
_NOT_OWN = [Path(os.__file__).resolve().parent, Path(__file__).resolve().parents[3]]


class _BadResultError(Exception):
    """A function returned something that is not one of the documented forms."""


class _Record(dict):  # type: ignore[type-arg]
    """A message or a tool call, whose fields can be read as `call["name"]` or as `call.name`."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


class _Trial:
    """The third argument of a function. The folder and the database are asked for, so RubyLab knows they were used."""

    def __init__(self, given: dict[str, Any], server: _Server) -> None:
        self.messages = [_Record(each) for each in given["messages"]]
        self.tool_calls = [_Record(each) for each in given["tool_calls"]]
        self.seconds = given["seconds"]
        self._server = server

    @property
    def folder(self) -> Path:
        return Path(self._server.ask("folder"))

    @property
    def database_url(self) -> Any:
        return self._server.ask("database_url")


class _Server:
    """The loaded file, and the connection to RubyLab."""

    def __init__(self, descriptor: int, root: Path, file: Path) -> None:
        os.set_inheritable(descriptor, False)
        self._reader = os.fdopen(descriptor, "rb")
        self._writer = os.fdopen(os.dup(descriptor), "wb")
        self._asking = threading.Lock()
        self._file = file
        self._own_folders = [file.parent, root]
        self._module: Any = None
        self._loop: Any = None

    def serve(self) -> None:
        watch = ReadWatch(self._is_own)
        watch.start()
        try:
            self._load()
            self._send({"functions": self._functions(), "files": self._files()})
        except BaseException as error:  # noqa: BLE001 - RubyLab refuses the run with it
            self._send(self._failure(error))
            return
        resources = ResourceWatch()
        while True:
            request = self._receive()
            modules = len(sys.modules)
            reply = {**self._reply_to(request), "leak": resources.leak()}
            self._send({**reply, "has_imported": len(sys.modules) != modules, "opened": watch.take()})

    def ask(self, name: str) -> Any:
        with self._asking:
            self._send({"ask": name})
            return self._receive()

    def _send(self, message: dict[str, Any]) -> None:
        self._writer.write(json.dumps(message).encode() + b"\n")
        self._writer.flush()

    def _receive(self) -> Any:
        line = self._reader.readline()
        if not line:
            os._exit(0)
        return json.loads(line.partition(b" ")[2])

    def _load(self) -> None:
        sys.path[:1] = map(str, self._own_folders)
        name = self._file.stem if self._file.stem not in sys.modules else "rubylab_grader"
        spec: Any = importlib.util.spec_from_file_location(name, self._file)
        self._module = sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(self._module)

    def _functions(self) -> dict[str, Any]:
        """Returns the line of each function, and whether it can be called with two arguments and with three."""
        found = {}
        for name, value in list(vars(self._module).items()):
            if callable(value) and not name.startswith("__"):
                code = getattr(value, "__code__", None)
                line = code.co_firstlineno if code and code.co_filename == str(self._file) else None
                found[name] = {"line": line, "takes": [count for count in (2, 3) if _takes(value, count)]}
        return found

    def _files(self) -> list[str]:
        """Returns the workspace's files that are loaded, or that a call may load later."""
        names = [getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())]
        loaded = [Path(name).resolve() for name in names if isinstance(name, str)]
        folders = [Path(folder).resolve() for folder in sys.path]
        search_path = [folder for folder in folders if self._is_own(folder / "any.py")]
        own = [file for file in loaded if self._is_own(file) and file.is_file()]
        return sorted(str(file) for file in with_imports([self._file, *own], search_path))

    def _is_own(self, file: Path) -> bool:
        return bool(is_own_file(file, self._own_folders) and not is_own_file(file, _NOT_OWN))

    def _reply_to(self, request: dict[str, Any]) -> dict[str, Any]:
        arguments = request["values"]
        if "case" in request:
            arguments.append(SimpleNamespace(**request["case"]))
        if "trial" in request:
            arguments.append(_Trial(request["trial"], self))
        signal.signal(signal.SIGALRM, self._give_up)
        signal.setitimer(signal.ITIMER_REAL, request["timeout"])
        try:
            returned = getattr(self._module, request["name"])(*arguments)
            if inspect.isawaitable(returned):
                returned = self._wait_for(returned)
            return {"result": _result_of(returned)}
        except AssertionError as error:
            return {"result": {"passed": False, "note": str(error)[:_MAX_TEXT] or self._failed_assertion(error)}}
        except _BadResultError as error:
            return {"error": f"returned {error}, and has to return {_FORMS}"}
        except BaseException as error:  # noqa: BLE001 - recorded in the trial, and that includes `sys.exit`
            return self._failure(error)
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)

    def _wait_for(self, awaitable: Any) -> Any:
        # One loop serves every call, because a client that the file keeps may be tied to its loop.
        if self._loop is None:
            import asyncio

            self._loop = asyncio.new_event_loop()
            asyncio.set_event_loop(self._loop)
        return self._loop.run_until_complete(awaitable)

    def _give_up(self, _: int, frame: FrameType | None) -> None:
        """Reports the line at which time ran out. It raises nothing, because the function might catch that."""
        self._send({"timed_out": True, **self._place(traceback.extract_stack(frame))})
        os._exit(0)

    def _failure(self, error: BaseException) -> dict[str, Any]:
        place = self._place(traceback.extract_tb(error.__traceback__))
        if isinstance(error, SyntaxError) and error.filename and self._is_own(Path(error.filename)):
            place = {"file": error.filename, "line": error.lineno}
        if isinstance(error, SystemExit):
            return {"error": f"called sys.exit({error.code!r})", **place}
        return {"error": f"raised {type(error).__name__}: {error}"[:_MAX_TEXT], **place}

    def _failed_assertion(self, error: AssertionError) -> str:
        frame = self._last_own(traceback.extract_tb(error.__traceback__))
        return f"{frame.line} ({Path(frame.filename).name}, line {frame.lineno})" if frame else "An assertion failed."

    def _place(self, frames: traceback.StackSummary) -> dict[str, Any]:
        frame = self._last_own(frames)
        return {"file": frame.filename, "line": frame.lineno} if frame else {}

    def _last_own(self, frames: traceback.StackSummary) -> traceback.FrameSummary | None:
        return next((frame for frame in reversed(frames) if self._is_own(Path(frame.filename))), None)


def _takes(function: Any, count: int) -> bool:
    try:
        inspect.signature(function).bind(*range(count))
    except (TypeError, ValueError):
        return False
    return True


def _result_of(returned: Any) -> dict[str, Any]:
    """Returns the fields of a `CodeResult`. Raises `_BadResultError` if the value is not one of the forms."""
    bad = _BadResultError(repr(returned)[:_MAX_TEXT])
    if isinstance(returned, dict):
        if not set(returned) <= {"passed", "score", "reason"}:
            raise bad
        passed, score, reason = _plain(returned.get("passed")), _plain(returned.get("score")), returned.get("reason")
    else:
        value = _plain(returned)
        passed, score, reason = (value, None, None) if isinstance(value, bool) else (None, value, None)
    if (passed is None and score is None) or not (passed is None or isinstance(passed, bool)):
        raise bad
    if score is not None and not (hasattr(score, "as_integer_ratio") and 0 <= float(score) <= 1):
        raise bad
    note = "" if reason is None else str(reason)[:_MAX_TEXT]
    return {"passed": passed, "score": None if score is None else float(score), "note": note}


def _plain(value: Any) -> Any:
    """Turns a NumPy scalar, which is what comparing two of them gives, into Python's own bool or number."""
    return value.item() if getattr(value, "shape", None) == () else value


if __name__ == "__main__":
    _Server(int(sys.argv[1]), Path(sys.argv[2]).resolve(), Path(sys.argv[3]).resolve()).serve()
    # A thread that the file started must not keep the process alive.
    os._exit(0)
