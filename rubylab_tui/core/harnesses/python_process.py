"""RubyLab's end of the connection to one child process of a python agent. The other end is `child/serve.py`."""

import asyncio
import contextlib
import socket
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING

from rubylab_tui.core.domain.provider import Call
from rubylab_tui.core.domain.values import Json, parse_json, to_json
from rubylab_tui.core.harnesses.python_files import UnreportedFiles
from rubylab_tui.core.sandbox.processes import MAX_OUTPUT_BYTES, Process

if TYPE_CHECKING:
    from rubylab_tui.core.trial.gateway import Gateway

SERVER = Path(__file__).parent / "child" / "serve.py"
_LAST_READ_SECONDS = 1.0
_RECORD_SEPARATOR = b"\x1e"


class ChildGoneError(Exception):
    """Raised when a child can serve no more calls. The message says why."""


class Child:
    """A process that has loaded the agent's function, and exchanges lines of JSON with RubyLab over a socket."""

    def __init__(self, process: Process, streams: tuple[asyncio.StreamReader, asyncio.StreamWriter]) -> None:
        self.process = process
        self.gateway: Gateway | None = None
        self.cleanup = contextlib.AsyncExitStack()
        self.unreported = UnreportedFiles()
        self.trial = 0
        """The number of the trial that it serves, counted from 1. Every message from a trial carries this number."""
        self.leak = ""
        """What it has piled up from call to call, once that is a reason to replace it."""
        self.late_spenders: dict[int, Callable[[Call], None]] = {}
        """Maps a trial's number to the function that charges it for a call reported after its answer."""
        self.late_messages: dict[int, list[Json]] = {}
        """With `otel`, the late spans and usage reports of each trial that are yet to be charged."""
        self._reader, self._writer = streams
        # A fork could hold the socket open after the child exits, so the child's forks are ended with it.
        self._ended = asyncio.ensure_future(self._end_with_the_program())

    @classmethod
    async def start(cls, launch: Callable[[int], Awaitable[Process]]) -> "Child":
        """Starts a child by calling `launch` with the file descriptor of the child's end of the socket."""
        ours, theirs = socket.socketpair()
        streams = await asyncio.open_unix_connection(sock=ours, limit=MAX_OUTPUT_BYTES)
        try:
            with theirs:
                return cls(await launch(theirs.fileno()), streams)
        except BaseException:
            streams[1].close()
            raise

    async def _end_with_the_program(self) -> None:
        await self.process.wait()
        await self.process.end()

    def send(self, label: str, message: Json) -> None:
        """Sends a message. `label` tells the child's threads and forks which of them it is for."""
        self._writer.write(f"{label} {to_json(message)}\n".encode())

    async def receive(self) -> dict[str, Json]:
        """Returns the child's next message. Raises `ChildGoneError` if there will be none."""
        try:
            # Anything before the last separator is from a fork that was killed while it was writing.
            line = (await self._reader.readuntil()).rpartition(_RECORD_SEPARATOR)[2]
            message: dict[str, Json] = parse_json(line.decode())
        except asyncio.LimitOverrunError:
            raise ChildGoneError(f"its output is over {MAX_OUTPUT_BYTES >> 20} MB") from None
        except ValueError as error:
            raise ChildGoneError(f"its output cannot be read: {error}") from None
        except (asyncio.IncompleteReadError, ConnectionError):
            await self.process.wait()
            raise ChildGoneError(f"its process {self.process.how_it_ended}") from None
        return message

    async def close(self) -> list[dict[str, Json]]:
        """Ends the child and its forks, and returns the messages that have not been read."""
        unread = []
        try:
            await self.process.end()
            await asyncio.shield(self._ended)
            with contextlib.suppress(ChildGoneError, TimeoutError):
                # The socket stays open if a fork has escaped the supervisor.
                async with asyncio.timeout(_LAST_READ_SECONDS):
                    while True:
                        unread.append(await self.receive())
        finally:
            self._writer.close()
        await self.cleanup.aclose()
        return unread
