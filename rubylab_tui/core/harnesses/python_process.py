"""One child process that serves a python agent."""

import asyncio
import contextlib
import os
import signal
import socket
import sys
from pathlib import Path

from rubylab_tui.core.domain.values import Json, parse_json, to_json
from rubylab_tui.core.harnesses.base import Setup

MAX_OUTPUT_BYTES = 32 * 2**20
_KEPT_PRINTS = 64 * 2**10
_PROGRAM = Path(__file__).parent / "child" / "serve.py"


class ChildGoneError(Exception):
    """The child can serve no more calls; the message says why."""


class Child:
    def __init__(
        self,
        process: asyncio.subprocess.Process,
        streams: tuple[asyncio.StreamReader, asyncio.StreamWriter],
        prints: int,
    ) -> None:
        self._process = process
        self._reader, self._writer = streams
        self._prints = prints
        self._printed = bytearray()
        self._loop = asyncio.get_running_loop()
        os.set_blocking(prints, False)
        self._loop.add_reader(prints, self._read_prints)
        self.exited = asyncio.create_task(self._reap())

    @classmethod
    async def start(cls, setup: Setup) -> "Child":
        agent = setup.agent
        file, _, name = (agent.function or "").rpartition(":")
        ours, theirs = socket.socketpair()
        prints, prints_end = os.pipe()
        try:
            process = await asyncio.create_subprocess_exec(
                *(agent.python or sys.executable, "-u", _PROGRAM),
                *(str(theirs.fileno()), str(os.getpid()), setup.root / file, name),
                stdin=asyncio.subprocess.DEVNULL,
                stdout=prints_end,
                stderr=prints_end,
                pass_fds=[theirs.fileno()],
                cwd=setup.root,
                env=setup.variables | {"PYTHONIOENCODING": "utf-8:backslashreplace"},
                start_new_session=True,
            )
        except BaseException:
            ours.close()
            os.close(prints)
            raise
        finally:
            theirs.close()
            os.close(prints_end)
        child = cls(process, await asyncio.open_unix_connection(sock=ours, limit=MAX_OUTPUT_BYTES), prints)
        child.send(
            {
                "model": agent.model,
                "effort": agent.effort,
                "prompt": agent.system_prompt,
                "params": agent.params,
            }
        )
        return child

    def send(self, message: Json) -> None:
        self._writer.write(to_json(message).encode() + b"\n")

    async def receive(self) -> dict[str, Json]:
        try:
            message: dict[str, Json] = parse_json((await self._reader.readuntil()).decode())
        except asyncio.LimitOverrunError:
            raise ChildGoneError(f"its output is over {MAX_OUTPUT_BYTES >> 20} MB") from None
        except ValueError as error:
            raise ChildGoneError(f"its output cannot be read: {error}") from None
        except (asyncio.IncompleteReadError, ConnectionError):
            status = await asyncio.shield(self.exited)
            how = f"was killed ({signal.strsignal(-status)})" if status < 0 else f"exited with status {status}"
            raise ChildGoneError(f"its process {how}") from None
        return message

    def take_prints(self) -> str:
        """The end of what it has printed since the last time."""
        self._read_prints()
        printed, self._printed = self._printed, bytearray()
        return printed.decode("utf-8", "replace")

    def kill(self) -> None:
        if not self.exited.done():
            self._kill_group()

    def _kill_group(self) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)

    def _read_prints(self) -> None:
        if self.exited.done():
            return
        with contextlib.suppress(BlockingIOError):
            if not (chunk := os.read(self._prints, 2**20)):
                self._loop.remove_reader(self._prints)
            self._printed += chunk
            del self._printed[:-_KEPT_PRINTS]

    async def _reap(self) -> int:
        status = await self._process.wait()
        self._kill_group()
        self._read_prints()
        self._loop.remove_reader(self._prints)
        os.close(self._prints)
        # Not at once: the child's last message may still be in the socket.
        self._loop.call_later(1, self._writer.close)
        return status

    def close(self) -> None:
        self.kill()
        self._writer.close()
