"""What the sandbox adds to a trial: the same program, one trial at a time, with and without it.

uv run python -m benchmarks.isolation
"""

import asyncio
import statistics
import tempfile
from pathlib import Path

from rubylab_tui.core.lab.lab import open_lab
from tests.support.bench import Bench, run
from tests.support.server import Server

TRIALS, ROUNDS = 60, 5


async def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Server().serving() as server:
        bench = Bench(Path(folder), server)
        bench.suite([{"input": str(number), "expected_output": ""} for number in range(TRIALS)])
        programs = {
            "No network": '["true"]',
            "One request through the relay": (
                f'["curl", "--fail", "--silent", "--output", "/dev/null", "{server.url}/models"]'
            ),
        }
        async with open_lab(bench.workspace) as lab:
            for name, command in programs.items():
                allowed = f'allow_hosts = ["127.0.0.1:{server.server_port}"]' * ("curl" in command)
                bench.bare_agent(f'harness = "command"\ncommand = {command}\n{allowed}', {"type": "string"})
                times: dict[str, list[float]] = {"parallel": [], "isolated": []}
                for _ in range(ROUNDS):
                    for isolation, taken in times.items():
                        done, _ = await run(lab, concurrency=1, overrides={"isolation": isolation})
                        assert done.totals.passed == TRIALS
                        taken.append(done.wall_seconds / TRIALS * 1000)
                plain, isolated = (statistics.median(taken) for taken in times.values())
                print(
                    f"{name}: parallel {plain:.0f} ms, isolated {isolated:.0f} ms,"
                    f" added {isolated - plain:.0f} ms a trial"
                )


if __name__ == "__main__":
    asyncio.run(main())
