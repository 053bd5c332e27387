import json
import re

import pytest

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.optimising import SearchOptions
from rubylab_tui.core.domain.run import RunStatus
from rubylab_tui.core.domain.usage import Grouping
from rubylab_tui.core.workspace.agents import load_agent
from tests.support.bench import case, run, until
from tests.support.rewriter import (
    REWRITER,
    agent_calls,
    answer,
    current_prompt,
    is_rewrite,
    rewriter_requests,
    serve,
    teach,
    tickets,
)
from tests.support.server import completion, fault


async def plan(lab, **options):
    return await lab.optimising.plan("bot", "smoke", SearchOptions(**{"rewriter": REWRITER, "max_calls": 30} | options))


async def search(lab, **options):
    return await lab.optimising.wait(await lab.optimising.start(await plan(lab, **options)))


def held_out_inputs(bench, found):
    return [line["input"] for line in bench.lines() if line["id"] in found.setup.held_out]


async def test_a_search_starts_from_stored_answers_and_is_proved_on_cases_that_it_never_saw(bench, lab, server):
    serve(bench, 40)
    await run(lab)
    stored = set(agent_calls(server))
    server.requests.clear()
    found = await search(lab)
    held_out = held_out_inputs(bench, found)
    assert (found.verdict.verdict, found.verdict.after_score) == ("better", 1)
    assert not any(text in request for text in held_out for request in rewriter_requests(server))
    # Only the verdict runs the agent's own prompt again.
    repeated = stored.intersection(agent_calls(server))
    assert len(repeated) == len(held_out)
    assert all(any(text in call for text in held_out) for call in repeated)
    assert len(agent_calls(server)) == found.calls + 2 * len(held_out)
    assert found.calls <= 30
    by_role = dict((await lab.history.usage()).groups[Grouping.ROLE])
    assert (by_role["agent"].calls, by_role["rewriter"].calls) == (40 + len(agent_calls(server)), 1)
    assert len(await lab.history.runs(hidden=True)) == 1
    assert "used once before" in (await plan(lab)).notes[-1]

    assert bench.read("agents/bot.md") == "First prompt"
    bench.write("agents/bot.md", "Edited meanwhile")
    with pytest.raises(RubyLabError, match=r"has changed since search 1 began \(prompt\)"):
        await lab.optimising.apply(found.id)
    bench.write("agents/bot.md", "First prompt")
    adoption = await lab.optimising.apply(found.id)
    assert bench.read("agents/bot.md") == found.best.prompt
    assert (await lab.optimising.apply(found.id)).undo is None
    adoption.undo.apply()
    assert bench.read("agents/bot.md") == "First prompt"


async def test_copies_of_one_held_out_case_prove_nothing(bench, lab):
    serve(bench)
    held_out = (await plan(lab)).setup.held_out
    lines = [line for line in tickets(60) if line["id"] not in held_out or "card" in line["input"]]
    extra = [case(f"x{n}", "card", f"ticket {n} about card") for n in range(15)]
    copied = next(line for line in tickets(60) if line["id"] in held_out and "fee" in line["input"])
    bench.suite([*lines, *extra, *(copied | {"id": f"copy{n}"} for n in range(8))])
    verdict = (await search(lab)).verdict
    assert (len(verdict.fixed), verdict.verdict) == (8, "undecided")
    assert "several times" in verdict.summary
    with pytest.raises(RubyLabError, match='verdict is "undecided"'):
        await lab.optimising.apply(1)


async def test_unusable_replies_are_discarded_and_the_search_goes_on(bench, lab):
    bad = ["not JSON", "not JSON", {"prompt": "No placeholder"}, {"prompt": ""}]
    serve(bench, 30, rewrite=lambda request: completion(bad.pop(0)) if bad else teach(request))
    bench.write("agents/bot.md", "Read {{input}}")
    found = await search(lab)
    assert [step.candidate for step in found.steps[1:3]] == [None, None]
    assert found.status is RunStatus.COMPLETED
    assert found.best.prompt.startswith("Read {{input}}\nKnow")


