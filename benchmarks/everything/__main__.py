"""Times every command, every function of the Python API and every action of the screens, at several sizes.

uv run python -m benchmarks.everything [--cases 1000 10000 100000] [--runs 20 2000] [--seed 1] [--only screens]

It prints each figure as it is measured, and then the slowest of each size.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.everything import commands, idle, python_api
from benchmarks.everything.model import is_hard
from benchmarks.everything.workspaces import build, fill_store
from benchmarks.rig import Cost, serving
from tests.support.bench import Bench

PARTS = ("reading", "running", "judging", "editing", "pruning", "api", "idle", "screens")


def measure(part: str, root: Path, cases: int, runs: int) -> Iterator[tuple[str, Cost]]:
    match part:
        case "reading":
            yield from commands.measure(root, commands.READING)
        case "running":
            yield from commands.measure(root, f"demo ../demo --no-open{commands.RUNNING}", tenth=cases // 10)
            yield from commands.measure_cancel(root)
        case "judging":
            yield from commands.measure(root, commands.JUDGING, judged=runs + 1)
        case "editing":
            failed = next(filter(is_hard, range(cases)))
            yield from commands.measure(root, commands.EDITING, failed=f"c{failed}")
        case "pruning":
            yield from commands.measure(root, commands.PRUNING)
        case "idle":
            for place, share in idle.measure(root):
                print(f"Idle on {place}: {share:.1%} of a core", flush=True)
        case "api":
            yield from python_api.measure(root, cases // 10)
        case "screens":
            experiment = f"bench bot smoke --limit {cases // 10} --vary prompt_version=1,2 --min-pass-rate 0"
            yield from commands.measure(root, f"{experiment} --concurrency 64")
            subprocess.run([sys.executable, "-m", "benchmarks.everything.screen_actions", root], check=True)


def measure_size(built: Path, cases: int, runs: int, parts: list[str]) -> None:
    """Each part gets a fresh copy of the workspace, so that its figures do not depend on the other parts."""
    print(f"\n{cases:,} cases, {runs:,} runs\n{'wall s':>8}{'CPU s':>8}{'MB':>6}", flush=True)
    costs = {}
    for part in parts:
        with tempfile.TemporaryDirectory() as folder:
            shutil.copytree(built, folder, dirs_exist_ok=True)
            root = Path(folder, "workspace")
            fill_store(root, runs)
            for name, cost in measure(part, root, cases, runs):
                costs[name] = cost
                print(f"{cost.wall:8.2f}{cost.cpu:8.2f}{cost.megabytes:6.0f}  {name}", flush=True)
    slowest = sorted(costs, key=lambda name: -costs[name].cpu)[:5]
    print("Most CPU:", "; ".join(f"{name} ({costs[name].cpu:.1f} s)" for name in slowest))


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--cases", type=int, nargs="+", default=[1000, 10_000, 100_000])
    parser.add_argument("--runs", type=int, nargs="+", default=[20, 2000])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    options = parser.parse_args()
    with serving("benchmarks.everything.model") as server, tempfile.TemporaryDirectory() as home:
        # `trust` and `auth` would otherwise change the settings of whoever runs this.
        os.environ.update(HOME=home, XDG_CONFIG_HOME=home, XDG_CACHE_HOME=home, XDG_DATA_HOME=home)
        for cases in options.cases:
            with tempfile.TemporaryDirectory() as built:
                cost = build(Bench(Path(built, "workspace"), server), cases, options.seed)
                print(f"\nrun, {cases:,} cases: {cost.wall:.1f} s, {cost.cpu:.1f} s of CPU, {cost.megabytes:.0f} MB")
                for runs in options.runs:
                    measure_size(Path(built), cases, runs, options.only)
    # This imports every command, so it comes last. A child process starts with its parent's peak of memory.
    if missing := commands.left_out():
        sys.exit(f"These commands were not timed: {', '.join(missing)}")


if __name__ == "__main__":
    main()
