import json
import shutil
from dataclasses import asdict, fields, is_dataclass, replace
from enum import EnumType
from pathlib import Path
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import pytest

from rubylab_tui.core.domain.environment_use import EnvironmentUse
from rubylab_tui.core.domain.provider import Role
from rubylab_tui.core.domain.result import Result
from rubylab_tui.core.domain.run import Run, RunOptions, RunStatus, Snapshot
from rubylab_tui.core.domain.suite import Case, Grading
from rubylab_tui.core.domain.totals import Spend
from rubylab_tui.core.lab.imported_runs import ImportedOutputs
from rubylab_tui.core.lab.lab import open_lab
from rubylab_tui.core.reports.formats import run_file
from rubylab_tui.core.reports.formats.report import Report
from rubylab_tui.core.reports.json.runs import run_json
from rubylab_tui.core.reports.text.content import run_content
from tests.support.bench import cases, finish, run
from tests.support.environments import ON_SHOP, caller, calling, sqlite_file, take
from tests.support.judge import judged_bench, review

OLD_EXPORTS = Path(__file__).parent / "fixtures"
STORE = Path(__file__).parents[1] / "store/fixtures/0002/store"
PRICED = Spend(priced_usd=0.25, calls=3)
UNPRICED = Spend(priced_usd=0.5, calls=3, unpriced_calls=2)
CUT_OFF = Spend(abandoned_calls=2)
# A gate's extra trials, traces and recorded tool replies are never exported. The test fills in `original` itself.
NOT_FILLED = {
    RunOptions: ["recheck_of", "reuse", "same_time_as"],
    Result: ["trace"],
    EnvironmentUse: ["tape"],
    Case: ["original"],
}
COSTS = {
    "partly unpriced": {"spend": UNPRICED, "cost_per_trial": None},
    "all cut off": {"spend": CUT_OFF, "cost_per_trial": None, "other_spend": {Role.JUDGE: PRICED}},
    "partly cut off": {"spend": PRICED + CUT_OFF, "cost_per_trial": None, "least_cost_per_trial": 0.1},
    "unpriced judge": {"other_spend": {Role.JUDGE: UNPRICED, Role.USER: PRICED}},
}


def export(record, folder):
    path = folder / "run.jsonl"
    path.write_bytes(b"".join(run_file.write(Report(lambda: run_content(record), {"": record}))))
    return path


def assert_round_trip(record, folder):
    read = run_file.read_run_file(export(record, folder))
    assert run_json(read.run, read.results) == run_json(record.run, record.results)
    # `quiet_since` depends on when a run is read, and matters only while it is running.
    quiet_since = record.run.quiet_since if record.run.status is RunStatus.RUNNING else 0
    # `asdict` also compares the fields that `==` skips, such as a case's `original`.
    assert asdict(read.run) == asdict(replace(record.run, quiet_since=quiet_since))
    # The hashes of the providers stay in the store.
    assert asdict(read.snapshot) == asdict(replace(record.snapshot, providers={}))
    assert list(map(asdict, read.results)) == list(map(asdict, record.results))
    return read.run


