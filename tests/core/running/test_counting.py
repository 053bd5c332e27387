import threading
import time

import pytest

from rubylab_tui.core.analysis.intervals import wilson
from rubylab_tui.core.domain.attempt import EventKind, Reason
from rubylab_tui.core.domain.result import Status
from rubylab_tui.core.domain.run import RunStatus
from tests.support.bench import case, cases, finish, run, start, traced, until
from tests.support.server import DRIP, RESET, Response, completion, fault, passing_fault


async def test_errors_stay_in_the_rate_and_one_bad_request_does_not_stop_the_run(bench, lab, server):
    server.reply = lambda request: fault(400, "Too long") if "bad" in request.message else server.first_word(request)
    wrong, bad = [case(f"wrong{n}", "no") for n in range(4)], [case(f"bad{n}") for n in range(4)]
    bench.suite([*bad, *cases(42), *wrong, {"input": "nothing to check"}])
    done, results = await run(lab)
    totals = done.totals
    assert (totals.passed, totals.failed, totals.errors, totals.ungraded, totals.total) == (42, 4, 4, 1, 51)
    assert (totals.pass_rate, totals.interval, totals.score) == (0.84, wilson(42, 50), pytest.approx(0.84))
    assert (results[0].verdict.score, results[0].answer.message) == (0, "HTTP 400: Too long")
    assert [result.case.id for result in results[:50]] == [line["id"] for line in bench.lines()[:50]]
    assert done.credits == pytest.approx(47 * 1.2)


async def test_trials_run_in_parallel_up_to_the_concurrency(bench, lab, server):
    together = threading.Barrier(5, timeout=30)
    server.reply = lambda request: (together.wait(), server.first_word(request))[1]
    bench.suite(cases(20))
    assert (await run(lab, concurrency=5))[0].totals.passed == 20
    assert server.most_in_flight == 5


async def test_queueing_is_in_neither_the_time_nor_the_deadline(bench, lab, server):
    server.reply = lambda request: (time.sleep(0.2), server.first_word(request))[1]
    bench.agent("timeout = 1.5\nconcurrency = 2")
    bench.suite(cases(24))
    done, _ = await run(lab)
    assert (done.totals.passed, server.most_in_flight) == (24, 2)
    assert done.wall_seconds >= 2.4
    assert 0.2 <= done.totals.seconds_per_test <= 2 * done.wall_seconds / 24


async def test_a_local_server_gets_one_call_at_a_time(bench, lab, server):
    server.reply = lambda request: (time.sleep(0.02), server.first_word(request))[1]
    bench.write("rubylab.toml", f'[providers.llamacpp]\nbase_url = "{server.url}"')
    bench.agent(model="llamacpp:small")
    bench.suite(cases(5))
    await run(lab)
    assert server.most_in_flight == 1


async def test_rate_limit_waits_are_obeyed_and_left_out_of_the_time_and_deadline(bench, lab, server):
    slow_down = fault(429, "Slow down", {"Retry-After": "1"})
    server.reply = lambda request: slow_down if request.number <= 2 else server.first_word(request)
    bench.settings(outage_seconds=60)
    bench.agent("timeout = 1.5")
    bench.suite(cases(1))
    done, (result,) = await run(lab)
    assert (result.verdict.status, len(server.requests), done.spend.calls) == (Status.PASSED, 3, 1)
    assert done.wall_seconds - result.answer.seconds >= 2
    assert [event.kind for event in (await lab.history.result(1, 0)).trace].count(EventKind.RETRY) == 2


@pytest.mark.parametrize(
    "trouble", [passing_fault(503), RESET, Response(b"<html>"), Response({"error": {"code": 502}}), Response({})]
)
async def test_a_passing_fault_is_retried(bench, lab, server, trouble):
    server.reply = lambda request: trouble if request.number == 1 else server.first_word(request)
    bench.suite(cases(1))
    assert (await run(lab))[0].totals.passed == 1
    assert len(server.requests) == 2


