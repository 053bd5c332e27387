import time
from collections import Counter

import pytest

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.run import RunOptions, RunStatus
from rubylab_tui.core.planning.variants import parse_varied
from rubylab_tui.screens.comparing.experiment_views import summary_line
from tests.support.bench import case, cases, until
from tests.support.importing import TEXT, fields
from tests.support.server import completion, fault

EFFORTS = {"effort": ["low", "high"]}


async def begin(lab, varied=EFFORTS, agents=("bot",), **options):
    return await lab.control.start(*await lab.control.plan_experiment(agents, "smoke", varied, RunOptions(**options)))


async def ended(lab, run_id=1):
    await lab.control.wait_for_all()
    return await lab.history.experiment_runs(run_id)


def effort_of(request):
    return request.body.get("reasoning_effort")


def test_values_are_split_at_the_commas_between_them():
    given = ['skills=["a.md", "b.md"],c.md,', "params.stop=[1,2],0.5", 'prompt="a, b",c', "effort=low", "effort=high"]
    assert parse_varied(given) == {
        "skills": [["a.md", "b.md"], ["c.md"], None],
        "params.stop": [[1, 2], 0.5],
        "prompt": ["a, b", "c"],
        "effort": ["low", "high"],
    }


def test_the_product_of_the_keys_is_ranked_and_a_clear_gap_wins(bench, server):
    def reply(request):
        best = (effort_of(request), request.body["temperature"]) == ("high", 0)
        return completion({"intent": "yes" if best or request.message == "yes c0" else "no"})

    server.reply = reply
    bench.suite([*cases(10), case("mislabelled", "other", "yes c0")])
    done = bench.command("bench", "bot", "smoke", "--vary", "effort=low,high", "--vary", "params.temperature=0,1")
    assert done.stderr.startswith("4 variants, 44 trials, of unknown cost")
    assert "C wins: effort=high, params.temperature=0 beats every other variant (p = 0.004" in done.stdout
    found = bench.json("show", "e1")
    assert (found["id"], found["winner"], found["suspect_labels"]) == (1, 3, [])
    assert "suspect labels" not in done.stdout
    assert found["variants"][0]["overrides"] == {"effort": "high", "params.temperature": 0}
    assert [(each["run"]["passed"], "results" in each["run"]) for each in found["variants"]] == [(10, False)] + [
        (1, False)
    ] * 3
    assert bench.json("history", "bot", "smoke") == []


async def test_a_close_call_names_the_cheapest_leader_and_the_cases_needed(bench, lab, server):
    def reply(request):
        low = effort_of(request) == "low"
        usage = {"prompt_tokens": 100 if low else 900, "completion_tokens": 0}
        return completion({"intent": "no" if low and request.message in ("yes c1", "yes c2") else "yes"}, usage=usage)

    server.reply = reply
    bench.suite(cases(20))
    await begin(lab)
    ranking = await lab.experiments.ranking(await ended(lab))
    assert (ranking.winner, [each.letter for each in ranking.leaders], ranking.cheapest_leader.letter) == (
        None,
        ["B", "A"],
        "A",
    )
    assert ranking.more_cases == 55
    await lab.history.set_hidden(1, True)
    assert [each.letter for each in (await lab.experiments.ranking(await ended(lab))).variants] == ["B"]


async def test_there_is_no_winner_when_the_provider_failed_over_5_percent_of_a_variant(bench, lab, server):
    def reply(request):
        if effort_of(request) == "high":
            return server.first_word(request)
        return fault(400) if request.message in ("yes c1", "yes c2") else completion({"intent": "no"})

    server.reply = reply
    bench.suite(cases(20))
    await begin(lab)
    ranking = await lab.experiments.ranking(await ended(lab))
    assert (ranking.winner, "2 of 20 trials of variant A" in ranking.withheld) == (None, True)


@pytest.mark.parametrize("concurrency", [1, 4])
async def test_variants_keep_in_step_and_share_the_concurrency(bench, lab, server, concurrency):
    server.reply = lambda request: (time.sleep(0.03 * (effort_of(request) == "high")), server.first_word(request))[1]
    bench.suite(cases(30))
    await begin(lab, concurrency=concurrency)
    assert [run.totals.passed for run in await ended(lab)] == [30, 30]
    seen = Counter()
    for request in server.requests:
        seen[effort_of(request)] += 1
        assert abs(seen["low"] - seen["high"]) <= concurrency
    assert server.most_in_flight <= concurrency


async def test_an_experiment_is_cancelled_and_resumed_as_one_on_its_frozen_cases(bench, lab, server):
    server.hold(lambda request: int(request.message[5:]) >= 3)
    bench.suite(cases(8))
    await begin(lab, concurrency=2)
    await until(lambda: len(server.requests) == 8)
    await lab.control.cancel(2)
    assert [(run.status, run.totals.finished) for run in await ended(lab)] == [(RunStatus.CANCELLED, 3)] * 2
    bench.suite([])
    server.released.set()
    found = bench.json("retry", "e1", "--stuck")
    assert [each["run"]["passed"] for each in found["variants"]] == [8, 8]
    assert len(server.requests) == 18


