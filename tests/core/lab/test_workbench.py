import json

import pytest

from rubylab_tui.core.domain.errors import ChangedMeanwhileError, RubyLabError
from rubylab_tui.core.domain.run import RunStatus
from rubylab_tui.core.lab.workbench.merging import combine
from tests.support.bench import case, cases, finish, run, until
from tests.support.server import Response, completion, fault

PIPELINE = """
[stages.first]
model = "local:small"
prompt = "Read it."  # stays
[stages.second]
model = "local:small"
"""


@pytest.fixture
def obedient(server):
    """A model that answers "no" to each message whose last word is in its prompt, and otherwise "yes"."""
    server.reply = lambda sent: completion(
        {"intent": "no" if sent.message.split()[-1] in sent.prompt.split() else "yes"}
    )


async def opened(lab, done=None, **arguments):
    done = done or (await run(lab))[0]
    failures = [result.case_id for result in await lab.history.results(done.id) if result.status.is_failure]
    return await lab.workbenches.open(done, **{"failures": failures} | arguments)


async def tried(workbench, text):
    workbench.draft.text = text
    await workbench.start(await workbench.plan(workbench.pinned))

    async def has_ended():
        await workbench.refresh()
        return not workbench.is_running

    await until(has_ended)
    return {pin.case.id: pin.state for pin in workbench.pins.values()}


async def test_a_draft_is_billed_and_stays_out_of_everything_else(bench, lab, server, obedient):
    bench.suite([case("a", "no"), case("b", "no"), *cases(2)])
    workbench = await opened(lab)
    assert await tried(workbench, "c0 a") == {"a": "fixed", "b": "failed", "c0": "broke", "c1": "passed"}
    assert bench.read("agents/bot.md") == "First prompt"
    assert (await lab.history.usage()).total.calls == 8
    assert [each.id for each in await lab.history.runs(hidden=True)] == [1] == [await lab.history.find("last")]
    assert len(await lab.insights.case_history("bot", "smoke", "a")) == 1
    assert await lab.versions.current(workbench.draft.source.agent_with(workbench.draft.text)) is None
    workbench.draft.text += "!"
    assert {workbench.outdated_by(pin) for pin in workbench.pinned} == {"the prompt"}
    workbench.draft.text = "c0 a"
    await workbench.save()
    checked, _ = await finish(lab, await lab.control.start(await workbench.plan_whole_suite()))
    assert (checked.id, checked.partial, len(server.requests)) == (2, False, 12)


async def test_guards_expect_what_the_failures_were_wrongly_given(bench, lab):
    others = [case(f"o{number}", "other", "other") for number in range(9)]
    bench.suite([case("bad", "refund", "lost card"), *others, case("at risk", "lost", "lost it")])
    assert list((await opened(lab)).pins) == ["bad", "at risk", "o0", "o4"]


async def test_a_retry_is_guarded_by_and_compared_with_the_whole_run_of_its_prompt(bench, lab, obedient):
    bench.suite([case("a", "no"), case("c0")])
    first, _ = await run(lab)
    bench.write("agents/bot.md", "Second")
    retry, _ = await finish(lab, await lab.control.start(await lab.retries.plan_failed(first)))
    workbench = await opened(lab, retry)
    assert (workbench.baseline.id, list(workbench.pins)) == (1, ["a", "c0"])
    await finish(lab, await lab.control.start(await lab.retries.plan_rest(retry)))
    bench.write("agents/bot.md", "Third")
    await run(lab)
    workbench = await opened(lab, retry)
    assert (workbench.baseline.id, workbench.draft.text) == (3, "Third")
    assert [workbench.outdated_by(pin) for pin in workbench.pinned] == ["the prompt"] * 2


async def test_an_edit_of_a_case_or_a_providers_error_is_no_fix_and_no_break(bench, lab, server):
    bench.suite([case("edited", "no"), case("gone", "no"), case("refused")])
    workbench = await opened(lab)
    bench.suite([case("edited"), case("refused")])
    await workbench.refresh()
    assert workbench.outdated_by(workbench.pins["edited"]) == "the case"
    server.reply = lambda sent: Response(b"{}") if "refused" in sent.message else server.first_word(sent)
    assert await tried(workbench, "New") == {"edited": "passed", "gone": "deleted", "refused": "error"}
    bench.agent("max_tokens = 9")
    await workbench.refresh()
    assert workbench.outdated_by(workbench.pins["edited"]) == "the agent"


