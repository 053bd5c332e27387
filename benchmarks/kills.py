"""Kills experiments with `kill -9` at random moments, and resumes them. Exits 1 if anything was lost or mixed.

uv run python -m benchmarks.kills [KILLS] [SEED]

Each experiment is a `bench --stop-early` of three models, graded by a judge and by a Python function. When it has
ended, the next begins in the same workspace. Each is also run once without a kill, in another workspace and in the same
order of cases, and has to drop the same variants and name the same winner. At the end, copies of the store are damaged
to show that the checks can fail.

The seed sets the answers and the moments of the kills. `bench` draws the order of the cases itself.
"""

import asyncio
import copy
import os
import random
import shutil
import signal
import sqlite3
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

from benchmarks import kill_checks as checks
from benchmarks.kill_checks import Witness, query
from benchmarks.traces import prose
from rubylab_tui.core.domain.run import RunOptions
from rubylab_tui.core.lab.lab import open_lab
from rubylab_tui.core.workspace.root import Workspace
from tests.support.apis import Say, thinking
from tests.support.bench import Bench
from tests.support.forking import can_fork, run_forked
from tests.support.judge import honest
from tests.support.server import Server

CASES = 60
CONCURRENCY = 4
# The share of cases that each model gets right. The second is sometimes dropped late, and sometimes not at all.
SKILL = {"local:small": 0.97, "local:middle": 0.6, "local:weak": 0.1}
PROMPT = prose(5000).strip()
PRICE = '[models."{}"]\nprice = {{ input = 1.0, cached_input = 1.0, output = 2.0 }}\n'
GRADING = """
judge = "local:judge"
allow_same_family = true
[[rubric]]
id = "tone"
text = "The tone is kind"
[[checks]]
function = "grade.py:check"
"""
FUNCTION = """
def check(output, case):
    return {"passed": output["is_right"] and output["case"] == case.id, "reason": f"request {output['request']}"}
"""


def set_up(folder: Path, server: Server, seed: int) -> tuple[Bench, Witness]:
    """Makes a workspace. Whether an answer is right depends only on the seed, the model and the case."""
    witness, lock = Witness(PROMPT), threading.Lock()

    def think(seen):
        model = f"local:{seen.model}"
        with lock:
            request = len(witness.served)
            witness.served.append((model, "" if seen.model == "judge" else seen.last))
        time.sleep(random.Random(f"{seed} {request}").uniform(0.002, 0.04))
        if seen.model == "judge":
            return Say(honest(seen))
        chance = random.Random(f"{seed} {model} {seen.last}")
        is_right, tone = chance.random() < SKILL[model], "kind" if chance.random() < 0.95 else "rude"
        return Say({"case": seen.last, "request": request, "is_right": is_right, "tone": tone})

    server.reply = thinking(think)
    bench = Bench(folder, server)
    bench.settings(top="".join(PRICE.format(model) for model in (*SKILL, "local:judge")), priced=False)
    bench.agent(f"concurrency = {CONCURRENCY}", schema={"type": "object"})
    bench.write("agents/bot.md", PROMPT)
    bench.write("suites/bot/grade.py", FUNCTION)
    return bench, witness


def write_suite(bench: Bench, experiment: int) -> None:
    names = [f"e{experiment}-{number}" for number in range(CASES)]
    bench.suite([{"id": name, "input": name} for name in names], GRADING)


class Killer:
    """Runs the commands of one workspace, and kills each at a random moment until it has made enough kills."""

    def __init__(self, bench: Bench, witness: Witness, kills: int, seed: int) -> None:
        self.bench, self.witness, self.wanted = bench, witness, kills
        self.moments, self.broken = Counter(), Counter()
        self._chance = random.Random(seed)
        self._start_seconds = 1.0

    def run(self, *command: str) -> None:
        before = len(self.witness.served)
        wait = self._wait_for_moment if self.moments.total() < self.wanted else None
        # A fork has RubyLab imported already. A new interpreter would spend most of its short life on imports.
        if can_fork(os.environ):
            done = run_forked(list(command), self.bench.root, os.environ, 600, wait)
            status, problems = done.returncode, done.stderr
        else:
            with self.bench.spawn(*command) as process:
                if wait:
                    wait(lambda: process.poll() is not None)
                    process.kill()
                problems = process.communicate()[1]
            status = process.returncode
        assert status in (0, 1, -signal.SIGKILL), problems
        assert "Traceback" not in problems, problems
        if status < 0:
            self.moments["among its calls" if len(self.witness.served) > before else "before its first call"] += 1

    def _wait_for_moment(self, has_ended) -> None:
        """Waits for a random share of the command's start, or until it has made a random number of requests."""
        chance, served = self._chance, self.witness.served
        is_early, share, delay = chance.random() < 0.15, chance.uniform(0.2, 1), chance.uniform(0, 0.1)
        before, requests, began = len(served), chance.randint(1, 50), time.monotonic()
        first_request_at, last_request_at, seen = None, began, before
        while not has_ended():
            now = time.monotonic()
            if len(served) > seen:
                first_request_at, last_request_at, seen = first_request_at or now, now, len(served)
                self._start_seconds = first_request_at - began
            if is_early and now - began > share * self._start_seconds:
                return
            # A pause in the requests often means that the experiment is about to end, which is worth a kill too.
            if seen - before >= requests or (first_request_at and now - last_request_at > 0.25):
                self.broken += self.witness.look(self.bench.root)
                time.sleep(delay if seen - before >= requests else 0)
                return
            time.sleep(0.005)


