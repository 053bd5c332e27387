"""How quickly a key press shows during a live run, in a real terminal.

uv run python -m benchmarks.responsiveness TABLE.csv SCHEMA.json
"""

import re
import statistics
import sys
import tempfile
import time
from pathlib import Path

from tests.support.bench import Bench
from tests.support.server import Server
from tests.support.terminal import terminal

REPLY_SECONDS = 0.2
CONCURRENCY = 64


def main(table: Path, schema: Path) -> None:
    with tempfile.TemporaryDirectory() as folder, Server().serving() as server:
        server.reply = lambda request: (time.sleep(REPLY_SECONDS), server.first_word(request))[1]
        bench = Bench(Path(folder) / "workspace", server)
        bench.agent(f"concurrency = {CONCURRENCY}")
        bench.write("agents/bot.schema.json", schema.read_text())
        bench.json("import", "bot", "smoke", table)
        delays = []
        with terminal(bench.root) as screen:
            screen.open_suite()
            screen.press("r", then="Results (")
            while "completed" not in (before := screen.text()):
                began = time.perf_counter()
                screen.press("Down")
                while _input_line(screen.text()) == _input_line(before):
                    pass
                delays.append(time.perf_counter() - began)
                time.sleep(0.1)
        run = bench.json("runs")[0]
    print(f"{run['total']} trials, {run['errors']} errors, {run['wall_seconds']:.1f} s wall", end=" ")
    print(f"(ideal {run['total'] * REPLY_SECONDS / CONCURRENCY:.1f}), {run['seconds_per_test']:.3f} s/test")
    p95 = statistics.quantiles(delays, n=20)[-1]
    print(f"{len(delays)} presses: median {statistics.median(delays) * 1000:.0f} ms, p95 {p95 * 1000:.0f} ms")


def _input_line(text: str) -> list[str]:
    return re.findall(r"^ Input .*\n.*", text, re.MULTILINE)


if __name__ == "__main__":
    main(*(Path(name).resolve() for name in sys.argv[1:]))
