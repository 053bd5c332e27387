"""Which runs lose their traces, that no figure changes, and what the readers of traces do afterwards."""

import asyncio
import json
import os
import sqlite3
from contextlib import closing

import pytest

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.progress import listening_to_progress
from rubylab_tui.core.domain.provider import Call
from rubylab_tui.core.domain.pruning import is_pruned
from rubylab_tui.core.domain.run import RunOptions
from rubylab_tui.core.lab.lab import open_lab
from rubylab_tui.core.lab.packs.sentences import unpacked_sentences
from rubylab_tui.core.reports.json.experiments import ranking_json
from rubylab_tui.core.reports.json.runs import result_json, run_json
from rubylab_tui.core.reports.text.pruning import pruning_lines
from rubylab_tui.core.store import changes, pruning, shrinking
from rubylab_tui.core.store.sent_calls import SentCalls, ledger_counts
from tests.core.running.test_validators import VALIDATORS, on_findings, reviewer
from tests.support.bench import Bench, case, cases, finish, finished, run, start
from tests.support.environments import ON_SHOP, caller, calling, sqlite_file, take
from tests.support.judge import judged_bench
from tests.support.packs import send, whole_json

RUBRIC = '[[rubric]]\nid = "fruit"\ntext = "It has apples"'
TEXT = {"type": "string"}


def change_store(bench, statement):
    with closing(sqlite3.connect(bench.workspace.private / "store.sqlite")) as connection, connection:
        connection.execute(statement)


async def figures(lab):
    """Everything that is reported about the workspace's runs, but for the mark of a pruned one."""
    runs = await lab.history.runs()
    found = [await lab.history.usage(), [each.totals for each in await lab.insights.trend("bot", "smoke")]]
    for each in runs:
        report = await lab.run_reports.read(each)
        shown = report.json_without_results() | run_json(each, await lab.history.results(each.id))
        found += [shown | {"pruned": None, "pruned_at": None}, await lab.insights.tables(each.id)]
        comparison = await lab.compare(runs[-1].id, each.id)
        await lab.exports.write_comparison(comparison, path := lab.workspace.root / "comparison.md")
        await lab.exports.write(each.id, table := lab.workspace.root / "run.csv")
        found += [path.read_text().replace(", pruned", ""), table.read_text()]
        if each.experiment:
            ranking = await lab.handle(each.id, as_experiment=True).ranking()
            text = json.dumps(ranking_json(ranking, await lab.experiments.results_of(ranking)))
            found.append(json.loads(text, object_hook=lambda body: body | {"pruned": None, "pruned_at": None}))
    return found


async def pruned(lab, run_id, position=0):
    return is_pruned((await lab.history.result(run_id, position)).trace)


async def regraded(lab, run_id=1):
    return await finish(lab, (await lab.regrade(run_id)).run_id)


async def test_stages_and_judges_keep_their_figures_and_their_findings_are_refused(bench, lab):
    reviewer(bench, ["pr", "prose"])
    await run(lab)
    await on_findings(lab)
    before = await figures(lab)
    assert (await lab.pruning.prune(0)).runs == (1, 2, 3)
    assert await figures(lab) == before
    with pytest.raises(RubyLabError, match="traces of run 1 were pruned, and a validator"):
        await lab.bench(["bot"], "smoke", VALIDATORS, RunOptions(findings_from=2))
    # The judge of an answer key reads only the output.
    again, _ = await regraded(lab)
    assert again.totals.found == (await lab.history.run(1)).totals.found == 1
    assert again.pruned_at
    assert await pruned(lab, again.id)


async def test_tool_checks_and_an_environment_keep_their_figures_and_can_be_regraded(bench, lab, tmp_path):
    take(bench, sqlite_file(tmp_path))
    caller(bench)
    line = calling("DELETE FROM lines", id="a", expected_tools=["run_sql"])
    bench.suite([line], ON_SHOP)
    await run(lab)
    bench.suite([line | {"expected_tools": ["refund"]}], ON_SHOP)
    await run(lab)
    before = await figures(lab)
    await lab.pruning.prune(0)
    assert await figures(lab) == before
    assert [(await regraded(lab))[0].totals.failed, (await lab.history.run(1)).totals.passed] == [1, 1]


async def test_what_would_show_a_judge_the_steps_is_refused_or_says_so(bench, lab, server):
    judged_bench(bench, [{"id": "a", "input": "I sell apples"}], RUBRIC, schema=TEXT)
    _, [result] = await run(lab)
    await run(lab)
    before = await figures(lab)
    await lab.pruning.prune(0)
    assert await figures(lab) == before
    calls = len(server.requests)
    with pytest.raises(RubyLabError, match="traces of run 1 were pruned, and the suite's judge needs them"):
        await lab.regrade(1)
    records = [await lab.history.record(each) for each in (1, 2)]
    with pytest.raises(RubyLabError, match="traces of run 1 were pruned"):
        await lab.judging.head_to_head(*records, [], lambda *_: None)
    assert (len(server.requests), len(await lab.history.runs())) == (calls, 2)
    assert "trace was pruned" in dict(await lab.reviews.work(records[0].run, result))["Left out"]
    # A reused verdict needs no trace, but the copy is as pruned as its source.
    reused, _ = await finish(lab, (await lab.start("bot", "smoke", RunOptions(reuse=True))).run_id)
    assert (reused.reused.trials, reused.pruned_at, await pruned(lab, 3)) == (1, records[0].run.pruned_at, True)
    with pytest.raises(RubyLabError, match="traces of run 3 were pruned"):
        await lab.regrade(3)
    bench.suite(bench.lines(), f'judge = "local:judge"\n{RUBRIC.replace("apples", "pears")}')
    fresh, _ = await finish(lab, (await lab.start("bot", "smoke", RunOptions(reuse=True))).run_id)
    assert (fresh.reused.trials, fresh.totals.failed) == (0, 1)


