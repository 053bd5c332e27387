"""Actions apply to the marked rows when there are any."""

import json

from tests.support.bench import case, run, until
from tests.support.driver import using
from tests.support.server import completion


def intents(bench):
    return [line["expected_output"]["intent"] for line in bench.lines()]


async def test_marked_results_are_accepted_in_one_step_and_hidden_marks_are_asked_about(bench, lab, server):
    server.reply = lambda request: completion({"other": 1} if "c3" in request.message else {"intent": "said"})
    bench.suite([case("c0", "said"), case("c1", "x"), case("c2", "x"), case("c3", "x"), case("c4", "x")])
    await run(lab)
    async with using(lab) as user:
        await user.open_suite()
        await user.burst(
            "enter", "g", "space", "space", "space", "space", "L", then="needs one result, and 4 are marked"
        )
        await user.burst("enter", "f", then="4 marked, 1 of them hidden")
        await user.burst("A", then="hides 1 of the 4 marked")
        await user.burst("right", "enter", then=("Accepted 2 outputs. 1 could not be", "c3: this output breaks"))
        assert intents(bench) == ["said", "said", "said", "x", "x"]
        await user.burst("enter", "u", then=("expected outputs of 2 cases", "1 marked"))
        await user.burst("G", "space", "y", then="clipboard")
        assert user.app.clipboard.count("said") >= 1
        assert "other" in user.app.clipboard
    assert intents(bench) == ["said", "x", "x", "x", "x"]


async def test_marked_runs_and_cases_change_together_and_are_undone_together(bench, lab):
    bench.suite([case("a"), case("b"), case("c")])
    for note in ("first", "", "last"):
        await run(lab, note=note)

    async def notes():
        return [each.options.note for each in await lab.history.runs()]

    async with using(lab) as user:
        await user.open_suite()
        await user.burst("space", "space", "p", then="needs one run, and 2 are marked")
        await user.burst("enter", "m", "n", "enter", "g", "space", "space")
        assert await notes() == ["n", "n", "first"]
        await user.burst("h", then="Hid 2 runs")
        assert await notes() == ["first"]
        await user.burst("u", "u", then="the note on 2 runs")
        assert await notes() == ["last", "", "first"]
        await user.burst("tab", "space", "space", "c", then="Cases (5)")
        assert [line["input"] for line in bench.lines()] == ["yes a", "yes a", "yes b", "yes b", "yes c"]
        await user.burst("u", then="Cases (3)")
        await user.burst("g", "space", "slash", "c", "enter", "D", then="hides 1 of the 1 marked")
        await user.burst("enter")
    assert [line["id"] for line in bench.lines()] == ["a", "b", "c"]


async def test_marked_results_are_written_as_one_json_array(bench, lab):
    bench.suite([case("a", message="yes\non two lines"), case("b"), case("c")])
    await run(lab)
    async with using(lab) as user:
        await user.open_suite()
        await user.burst("enter", then="Results (3)")
        await user.burst("home", "space", "end", "space", "w", then="run-1-marked.json")
        await user.burst("enter")
        await until((bench.root / "run-1-marked.json").exists)
    shown = bench.json("show", "1")["results"]
    assert bench.read("run-1-marked.json") == json.dumps([shown[0], shown[2]], indent=2) + "\n"
