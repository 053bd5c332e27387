"""How soon a cancel takes effect, and whether a frozen terminal slows a run.

uv run python -m benchmarks.control
"""

import asyncio
import statistics
import tempfile
import time
from pathlib import Path

from rubylab_tui.core.lab.lab import open_lab
from tests.support.bench import Bench, cases, finished
from tests.support.server import Server
from tests.support.terminal import terminal

REPLY_SECONDS = 0.2
CANCELS = 10


async def cancel_from_another_process(bench: Bench) -> None:
    delays = []
    async with open_lab(bench.workspace) as lab:
        for run_id in range(1, CANCELS + 1):
            with bench.spawn("run", "bot", "smoke") as owner:
                await finished(lab, run_id, 16 * run_id)
                began = time.perf_counter()
                await lab.control.cancel(run_id)
                delays.append(time.perf_counter() - began)
                owner.communicate()
    print(f"cancel, asked to stored: median {statistics.median(delays):.2f} s, slowest {max(delays):.2f} s")


def frozen_terminal(bench: Bench) -> None:
    with terminal(bench.root) as screen:
        screen.open_suite()
        for frozen in (False, True):
            calls = len(bench.server.requests) + len(bench.lines())
            screen.press("r", then="1 running")
            if frozen:
                with screen.frozen():
                    while len(bench.server.requests) < calls:
                        time.sleep(0.1)
                    time.sleep(1)
            screen.sees("● completed")
            run = bench.json("runs")[0]
            figures = f"{run['wall_seconds']:.1f} s wall, {run['seconds_per_test']:.3f} s/test"
            print("frozen:" if frozen else "watched:", figures)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Server().serving() as server:
        server.reply = lambda request: (time.sleep(REPLY_SECONDS), server.first_word(request))[1]
        bench = Bench(Path(folder), server)
        bench.settings(priced=False)
        bench.suite(cases(1600))
        asyncio.run(cancel_from_another_process(bench))
        frozen_terminal(bench)


if __name__ == "__main__":
    main()