async def test_a_fault_that_does_not_pass_is_an_error_with_no_score_or_time(bench, lab, server):
    server.reply = lambda request: passing_fault()
    bench.suite(cases(1))
    done, (result,) = await run(lab)
    assert (done.status, result.verdict.reason) == (RunStatus.COMPLETED, Reason.PROVIDER_ERROR)
    assert (done.totals.pass_rate, done.totals.score, done.totals.seconds_per_test) == (0, None, None)


async def test_the_deadline_is_total_however_the_server_trickles(bench, lab, server):
    server.reply = lambda request: DRIP
    bench.agent("timeout = 1")
    bench.suite(cases(1))
    done, (result,) = await run(lab)
    assert (result.verdict.reason, result.verdict.score, done.spend.abandoned_calls) == (Reason.TIMEOUT, 0, 1)


async def test_repeats_are_separate_calls_and_not_extra_cases(bench, lab, server):
    server.reply = lambda request: completion({"intent": "yes" if request.number % 2 else "no"})
    bench.suite(cases(1))
    done, results = await run(lab, repeat=4)
    assert (len(server.requests), done.totals.passed, done.totals.interval) == (4, 2, wilson(0.5, 1))
    assert [result.repeat for result in results] == [1, 2, 3, 4]


async def test_results_are_stored_as_they_finish_and_the_run_is_frozen(bench, lab, server):
    server.hold(lambda request: request.message == "yes c2")
    bench.suite(cases(4))
    run_id = await start(lab, concurrency=1)

    async def statuses():
        return [result.verdict.status for result in await lab.history.results(run_id)]

    async def half_way():
        return await statuses() == [Status.PASSED, Status.PASSED, Status.RUNNING, Status.QUEUED]

    await until(half_way)
    bench.write("agents/bot.md", "Second prompt")
    (bench.root / "suites/bot/smoke.jsonl").unlink()
    server.released.set()
    assert (await finish(lab, run_id))[0].totals.passed == 4
    assert {request.prompt for request in server.requests} == {"First prompt"}
    assert (await lab.history.snapshot(run_id)).agent.prompt == "First prompt"


async def test_only_whole_plain_runs_feed_the_trend(bench, lab):
    bench.suite(cases(3))
    for options in ({}, {"limit": 2}, {"only": frozenset({"c1"})}, {"overrides": {"effort": "low"}}, {"limit": 9}):
        await run(lab, **options)
    (entry,) = await lab.catalog.suites("bot")
    assert [each.id for each in entry.trend] == [5, 1]


async def test_requests_per_minute_spaces_the_calls(bench, lab):
    bench.settings("requests_per_minute = 300")
    bench.suite(cases(6))
    assert (await run(lab))[0].wall_seconds >= 1.0


async def test_large_values_go_beside_the_database_and_come_back_whole(bench, lab):
    message = "yes " + "я" * 300_000
    bench.suite([case("big", message=message)])
    _, (result,) = await run(lab)
    assert result.case.input == message
    assert any((bench.root / ".rubylab/blobs").iterdir())


async def test_a_pattern_that_never_ends_is_one_trials_error(bench, lab, server):
    server.reply = lambda request: completion("a" * 60 + "!")
    bench.agent(schema={"type": "string", "pattern": "^(a|aa)+$"})
    patterns = ["^(a|aa)+$", r"^\p{L}+!$"]
    bench.suite([{"input": "?", "expected_output": each} for each in patterns], '[match]\n"." = { regex = true }')
    _, (endless, plain) = await run(lab)
    assert (endless.verdict.reason, endless.verdict.score, endless.answer.output[-1]) == (
        Reason.GRADER_ERROR,
        None,
        "!",
    )
    assert (plain.verdict.status, "takes too long" in plain.verdict.schema_problem) == (Status.PASSED, True)


async def test_a_call_after_the_trace_is_full_is_charged_and_not_shown_on_another_event(bench, lab, monkeypatch):
    monkeypatch.setattr("rubylab_tui.core.running.attempt.MAX_EVENTS", 1)
    bench.suite(cases(1))
    done, [result] = await traced(lab)
    assert done.credits == pytest.approx(1.2)
    assert [(event.kind, event.spent) for event in result.trace] == [("user", None), ("step", None), ("message", None)]
