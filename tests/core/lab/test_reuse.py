"""`run --reuse` calls the agent only for the cases that it has not answered."""

import sqlite3
from contextlib import closing

import pytest

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.run import RunOptions
from rubylab_tui.core.lab.gates import GateRequest
from tests.support.bench import case, cases, finish, run
from tests.support.server import completion, fault


async def reuse(lab, **options):
    return await finish(lab, (await lab.start("bot", "smoke", RunOptions(reuse=True, **options))).run_id)


def test_only_new_and_changed_inputs_are_paid_for(bench, server):
    bench.suite([case("same"), case("relabelled", "typo"), case("edited"), case("old name", message="yes renamed")])
    bench.json("run", "bot", "smoke", status=1)
    edited = case("edited", message="yes other")
    bench.suite([case("new"), case("same"), case("relabelled"), edited, case("new name", message="yes renamed")])
    done = bench.json("run", "bot", "smoke", "--reuse")
    assert sorted(request.message for request in server.requests[4:]) == ["yes new", "yes other"]
    assert (done["reused"], done["passed"], done["partial"], done["credits"]) == (3, 5, False, 2.4)
    assert done["cost_usd_per_trial"] == pytest.approx(0.0012)
    marks = [(each["reused_from"], each["cost_usd"]) for each in done["results"]]
    assert marks == [(None, 0.0012), (1, 0), (1, 0), (None, 0.0012), (1, 0)]
    assert bench.json("usage")["credits"] == 7.2
    assert "3 reused" in bench.command("show", 2).stdout
    assert bench.json("show", 2, "--case", "same")["results"][0]["trace"]
    again = bench.json("run", "bot", "smoke", "--reuse")
    assert (again["reused"], len(server.requests)) == (5, 6)
    assert [each["reused_from"] for each in again["results"]] == [2, 1, 1, 2, 1]


@pytest.mark.parametrize("change", ["timeout = 30", "params = { temperature = 0 }", 'effort = "low"'])
async def test_any_change_to_the_agent_reuses_nothing(bench, lab, change):
    bench.suite(cases(2))
    await run(lab)
    bench.agent(change)
    assert (await reuse(lab))[0].reused.trials == 0


async def test_an_override_or_changed_code_reuses_nothing(bench, lab):
    bench.suite(cases(2))
    await run(lab)
    assert (await reuse(lab, overrides={"effort": "low"}))[0].reused.trials == 0
    bench.python_agent("def answer(message): return {'intent': 'yes'}")
    await run(lab)
    assert (await reuse(lab))[0].reused.trials == 2
    # The run that reused everything loaded no code itself, and must not pass its answers on either.
    bench.python_agent("def answer(message): return {'intent': 'no'}")
    changed, _ = await reuse(lab)
    assert (changed.reused.trials, changed.totals.failed) == (0, 2)


async def test_the_first_answer_is_reused_and_a_providers_error_is_not(bench, lab, server):
    bench.suite(cases(3))
    replies = {"yes c0": completion({"intent": "no"}), "yes c1": fault(400)}
    server.reply = lambda request: replies.get(request.message) or server.first_word(request)
    await run(lab)
    replies.clear()
    await run(lab, only=frozenset({"c0"}))
    _, results = await reuse(lab)
    assert [(each.status, each.reused_from) for each in results] == [("failed", 1), ("passed", None), ("passed", 1)]


async def test_one_answer_never_stands_for_two_trials(bench, lab, server):
    bench.suite([case("a", message="yes twin")])
    await run(lab, repeat=3)
    bench.suite([case("b", message="yes twin"), case("a", message="yes twin")])
    _, results = await reuse(lab, repeat=3)
    assert [each.reused_from for each in results] == [None, None, None, 1, None, None]
    assert len(server.requests) == 8


async def test_a_hidden_run_is_not_reused(bench, lab):
    bench.suite(cases(2))
    await run(lab)
    await lab.history.set_hidden(1, True)
    assert (await reuse(lab))[0].reused.trials == 0


