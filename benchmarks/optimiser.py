"""`rubylab optimize` on simulated models: its true score beside gepa's, and how often it wrongly says "better".

uv venv ../gepa && uv pip install --no-config --python ../gepa gepa==0.1.4
uv run python -m benchmarks.optimiser beside "$PWD/../gepa/bin/python"
uv run python -m benchmarks.optimiser ceiling
uv run python -m benchmarks.optimiser command
"""

import asyncio
import json
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean, stdev

from benchmarks.optimiser_drivers import Found, InProcess, by_command, sample_run
from benchmarks.optimiser_worlds import WORLDS, World
from rubylab_tui.core.analysis.comparing import Judgement
from rubylab_tui.core.analysis.intervals import wilson
from rubylab_tui.core.domain.optimising import DEFAULT_MAX_CALLS

BUDGETS = (300, 600, 1200)
GEPA_BUDGETS = (300, 600, 1200, 2400)
BESIDE_SEEDS = range(1, 61)
CEILING_SEEDS = range(101, 301)
COMMAND_SEEDS = 2
FRESH_CASES = 1000
# Near the ceiling a true gain is small, so it takes more cases to tell whether a "better" was right.
FRESH_CASES_FOR_A_VERDICT = 20_000
MOST_BETTER = 0.05

Rows = defaultdict[str, defaultdict[str, list[float]]]
"""For each optimiser and budget, each figure's value for every seed."""


def in_points(shares: Sequence[float]) -> str:
    """Returns the mean of some shares and its standard error, as percentage points."""
    return f"{100 * fmean(shares):.1f} ± {100 * stdev(shares) / len(shares) ** 0.5:.1f}"


def note(figures: defaultdict[str, list[float]], world: World, found: Found) -> None:
    true_score = world.true_score(found.prompt, FRESH_CASES)
    figures["true score"].append(true_score)
    figures["estimate less true score"].append(found.estimate - true_score)
    figures["estimate's distance from true score"].append(abs(found.estimate - true_score))
    if found.after_score is not None:
        figures["held-out score less true score"].append(found.after_score - true_score)
    figures["better"].append(found.verdict == Judgement.BETTER)
    figures["search calls"].append(found.calls)
    figures["held-out calls"].append(found.held_out_calls)
    figures["rewriter calls"].append(found.rewriter_calls)


def print_rows(rows: Rows) -> None:
    for title, figures in rows.items():
        cells = [
            f"{name} {fmean(values):.1f}" if name.endswith("calls") else f"{name} {in_points(values)}"
            for name, values in figures.items()
            if any(values)
        ]
        print(f"  {title}: {', '.join(cells)}", flush=True)


def by_gepa(peer: subprocess.Popen, name: str, seed: int, numbers: list[int], *, is_partial: bool) -> list[Found]:
    job = {"world": name, "seed": seed, "numbers": numbers, "budgets": GEPA_BUDGETS, "is_partial": is_partial}
    print(json.dumps(job), file=peer.stdin, flush=True)
    return [Found(**each) for each in json.loads(peer.stdout.readline())]


async def beside(python: str) -> bool:
    """Prints both optimisers' figures. Returns whether RubyLab matches gepa in half the calls, from 600 up."""
    is_met = True
    words = [python, "-m", "benchmarks.peers.with_gepa"]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer:
        for name, make in WORLDS.items():
            sample = await sample_run(make(0, is_near_ceiling=False))
            rows: Rows = defaultdict(lambda: defaultdict(list))
            for seed in BESIDE_SEEDS:
                world = make(seed, is_near_ceiling=False)
                rows["start"]["true score"].append(world.true_score(world.start, FRESH_CASES))
                rubylab = InProcess(world, sample)
                for budget in BUDGETS:
                    note(rows[f"RubyLab {budget}"], world, await rubylab.search(budget))
                numbers = [int(case.id) for case in rubylab.split.search]
                for title, is_partial in (("gepa", False), ("partial gepa", True)):
                    reached = by_gepa(peer, name, seed, numbers, is_partial=is_partial)
                    for budget, found in zip(GEPA_BUDGETS, reached, strict=True):
                        note(rows[f"{title} {budget}"], world, found)
            for budget in BUDGETS:
                rivals = {
                    "equal-budget lead": f"gepa {budget}",
                    "half-budget lead": f"gepa {2 * budget}",
                    "half-budget lead over partial gepa": f"partial gepa {2 * budget}",
                }
                for title, rival in rivals.items():
                    ours, theirs = rows[f"RubyLab {budget}"], rows[rival]
                    ours[title] = [a - b for a, b in zip(ours["true score"], theirs["true score"], strict=True)]
                is_met &= budget < DEFAULT_MAX_CALLS or fmean(ours["half-budget lead"]) >= 0
            print(f"{name}, {len(BESIDE_SEEDS)} seeds")
            print_rows(rows)
    return is_met


async def ceiling() -> bool:
    """Prints the verdicts on a prompt that has little left to gain. Returns whether few enough are "better"."""
    is_met = True
    for name, make in WORLDS.items():
        sample = await sample_run(make(0, is_near_ceiling=True))
        counts = Counter[str]()
        starts, changes, gains_if_better = [], [], []
        for seed in CEILING_SEEDS:
            world = make(seed, is_near_ceiling=True)
            found = await InProcess(world, sample).search(DEFAULT_MAX_CALLS)
            counts[str(found.verdict) if found.held_out_calls else "nothing kept"] += 1
            starts.append(world.true_score(world.start, FRESH_CASES))
            changes.append(world.true_score(found.prompt, FRESH_CASES) - starts[-1])
            if found.verdict == Judgement.BETTER:
                old, new = (world.true_score(each, FRESH_CASES_FOR_A_VERDICT) for each in (world.start, found.prompt))
                gains_if_better.append(new - old)
        better, seeds = len(gains_if_better), len(CEILING_SEEDS)
        low, high = wilson(better, seeds)
        print(f"{name}: start {in_points(starts)}, true change {in_points(changes)}, verdicts {dict(counts)}")
        print(f"  better in {better} of {seeds} (95% interval {low:.1%} to {high:.1%})")
        print(f"  true gains of those, in points: {[round(100 * gain, 1) for gain in gains_if_better]}", flush=True)
        is_met &= better <= MOST_BETTER * seeds
    return is_met


async def command() -> bool:
    """Repeats the first seeds of both tables with the real command. Returns whether every figure is the same."""
    searches = [(seed, False, budget) for seed in BESIDE_SEEDS[:COMMAND_SEEDS] for budget in BUDGETS]
    searches += [(seed, True, DEFAULT_MAX_CALLS) for seed in CEILING_SEEDS[:COMMAND_SEEDS]]
    agree = True
    for name, make in WORLDS.items():
        sample = await sample_run(make(0, is_near_ceiling=False))
        for seed, is_near_ceiling, budget in searches:
            world = make(seed, is_near_ceiling=is_near_ceiling)
            real, quick = by_command(world, budget), await InProcess(world, sample).search(budget)
            outcome = f"the same, {real.verdict}" if real == quick else f"DIFFERENT\n{real}\n{quick}"
            print(f"{name}, seed {seed}, {budget} calls: {outcome}", flush=True)
            agree &= real == quick
    return agree


if __name__ == "__main__":
    measure = {"beside": beside, "ceiling": ceiling, "command": command}[sys.argv[1]]
    sys.exit(0 if asyncio.run(measure(*sys.argv[2:])) else 1)
