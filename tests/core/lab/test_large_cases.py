"""Large cases and results wait in a temporary file, and behave like any others."""

import copy
import errno
import gc
import json
import os
import pickle
import sqlite3
import tempfile
from contextlib import closing
from dataclasses import replace

import pytest

import rubylab_tui
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.run import RunOptions
from rubylab_tui.core.files import spill
from rubylab_tui.core.store import changes
from rubylab_tui.core.workspace.suites import load_suite
from tests.support.bench import case, cases, finish, finished, run, start, until
from tests.support.server import completion

LONG = "счёт 🙂 order " * 2000


@pytest.fixture
def spilling(monkeypatch):
    """Makes every large value go to the file, as those of a large suite do."""
    monkeypatch.setattr(spill, "_SIZE_IN_MEMORY", 0)


def large(name, expected="yes"):
    return case(name, expected, message=f"yes {name} {LONG}")


def load(bench):
    return load_suite(bench.workspace, "bot", "smoke").cases


def test_only_the_first_large_values_of_a_suite_stay_in_memory(bench):
    bench.suite([case("short"), *({"input": f"{number} {'a' * 500_000}"} for number in range(6)), case("last")])
    assert [bool(each.spilled_size) for each in load(bench)] == [False] * 5 + [True] * 2 + [False]


@pytest.mark.parametrize(
    "fields",
    [
        {"input": f"{LONG} \ud800"},
        {"input": {"document": LONG}},
        {"expected_output": {"intent": LONG}},
        {"metadata": {"rows": [LONG]}},
        {"user": {"turns": [LONG]}},
        {"checks": [{"contains": LONG}]},
    ],
    ids=lambda fields: next(iter(fields)),
)
async def test_a_spilled_case_has_the_same_id_values_and_hash(bench, lab, monkeypatch, fields):
    async def frozen():
        plan = await lab.control.plan("bot", "smoke", RunOptions())
        documents = changes.freeze(plan, bench.workspace.blobs).documents
        return plan.cases, [(each.hash, each.preview, spill.loaded(each.body)) for each in documents]

    bench.suite([{"input": "yes"} | fields] * 2)
    plain, plain_documents = await frozen()
    monkeypatch.setattr(spill, "_SIZE_IN_MEMORY", 0)
    spilled, spilled_documents = await frozen()
    assert [bool(each.spilled_size) for each in (*plain, *spilled)] == [False, False, True, True]
    assert (spilled, plain, spilled_documents) == (plain, spilled, plain_documents)
    assert spilled[0] != plain[1]
    assert spilled[0] != replace(plain[0], input="other")


def test_only_changed_leaves_a_copys_values_in_the_file(bench, spilling):
    bench.suite([large("a")])
    (first,) = load(bench)
    tagged = first.changed(tags=("new",))
    assert (tagged.tags, tagged.input, tagged.spilled_size) == (("new",), first.input, first.spilled_size)
    assert first.changed(input="short").input == "short"
    for other in (replace(first), copy.deepcopy(first), pickle.loads(pickle.dumps(first))):
        assert (other, other.spilled_size) == (first, 0)


def test_the_file_is_closed_when_its_last_case_goes(bench, spilling):
    bench.suite([large("a"), large("b")])
    kept = load(bench)[1]
    file = kept.unloaded("input").spill._file
    gc.collect()
    assert kept.input.startswith("yes b")
    del kept
    assert file.closed


@pytest.mark.parametrize("failing", [(os, "pwrite"), (tempfile, "TemporaryFile")], ids=["full", "missing"])
async def test_a_temporary_folder_without_room_loses_no_answer(bench, lab, spilling, monkeypatch, failing):
    def refuse(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    bench.suite([large("a")])
    plan = await lab.control.plan("bot", "smoke", RunOptions())
    monkeypatch.setattr(*failing, refuse)
    done, [result] = await finish(lab, (await lab.start_plan(plan)).run_id)
    assert (done.totals.passed, result.case) == (1, plan.cases[0])
    assert load(bench) == plan.cases


def test_a_bad_byte_far_into_a_suite_is_reported_with_its_line(bench):
    bench.write("suites/bot/smoke.jsonl", (json.dumps({"input": LONG}) + "\n").encode() * 3 + b'{"input": "\xff"}\n')
    with pytest.raises(RubyLabError, match=r"line 4.*not UTF-8"):
        load(bench)


async def test_a_run_sends_what_it_planned_although_the_file_is_overwritten(bench, lab, server, spilling):
    bench.suite([large("a"), large("b", "no")])
    plan = await lab.control.plan("bot", "smoke", RunOptions(repeat=2))
    bench.suite([case("other")])
    done, results = await finish(lab, await lab.control.start(plan))
    inputs = [large(name)["input"] for name in "aabb"]
    assert sorted(request.message for request in server.requests) == inputs
    assert [(each.case.input, bool(each.spilled_size)) for each in results] == [(text, True) for text in inputs]
    assert (done.totals.passed, done.totals.failed) == (2, 2)
    assert inputs[0] in [event.body for event in (await lab.history.result(done.id, 0)).trace]


async def test_a_long_trace_can_be_watched_and_its_run_resumed(bench, lab, server, spilling):
    async def live_trace():
        return (await lab.history.result(run_id, 1)).trace

    bench.suite([large("a"), large("b")])
    server.hold(lambda request: request.message.startswith("yes b"))
    run_id = await start(lab)
    await finished(lab, run_id, 1)
    assert large("b")["input"] in [event.body for event in await until(live_trace)]
    with closing(sqlite3.connect(bench.root / ".rubylab/store.sqlite")) as store:
        assert store.execute("SELECT DISTINCT typeof(trace) FROM live_traces").fetchall() == [("text",)]
    await lab.control.cancel(run_id)
    await finish(lab, run_id)
    server.released.set()
    await lab.resume(run_id)
    assert (await finish(lab, run_id))[0].totals.passed == 2
    assert server.requests[-1].message == large("b")["input"]


async def test_a_large_answer_is_read_back_and_its_secrets_are_hidden(bench, lab, server, spilling):
    secret = "hunter2-9f8e7d6c5b4a39281706"
    bench.suite([case("a", message=f"yes {LONG} {secret}")])
    server.reply = lambda request: completion({"intent": request.message})
    done, (result,) = await run(lab)
    assert result.spilled_size > result.case.spilled_size
    assert result.answer.output == {"intent": f"yes {LONG} {secret}"}
    bench.write(".env", f"SHOP_API_KEY={secret}\n")
    (hidden,) = await lab.history.results(done.id)
    assert hidden.answer.output["intent"] == hidden.case.input == f"yes {LONG} [hidden]"


async def test_the_list_of_suites_checks_every_case_and_keeps_only_the_first(bench, lab):
    bench.suite(cases(150))
    bench.suite([*cases(150), {"id": "bad", "input": 7}], name="typo")
    smoke, typo = await lab.catalog.suites("bot")
    assert (smoke.outline.case_count, smoke.outline.start.cases) == (150, load(bench)[:100])
    assert typo.outline is None
    assert "line 151" in typo.problem


def test_the_python_api_reads_large_attributes_when_they_are_used(bench, spilling):
    bench.suite([large("a"), large("b", "no")])
    done = rubylab_tui.run("bot", "smoke", workspace=bench.root)
    (failure,) = done.failures
    assert "input" not in vars(failure)
    assert failure.input == copy.deepcopy(failure).input == failure.to_dict()["input"] == large("b")["input"]
    assert [each.to_dict() for each in done.results] == done.to_dict()["results"]
    assert not hasattr(failure, "inputs")