def filled(kind):
    """Builds a value of a type in which no field, at any depth, is at its default."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return filled(arguments[0])
    if origin is dict:
        return {filled(arguments[0]): filled(arguments[1])}
    if origin in (tuple, frozenset):
        return origin(filled(each) for each in arguments if each is not ...)
    if isinstance(kind, EnumType):
        return list(kind)[-1]
    if not is_dataclass(kind):
        return {str: "text", int: 7, float: 0.123456789, bool: True, Any: {"a": [1, None]}}[kind]
    types, values = get_type_hints(kind), {}
    for each in fields(kind):
        if each.name not in NOT_FILLED.get(kind, ()):
            values[each.name] = not each.default if each.default is True else filled(types[each.name])
            assert values[each.name] != each.default, f"{kind.__name__}.{each.name} is at its default"
    return kind(**values)


@pytest.fixture
async def record(bench, lab):
    bench.suite(cases(2))
    done, _ = await run(lab, note="A note")
    return await lab.history.record(done.id)


async def test_every_kind_of_stored_run_reads_back_the_same(bench):
    """The store has a hidden retry, a regrade, an experiment, a judged pipeline and an interrupted run."""
    shutil.copytree(STORE, bench.root / ".rubylab")
    async with open_lab(bench.workspace) as lab:
        runs = await lab.history.runs(hidden=True)
        assert len(runs) == 7
        for each in runs:
            assert_round_trip(await lab.history.record(each.id), bench.root)


async def test_no_field_of_a_run_or_a_result_is_left_out(record, tmp_path):
    """A field that is added to any of the dataclasses fails this test until the export carries it."""
    # The time of pruning is exported to the second.
    whole = replace(filled(Run), pruned_at=1_800_000_000.0)
    whole = replace(whole, agent="bot", status=RunStatus.RUNNING, totals=replace(whole.totals, total=1))
    snapshot = Snapshot(
        agent=record.snapshot.agent,
        grading=filled(Grading),
        code=filled(dict[str, str]),
        environment=whole.environment,
    )
    assert [each.name for each in fields(Snapshot)] == ["agent", "grading", "code", "environment", "providers"]
    result = filled(Result)
    result = replace(result, position=0, case=replace(result.case, original=result.case))
    assert_round_trip(replace(record, run=whole, snapshot=snapshot, results=[result]), tmp_path)


async def test_judged_repeated_regraded_and_imported_runs_read_back_the_same(bench, lab):
    judged_bench(bench, [review("a", "race here", "odd"), review("b", "leak"), {"id": "c", "input": "not JSON"}])
    await run(lab, repeat=2, only=frozenset("ac"), limit=2, concurrency=3, note="A note")
    await finish(lab, await lab.regrading.regrade(1))
    lines = (json.dumps({"id": name, "output": {"findings": ["leak"]}}) + "\n" for name in "abc")
    outputs = ImportedOutputs(agent="bot", suite="smoke", path=bench.write("theirs.jsonl", "".join(lines)))
    await finish(lab, await lab.imported_runs.start(outputs))
    for run_id in (1, 2, 3):
        assert assert_round_trip(await lab.history.record(run_id), bench.root).totals.judged


async def test_a_run_with_shifted_dates_and_sql_checks_reads_back_the_same(bench, lab, tmp_path):
    take(bench, sqlite_file(tmp_path))
    caller(bench)
    check = {"sql": "SELECT placed FROM orders WHERE id = 3", "expect": "2026-03-01 08:00:00"}
    bench.suite([calling("DELETE FROM lines", checks=[check], dates=True)], ON_SHOP)
    done, [result] = await run(lab)
    assert (result.status, bool(result.case.original), bool(result.answer.visit.changes)) == ("passed", True, True)
    assert_round_trip(await lab.history.record(done.id), tmp_path)


async def test_a_stuck_trial_is_still_flagged(record, tmp_path):
    running = replace(record.run, status=RunStatus.RUNNING, quiet_since=20)
    results = [replace(result, active_at=at) for result, at in zip(record.results, (10, 30), strict=True)]
    assert [each["flags"] for each in run_json(running, results)["results"]] == [["stuck"], []]
    assert_round_trip(replace(record, run=running, results=results), tmp_path)


@pytest.mark.parametrize("costs", COSTS)
async def test_an_unknown_cost_stays_unknown(record, tmp_path, costs):
    record = replace(record, run=replace(record.run, **COSTS[costs]))
    assert assert_round_trip(record, tmp_path).total_spend == record.run.total_spend

    # Older exports have the same costs, without the sums of calls behind them.
    path = export(record, tmp_path)
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    del lines[0]["run"]["spending"]
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    assert run_json(run_file.read_run_file(path).run) == run_json(record.run)


@pytest.mark.parametrize("name", ["0.1.0", "0.2.0", "0.2.0-judged"])
def test_an_export_by_an_earlier_release_opens_and_keeps_every_key(name, tmp_path):
    path = OLD_EXPORTS / f"{name}.jsonl"
    again = export(run_file.read_run_file(path), tmp_path)
    old, new = ([json.loads(line) for line in file.read_text().splitlines()] for file in (path, again))
    old_run, new_run = old[0].pop("run"), new[0].pop("run")
    if old_run["format"] == 1:
        for key in ("format", "frozen_agent", "frozen_grading"):
            del old_run[key]
    for before, after in zip([old_run, *old], [new_run, *new], strict=True):
        assert {key: after[key] for key in before} == before
