"""A retry and its rest give one figure for the whole suite."""

import random
from collections import defaultdict

import pytest

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.run import RunOptions
from rubylab_tui.core.lab.gates import GateRequest
from tests.support.bench import case, cases, finish, run
from tests.support.server import completion, fault


def answer_wrongly(server, wrong_by_prompt):
    def reply(request):
        is_wrong = int(request.message.removeprefix("yes c")) in wrong_by_prompt.get(request.prompt, ())
        return completion({"intent": "no" if is_wrong else "yes"})

    server.reply = reply


async def retry_failed(lab, parent):
    return (await finish(lab, (await lab.start_plan(await lab.retries.plan_failed(parent))).run_id))[0]


async def run_rest(lab, parent):
    return (await finish(lab, (await lab.start_plan(await lab.retries.plan_rest(parent))).run_id))[0]


async def run_reusing(lab):
    return (await finish(lab, (await lab.start("bot", "smoke", RunOptions(reuse=True, concurrency=1))).run_id))[0]


async def trend(lab):
    return [(each.id, each.totals.passed, each.totals.total) for each in await lab.insights.trend("bot", "smoke")]


def test_the_commands_give_one_figure_and_pay_for_no_case_twice(bench, server):
    answer_wrongly(server, {"First prompt": range(10), "Second prompt": [0, 19]})
    bench.suite(cases(20))
    bench.json("run", "bot", "smoke", status=1)
    bench.write("agents/bot.md", "Second prompt")
    bench.json("retry", 1, "--failed", status=1)
    rest = bench.json("retry", 2, "--rest", status=1)
    assert (rest["total"], rest["passed"], rest["credits"], len(server.requests)) == (10, 9, 12, 40)
    assert rest["whole_suite"].items() >= {"runs": [2, 3], "total": 20, "pass_rate": 0.9}.items()
    history = bench.json("history", "bot", "smoke")
    assert [(each["id"], each["pass_rate"], each["credits"]) for each in history] == [(1, 0.5, 24), (3, 0.9, 24)]
    assert [each["id"] for each in bench.json("runs")] == [3, 2, 1]
    assert bench.json("usage")["credits"] == 48
    compared = bench.json("compare", 1, 3)
    assert (compared["paired"], compared["verdict"], len(compared["fixed"])) == (20, "better", 9)
    assert bench.json("compare", 1, 2)["verdict"] == "undecided"
    assert "Whole suite, with run 2: 18 of 20 passed" in bench.command("show", 3).stdout
    gated = bench.json("run", "bot", "smoke", "--baseline", "last")
    assert gated["gate"]["baseline"]["run_id"] == 3


async def test_only_the_first_trial_counts_however_often_a_case_is_retried(bench, lab, server):
    answer_wrongly(server, {"First prompt": [0, 1, 2], "Second prompt": [0, 1]})
    bench.suite(cases(5))
    first, _ = await run(lab)
    bench.write("agents/bot.md", "Second prompt")
    await run(lab, only=frozenset({"c0"}))
    answer_wrongly(server, {"Second prompt": [1]})
    second = await retry_failed(lab, first)
    answer_wrongly(server, {})
    third = await retry_failed(lab, second)
    await lab.history.set_hidden(second.id, True)
    rest = await run_rest(lab, third)
    assert await trend(lab) == [(1, 2, 5), (rest.id, 3, 5)]
    assert await lab.comparing.natural_baseline(rest) == 1
    # Trying the failures once more adds nothing.
    assert (await retry_failed(lab, first)).whole is None
    assert await trend(lab) == [(1, 2, 5), (rest.id, 3, 5)]


async def test_a_change_of_grading_gives_the_same_agent_no_second_chance(bench, lab, server):
    answer_wrongly(server, {"First prompt": [0, 1]})
    bench.suite(cases(4))
    first, _ = await run(lab)
    bench.suite(cases(4), settings='mode = "exact"')
    answer_wrongly(server, {})
    rest = await run_rest(lab, await retry_failed(lab, first))
    assert (rest.whole.totals.passed, rest.reused.trials, len(server.requests)) == (2, 4, 6)
    assert await lab.retries.rest_to_offer(rest) == []


async def test_a_label_that_is_fixed_between_the_parts_is_not_paid_for_again(bench, lab, server):
    bench.suite([case("c0", "typo"), *cases(3)[1:]])
    first, _ = await run(lab)
    bench.write("agents/bot.md", "Second prompt")
    second = await retry_failed(lab, first)
    bench.suite(cases(3))
    rest = await run_rest(lab, second)
    assert (rest.whole.totals.passed, rest.whole.parts.runs, len(server.requests)) == (3, (2, 3), 6)


async def test_a_retry_of_every_case_is_the_whole_suite_by_itself(bench, lab, server):
    answer_wrongly(server, {"First prompt": range(3)})
    bench.suite(cases(3))
    first, _ = await run(lab)
    bench.write("agents/bot.md", "Second prompt")
    await retry_failed(lab, first)
    assert await trend(lab) == [(1, 0, 3), (2, 3, 3)]