def runs_of(root: Path, experiment: int) -> list[int]:
    return [run_id for (run_id,) in query(root, f"SELECT id FROM runs WHERE experiment = {experiment} ORDER BY id")]


async def carry_out(killer: Killer, lab, experiment: int) -> None:
    """Starts an experiment, and resumes it until every variant has ended."""
    root = killer.bench.root
    while True:
        runs = [await lab.history.run(run_id) for run_id in runs_of(root, experiment)]
        if not runs:
            killer.run("bench", "bot", "smoke", "--vary", f"model={','.join(SKILL)}", "--stop-early")
        elif all(run.status in ("completed", "dropped") for run in runs):
            return
        else:
            killer.run("retry", f"e{experiment}", "--stuck")
        killer.broken += await examine(killer.witness, lab, experiment, killer.moments.total())


async def examine(witness: Witness, lab, experiment: int, kills: int) -> Counter:
    return await witness.examine(lab, runs_of(lab.workspace.root, experiment), kills, CONCURRENCY * len(SKILL))


async def compare(lab, experiment: int, unbroken: tuple, *, explain: bool = True) -> Counter:
    first_run = runs_of(lab.workspace.root, experiment)[0]
    drops, end = checks.outcome_of(await lab.handle(first_run, as_experiment=True).ranking())
    if explain and (drops, end) != unbroken:
        print(f"experiment {experiment} ended as {(drops, end)}, and without kills as {unbroken}")
    return Counter({checks.DROPS: int(drops != unbroken[0]), checks.WINNER: int(end != unbroken[1])})


async def undetected_damage(killer: Killer, unbroken: tuple, folder: Path) -> list[str]:
    """Returns the checks that pass on a copy of the store in which what they guard is broken."""
    undetected = []
    for number, (check, statement) in enumerate(checks.DAMAGE.items()):
        root = shutil.copytree(killer.bench.root, folder / f"damaged{number}")
        with closing(sqlite3.connect(root / ".rubylab/store.sqlite")) as store:
            store.executescript(statement)
        async with open_lab(Workspace(root)) as lab:
            broken = await examine(copy.deepcopy(killer.witness), lab, 1, killer.wanted)
            broken += await compare(lab, 1, unbroken, explain=False)
        if not broken[check]:
            undetected.append(check)
    witness = copy.deepcopy(killer.witness)
    witness.served.append(next(iter(witness.answered)))
    return undetected if witness.paid_twice() else [*undetected, checks.PAID_TWICE]


async def main(kills: int, seed: int) -> int:
    began, unbroken = time.monotonic(), []
    with tempfile.TemporaryDirectory() as folder, Server().serving() as server, Server().serving() as other_server:
        bench, witness = set_up(Path(folder, "killed"), server, seed)
        twin, _ = set_up(Path(folder, "unbroken"), other_server, seed)
        killer = Killer(bench, witness, kills, seed)
        async with open_lab(twin.workspace) as twin_lab:
            while killer.moments.total() < kills:
                experiment = len(unbroken) + 1
                write_suite(bench, experiment)
                write_suite(twin, experiment)
                async with open_lab(bench.workspace) as lab:
                    await carry_out(killer, lab, experiment)
                    run_ids = runs_of(bench.root, experiment)
                    [(order,)] = query(bench.root, f"SELECT shuffle_seed FROM runs WHERE id = {run_ids[0]}")
                    options = RunOptions(stop_early=True, shuffle_seed=order)
                    same = await twin_lab.bench(["bot"], "smoke", {"model": list(SKILL)}, options)
                    unbroken.append(checks.outcome_of(await same.wait()))
                    killer.broken += await compare(lab, experiment, unbroken[-1])
                    killer.broken[checks.MIXED] += await witness.mixed_traces(lab, run_ids)
        killer.broken[checks.PAID_TWICE] = witness.paid_twice()
        usage = bench.json("usage")
        undetected = await undetected_damage(killer, unbroken[0], Path(folder))
    print(f"seed {seed}: {kills} kills in {time.monotonic() - began:.0f} s, {dict(killer.moments)}")
    winners = sum(winner is not None for _, (winner, _) in unbroken)
    print(f"experiments: {len(unbroken)}, with {len(witness.drops)} variants dropped and {winners} winners")
    print(f"results: {len(witness.results)}; requests served: {len(witness.served)}")
    print(f"calls in usage: {usage['calls']} priced and {usage['abandoned_calls']} abandoned")
    for check in checks.CHECKS:
        print(f"{check}: {killer.broken[check]}")
    print(f"kinds of damage that went unnoticed: {undetected or 0}, of {len(checks.DAMAGE) + 1}")
    return int(any(killer.broken.values()) or bool(undetected))


if __name__ == "__main__":
    numbers = [int(word) for word in sys.argv[1:]]
    sys.exit(asyncio.run(main(*numbers, *[300, 1][len(numbers) :])))