async def test_examples_need_no_rewriter_and_replace_the_agents_own(bench, lab, server):
    serve(bench, 40)
    bench.write("agents/shots.jsonl", json.dumps(case("s", "card", "ticket 9999 about card")))
    bench.agent('examples = "shots.jsonl"')
    found = await search(lab, rewriter=None, examples=4)
    assert not rewriter_requests(server)
    assert found.can_apply
    await lab.optimising.apply(found.id)
    examples = load_agent(bench.workspace, "bot").examples
    assert sorted(example.output["intent"] for example in examples) == ["card", "fee", "login", "refund"]
    assert not {example.input for example in examples} & set(held_out_inputs(bench, found))
    assert "9999" in bench.read("agents/shots.jsonl")
    # A case is never sent its own example, so those cases fail now. That is no reason to change the examples.
    await run(lab)
    again = await search(lab, rewriter=None, examples=4)
    assert (again.state.ended_because, len(again.steps), again.held_out_calls) == ("no search case fails", 1, 0)
    assert again.steps[0].score == 1


async def test_a_budget_keeps_enough_for_the_verdict(bench, lab, server):
    serve(bench, 40)
    stopped = await search(lab, budget=10, max_calls=600)
    assert stopped.can_resume
    assert "verdict alone needs" in stopped.stop_reason
    assert len(server.requests) == 2
    found = await search(lab, budget=65, max_calls=600)
    assert found.id == stopped.id
    assert found.can_apply
    assert "budget" in found.state.ended_because
    assert 1.2 * len(server.requests) == pytest.approx(1000 * found.spend.priced_usd)
    assert len(server.requests) <= 54


async def test_a_cancelled_or_interrupted_search_resumes_and_pays_for_nothing_twice(bench, lab, server):
    def slow_on_a_candidate(request):
        if "Know" in request.prompt:
            server.released.wait(30)
        return answer(request)

    replies = [fault(401, "Bad key.")]
    serve(bench, 40, rewrite=lambda request: replies.pop() if replies else teach(request), agent=slow_on_a_candidate)
    interrupted = await search(lab)
    assert interrupted.status is RunStatus.INTERRUPTED
    assert "Bad key" in interrupted.stop_reason
    await lab.optimising.resume(interrupted.id)
    await until(lambda: any("Know" in call for call in agent_calls(server)))
    lab.optimising.cancel_live()
    server.released.set()
    assert (await lab.optimising.wait(interrupted.id)).status is RunStatus.CANCELLED
    found = await search(lab)
    assert found.id == interrupted.id
    assert found.can_apply
    assert len(set(agent_calls(server))) == len(agent_calls(server))
    assert len(rewriter_requests(server)) == 2


async def test_checks_explain_prose_to_the_rewriter_with_secrets_hidden(bench, lab, server):
    def reply(request):
        return completion("Sorry." if "Apologise" in request.prompt else "No. The key is hunter2hunter2x9")

    serve(
        bench,
        rewrite=lambda request: completion({"prompt": current_prompt(request) + " Apologise. Ref 8Kq2Zp7Lm4xW"}),
        agent=reply,
    )
    bench.write(".env", "SHOP_API_KEY=hunter2hunter2x9\n")
    bench.agent(schema={"type": "string"})
    bench.suite([{"input": line["input"]} for line in tickets(30)], '[[checks]]\ncontains = "Sorry"')
    assert (await search(lab, max_calls=20)).can_apply
    bench.write(".env", "SHOP_API_KEY=hunter2hunter2x9\nLATER_API_KEY=8Kq2Zp7Lm4xW\n")
    assert "8Kq2Zp7Lm4xW" not in (await lab.optimising.get(1)).best.prompt
    [request] = rewriter_requests(server)
    assert re.search("Failed check: .*Sorry", request)
    assert "The key is" in request
    assert "hunter2" not in request


