"""A long run against a faulty server, killed again and again. Exits 1 if anything was lost or paid for twice.

uv run python -m benchmarks.faults [SEED]
"""

import random
import sqlite3
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

from tests.support.bench import Bench, cases
from tests.support.server import DRIP, RESET, Response, Server, completion, fault

CASES = 10_000
KILLS = 20
CONCURRENCY = 64
FAULT_SHARE = 0.2
FAULTS = {
    "429": fault(429, "Slow down", {"Retry-After": "1"}),
    "5xx": fault(503, "Overloaded"),
    "reset": RESET,
    "hang": DRIP,
    "garbage": Response(b"<html>\xff{"),
}


class FaultyServer:
    """Whether a call fails depends only on the seed, the message and how often that message has come."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.served: list[tuple[str, str]] = []

    def __call__(self, request):
        chance = random.Random(f"{self.seed} {request.message} {request.number}")
        time.sleep(chance.uniform(0.01, 0.05))
        kind = chance.choice(list(FAULTS)) if chance.random() < FAULT_SHARE else "answer"
        self.served.append((request.message, kind))
        return FAULTS.get(kind) or completion({"intent": "yes", "for": request.message})


def query(bench: Bench, sql: str) -> list[tuple]:
    with closing(sqlite3.connect(bench.root / ".rubylab/store.sqlite", timeout=60)) as store:
        return store.execute(sql).fetchall()


def stored(bench: Bench) -> dict[str, tuple]:
    rows = query(
        bench, "SELECT case_id, status, attempt, seconds FROM trials WHERE status NOT IN ('queued', 'running')"
    )
    return {f"yes {case_id}": rest for case_id, *rest in rows}


def main(seed: int) -> int:
    chance, broken, began = random.Random(seed), Counter(), time.monotonic()
    with tempfile.TemporaryDirectory() as folder, Server().serving() as server:
        server.reply = faulty = FaultyServer(seed)
        bench = Bench(Path(folder), server)
        bench.agent(f"concurrency = {CONCURRENCY}\ntimeout = 2")
        bench.suite(cases(CASES))
        command, at_kills = ("run", "bot", "smoke"), []
        for calls in sorted(chance.sample(range(1, CASES), KILLS)):
            with bench.spawn(*command) as process:
                at_least = max(calls, len(server.requests) + 1)
                while len(server.requests) < at_least:
                    assert process.poll() is None, process.stderr.read()
                    time.sleep(0.001)
                time.sleep(chance.uniform(0, 0.05))
                process.kill()
            broken["not interrupted at once"] += bench.json("runs")[0]["status"] != "interrupted"
            broken["integrity checks failed"] += query(bench, "PRAGMA integrity_check") != [("ok",)]
            at_kills.append((stored(bench), len(server.requests)))
            command = ("retry", "1", "--stuck")
        with bench.spawn(*command) as process:
            process.communicate()
        run, final = bench.json("show", "1"), stored(bench)
        for before, calls in at_kills:
            broken["stored results lost or changed"] += sum(
                final.get(case) != result for case, result in before.items()
            )
            broken["calls for a stored result"] += sum(request.message in before for request in server.requests[calls:])
    results = run["results"]
    statuses = Counter(result["status"] for result in results)
    broken["trials without exactly one result"] += abs(len(results) - CASES) + CASES - len(final)
    broken["results from another trial's reply"] += sum(
        result["actual_output"]["for"] != result["input"] for result in results if result["status"] == "passed"
    )
    broken["totals unequal to the rows"] += (run["passed"], run["errors"]) != (statuses["passed"], statuses["error"])
    served = Counter(kind for _, kind in faulty.served)
    print(f"seed {seed}: {run['status']} after {len(at_kills)} kills, in {time.monotonic() - began:.0f} s")
    print(f"calls: {len(faulty.served)}, {dict(served)}")
    print(f"results: {dict(Counter(result['reason'] or result['status'] for result in results))}")
    print(f"answers that never became a result: {served['answer'] - run['passed']}")
    for name, number in broken.items():
        print(f"{name}: {number}")
    return int(any(broken.values()) or run["status"] != "completed")


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 1))