@pytest.mark.parametrize("status", [401, 404])
async def test_one_variants_hopeless_fault_stops_them_all(bench, lab, server, status):
    server.reply = lambda request: fault(status) if effort_of(request) == "high" else server.first_word(request)
    bench.suite(cases(200))
    await begin(lab, concurrency=2)
    assert {(run.status, f"HTTP {status}" in run.stop_reason) for run in await ended(lab)} == {
        (RunStatus.INTERRUPTED, True)
    }
    assert len(server.requests) < 20


async def test_the_budget_is_for_the_whole_experiment(bench, lab, server):
    bench.suite(cases(10))
    await begin(lab, budget=7, concurrency=1)
    assert [run.totals.finished for run in await ended(lab)] == [3, 3]
    await lab.control.retry_stuck(1, 12)
    assert [run.totals.finished for run in await ended(lab)] == [5, 5]


async def test_harnesses_and_other_agents_are_variants_too(bench, lab):
    bench.python_agent("def answer(message): return {'intent': 'no'}")
    bench.agent(name="other")
    bench.suite(cases(6))
    await begin(lab, {"harness": ["python", "model"]})
    assert (await lab.experiments.ranking(await ended(lab))).winner.label == "harness=model"
    found = bench.json("bench", "bot", "smoke", "--agents", "other", status=1)
    assert (found["variants"][0]["overrides"], found["winner"]) == ({"agent": "other"}, 4)
    assert [run.id for run in await lab.insights.trend("bot", "smoke")] == [3]
    assert bench.json("regrade", "e2", status=1)["winner"] == 6


@pytest.mark.parametrize(
    ("schema", "varied", "message"),
    [
        (fields(label=TEXT), {}, "has no field 'intent'"),
        (fields(intent={"type": "integer"}), {}, "'intent' is number, not string"),
        (TEXT, {}, "the output is string, not object"),
        (fields(intent=TEXT), {"model": ["local:small", "openai:small"]}, "OPENAI_API_KEY"),
        (fields(intent=TEXT), {"efort": ["a", "b"]}, "Did you mean 'effort'"),
    ],
)
async def test_an_experiment_that_cannot_work_creates_no_run(bench, lab, server, schema, varied, message):
    bench.agent(name="other", schema=schema)
    bench.suite(cases(2))
    with pytest.raises(RubyLabError, match=message):
        await begin(lab, varied, ("bot", "other"))
    assert (await lab.history.runs(), server.requests) == ([], [])


@pytest.mark.parametrize("options", [(), ("--stop-early",)])
def test_the_variant_that_stops_an_experiment_is_named_with_a_way_on(bench, server, options):
    replies = {"low": completion({"intent": "yes"}), "medium": completion({"intent": "no"}), "high": fault(401)}
    server.reply = lambda request: replies[effort_of(request)]
    bench.suite(cases(24))
    begun = bench.command("bench", "bot", "smoke", "--vary", "effort=low,medium,high", "--concurrency", 1, *options)
    assert "No winner, because variant C stopped the experiment" in begun.stdout
    for done in (begun, bench.command("retry", 1, "--stuck")):
        assert (done.returncode, "by variant C (run 3)" in done.stderr, "HTTP 401" in done.stderr) == (3, True, True)
        assert "To finish without C: rubylab hide 3 && rubylab retry e1 --stuck" in done.stderr
    bench.command("hide", 3)
    done = bench.command("retry", "e1", "--stuck")
    assert (done.returncode, "A wins" in done.stdout) == (1, True), done.stderr
    assert "not compared: C." in " ".join(done.stdout.split())


async def test_hiding_a_variant_that_broke_part_way_gives_no_win_over_it(bench, lab, server):
    def reply(request):
        asked = [each for each in server.requests if effort_of(each) == "high"]
        return fault(401) if effort_of(request) == "high" and len(asked) > 2 else server.first_word(request)

    server.reply = reply
    bench.suite(cases(12))
    await begin(lab, concurrency=1)
    await ended(lab)
    experiment = lab.experiments.follow(1)
    line = summary_line(await experiment.refresh()).plain
    assert (line.startswith("Variant B stopped the experiment"), "hide run 2" in line) == (True, True)
    await lab.history.set_hidden(2, True)
    await lab.control.retry_stuck(1)
    await lab.control.wait_for_all()
    state = await experiment.refresh()
    assert (state.runs[0].status, state.ranking.winner) == (RunStatus.COMPLETED, None)
    assert summary_line(state).plain.startswith("No winner")