async def test_a_function_grades_a_stored_answer_again_and_a_cost_limit_sees_the_first_cost(bench, lab, server):
    bench.suite(cases(2))
    await run(lab)
    bench.write("suites/bot/grade.py", "def check(output, case): return case.id == 'c0'")
    bench.suite(cases(2), settings='[[checks]]\nfunction = "grade.py:check"')
    _, results = await reuse(lab)
    assert [(each.status, each.reused_from) for each in results] == [("passed", 1), ("failed", 1)]
    bench.suite(cases(2), settings="[[checks]]\nmax_credits = 1")
    assert ((await reuse(lab))[0].totals.failed, len(server.requests)) == (2, 2)


async def test_a_new_command_check_needs_a_new_trial(bench, lab):
    bench.suite(cases(1))
    await run(lab)
    bench.suite(cases(1), settings='allow_unsandboxed = true\n[[checks]]\ncommand = ["true"]')
    done, _ = await reuse(lab)
    assert (done.reused.trials, done.totals.passed) == (0, 1)
    assert (await reuse(lab))[0].reused.runs == (2,)


async def test_it_is_refused_with_a_gate_and_for_a_web_service(bench, lab, server):
    bench.suite(cases(1))
    with pytest.raises(RubyLabError, match="gate needs new answers"):
        await lab.start("bot", "smoke", RunOptions(reuse=True), gate=GateRequest(min_pass_rate=0.5))
    bench.bare_agent(f'harness = "http"\nurl = "{server.url}/agent"')
    with pytest.raises(RubyLabError, match="cannot see whether it has changed"):
        await reuse(lab)
    assert await lab.history.runs() == []


async def test_another_server_or_another_route_on_it_reuses_nothing(bench, lab, server):
    async def reused_with(query="", provider="", variables=""):
        bench.settings(provider)
        bench.write("rubylab.toml", bench.read("rubylab.toml").replace(server.url, server.url + query))
        bench.write(".env", variables)
        return (await reuse(lab))[0].reused.trials

    bench.suite(cases(1))
    await run(lab)
    assert await reused_with("?deployment=plumtree") == 0
    assert b"plumtree" not in bench.stored_bytes()
    assert await reused_with(provider='structured_output = "prompt"') == 0
    routed = 'headers = { X-Route = "${ROUTE}" }'
    assert [await reused_with("", routed, f"ROUTE={route}") for route in ("east", "west", "east")] == [0, 0, 1]
    assert await reused_with("/?key=swordfish", 'api_key_env = "NEW_KEY"\nconcurrency = 2', "NEW_KEY=abcdef123") == 1


async def test_a_run_with_no_hash_of_its_provider_is_reused_only_if_it_had_no_provider(bench, lab):
    async def reused_without_hash():
        await run(lab)
        with closing(sqlite3.connect(bench.root / ".rubylab/store.sqlite")) as store, store:
            store.execute("UPDATE runs SET providers = NULL")
        return (await reuse(lab))[0].reused.trials

    bench.suite(cases(1))
    assert await reused_without_hash() == 0
    bench.command_agent("print('{}')")
    assert await reused_without_hash() == 1


async def test_a_run_that_was_resumed_on_another_server_is_reused_for_neither(bench, lab):
    bench.suite(cases(4))
    stopped, _ = await run(lab, budget=1, concurrency=1)
    bench.settings('headers = { X-Route = "west" }')
    await lab.control.retry_stuck(stopped.id, float("inf"))
    assert (await finish(lab, stopped.id))[0].totals.passed == 4
    assert (await reuse(lab))[0].reused.trials == 0
    bench.settings()
    assert (await reuse(lab))[0].reused.trials == 0


async def test_a_dialogue_is_run_again_if_its_users_provider_has_changed(bench, lab, server):
    bench.suite([case("plain"), case("talk") | {"user": {"goal": "Ask", "model": "actor:user", "max_turns": 2}}])
    for route in ("east", "west"):
        bench.settings(top=f'[providers.actor]\nbase_url = "{server.url}?route={route}"')
        _, results = await reuse(lab)
    assert [each.reused_from for each in results] == [1, None]