async def test_with_repeats_a_case_is_fixed_only_if_every_trial_passes(bench, lab, server):
    bench.suite([case("a", "no")])
    workbench = await opened(lab, (await run(lab, repeat=2))[0])
    server.reply = lambda sent: completion({"intent": "yes" if sent.number == 4 else "no"})
    assert await tried(workbench, "New") == {"a": "failed"}
    assert await tried(workbench, "New") == {"a": "fixed"}


async def test_cancelling_keeps_the_finished_results_and_the_earlier_ones(bench, lab, server):
    bench.suite([case("quick", "no", "yes quick"), case("slow", "no")])
    workbench = await opened(lab)
    server.hold(lambda sent: "slow" in sent.message)
    workbench.draft.text = "New"
    await workbench.start(await workbench.plan(workbench.pinned))
    assert await workbench.plan([workbench.pins["slow"]]) is None

    async def has_one():
        await workbench.refresh()
        return workbench.pins["quick"].tried

    await until(has_one)
    await workbench.cancel()
    assert [pin.latest.name for pin in workbench.pinned] == ["the draft", "run 1"]
    assert (await lab.history.run(-1)).status is RunStatus.CANCELLED


async def test_a_run_that_stops_says_why(bench, lab, server):
    bench.suite([case("a", "no")])
    workbench = await opened(lab)
    server.reply = lambda sent: fault(401, "Bad key")
    assert await tried(workbench, "New") == {"a": "failed"}
    assert "Bad key" in workbench.stop_reason


async def test_templates_are_filled_and_a_bad_one_is_neither_run_nor_saved(bench, lab, server):
    bench.write("agents/bot.j2", "Hello")
    bench.bare_agent('model = "local:small"\nprompt_file = "bot.j2"')
    bench.suite([case("a", "no", {"shop": "Acme"}), case("unpinned", "no", {"other": 1})])
    workbench = await opened(lab, marked=["a"])
    await tried(workbench, "{% if true %}For {{ shop }}{% endif %}")
    assert server.requests[-1].prompt.startswith("For Acme")
    with pytest.raises(RubyLabError, match="case 'unpinned'"):
        await workbench.save()
    for text, problem in (("{{ shpo }}", "Did you mean"), ("{% if", "bot.j2")):
        with pytest.raises(RubyLabError, match=problem):
            await tried(workbench, text)
    assert bench.read("agents/bot.j2") == "Hello"


@pytest.mark.parametrize("stage", ["first", "second"])
async def test_a_stages_prompt_is_tried_and_saved_in_the_agents_file(bench, lab, server, stage):
    bench.bare_agent(PIPELINE)
    bench.suite([case("a", "no")])
    workbench = await opened(lab, stage=stage)
    assert await lab.workbenches.stages(workbench.run) == ["first", "second"]
    text = 'Say """no""" \\ twice.\nПожалуйста.'
    await tried(workbench, text)
    assert [sent.prompt.startswith(text) for sent in server.requests[2:]] == [stage == "first", stage == "second"]
    await workbench.save()
    assert lab.agents.load("bot").stages[stage].prompt == text
    assert "# stays" in bench.read("agents/bot.toml")
    await workbench.refresh()
    assert workbench.outdated_by(workbench.pins["a"]) is None


async def test_a_variants_overrides_apply_and_only_its_prompt_is_saved(bench, lab, server):
    bench.write("agents/other.md", "Other")
    bench.bare_agent('model = "local:small"\nprompt_file = "other.md"', name="twin")
    bench.suite([case("a", "no")])
    settings = bench.read("agents/bot.toml")
    workbench = await opened(lab, (await run(lab, overrides={"prompt_file": "other.md", "model": "local:large"}))[0])
    assert "Saving also changes the prompt of twin." in workbench.notes
    await tried(workbench, "Other, improved")
    assert server.requests[-1].body["model"] == "large"
    await workbench.save()
    assert (bench.read("agents/other.md"), bench.read("agents/bot.md")) == ("Other, improved", "First prompt")
    workbench = await opened(lab, (await run(lab, overrides={"prompt": "Typed"}))[0])
    await workbench.save()
    assert (bench.read("agents/bot.md"), bench.read("agents/bot.toml")) == ("Typed", settings)
    assert (await workbench.plan_whole_suite()).options.overrides == {}