async def test_a_prune_just_after_the_regrades_check_gives_an_error_and_no_score(bench, lab, monkeypatch):
    judged_bench(bench, [{"input": "I sell apples"}], RUBRIC, schema=TEXT)
    await run(lab)
    await lab.pruning.prune(0)
    monkeypatch.setattr(pruning, "pruned_positions", lambda *_: set())
    _, [result] = await regraded(lab)
    assert (result.verdict.reason, result.score, "pruned" in result.answer.message) == ("grader_error", None, True)


async def test_only_a_function_that_takes_the_trial_is_refused(bench, lab):
    bench.suite(cases(1))
    await run(lab)
    await lab.pruning.prune(0)
    code = "def plain(output, case): return True\ndef talk(output, case, trial): return True"
    bench.write("suites/bot/grade.py", code)
    bench.suite([case("c0") | {"checks": [{"function": "grade.py:plain"}]}])
    assert (await regraded(lab))[0].totals.passed == 1
    bench.suite([case("c0") | {"checks": [{"function": "grade.py:talk"}]}])
    with pytest.raises(RubyLabError, match=r"pruned, and grade\.py:talk needs them"):
        await lab.regrade(1)


async def test_a_retry_of_a_pruned_run_knows_which_of_the_suites_traces_are_gone(bench, lab):
    bench.suite([case("a"), case("b")])
    await run(lab, limit=1)
    await lab.pruning.prune(0)
    plan = await lab.retries.plan_rest(await lab.history.run(1))
    rest, _ = await finish(lab, (await lab.start_plan(plan)).run_id)
    assert (rest.whole.totals.passed, await lab.history.pruned_positions(2)) == (2, {1})
    await lab.pruning.prune(0)
    assert await pruned(lab, rest.whole.record_id, 1)


async def test_a_live_a_stopped_and_a_recent_run_keep_their_traces(bench, lab, server):
    bench.suite(cases(2))
    await run(lab)
    await run(lab)
    server.hold(lambda request: request.message == "yes c1")
    stopped = await start(lab)
    await finished(lab, stopped, 1)
    await lab.control.cancel(stopped)
    await finish(lab, stopped)
    live = await start(lab)
    await finished(lab, live, 1)
    # Run 2 began as long ago as the others, and has made calls since.
    change_store(bench, "UPDATE runs SET created_at = created_at - 3 * 86400")
    change_store(bench, "UPDATE calls SET at = at - 3 * 86400 WHERE run_id != 2")
    assert (await lab.pruning.prune(4)).runs == ()
    done = await lab.pruning.prune(2)
    assert (done.runs, done.kept) == ((1,), {3: "unfinished", 4: "unfinished"})
    server.released.set()
    assert (await finish(lab, live))[0].totals.passed == 2
    assert [await pruned(lab, each) for each in (1, 2, 3, 4)] == [True, False, False, False]


async def test_the_traces_that_a_resume_would_read_are_kept(bench, lab):
    reviewer(bench)
    await run(lab)
    await on_findings(lab)
    change_store(bench, "UPDATE runs SET status = 'cancelled' WHERE id = 3")
    done = await lab.pruning.prune(0)
    assert (done.runs, list(done.kept)) == ((), [1, 2, 3])
    # A dropped variant is seldom resumed, and without tool calls the others' traces would tell it nothing.
    change_store(bench, """UPDATE runs SET dropped = '{"by": "A", "cases": 1}' WHERE id = 3""")
    assert (await lab.pruning.prune(0)).runs == (2,)


@pytest.mark.parametrize(("search", "is_pruned_now"), [("completed", True), ("cancelled", False), (None, True)])
async def test_an_unlisted_run_is_kept_only_for_a_search_that_can_be_resumed(bench, lab, search, is_pruned_now):
    bench.suite(cases(1))
    await run(lab)
    plan = (await lab.with_stored_answers([await lab.control.plan("bot", "smoke", RunOptions(reuse=True))]))[0]
    record = await lab._store.write(changes.create_record, changes.freeze(plan, bench.workspace.blobs))
    if search:
        change_store(bench, f"INSERT INTO prompt_searches VALUES (1, {record}, '{search}', NULL, '{{}}', '{{}}')")
        change_store(bench, f"UPDATE runs SET search = 1 WHERE id = {record}")
    await lab.pruning.prune(0)
    assert await pruned(lab, record) is is_pruned_now