async def test_one_stage_of_a_pipeline_is_rewritten(bench, lab):
    serve(bench, 30)
    stage = '[stages.{0}]\nmodel = "local:small"\nprompt = "Stage {0}"\n'
    bench.bare_agent('harness = "pipeline"\n' + stage.format("one") + stage.format("two"))
    with pytest.raises(RubyLabError, match="--stage: one, two"):
        await plan(lab)
    found = await search(lab, stage="two", max_calls=20)
    await lab.optimising.apply(found.id)
    stages = load_agent(bench.workspace, "bot").stages
    assert (stages["one"].prompt, stages["two"].prompt) == ("Stage one", found.best.prompt)


async def test_a_search_that_would_be_in_vain_says_so_before_spending(bench, lab, server):
    serve(bench, 9)
    with pytest.raises(RubyLabError, match="too few cases"):
        await plan(lab)
    bench.suite(tickets(30))
    with pytest.raises(RubyLabError, match="Ask for at most"):
        await plan(lab, examples=15)
    bench.command_agent("print('{}')")
    with pytest.raises(RubyLabError, match="never sent a prompt"):
        await plan(lab)
    bench.agent()
    bench.suite(tickets(30, ["card"]))
    assert not server.requests
    await run(lab)
    with pytest.raises(RubyLabError, match="verdict alone needs"):
        await plan(lab, budget=5)
    assert "no failures" in (await plan(lab)).warnings[0]
    found = await search(lab)
    assert (found.verdict.verdict, found.verdict.p_value, len(server.requests)) == ("undecided", None, 30)


async def test_a_suggestion_is_one_billed_rewrite_of_the_failures(bench, lab, server):
    serve(bench, 2)
    bench.suite(tickets(1))
    done, [result] = await run(lab)
    agent = load_agent(bench.workspace, "bot")
    suggested = await lab.optimising.suggest(REWRITER, agent, None, "Draft", [(done.id, result)])
    assert suggested.text == "Draft\nKnow refund."
    assert dict((await lab.history.usage()).groups[Grouping.ROLE])["rewriter"].calls == sum(
        map(is_rewrite, server.requests)
    )


async def test_a_suggestion_sends_held_out_failures_only_if_it_has_no_others_and_then_gives_them_up(bench, lab, server):
    serve(bench, 40)
    held_out = (await plan(lab)).setup.held_out
    done, results = await run(lab)
    agent = load_agent(bench.workspace, "bot")
    hidden = [each for each in results if each.case_id in held_out and each.status.is_failure][:2]
    other = next(each for each in results if each.case_id not in held_out and each.status.is_failure)

    async def suggest(*failures):
        suggested = await lab.optimising.suggest(REWRITER, agent, None, "Draft", [(done.id, each) for each in failures])
        return set(re.findall(r"ticket \d+ about \w+", rewriter_requests(server)[-1])), suggested.no_longer_held_out

    assert await suggest(*hidden, other) == ({other.case.input}, 0)
    assert (await plan(lab)).setup.held_out == held_out
    assert await suggest(*hidden) == ({each.case.input for each in hidden}, 2)
    assert set((await plan(lab)).setup.held_out) == set(held_out) - {each.case_id for each in hidden}


async def test_a_search_takes_nothing_from_a_provider_that_has_changed(bench, lab):
    serve(bench, 40, rewrite=lambda request: fault(401, "Bad key."))
    stopped = await search(lab)
    same = await plan(lab)
    assert (same.stopped.id, bool(same.record.reused)) == (stopped.id, True)
    bench.write("rubylab.toml", bench.read("rubylab.toml").replace(bench.server.url, f"{bench.server.url}?route=west"))
    other = await plan(lab)
    assert (other.stopped, other.record.reused) == (None, ())
    bench.server.reply = lambda request: teach(request) if is_rewrite(request) else answer(request)
    await lab.optimising.resume(stopped.id)
    assert "the provider 'local' changed" in (await lab.optimising.wait(stopped.id)).stop_reason
