"""Makes the workspace to measure: a seeded suite, two real runs of it, and the files that other commands read."""

import contextlib
import csv
import json
import random
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from benchmarks.rig import Cost, timed
from tests.support.bench import COMMAND, Bench
from tests.support.judge import FINDINGS, JUDGE_PRICES, KEY
from tests.support.repositories import shop_with_bugs

SIDE_CASES = 100
"""The size of the suites that have a judge or tools, and of the runs that fill the store."""
_WORDS = [
    "my",
    "the",
    "order",
    "parcel",
    "late",
    "refund",
    "card",
    "broken",
    "never",
    "arrived",
    "twice",
    "charged",
    "café",
    "größe",
    "счёт",
    "注文",
    "please",
]
_ORDER = {"type": "object", "properties": {"id": {"type": "integer"}, "amount": {"type": "number"}}}
_SCHEMA = {
    "type": "object",
    "properties": {"intent": {"type": "string"}, "order": _ORDER, "reply": {"type": "string"}},
    "required": ["intent", "order"],
}


def tickets(count: int, seed: int) -> Iterator[dict]:
    """Messages have from 3 to about 1,000 words, and a few of the 60 intents are most of the cases."""
    chance = random.Random(seed)
    for order in range(count):
        intent, amount = f"intent_{int(60 * chance.random() ** 3)}", chance.randrange(100, 50_000) / 100
        words = " ".join(chance.choices(_WORDS, k=min(1000, 3 + int(chance.lognormvariate(3, 0.9)))))
        yield {
            "id": f"c{order}",
            "input": f"{order} {intent} {amount} {words}",
            "expected_output": {"intent": intent, "order": {"id": order, "amount": amount}},
            "tags": [f"team{chance.randrange(8)}"],
        }


def build(bench: Bench, cases: int, seed: int) -> Cost:
    """Returns what the first run cost. Runs 1 and 2 are of the whole suite, and run 3 has only its first cases."""
    bench.settings(top=JUDGE_PRICES)
    bench.agent(schema=_SCHEMA)
    with bench.write("suites/bot/smoke.jsonl", "").open("w") as file:
        for ticket in tickets(cases, seed):
            print(json.dumps(ticket, ensure_ascii=False), file=file)
    _write_sources(bench, cases, seed)
    _write_side_agents(bench)
    run = [*COMMAND, "run", "bot", "smoke", "--concurrency", 64]
    cost = timed(run, bench.root, status=1)
    bench.write("agents/bot.md", "Second prompt")
    timed(run, bench.root, status=1)
    timed([*run, "--limit", SIDE_CASES], bench.root, status=1)
    return cost


def fill_store(root: Path, runs: int) -> None:
    """Copies run 3 until the store has this many runs, spread over the past year."""
    with contextlib.closing(sqlite3.connect(root / ".rubylab/store.sqlite")) as store, store:
        for table in ("runs", "trials", "tallies", "calls", "attempts"):
            key = "id" if table == "runs" else "run_id"
            names = [row[1] for row in store.execute(f"PRAGMA table_info({table})")]
            values = ", ".join("?" if name == key else "NULL" if name == "id" else f'"{name}"' for name in names)
            copy = f"INSERT INTO {table} SELECT {values} FROM {table} WHERE {key} = 3"
            store.executemany(copy, ([number] for number in range(4, runs + 1)))
        for table, time, run in (("runs", "created_at", "id"), ("calls", "at", "run_id")):
            store.execute(f"UPDATE {table} SET {time} = {time} - (? - {run}) * ?", (runs, 365 * 86400 / runs))


def _write_sources(bench: Bench, cases: int, seed: int) -> None:
    """Writes the same tickets as a table, as another bot's outputs, as a promptfoo config and as a database."""
    with contextlib.ExitStack() as files:
        table, tests, outputs = (
            files.enter_context(bench.write(name, "").open("w", newline=""))
            for name in ("tickets.csv", "promptfoo/tests.csv", "outputs.jsonl")
        )
        database = files.enter_context(contextlib.closing(sqlite3.connect(bench.root / "shop.sqlite")))
        database.execute("CREATE TABLE orders (id INTEGER PRIMARY KEY, email TEXT, amount REAL, placed_at TIMESTAMP)")
        csv.writer(table).writerow(["input", "intent"])
        csv.writer(tests).writerow(["message", "__expected"])
        for ticket in tickets(cases, seed):
            expected = ticket["expected_output"]
            order, amount = expected["order"].values()
            csv.writer(table).writerow([ticket["input"], expected["intent"]])
            csv.writer(tests).writerow([ticket["input"], f"contains: {expected['intent']}"])
            print(json.dumps({"case": ticket["id"], "output": expected}), file=outputs)
            row = (order, f"buyer{order // 3}@example.com", amount, f"2026-03-{1 + order % 28:02} 10:00:00")
            database.execute("INSERT INTO orders VALUES (?, ?, ?, ?)", row)
        database.commit()
    config = {"prompts": ["{{message}}"], "providers": ["echo"], "tests": "file://tests.csv"}
    bench.write("promptfoo/promptfooconfig.json", json.dumps(config))


def _write_side_agents(bench: Bench) -> None:
    """Writes an agent that is judged and one that calls a tool, with their suites and a repository of incidents."""
    bench.agent(schema=FINDINGS, model="local:reviewer", name="reviewer")
    reviews = [{"id": f"r{n}", "input": f"Change {n}", "answer_key": KEY} for n in range(SIDE_CASES)]
    bench.write("suites/reviewer/reviews.jsonl", "\n".join(map(json.dumps, reviews)))
    bench.write("suites/reviewer/reviews.toml", 'judge = "local:judge"\nfindings = "/findings"\n')
    bench.write("golden.json", json.dumps([{"input": f"Golden {n}", "answer_key": KEY} for n in range(SIDE_CASES)]))
    repository, commits = shop_with_bugs(bench.root.parent / "repository")
    repository.git("tag", "fix", commits["fix"])
    bench.agent(f'isolation = "parallel"\n{bench.shop()}', model="local:caller", name="caller")
    orders = [{"input": f"A{n}", "expected_output": {"intent": "yes"}} for n in range(SIDE_CASES)]
    bench.write("suites/caller/orders.jsonl", "\n".join(map(json.dumps, orders)))
