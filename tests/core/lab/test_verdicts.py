from dataclasses import replace

import pytest

from rubylab_tui.core.analysis.comparing import compare_runs
from rubylab_tui.core.analysis.experiments import rank
from rubylab_tui.core.analysis.verdicts.matching import pair_cases
from rubylab_tui.core.domain.environment_use import EnvironmentUse
from rubylab_tui.core.domain.result import Status
from rubylab_tui.core.domain.run import RunOptions
from rubylab_tui.core.reports.json.comparing import comparison_json
from rubylab_tui.core.reports.text.comparing import comparison_summary
from rubylab_tui.display.comparing import change_label
from tests.support.bench import case, cases, run
from tests.support.scripted import script
from tests.support.server import completion, fault


async def compared(lab, before=1, after=2):
    """Compares two runs from the store and as whole records, which have to agree."""
    stored = comparison_json(await lab.compare(before, after))
    whole = await lab.comparing.compare(await lab.history.record(before), await lab.history.record(after))
    assert stored == comparison_json(whole)
    return stored


async def test_a_looser_rule_on_the_same_outputs_is_no_change(bench, lab, server):
    bench.suite([case(f"c{number}", "YES") for number in range(10)])
    await run(lab)
    bench.write("suites/bot/smoke.toml", "[match]\nintent.ignore_case = true")
    await run(lab)
    for found in (await compared(lab), await compared(lab, 2, 1)):
        assert (found["verdict"], found["fixed"], found["regressed"], found["regraded"]) == ("undecided", [], [], 10)
        assert (found["before_score"], found["summary"][:9]) == (1, "No change")
    assert ((await lab.history.run(1)).totals.passed, len(server.requests)) == (0, 20)


async def test_the_same_output_that_an_earlier_release_marked_differently_is_no_change(bench, lab):
    bench.suite(cases(1))
    await run(lab)
    await run(lab)
    old = await lab.history.record(1)
    failed = replace(old.results[0], verdict=replace(old.results[0].verdict, status=Status.FAILED, score=0.0))
    assert (await lab.comparing.compare(replace(old, results=[failed]), await lab.history.record(2))).fixed == []


async def test_cases_are_paired_by_input_when_their_ids_have_moved(bench, lab):
    bench.suite([case(f"row{number}", message=f"yes c{number}") for number in range(8)])
    await run(lab)
    bench.suite([case(f"row{number}", message=f"yes c{(number - 1) % 9}") for number in range(9)])
    script(bench, wrong=[0])
    await run(lab)
    found = await compared(lab)
    assert [found[key] for key in ("paired", "regressed", "added", "removed")] == [8, ["row1"], ["row0"], []]


@pytest.mark.parametrize(
    ("erring_before", "erring_after", "verdict"),
    [((), (), "better"), ((), (38, 39), "undecided"), ((38, 39), (38, 39), "better"), ((38, 39), (), "better")],
)
async def test_a_verdict_has_to_survive_the_errors_on_one_side(bench, lab, erring_before, erring_after, verdict):
    bench.suite(cases(40))
    script(bench, wrong=range(6), erring=erring_before)
    await run(lab)
    script(bench, erring=erring_after)
    await run(lab)
    assert (await compared(lab))["verdict"] == verdict
    assert (await compared(lab, 2, 1))["verdict"] == verdict.replace("better", "worse")


async def test_a_lead_on_score_with_fewer_passes_has_no_verdict_in_either_direction(bench, lab):
    bench.suite(cases(30))
    await run(lab)
    await run(lab)

    def marked(record, marks):
        results = [
            replace(each, verdict=replace(each.verdict, score=score, status=Status.PASSED if score else Status.FAILED))
            for each, score in zip(record.results, marks, strict=True)
        ]
        return replace(record, results=results)

    all_pass = marked(await lab.history.record(1), [0.55] * 30)
    higher = marked(await lab.history.record(2), [0.0] * 3 + [1.0] * 27)
    up = compare_runs(pair_cases(all_pass, higher, after_is_newer=True))
    down = compare_runs(pair_cases(higher, all_pass, after_is_newer=False))
    withheld = "No verdict, because run 2 has the higher score, but passes fewer cases than run 1."
    assert comparison_summary(up) == f"{withheld} 0 fixed, 3 regressed and 27 scored higher of 30 paired cases."
    assert comparison_summary(down) == f"{withheld} 3 fixed, 0 regressed and 27 scored lower of 30 paired cases."
    assert [len(comparison_json(down)[key]) for key in ("fixed", "regressed")] == [3, 27]
    assert {change_label(each).plain for each in down.regressed} == {"↓ scored lower"}