async def test_a_prune_that_is_stopped_has_marked_the_run_and_the_next_does_the_rest(bench, lab, monkeypatch):
    bench.suite(cases(3))
    await run(lab)
    monkeypatch.setattr(pruning, "_BATCH_ROWS", 1)

    def stop_after_one(done, total):
        if (done, total) == (1, 3):
            raise InterruptedError

    with listening_to_progress(stop_after_one), pytest.raises(RubyLabError):
        await lab.pruning.prune(0)
    marked = (await lab.history.run(1)).pruned_at
    assert marked
    assert [await pruned(lab, 1, each) for each in range(3)] == [True, False, False]
    await lab.pruning.prune(0)
    assert (await pruned(lab, 1, 2), (await lab.history.run(1)).pruned_at) == (True, marked)
    assert not (await lab.pruning.preview(0)).has_work


async def test_a_cancelled_prune_has_given_space_back_and_says_how_much(bench, lab, monkeypatch):
    bench.suite(cases(3))
    await run(lab)
    change_store(bench, "UPDATE attempts SET trace = hex(randomblob(250000))")
    await lab._store.outside_transaction(shrinking.empty_log)
    monkeypatch.setattr(pruning, "_BATCH_ROWS", 1)
    size, stopped = shrinking.size_on_disk(bench.workspace.private), []

    def cancel_during_the_second(done, total):
        if (done, total) == (1, 3):
            task.cancel()

    with listening_to_progress(cancel_during_the_second):
        task = asyncio.create_task(lab.pruning.prune(0, on_stop=stopped.append))
    await asyncio.wait([task])
    assert (task.cancelled(), stopped[0].runs) == (True, (1,))
    assert 900_000 < size - shrinking.size_on_disk(bench.workspace.private) == stopped[0].total < 1_100_000
    assert pruning_lines(stopped[0])[0].startswith("Pruning stopped after it had freed")


async def test_a_run_that_reuses_some_pruned_answers_is_marked_and_keeps_its_own_traces(bench, lab):
    bench.suite(cases(1))
    await run(lab)
    await lab.pruning.prune(0)
    bench.suite(cases(2))
    mixed, _ = await finish(lab, (await lab.start("bot", "smoke", RunOptions(reuse=True))).run_id)
    again, _ = await regraded(lab, mixed.id)
    assert mixed.pruned_at == again.pruned_at == (await lab.history.run(1)).pruned_at
    assert [await lab.history.pruned_positions(each.id) for each in (mixed, again)] == [{0}, {0}]


async def test_the_mark_goes_into_an_export_and_a_pack(bench, lab, tmp_path, server):
    bench.suite(cases(1))
    await run(lab)
    await lab.pruning.prune(0)
    await lab.exports.write(1, path := tmp_path / "run.jsonl")
    assert (await lab.history.load(path)).run.pruned_at == (await lab.history.run(1)).pruned_at is not None
    async with open_lab(Bench(tmp_path / "colleague", server).workspace) as other:
        [theirs] = (await send(lab, 1, other)).runs
        shown = result_json(theirs, await other.history.result(1, 0))
    assert (run_json(theirs)["pruned"], shown["trace_pruned"], "trace" in shown) == (True, True, False)


async def test_unpacking_again_restores_a_copys_traces_and_says_why_not_an_own_runs(bench, lab, tmp_path, server):
    bench.suite([case("short"), case("compressed", message="yes " * 2000)])
    await run(lab)
    await lab.packs.pack(1, path := tmp_path / "whole.rubylab")
    await lab.pruning.prune(0)
    assert "traces of run 1 stay pruned" in " ".join(unpacked_sentences(await lab.packs.unpack(path)))
    async with open_lab(Bench(tmp_path / "colleague", server).workspace) as other:
        await other.packs.unpack(path)
        before = await whole_json(other, 1)
        await other.pruning.prune(0)
        assert unpacked_sentences(await send(lab, 1, other)) == ["Run 1 was here already."]
        assert unpacked_sentences(await other.packs.unpack(path)) == ["Restored the pruned traces of run 1."]
        assert await whole_json(other, 1) == before


async def test_the_calls_that_a_dropped_variant_lost_in_a_kill_stay_in_usage(bench, lab):
    bench.suite(cases(1))
    await run(lab)
    # This is what a kill leaves when one more call has been sent.
    change_store(bench, """UPDATE runs SET status = 'running', dropped = '{"by": "A", "cases": 1}'""")
    with closing(SentCalls(bench.workspace.private, 1, await lab._store.read(ledger_counts, 1))) as sent:
        sent.add(Call(model="lost"))
    os.utime(bench.workspace.private / "locks" / "1.calls", (1e9, 1e9))
    await lab.pruning.prune(0)
    dropped = await lab.history.run(1)
    assert (dropped.status, dropped.spend.abandoned_calls) == ("dropped", 1)
    assert (await lab.history.usage()).total.abandoned_calls == 1