async def test_a_providers_error_is_made_good_and_the_parts_are_still_listed_once(bench, lab, server):
    bench.suite([case("c0", "no"), *cases(3)[1:]])
    first, _ = await run(lab)
    bench.write("agents/bot.md", "Second prompt")
    second = await retry_failed(lab, first)
    server.reply = lambda request: fault(400) if request.message == "yes c2" else server.first_word(request)
    rest = await run_rest(lab, second)
    assert (rest.whole.totals.errors, await trend(lab)) == (1, [(1, 2, 3), (3, 1, 3)])
    server.reply = server.first_word
    await retry_failed(lab, rest)
    assert await trend(lab) == [(1, 2, 3), (4, 2, 3)]


async def test_the_rest_may_finish_before_the_retry_does(bench, lab, server):
    bench.suite([case("c0", "no"), *cases(3)[1:]])
    first, _ = await run(lab)
    bench.write("agents/bot.md", "Second prompt")
    server.hold(lambda request: request.message == "yes c0")
    second = await lab.start_plan(await lab.retries.plan_failed(first))
    rest = await run_rest(lab, first)
    assert (rest.totals.total, rest.whole) == (2, None)
    server.released.set()
    await finish(lab, second.run_id)
    assert await trend(lab) == [(1, 2, 3), (3, 2, 3)]


async def test_repeats_stay_together_and_every_trial_opens_with_its_trace(bench, lab, server):
    answer_wrongly(server, {"First prompt": [1]})
    bench.suite(cases(3))
    first, _ = await run(lab, repeat=2)
    bench.write("agents/bot.md", "Second prompt")
    rest = await run_rest(lab, await retry_failed(lab, first))
    whole = await lab.history.open_widest(rest.id)
    assert [(each.case_id, each.reused_from) for each in whole.results[::2]] == [("c0", None), ("c1", 2), ("c2", None)]
    for result in whole.results:
        opened = await lab.history.result(rest.id, result.position)
        assert (opened.case_id, opened.repeat, bool(opened.trace)) == (result.case_id, result.repeat, True)
    assert (whole.run.totals.total, whole.run.cost_per_trial) == (6, pytest.approx(0.0012))


async def test_a_regrade_of_the_rest_covers_the_whole_suite_and_takes_its_place(bench, lab, server):
    bench.suite([case("c0", "typo"), *cases(3)[1:]])
    first, _ = await run(lab)
    bench.write("agents/bot.md", "Second prompt")
    rest = await run_rest(lab, await retry_failed(lab, first))
    bench.suite(cases(3))
    regraded = await lab.regrade(rest.id, gate=GateRequest(min_pass_rate=1))
    assert (await lab.check_gate(regraded)).passed
    assert await trend(lab) == [(1, 2, 3), (4, 3, 3)]
    assert (await lab.history.result(4, 0)).trace


async def test_a_longer_timeout_gives_only_the_cases_that_timed_out_another_try(bench, lab, server):
    bench.agent("timeout = 0.5")
    bench.suite(cases(3))
    server.hold(lambda request: request.message == "yes c0")
    first, _ = await run(lab)
    server.released.set()
    bench.agent("timeout = 60")
    second = await retry_failed(lab, first)
    assert (first.totals.errors, second.whole.totals.passed) == (1, 3)
    with pytest.raises(RubyLabError, match="has been tried"):
        await lab.retries.plan_rest(second)


@pytest.mark.parametrize("seed", range(4))
async def test_whatever_is_done_in_between_the_whole_suite_has_each_cases_first_answer(bench, lab, server, seed):
    rng = random.Random(seed)
    answers = defaultdict(list)

    def reply(request):
        # Each answer is unique, so a result shows which call it came from.
        answer = {"intent": rng.choice(["yes", "no"]), "call": len(answers[request.prompt, request.message])}
        answers[request.prompt, request.message].append(answer)
        return completion(answer)

    server.reply = reply
    lines = cases(5)
    bench.suite(lines)
    last, _ = await run(lab, concurrency=1)
    checked = 0
    for step in range(14):
        action = rng.choice(["prompt", "label", "add", "mode", "retry", "retry", "regrade", "rest", "reuse"])
        if action == "prompt":
            bench.write("agents/bot.md", rng.choice(["First prompt", "Second prompt", "Third prompt"]))
        elif action == "label":
            rng.choice(lines)["expected_output"] = {"intent": rng.choice(["yes", "no"])}
        elif action == "add":
            lines.insert(rng.randrange(len(lines)), case(f"new{step}"))
        elif action == "mode":
            bench.write("suites/bot/smoke.toml", rng.choice(["", "require_schema = true"]))
        elif action == "regrade":
            await (await lab.regrade(last.id)).wait()
        elif action == "retry" and last.totals.failed:
            last = await retry_failed(lab, last)
        bench.suite(lines)
        if action in ("rest", "reuse") or step == 13:
            calls_before = {key: len(given) for key, given in answers.items()}
            try:
                last = await (run_rest(lab, last) if action == "rest" else run_reusing(lab))
            except RubyLabError as error:
                assert "has been tried" in str(error)  # noqa: PT017
                continue
            prompt = bench.read("agents/bot.md")
            results = (await lab.history.open_widest(last.id)).results
            assert [each.case_id for each in results] == [line["id"] for line in lines]
            for line, result in zip(lines, results, strict=True):
                given = answers[prompt, line["input"]]
                assert (result.answer.output, len(given)) == (given[0], calls_before.get((prompt, line["input"]), 1))
                assert (result.status == "passed") == (given[0]["intent"] == line["expected_output"]["intent"])
            checked += 1
    assert checked