async def test_a_prompt_that_is_too_long_for_some_cases_is_not_better(bench, lab, server):
    bench.suite(cases(40))
    script(bench, wrong=range(6))
    await run(lab)
    too_long = fault(400, "Too many tokens.", code="context_length_exceeded")
    server.reply = lambda r: too_long if int(r.message.rpartition("c")[2]) >= 30 else completion({"intent": "yes"})
    done, _ = await run(lab)
    found = await compared(lab)
    assert (found["verdict"], found["after_score"], done.totals.pass_rate) == ("undecided", 0.75, 0.75)


async def test_picked_cases_can_be_worse_but_never_better(bench, lab):
    bench.suite(cases(20))
    script(bench, wrong=range(8))
    await run(lab)
    script(bench, wrong=range(8, 16))
    await run(lab, only=frozenset(f"c{number}" for number in range(8)))
    await run(lab, only=frozenset(f"c{number}" for number in range(8, 16)))
    await run(lab, limit=8)
    assert "picked by hand" in (await compared(lab))["withheld"]
    assert [(await compared(lab, 1, after))["verdict"] for after in (2, 3, 4)] == ["undecided", "worse", "better"]
    assert "nothing that RubyLab can see has changed" in (await compared(lab, 1, 4))["summary"]


@pytest.mark.parametrize(
    ("suite", "reason"), [(cases(8), "most cases of run 1 have been removed"), (cases(30), "would pass fewer cases")]
)
async def test_a_lead_on_what_is_left_of_the_suite_is_not_better(bench, lab, suite, reason):
    bench.suite(cases(20))
    script(bench, wrong=range(8))
    await run(lab)
    bench.suite(suite)
    script(bench, wrong=range(20, 30))
    await run(lab)
    assert reason in (await compared(lab))["withheld"]


async def test_misses_in_a_recording_withhold_a_verdict_unless_both_sides_had_them(bench, lab):
    bench.suite(cases(8))
    await run(lab)
    script(bench, wrong=range(8))
    await run(lab)

    def missing(record, call):
        answers = [replace(each.answer, visit=EnvironmentUse(missed=(call,))) for each in record.results]
        return replace(
            record, results=[replace(each, answer=answer) for each, answer in zip(record.results, answers, strict=True)]
        )

    good, bad = await lab.history.record(1), missing(await lab.history.record(2), "orders.find")
    assert "the environment had no reply" in (await lab.comparing.compare(good, bad)).withheld
    assert (await lab.comparing.compare(missing(good, "orders.find"), bad)).verdict == "worse"
    misses = {2: {each.case_id: frozenset(["orders.find"]) for each in bad.results}}
    assert "variant B in 8 cases" in rank(1, [(each.run, each.results) for each in (good, bad)], misses).withheld


async def experiment(bench, lab, wrong, options=None):
    """Ranks a variant for each list of the cases that fail. None stands for a variant whose provider always fails."""

    def reply(request):
        failing = wrong[request.body["seed"]]
        number = int(request.message.rpartition("c")[2])
        return fault(400) if failing is None else completion({"intent": "no" if number in failing else "yes"})

    bench.server.reply = reply
    return await (await lab.bench(["bot"], "smoke", {"params.seed": range(len(wrong))}, options)).wait()


async def ranking(lab, run_id=1):
    return await lab.handle(run_id, as_experiment=True).ranking()


async def test_a_hidden_variant_must_still_be_beaten_even_after_a_regrade(bench, lab):
    bench.suite(cases(10))
    assert (await experiment(bench, lab, [[], [0], range(8)])).winner is None
    await lab.history.set_hidden(2, True)
    for found in (await ranking(lab), await (await lab.regrade(1, as_experiment=True)).ranking()):
        assert ([each.letter for each in found.variants], found.winner) == (["A", "C"], None)
        assert found.withheld == "variant A has not beaten hidden variant B"


async def test_a_winner_beats_each_rival_uncorrected_and_is_the_only_leader(bench, lab):
    bench.suite(cases(10))
    found = await experiment(bench, lab, [range(6), [], range(1, 7)])
    assert ([each.letter for each in found.leaders], found.p_values["A"], found.holm_p_values["A"]) == (
        ["B"],
        1 / 32,
        3 / 32,
    )
    await lab.history.set_hidden(1, True)
    assert (await ranking(lab)).winner.letter == "B"
    await lab.history.set_hidden(2, True)
    assert (await ranking(lab)).winner is None


async def test_picked_cases_name_no_winner(bench, lab):
    bench.suite(cases(10))
    picked = RunOptions(only=frozenset(f"c{number}" for number in range(8)))
    assert "picked by hand" in (await experiment(bench, lab, [range(8), []], picked)).withheld


async def test_variants_that_only_crash_get_no_verdict(bench, lab):
    bench.suite(cases(2))
    bench.python_agent("def answer(message): raise ValueError")
    found = await (await lab.bench(["bot"], "smoke", {"timeout": (30, 40)})).wait()
    assert (found.withheld, found.leaders) == ("every trial of every variant ended in an error", [])
    assert (await compared(lab))["withheld"] == "every trial of both runs ended in an error"
