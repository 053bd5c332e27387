"""The program that loads a python agent's function and calls it for RubyLab, one call at a time.

It runs on the user's interpreter, so it uses only the standard library of Python 3.8.
"""

from __future__ import annotations

import contextlib
import errno
import fcntl
import importlib.util
import inspect
import json
import os
import socket
import sys
import tempfile
import threading
import time
import traceback
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, Iterator

if TYPE_CHECKING:
    from rubylab_tui.core.harnesses.child.rubylab_answers import Answers
    from rubylab_tui.core.harnesses.child.rubylab_context import CALLING_FOR, Context, wants_context
    from rubylab_tui.core.harnesses.child.rubylab_files import CodeWatch, FileWatch
    from rubylab_tui.core.harnesses.child.rubylab_values import to_json_value
else:
    # RubyLab may not be installed on this interpreter, so the modules are imported from this folder. The path is then
    # restored, because a process that multiprocessing spawns runs these lines again and needs the agent's own path.
    sys.path.insert(0, str(Path(__file__).parent))
    from rubylab_answers import Answers
    from rubylab_context import CALLING_FOR, Context, wants_context
    from rubylab_files import CodeWatch, FileWatch
    from rubylab_values import to_json_value

    del sys.path[0]

OUR_FILES = (__file__, *(each.__code__.co_filename for each in (to_json_value, FileWatch.start, wants_context)))


class SharedLock:
    """A lock for all threads of this process and of its forks. It is released if the process that holds it dies."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - it stays open until the process ends
        self._forget_threads()
        os.register_at_fork(after_in_child=self._forget_threads)

    def _forget_threads(self) -> None:
        self._among_threads = threading.Lock()

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        with self._among_threads:
            while not self._lock_file():
                time.sleep(0.001)
            try:
                yield
            finally:
                fcntl.lockf(self._file, fcntl.LOCK_UN)

    def _lock_file(self) -> bool:
        try:
            fcntl.lockf(self._file, fcntl.LOCK_EX)
        except OSError as error:
            # The kernel does not tell threads apart, so it may see a deadlock where there is none.
            if error.errno != errno.EDEADLK:
                raise
            return False
        return True


class Link:
    """The socket to RubyLab, which the agent's threads and forks share.

    A fork may be killed in the middle of a message. So each message to RubyLab starts with a record separator
    (RFC 7464), and each line from RubyLab starts with a label. RubyLab writes only in reply, and only one thread waits
    for a reply at a time.
    """

    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self._socket = socket.socket(fileno=descriptor)
        self._socket.setblocking(True)
        self._sending, self._asking = SharedLock(), SharedLock()

    def send(self, **message: Any) -> None:
        self._send(encode(message))

    def ask(self, message: dict[str, Any], schemas: dict[str, Any]) -> Any:
        """Sends a message with a new ticket, and returns the reply to that ticket."""
        ticket = os.urandom(8).hex()
        return json.loads(self.exchange(encode({**message, "ticket": ticket}, schemas), ticket))

    def exchange(self, message: bytes, label: str) -> bytes:
        """Sends an encoded message, and returns the reply that has this label."""
        with self._asking.held():
            self._send(message)
            return self.receive(label)

    def receive(self, label: str) -> bytes:
        """Returns the reply with this label, skipping replies to forks that have died.

        Raises `EOFError` once RubyLab has closed the socket.
        """
        while True:
            received = bytearray()
            while not received.endswith(b"\n"):
                if not (chunk := self._socket.recv(2**16)):
                    raise EOFError("RubyLab has closed the connection")
                received += chunk
            found, _, reply = bytes(received).splitlines()[-1].partition(b" ")
            if found == label.encode():
                return reply

    def _send(self, message: bytes) -> None:
        flush_prints()
        with self._sending.held():
            self._socket.sendall(message)


def encode(message: dict[str, Any], schemas: dict[str, Any] | None = None) -> bytes:
    """Encodes a message for `Link`. `schemas` maps some of the message's fields to their JSON Schemas."""
    try:
        text = json.dumps(message, allow_nan=False)
    except TypeError:
        converted = {key: to_json_value(part, (schemas or {}).get(key)) for key, part in message.items()}
        text = json.dumps(converted, allow_nan=False)
    return b"\x1e" + text.encode() + b"\n"


def flush_prints() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()


@contextlib.contextmanager
def ending_forks() -> Iterator[None]:
    """Makes a forked process exit when it leaves the block, because only the original process may answer RubyLab.

    The fork's exit status is the one that Python would have given it.
    """
    process = os.getpid()
    status = 0
    try:
        yield
    except BaseException as error:
        if os.getpid() == process:
            raise
        if isinstance(error, SystemExit) and (error.code is None or isinstance(error.code, int)):
            status = (error.code or 0) % 256
        else:
            status = 1
            traceback.print_exc()
    finally:
        if os.getpid() != process:
            flush_prints()
            os._exit(status)


