"""The screens in a real terminal: how soon they open, and what they do to a live run and it to them.

uv run python -m benchmarks.responsiveness
"""

import re
import shlex
import statistics
import time
from collections.abc import Callable

from benchmarks.rig import bench_on_a_server, fill, timed_run
from tests.support.bench import COMMAND
from tests.support.terminal import Terminal, terminal

CASES, CONCURRENCY, REPLY_SECONDS, ROUNDS = 2000, 64, 0.2, 3


def until_shown(screen: Terminal, keys: list[str], is_shown: Callable[[str], object]) -> float:
    """Seconds, which include two of tmux's own commands."""
    began = time.perf_counter()
    screen.press(*keys)
    while not is_shown(screen.text()):
        assert time.perf_counter() - began < 60, screen.text()
        time.sleep(0.003)
    return time.perf_counter() - began


def case_in_view(text: str) -> list[str]:
    return re.findall(r"^ Input  (Case \d+)", text, re.MULTILINE)


def next_result(screen: Terminal) -> float:
    before = case_in_view(screen.text())
    return until_shown(screen, ["Down"], lambda text: case_in_view(text) != before)


def main() -> None:
    starts, walls, delays = [], [], []
    with bench_on_a_server(REPLY_SECONDS) as bench:
        bench.agent(f"concurrency = {CONCURRENCY}")
        fill(bench, CASES)
        timed_run(bench, "smoke", 1, "--limit", 1)
        for _ in range(ROUNDS):
            with terminal(bench.root) as screen:
                screen.press("echo ready", "Enter", then="\nready")
                starts.append(
                    until_shown(screen, [shlex.join(COMMAND), "Enter"], lambda text: "enter Test suites" in text)
                )
                screen.press("Enter", then="subset")
                screen.press("Enter", then="─ Cases (2")
                began = time.perf_counter()
                screen.press("r")
                while "Results (2" not in (text := screen.text()):
                    if "A large run" in text:
                        began = time.perf_counter()
                        screen.press("Right", "Enter", then="Results (2")
                screen.sees(" Input  Case")
                while "completed" not in screen.text():
                    delays.append(next_result(screen))
                    time.sleep(0.1)
                walls.append(time.perf_counter() - began)
        runs = bench.json("runs")[:ROUNDS]
    assert all(run["passed"] == CASES for run in runs)
    each = statistics.median(run["seconds_per_test"] for run in runs)
    print(
        f"Start to first screen {statistics.median(starts):.2f} s; from r to completed {statistics.median(walls):.1f} s"
    )
    print(f"s/test {each:.4f} for replies of {REPLY_SECONDS} s")
    p95 = statistics.quantiles(delays, n=20)[-1]
    print(f"{len(delays)} presses: median {statistics.median(delays) * 1000:.0f} ms, p95 {p95 * 1000:.0f} ms")


if __name__ == "__main__":
    main()
