"""What the speed benchmarks share: a quick loopback model in a process of its own, and a stopwatch for commands."""

import asyncio
import contextlib
import json
import os
import resource
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

from tests.support.bench import COMMAND, Bench

_MESSAGE = {"role": "assistant", "content": '{"intent": "yes"}'}
_REPLY = {"id": "r", "object": "chat.completion", "created": 1, "model": "small"}
_REPLY |= {"choices": [{"index": 0, "message": _MESSAGE, "finish_reason": "stop"}]}
_REPLY |= {"usage": {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100}}


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float


@contextlib.contextmanager
def serving(module: str, *arguments: object) -> Iterator[SimpleNamespace]:
    """Runs a module that calls `serve`. Its first argument is the descriptor of the socket to listen on."""
    with socket.create_server(("127.0.0.1", 0), backlog=4096) as listener:
        words = [sys.executable, "-m", module, str(listener.fileno()), *map(str, arguments)]
        process = subprocess.Popen(words, pass_fds=[listener.fileno()])
        try:
            yield SimpleNamespace(url=f"http://127.0.0.1:{listener.getsockname()[1]}/v1")
        finally:
            process.kill()
            process.wait()


@contextlib.contextmanager
def bench_on_a_server(delay: float) -> Iterator[Bench]:
    """Every reply takes `delay` seconds, and is right."""
    with serving("benchmarks.rig", delay) as server, tempfile.TemporaryDirectory() as folder:
        yield Bench(Path(folder, "workspace"), server)


def fill(bench: Bench, count: int, name: str = "smoke", length: int = 80) -> Path:
    """Line by line, since a child starts with its parent's peak of memory."""
    path = bench.write(f"suites/bot/{name}.jsonl", "")
    with path.open("w") as file:
        for number in range(count):
            text = f"Case {number}: {'where is my order? ' * (length // 19 + 1)}"[:length]
            print(json.dumps({"id": f"c{number}", "input": text, "expected_output": {"intent": "yes"}}), file=file)
    return path


def timed(words: Sequence[object], folder: Path, open_files: int | None = None, *, status: int = 0) -> Cost:
    """It has to exit with `status`. For each tool, 0 means that every case passed."""

    def limit() -> None:
        resource.setrlimit(resource.RLIMIT_NOFILE, (open_files, open_files))

    with tempfile.TemporaryFile("w+") as said:
        began = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, words)),
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=said,
            stderr=said,
            preexec_fn=limit if open_files else None,
        )
        _, ended, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(ended)
        wall = time.perf_counter() - began
        if process.returncode != status:
            said.seek(0)
            raise AssertionError(f"{words} exited with {process.returncode}: {said.read()[-2000:]}")
    return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def timed_run(bench: Bench, suite: str, concurrency: int, *more: object, open_files: int | None = None) -> Cost:
    return timed([*COMMAND, "run", "bot", suite, "--concurrency", concurrency, *more], bench.root, open_files)


def median(costs: Sequence[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def serve(descriptor: int, answer: Callable[[bytes], Awaitable[bytes]]) -> None:
    """Serves Chat Completions. `answer` turns the body of a request into that of its reply."""
    from aiohttp import web

    async def reply(request: web.Request) -> web.Response:
        return web.Response(body=await answer(await request.read()), content_type="application/json")

    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    application = web.Application(client_max_size=2**26)
    application.router.add_post("/v1/chat/completions", reply)
    web.run_app(application, sock=socket.socket(fileno=descriptor), backlog=4096, print=None, access_log=None)


def _serve_right_answers(descriptor: int, delay: float) -> None:
    body = json.dumps(_REPLY).encode()

    async def answer(_: bytes) -> bytes:
        await asyncio.sleep(delay)
        return body

    serve(descriptor, answer)


if __name__ == "__main__":
    _serve_right_answers(int(sys.argv[1]), float(sys.argv[2]))
