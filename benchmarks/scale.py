"""Large runs, a large store and large cases.

uv run python -m benchmarks.scale
"""

import contextlib
import sqlite3
import statistics
import time

from benchmarks.responsiveness import next_result, until_shown
from benchmarks.rig import bench_on_a_server, fill, timed_run
from tests.support.bench import Bench
from tests.support.terminal import terminal

ROUNDS = 3


def multiply(bench: Bench, of: int, copies: int) -> None:
    """Copies a run's rows. In the last copy, one case in a hundred fails."""
    with contextlib.closing(sqlite3.connect(bench.root / ".rubylab/store.sqlite")) as store, store:
        for new in range(of + 1, of + 1 + copies):
            for table, key in (
                ("runs", "id"),
                *((name, "run_id") for name in ("trials", "tallies", "calls", "attempts")),
            ):
                names = [row[1] for row in store.execute(f"PRAGMA table_info({table})")]
                values = ", ".join(
                    str(new) if name == key else "NULL" if name == "id" else f'"{name}"' for name in names
                )
                if table != "attempts" or new >= of + copies - 1:
                    store.execute(f"INSERT INTO {table} SELECT {values} FROM {table} WHERE {key} = {of}")
        store.execute(f"UPDATE trials SET status = 'failed', score = 0 WHERE run_id = {new} AND position % 100 = 50")


def look(bench: Bench, total: int, failures: int) -> None:
    times: dict[str, list[float]] = {}
    with terminal(bench.root) as screen:
        screen.open_suite()
        for _ in range(ROUNDS):
            taken = {"open": until_shown(screen, ["Enter"], lambda text: "Results (" in text and "Case " in text)}
            taken["open, all rows"] = taken["open"] + until_shown(
                screen, [], lambda text: f"Results ({total:,})" in text
            )
            time.sleep(0.5)
            taken["scroll"] = next_result(screen, "End")
            taken["filter"] = until_shown(screen, ["f"], lambda text: f"failed and errors ({failures:,})" in text)
            taken["compare"] = until_shown(screen, ["d"], lambda text: f"Cases that moved ({failures:,})" in text)
            screen.press("Escape", then="Results:")
            screen.press("Escape", then="Runs (")
            time.sleep(0.5)
            for name, seconds in taken.items():
                times.setdefault(name, []).append(seconds)
    print("; ".join(f"{name} {statistics.median(each) * 1000:.0f} ms" for name, each in times.items()))


def main() -> None:
    with bench_on_a_server(0) as bench:
        for count in (10_000, 100_000):
            fill(bench, count)
            cost = timed_run(bench, "smoke", 64, "--json")
            print(f"{count:,} cases: {cost.wall:.1f} s, {cost.megabytes:.0f} MB")
        multiply(bench, 2, 9)
        look(bench, 100_000, 1000)
    with bench_on_a_server(0) as bench:
        fill(bench, 300, length=2**20)
        cost = timed_run(bench, "smoke", 16)
        print(f"300 cases of 1 MB: {cost.wall:.1f} s, {cost.megabytes:.0f} MB")
        multiply(bench, 1, 2)
        look(bench, 300, 3)


if __name__ == "__main__":
    main()
