"""Runs a user's program under a supervisor, which ends every process that the program has started.

The supervisor is `child/supervisor.py`, and its docstring describes the messages that pass between the two.
"""

import asyncio
import contextlib
import marshal
import os
import re
import signal
import socket
import sys
from collections.abc import Mapping, Sequence
from dataclasses import field
from pathlib import Path

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.text import whole_words
from rubylab_tui.core.sandbox.bubblewrap import PYTHON, SUPERVISOR, Sandbox, explain_failure

MAX_OUTPUT_BYTES = 32 * 2**20
_MAX_PRINTED_BYTES = 64 * 2**10
# Truncated output may begin inside a secret, or after the label that makes it one, and the secret could then not be
# recognised and hidden. So it loses the rest of a private key, or else its first line, or else its first three words.
_CUT_START = re.compile(
    rb"\A(?:(?:(?!-----BEGIN )[\s\S]){0,8192}?-----END [A-Z ]+-----|.{0,4096}\n(?=\s*\S)|(?:\S{0,4096}[ \t]*){3})"
)
_LAST_PRINTS_BYTES = 4000
_MAX_LISTENERS = 64


class StartError(Exception):
    """The program never ran. The message says why."""


@immutable(kw_only=True)
class Launch:
    """How to start a program."""

    argv: Sequence[str]
    folder: Path
    variables: Mapping[str, str] = field(repr=False)
    prints_only: bool = False
    """Whether the program gets no stdin, and its stdout is collected together with its stderr."""
    descriptors: tuple[int, ...] = ()
    """The file descriptors that the program inherits."""
    sandbox: Sandbox | None = None


