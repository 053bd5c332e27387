import pytest

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.reports.json.comparing import comparison_json
from rubylab_tui.core.reports.text import figures
from tests.support.bench import case, cases, finish, run
from tests.support.importing import TEXT, fields
from tests.support.server import completion, fault


async def run_missing(bench, lab, wrong, erring=(), **options):
    """A run in which the cases with these numbers fail, or meet the provider's error."""

    def reply(request):
        number = int(request.message.rpartition("c")[2])
        return fault(400) if number in erring else completion({"intent": "no" if number in wrong else "yes"})

    bench.server.reply = reply
    return (await run(lab, **options))[0]


async def compared(lab, before=1, after=2):
    return comparison_json(
        await lab.comparing.compare(await lab.history.record(before), await lab.history.record(after))
    )


async def test_45_against_48_of_50_is_undecided(bench, lab):
    bench.suite(cases(50))
    await run_missing(bench, lab, range(5))
    bench.write("agents/bot.md", "Second prompt")
    await run_missing(bench, lab, range(2))
    found = await compared(lab)
    assert (found["verdict"], found["p_value"], found["fixed"], found["regressed"]) == (
        "undecided",
        0.25,
        ["c2", "c3", "c4"],
        [],
    )
    assert "not enough evidence; about 76 more cases" in found["summary"]
    assert found["changes"] == {"prompt": "@@ -1 +1 @@\n-First prompt\n+Second prompt"}


async def test_the_verdict_is_on_the_second_run(bench, lab):
    bench.suite(cases(20))
    await run_missing(bench, lab, range(10))
    await run_missing(bench, lab, (10, 11))
    assert ((await compared(lab))["verdict"], (await compared(lab, 2, 1))["verdict"]) == ("better", "worse")


async def test_added_removed_edited_and_unscored_cases_are_counted_apart(bench, lab):
    bench.suite(cases(30))
    await run_missing(bench, lab, (), erring=(4,))
    bench.suite(
        [case("c1", "other"), case("c2", message="now c2"), case("c3") | {"tags": ["new"]}, *cases(31)[4:]],
        'mode = "exact"',
    )
    await run_missing(bench, lab, (4,))
    found = await compared(lab)
    assert [found[kind] for kind in ("added", "removed", "edited", "unscored")] == [
        ["c30"],
        ["c0"],
        ["c2"],
        ["c4"],
    ]
    assert (found["paired"], found["regressed"], found["graded_differently"]) == (27, [], True)


async def test_the_agents_own_errors_are_regressions(bench, lab):
    bench.python_agent("def answer(message): return {'intent': 'yes'}")
    bench.suite(cases(6))
    await run(lab)
    bench.python_agent("def answer(message): raise ValueError")
    await run(lab)
    found = await compared(lab)
    assert (found["verdict"], found["changes"]) == ("worse", {"code": "agents/bot.py changed"})


async def test_a_retry_and_a_run_with_many_provider_errors_get_no_verdict(bench, lab):
    bench.suite(cases(20))
    first = await run_missing(bench, lab, range(10))
    await run_missing(bench, lab, (), erring=(18, 19))
    await finish(lab, await lab.control.start(await lab.retries.plan_failed(first)))
    for after, reason in ((2, "were not the agent's"), (3, "chosen by how they went before")):
        found = await compared(lab, 1, after)
        assert (found["verdict"], found["p_value"], len(found["fixed"]), reason in found["summary"]) == (
            "undecided",
            None,
            10,
            True,
        )


async def test_repeats_are_not_extra_cases(bench, lab):
    bench.suite(cases(3))
    await run_missing(bench, lab, range(3), repeat=5)
    await run_missing(bench, lab, (), repeat=5)
    assert (await compared(lab))["p_value"] == 0.25


def test_a_p_value_is_never_rounded_across_the_level():
    assert [figures.p_value(p) for p in (0.0499, 0.0501, 0.25)] == ["p = 0.0499", "p = 0.0501", "p = 0.25"]