async def test_an_agent_without_a_prompt_gets_one_unless_it_would_never_be_sent(bench, lab, server):
    server.reply = lambda sent: Response({"intent": "yes"})
    bot = f'harness = "http"\nurl = "{server.url}/chat"\n'
    bench.bare_agent(bot + 'body = { text = "{{input}}", system = "{{prompt}}" }')
    bench.suite([case("a", "no")])
    workbench = await opened(lab)
    await tried(workbench, "New")
    assert server.requests[-1].body["system"] == "New"
    await workbench.save()
    assert lab.agents.load("bot").prompt == "New"
    bench.bare_agent(bot)
    with pytest.raises(RubyLabError, match="never sent a prompt"):
        await opened(lab, workbench.run)


async def test_a_draft_is_refused_if_the_agents_code_would_not_see_it(bench, lab):
    bench.python_agent("""
        from pathlib import Path
        def answer(message, context):
            return {"intent": Path(__file__).with_name("bot.md").read_text()}
    """)
    bench.suite([case("a", "no")])
    workbench = await opened(lab)
    with pytest.raises(RubyLabError, match="reads this file itself"):
        await tried(workbench, "no")
    bench.python_agent("def answer(message):\n    return {'intent': 'yes'}")
    with pytest.raises(RubyLabError, match="the draft would change nothing"):
        await tried(await opened(lab), "no")


async def test_a_kept_draft_comes_back_and_never_overwrites_another_change(bench, lab):
    bench.write("agents/bot.md", "One\nTwo\nThree")
    bench.suite(cases(1))
    first = await opened(lab)
    first.draft.text = "One!\nTwo\nThree"
    first.draft.keep()
    bench.write("agents/bot.md", "One\nTwo\nThree?")
    second = await opened(lab, first.run)
    with pytest.raises(ChangedMeanwhileError):
        await second.save()
    assert not second.draft.combine_with_saved()
    assert bench.read("agents/bot.md") == "One\nTwo\nThree?"
    await second.save()
    assert bench.read("agents/bot.md") == "One!\nTwo\nThree?"
    assert not list((bench.root / ".rubylab/drafts").iterdir())
    bench.write("agents/bot.md", "Followed")
    await second.refresh()
    assert second.draft.text == "Followed"
    second.draft.text = "Mine"
    second.draft.keep()
    (kept,) = (bench.root / ".rubylab/drafts").iterdir()
    kept.write_text(json.dumps(["damaged"]))
    assert (await opened(lab, first.run)).draft.text == "Followed"


@pytest.mark.parametrize(
    ("theirs", "ours", "combined", "overlaps"),
    [
        ("a B c", "a b C", "a B C", False),
        ("x a b c", "a b c y", "x a b c y", False),
        ("b c", "a b C", "b C", False),
        ("a B c", "a B c", "a B c", False),
        ("a X c", "a Y c", "a X Y c", True),
        ("a b c x", "a b c y z", "a b c x y z", True),
        ("a c", "a B c", "a B c", True),
    ],
)
def test_combining_two_edits_loses_neither(theirs, ours, combined, overlaps):
    texts = (text.replace(" ", "\n") for text in ("a b c", theirs, ours))
    assert combine(*texts) == (combined.replace(" ", "\n"), overlaps)


async def test_a_changed_provider_outdates_the_results_and_the_whole_suite_runs_again(bench, lab):
    bench.suite([case("a", "no")])
    workbench = await opened(lab)
    assert workbench.outdated_by(workbench.pins["a"]) is None
    bench.settings('headers = { X-Route = "west" }')
    await workbench.refresh()
    assert workbench.outdated_by(workbench.pins["a"]) == "the provider"
    done, _ = await finish(lab, (await lab.start_plan(await workbench.plan_whole_suite())).run_id)
    assert done.reused.trials == 0