class Process:
    """A running program and everything that it has started. Create one with `start`, and always call `end`."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self.stdout = asyncio.StreamReader(MAX_OUTPUT_BYTES)
        self.exited: asyncio.Future[int] = self._loop.create_future()
        """The program's own exit status, negative for a signal. What it started may live on until `end`."""
        self.listeners: list[socket.socket] = []
        """The sockets that listen inside a sandbox: one for each of its ports, and then one for its proxy."""
        self.exceeded_limit = ""
        """The sandbox limit that the program exceeded, if it was killed for that."""
        self.last_prints = b""
        """The end of all that the program has printed, whether or not `take_prints` has returned it."""
        self._is_sandboxed = False
        self._cleanup = contextlib.ExitStack()

        self._stdin: asyncio.WriteTransport | None = None
        self._stderr: int | None = None
        self._printed = bytearray()
        self._bytes_cut = 0

        self._supervisor: asyncio.subprocess.Process | None = None
        self._control, self._supervisor_end = socket.socketpair()
        self._control.setblocking(False)
        self._unread_reports = bytearray()
        self._watching: asyncio.Task[None] | None = None
        self._ending: asyncio.Task[None] | None = None

    @classmethod
    async def start(cls, launch: Launch) -> "Process":
        """Starts the program. Raises `StartError` if it cannot run, and `RubyLabError` if its sandbox cannot."""
        process = cls()
        try:
            await process._start(launch)
        except BaseException:
            await process.end()
            raise
        return process

    async def _start(self, launch: Launch) -> None:
        sandbox = launch.sandbox
        self._is_sandboxed = sandbox is not None
        library_path = _library_path(is_sandboxed=self._is_sandboxed)
        # The child's ends of the pipes are closed here once it has them. Otherwise they would never reach end of file.
        with contextlib.ExitStack() as child_ends:
            control = child_ends.enter_context(self._supervisor_end).fileno()
            streams = await self._make_streams(launch, child_ends)
            argv: list[str | Path] = [*(sandbox.argv if sandbox else ()), PYTHON, "-IS", SUPERVISOR, str(control)]
            self._supervisor = await asyncio.create_subprocess_exec(
                *argv,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=asyncio.subprocess.DEVNULL,
                stderr=streams[2],
                pass_fds={control, *streams, *launch.descriptors},
                env=library_path,
                start_new_session=True,
            )
        # A supervisor that has already died is noticed below, by its missing report.
        with contextlib.suppress(ConnectionError):
            await self._loop.sock_sendall(self._control, _start_request(launch, streams, library_path))
        event, detail = await self._next_report()
        if event != "started":
            await self._supervisor.wait()
            if sandbox and not detail:
                raise explain_failure(stderr_tail(self.take_prints()))
            raise StartError(detail or self.take_prints().strip() or "its supervisor ended")
        self._watching = asyncio.create_task(self._watch(int(detail)))

    async def _make_streams(self, launch: Launch, child_ends: contextlib.ExitStack) -> list[int]:
        """Makes the pipes, and returns the program's ends of its stdin, stdout and stderr."""
        self._stderr, stderr = os.pipe()
        child_ends.callback(os.close, stderr)
        os.set_blocking(self._stderr, False)
        self._loop.add_reader(self._stderr, self._read_prints)
        if launch.prints_only:
            nothing = os.open(os.devnull, os.O_RDONLY)
            child_ends.callback(os.close, nothing)
            return [nothing, stderr, stderr]
        stdin, to_stdin = os.pipe()
        child_ends.callback(os.close, stdin)
        self._stdin, _ = await self._loop.connect_write_pipe(asyncio.Protocol, os.fdopen(to_stdin, "wb", 0))
        from_stdout, stdout = os.pipe()
        child_ends.callback(os.close, stdout)
        protocol = asyncio.StreamReaderProtocol(self.stdout)
        reading, _ = await self._loop.connect_read_pipe(lambda: protocol, os.fdopen(from_stdout, "rb", 0))
        self._cleanup.callback(reading.close)
        return [stdin, stdout, stderr]

    async def _next_report(self) -> tuple[str, str]:
        """Returns the supervisor's next line as its first word and the rest. Both are empty once it is gone."""
        with contextlib.suppress(ConnectionError):
            while b"\n" not in self._unread_reports:
                chunk = await self._receive()
                if not chunk:
                    break
                self._unread_reports += chunk
        line, _, self._unread_reports = self._unread_reports.partition(b"\n")
        event, _, detail = line.decode().partition(" ")
        return event, detail

    async def _receive(self) -> bytes:
        # asyncio cannot receive file descriptors, so this waits until the socket is readable and reads it directly.
        readable = asyncio.Event()
        self._loop.add_reader(self._control, readable.set)
        try:
            await readable.wait()
        finally:
            self._loop.remove_reader(self._control)
        chunk, descriptors, _, _ = socket.recv_fds(self._control, 4096, _MAX_LISTENERS)
        self.listeners += [socket.socket(fileno=descriptor) for descriptor in descriptors]
        return chunk

    async def _watch(self, process_group: int) -> None:
        event, detail = await self._next_report()
        if event == "exited":
            self.exited.set_result(int(detail))
            return
        if event == "over":
            self.exceeded_limit = detail
        if not (self._ending or self._is_sandboxed):
            # Something killed the supervisor, so nothing else is left to end the program.
            with contextlib.suppress(OSError):
                os.killpg(process_group, signal.SIGKILL)
        self.exited.set_result(-signal.SIGKILL)

    def write(self, data: bytes) -> None:
        """Sends data to the program's stdin, unless that is closed."""
        if self._stdin and not self._stdin.is_closing():
            self._stdin.write(data)

    def close_stdin(self) -> None:
        if self._stdin:
            self._stdin.close()

    async def wait(self) -> int:
        """Returns the program's exit status. Cancelling this wait does not disturb others."""
        return await asyncio.shield(self.exited)

    @property
    def how_it_ended(self) -> str:
        """The end of a sentence about a program that has exited, such as "exited with status 1"."""
        status = self.exited.result()
        if self.exceeded_limit:
            return f"was ended for using over {self.exceeded_limit}"
        return f"was killed ({signal.strsignal(-status)})" if status < 0 else f"exited with status {status}"

    def take_prints(self, *, whole_lines: bool = False) -> str:
        """Returns what the program has printed since the last call, or the end of that if it is long.

        With `whole_lines`, an unfinished line is left for the next call, so that a secret is never split in two.
        """
        self._read_prints()
        if self._bytes_cut:
            kept = _CUT_START.sub(b"", self._printed)
            note = f"[cut: {self._bytes_cut + len(self._printed) - len(kept):,} earlier bytes]\n"
            self._printed = bytearray(note.encode() + kept)
            self._bytes_cut = 0
        end = self._printed.rfind(b"\n") + 1 if whole_lines else len(self._printed)
        printed, self._printed = self._printed[:end], self._printed[end:]
        return printed.decode("utf-8", "replace")

    def _read_prints(self) -> None:
        if self._stderr is None:
            return
        try:
            chunk = os.read(self._stderr, 2**20)
        except BlockingIOError:
            return
        if not chunk:
            self._loop.remove_reader(self._stderr)
        self._printed += chunk
        self.last_prints = (self.last_prints + chunk)[-_LAST_PRINTS_BYTES:]
        if len(self._printed) > _MAX_PRINTED_BYTES:
            self._bytes_cut += len(self._printed) - _MAX_PRINTED_BYTES
            del self._printed[:-_MAX_PRINTED_BYTES]

    async def end(self) -> None:
        """Kills the program and all that it has started, and waits for that. It goes on if the caller is cancelled."""
        if self._ending is None:
            self._ending = asyncio.create_task(self._end())
        await asyncio.shield(self._ending)

    async def _end(self) -> None:
        with self._cleanup, self._control:
            # Hanging up is what tells the supervisor to kill everything.
            with contextlib.suppress(OSError):
                self._control.shutdown(socket.SHUT_WR)
            if self._supervisor:
                await self._supervisor.wait()
            if self._watching:
                await self._watching
            # A pipe that is closing stays open for as long as it has unsent data.
            if self._stdin and (not self._stdin.is_closing() or self._stdin.get_write_buffer_size()):
                self._stdin.abort()
            if self._stderr is not None:
                self._read_prints()
                self._loop.remove_reader(self._stderr)
                os.close(self._stderr)
                self._stderr = None