async def test_where_a_run_goes_wrong(bench, lab, server):
    answers = {
        "a": {"intent": "y", "place": {"city": "Oslo"}},
        "b": {"intent": "y", "place": {"city": "Bergen"}},
        "c": "prose",
    }
    server.reply = lambda r: fault(400) if r.message == "d" else completion(answers[r.message])
    bench.agent(schema=fields(intent={"enum": ["x", "y"]}, place=fields(city=TEXT)))
    expected = {"intent": "x", "place": {"city": "Oslo"}}
    bench.suite([{"input": name, "expected_output": expected, "tags": ["all", name]} for name in "abcd"])
    await run(lab)
    found = (await lab.insights.of(1)).insights
    assert [(each.name, each.right, each.cases) for each in found.fields] == [("intent", 0, 3), ("place.city", 1, 3)]
    assert {each.name: each.cases for each in found.tags} == {"all": 3, "a": 1, "b": 1, "c": 1}
    assert [(each.field, each.expected, each.actual, each.trials) for each in found.confusions] == [
        ("intent", "x", "y", 2)
    ]


def test_a_case_that_is_right_every_other_time_is_marked_flaky(bench, server):
    server.reply = lambda request: completion({"intent": "yes" if request.number % 2 else "no"})
    bench.suite(cases(1))
    done = bench.json("run", "bot", "smoke", "--repeat", 4, status=1)
    assert (len(server.requests), done["passed"], done["results"][0]["flags"]) == (4, 2, ["flaky"])
    found = bench.json("insights", "1")
    assert (found["flaky"], found["consistency"][-1]) == (["c0"], {"k": 4, "pass_at_k": 1, "pass_all_k": 0})
    assert [each["run"] for each in bench.json("history", "bot", "smoke", "c0")] == [1] * 4


async def test_regrading_calls_nothing_costs_nothing_and_takes_its_runs_place_in_the_trend(bench, lab, server):
    bench.suite([case("typo", "YES"), case("reworded"), case("fine")])
    await run(lab)
    await run(lab, limit=3)
    bench.suite([case("fine"), case("typo", "YES"), case("reworded")], "[match]\nintent.ignore_case = true")
    calls = len(server.requests)
    done = bench.json("regrade", "1")
    assert (done["id"], done["regrade_of"], done["passed"], done["credits"]) == (3, 1, 3, 0)
    assert ([result["case"] for result in done["results"]], done["cost_usd_per_trial"]) == (
        ["fine", "typo", "reworded"],
        pytest.approx(0.0012),
    )
    assert (len(server.requests), bench.json("usage")["credits"], (await lab.history.run(1)).totals.passed) == (
        calls,
        7.2,
        2,
    )
    assert (await lab.history.result(3, 1)).trace[0].body == "yes typo"
    assert [each.id for each in await lab.insights.trend("bot", "smoke")] == [3, 2]
    bench.suite([case("fine"), case("reworded", message="yes, other words")])
    again = await lab.history.run(await lab.regrading.regrade(3))
    assert (again.totals.total, again.partial, again.answers_of) == (1, True, 1)


@pytest.mark.parametrize(
    ("line", "settings", "output", "accepted"),
    [
        (
            {"expected_output": {"a": 1, "b": 1, "gone": 1}},
            "[match]\nb.tolerance = 1",
            {"a": 2, "b": 1.5, "c": 3},
            {"a": 2, "b": 1},
        ),
        (
            {"expected_output": {"a": [1, 2]}, "ignore": ["b"]},
            'mode = "exact"',
            {"a": [1], "b": 2, "c": 3},
            {"a": [1], "c": 3},
        ),
        ({"expected_output": {"a": ["x"]}}, "[match]\na.one_of = true", {"a": "y"}, {"a": ["x", "y"]}),
        ({"expected_output": {"a": "^x"}}, "[match]\na.regex = true", {"a": "y("}, {"a": r"y\("}),
        ({}, "", {"a": 1}, {"a": 1}),
    ],
)
async def test_accepting_an_output_changes_only_what_differs_and_can_be_undone(
    bench, lab, server, line, settings, output, accepted
):
    server.reply = lambda request: completion(output)
    bench.agent(schema={"type": "object"})
    bench.suite([{"id": "c", "input": "?"} | line], settings)
    before = bench.lines()
    done, (result,) = await run(lab)
    _, undo = await lab.labelling.accept(done, result)
    assert bench.lines()[0]["expected_output"] == accepted
    with pytest.raises(RubyLabError, match="already expects"):
        await lab.labelling.accept(done, result)
    await undo.apply()
    assert bench.lines() == before
