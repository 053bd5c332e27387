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
from collections.abc import Iterator, Sequence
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
def bench_on_a_server(delay: float) -> Iterator[Bench]:
    """Every reply takes `delay` seconds, and is right."""
    with socket.create_server(("127.0.0.1", 0), backlog=4096) as listener, tempfile.TemporaryDirectory() as folder:
        words = [sys.executable, "-m", "benchmarks.rig", str(listener.fileno()), str(delay)]
        process = subprocess.Popen(words, pass_fds=[listener.fileno()])
        try:
            yield Bench(
                Path(folder, "workspace"), SimpleNamespace(url=f"http://127.0.0.1:{listener.getsockname()[1]}/v1")
            )
        finally:
            process.kill()
            process.wait()


def fill(bench: Bench, count: int, name: str = "smoke", length: int = 80) -> Path:
    """Line by line, since a child starts with its parent's peak of memory."""
    path = bench.write(f"suites/bot/{name}.jsonl", "")
    with path.open("w") as file:
        for number in range(count):
            text = f"Case {number}: {'where is my order? ' * (length // 19 + 1)}"[:length]
            print(json.dumps({"id": f"c{number}", "input": text, "expected_output": {"intent": "yes"}}), file=file)
    return path


def timed(words: Sequence[object], folder: Path, open_files: int | None = None) -> Cost:
    """It has to exit with 0, which for each tool means that every case passed."""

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
        _, process.returncode, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - began
        said.seek(0)
        assert process.returncode == 0, said.read()[-2000:]
    return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def timed_run(bench: Bench, suite: str, concurrency: int, *more: object, open_files: int | None = None) -> Cost:
    return timed([*COMMAND, "run", "bot", suite, "--concurrency", concurrency, *more], bench.root, open_files)


def median(costs: Sequence[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def _serve(descriptor: int, delay: float) -> None:
    from aiohttp import web

    body = json.dumps(_REPLY).encode()

    async def reply(request: web.Request) -> web.Response:
        await request.read()
        await asyncio.sleep(delay)
        return web.Response(body=body, content_type="application/json")

    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    application = web.Application(client_max_size=2**26)
    application.router.add_post("/v1/chat/completions", reply)
    web.run_app(application, sock=socket.socket(fileno=descriptor), backlog=4096, print=None, access_log=None)


if __name__ == "__main__":
    _serve(int(sys.argv[1]), float(sys.argv[2]))