def _start_request(launch: Launch, streams: list[int], library_path: dict[str, str]) -> bytes:
    """Returns the message that tells the supervisor what to start. It uses marshal, which is built into Python."""
    sandbox = launch.sandbox
    limits = None
    if sandbox:
        limits = {"ports": sandbox.ports, "megabytes": sandbox.megabytes, "processes": sandbox.processes}
    request = marshal.dumps(
        {
            "argv": list(launch.argv),
            "folder": str(launch.folder),
            "variables": library_path | dict(launch.variables),
            "streams": streams,
            "descriptors": launch.descriptors,
            "sandbox": limits,
        }
    )
    return len(request).to_bytes(8, "big") + request


def _library_path(*, is_sandboxed: bool) -> dict[str, str]:
    """Returns LD_LIBRARY_PATH as an environment, since some Pythons cannot find their own libpython without it."""
    folders = os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)
    if is_sandboxed:
        # Only folders in Python's installation are kept. Others are not in the sandbox, or a trial could write to them.
        installation = Path(sys.base_prefix).resolve()
        resolved = (Path(folder).resolve() for folder in folders if folder)
        folders = [str(folder) for folder in resolved if folder.is_relative_to(installation)]
    return {"LD_LIBRARY_PATH": os.pathsep.join(folders)} if any(folders) else {}


def stderr_tail(printed: str) -> str:
    """Returns the last two lines of a program's stderr as one short line, for an error message."""
    return whole_words(" ".join(printed.strip().split("\n")[-2:]), -400)