def failure(error: BaseException, file: str) -> dict[str, Any]:
    """Describes an exception for RubyLab, with its line in the agent's file and without this program's own frames."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename not in OUR_FILES]
    lines = [frame.lineno for frame in frames if frame.filename == file]
    text = str(error)
    if isinstance(error, SyntaxError) and error.filename == file:
        lines = [error.lineno]
        text = error.msg
    return {
        "kind": "error",
        "message": f"{type(error).__name__}: {text}" if text else type(error).__name__,
        "line": lines[-1] if lines else None,
        "traceback": "".join(traceback.format_list(frames) + traceback.format_exception_only(type(error), error)),
    }


def load(root: str, file: str, name: str) -> Callable[..., Any]:
    """Runs the agent's file as a module, and returns the function with this name."""
    path = Path(file)
    sys.path[:1] = [str(path.parent), root]
    # A file such as json.py must not replace the module of that name.
    module_name = path.stem if path.stem not in sys.modules else f"agent_{path.stem}"
    spec = importlib.util.spec_from_loader(module_name, loader=None, origin=file)
    assert spec is not None
    module = sys.modules[module_name] = importlib.util.module_from_spec(spec)
    module.__file__ = file
    # The source is compiled, because cached bytecode misses an edit of the same length made within a second.
    exec(compile(path.read_bytes(), file, "exec", dont_inherit=True), vars(module))
    function: Callable[..., Any] | None = getattr(module, name, None)
    if not callable(function):
        raise AttributeError(f"there is no function '{name}' in this file")
    return function


def import_ours(folder: Path, name: str) -> Any:
    """Imports a module of RubyLab's that only some agents need."""
    sys.path.insert(0, str(folder))
    try:
        return importlib.import_module(name)
    finally:
        del sys.path[0]


def watch_spans(link: Link) -> Any:
    """Starts sending the agent's OpenTelemetry spans. Raises `ImportError` if this interpreter lacks the SDK."""
    spans = import_ours(Path(__file__).parent, "rubylab_spans").SpanWatch(link.send, CALLING_FOR)
    spans.start()
    return spans


def ending_of(turn: dict[str, Any], began: float, spans: Any, resources: Any) -> dict[str, Any]:
    """Returns the fields that a turn's last message has, whether it holds an output or an error."""
    ending = {"trial": turn["trial"], "seconds": time.perf_counter() - began}
    if spans:
        ending["open_spans"] = spans.open_spans()
    if resources:
        ending["leak"] = resources.leak()
    return ending


def main() -> None:
    """Loads the function, and then answers turns until RubyLab closes the socket."""
    descriptor, root, file, name = sys.argv[1:]
    sys.argv = [file]
    link = Link(int(descriptor))
    settings = link.receive("settings")
    schemas = {"output": json.loads(settings)["schema"]}
    try:
        spans = watch_spans(link) if json.loads(settings)["otel"] else None
    except ImportError as error:
        link.send(kind="no_sdk", message=str(error), python=sys.executable)
        return
    # A process that serves only one trial is not watched for leaks. In a sandbox, it could not see that module.
    is_reused = json.loads(settings)["is_reused"]
    leaks = import_ours(Path(__file__).parents[2] / "sandbox/child", "rubylab_resources") if is_reused else None
    code = CodeWatch()
    files = FileWatch(root, Answers(json.loads(settings)["answers"]), link.send)
    files.start()
    try:
        with ending_forks():
            function = load(root, file, name)
        with_context = wants_context(function)
        if spans:
            spans.ensure_provider()
    except BaseException as error:  # noqa: BLE001 - whatever the user's code raises is reported
        link.send(**failure(error, file))
        return
    message = encode({"kind": "ready", "with_context": with_context, "code": code.new_files()})
    resources = leaks.ResourceWatch() if leaks else None
    loop = None
    usual_folder = Path.cwd()
    while True:
        turn = json.loads(link.exchange(message, "turn"))
        CALLING_FOR.set(turn["trial"])
        if spans:
            spans.begin_turn(turn["trial"])
        files.trial_folder = turn["folder"] and os.path.realpath(turn["folder"])
        arguments = [turn["input"], Context(link, settings, turn)] if with_context else [turn["input"]]
        if turn["folder"]:
            os.chdir(turn["folder"])
        loaded = {}
        began = time.perf_counter()
        try:
            with ending_forks():
                output = function(*arguments)
            if inspect.isawaitable(output):
                # Importing asyncio is slow, so it is done only for an async function, and is not timed.
                paused = time.perf_counter()
                import asyncio

                # All calls share one loop, so that the agent can keep its clients.
                loop = loop or asyncio.new_event_loop()
                began += time.perf_counter() - paused
                with ending_forks():
                    output = loop.run_until_complete(output)
            ending = ending_of(turn, began, spans, resources)
            loaded = code.new_files()
            message = encode({"kind": "output", "output": output, "code": loaded, **ending}, schemas)
        except BaseException as error:  # noqa: BLE001
            ending = ending_of(turn, began, spans, resources)
            message = encode({**failure(error, file), "code": {**loaded, **code.new_files()}, **ending})
        if turn["folder"]:
            os.chdir(usual_folder)


if __name__ == "__main__":
    with contextlib.suppress(EOFError, ConnectionError):
        main()
    # A normal exit would wait for any threads that the agent has left running.
    os._exit(0)
