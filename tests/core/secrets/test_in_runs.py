"""Every secret here is made up."""

import json
import sqlite3
from contextlib import closing

import pytest

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.lab.imported_runs import ImportedOutputs
from rubylab_tui.screens.runs.case_results import regrade
from tests.support.bench import case, cases, finish, run, until
from tests.support.driver import using
from tests.support.judge import honest, judged_bench
from tests.support.server import completion, fault

KEY = "q7Xw2LmZ9vKd4TbN8rYc3HsJ6fPg1AeU"
AS_A_PATTERN = "[match]\nintent = { regex = true }\n"
SHAPE_OF_THE_KEY = r"^\w{32}$"


@pytest.fixture
def leaking(bench, server):
    """The agent answers with a secret from .env."""
    bench.write(".env", f"GITHUB_PAT={KEY}\nPARTITION_KEY=order_id\n")
    server.reply = lambda request: completion({"intent": KEY, "field": "order_id"})


def statuses(results):
    return [result.status for result in results]


async def test_hiding_changes_no_verdict_in_a_run_or_a_regrade(bench, lab, leaking):
    bench.agent(schema={"type": "object", "properties": {"intent": {"type": "string", "pattern": r"^\w+$"}}})
    lines = [case("fits", SHAPE_OF_THE_KEY), case("fits only when hidden", "hidden")]
    bench.suite(lines, f"require_schema = true\n{AS_A_PATTERN}")
    done, results = await run(lab)
    assert statuses(results) == ["passed", "failed"]
    assert results[0].answer.output == {"intent": "[hidden]", "field": "order_id"}
    assert results[1].verdict.differences[0].actual == "[hidden]"
    assert statuses((await finish(lab, await lab.regrading.regrade(done.id)))[1]) == ["passed", "failed"]

    # The other fields are graded anew.
    lines[0]["expected_output"]["field"] = "customer_id"
    bench.suite(lines)
    _, results = await finish(lab, await lab.regrading.regrade(done.id))
    assert [difference.path for difference in results[0].verdict.differences] == ["/field"]
    assert KEY.encode() not in bench.stored_bytes()


async def test_a_field_that_was_not_checked_has_no_mark_to_keep(bench, lab, leaking):
    bench.suite([{"id": "a", "input": "x", "expected_output": {"field": "order_id"}}])
    done, _ = await run(lab)
    bench.suite([case("a", "refund", "x")])
    assert statuses((await finish(lab, await lab.regrading.regrade(done.id)))[1]) == ["failed"]


async def test_an_exported_baseline_keeps_its_marks_in_a_comparison(bench, lab, leaking):
    bench.suite([case("a", SHAPE_OF_THE_KEY)], AS_A_PATTERN)
    done, _ = await run(lab)
    await lab.exports.write(done.id, bench.root / "baseline.jsonl")
    bench.suite([case("a", SHAPE_OF_THE_KEY)], AS_A_PATTERN + "field = { ignore_case = true }\n")
    bench.agent(schema={"type": "object"})
    after, _ = await run(lab)
    comparison = await lab.compare(bench.root / "baseline.jsonl", after.id)
    assert (after.totals.passed, list(comparison.fixed), list(comparison.regressed)) == (1, [], [])


async def test_accept_does_not_save_the_placeholder(bench, lab, leaking):
    bench.suite([case("a", "refund")], AS_A_PATTERN)
    done, [result] = await run(lab)
    with pytest.raises(RubyLabError, match="cannot be the expected one"):
        await lab.labelling.accept(done, result)
    bench.suite([{"id": "a", "input": "x", "expected_output": {"intent": SHAPE_OF_THE_KEY, "field": "no"}}])
    done, [result] = await run(lab)
    await lab.labelling.accept(done, result)
    assert bench.lines()[0]["expected_output"] == {"intent": SHAPE_OF_THE_KEY, "field": "order_id"}


async def test_a_judge_sees_no_secret_and_a_resumed_trial_keeps_its_local_marks(bench, lab, server):
    bench.write(".env", f"GITHUB_PAT={KEY}")
    rubric = '[[rubric]]\nid = "r"\ntext = "It says done"\n'
    judged_bench(bench, [case("a", r"^done \w{32}$")], AS_A_PATTERN + rubric, honest, {"type": "object"})
    judging = server.reply
    judge_is_up = False

    def reply(request):
        if request.body["model"] != "judge":
            return completion({"intent": f"done {KEY}"})
        return judging(request) if judge_is_up else fault(401, "Wrong key")

    server.reply = reply
    done, _ = await run(lab)
    assert done.status == "interrupted"
    judge_is_up = True
    await lab.resume(done.id)
    assert statuses((await finish(lab, done.id))[1]) == ["passed"]
    assert [request.body["model"] for request in server.requests].count("small") == 1
    assert KEY not in json.dumps([request.body for request in server.requests])
    assert KEY.encode() not in bench.stored_bytes()


async def test_a_simulated_user_sees_no_secret(bench, lab, leaking, server):
    answering = server.reply
    server.reply = lambda request: (
        completion({"done": True, "message": ""}) if request.body["model"] == "user" else answering(request)
    )
    bench.suite([{"input": "hi", "user": {"goal": "Get a refund", "model": "local:user"}}])
    await run(lab)
    [asked] = [json.dumps(request.body) for request in server.requests if request.body["model"] == "user"]
    assert ("[hidden]" in asked, KEY in asked) == (True, False)


async def test_a_secret_is_refused_in_whatever_is_frozen_with_a_run(bench, lab, leaking):
    async def refusal(**options):
        with pytest.raises(RubyLabError, match="secret") as refused:
            await run(lab, **options)
        assert KEY not in str(refused.value)
        return str(refused.value)

    bench.suite(cases(1))
    assert "'params.user' holds a secret (GITHUB_PAT)" in await refusal(overrides={"params.user": KEY})
    await refusal(overrides={"params.api_key": "in-no-variable-4821"})
    bench.write("agents/bot.md", f"Call the API with {KEY}.")
    assert "its prompt" in await refusal()
    bench.write("agents/bot.md", "Call the API with " + "sk-" + KEY[::-1])
    assert "its prompt" in await refusal()
    for rest in ("", "&q={{input}}"):
        bench.bare_agent(f'harness = "http"\nurl = "{bench.server.url}/bot?key=Zq9plum71harbour{rest}"')
        assert "plum" not in await refusal()
    bench.agent()
    bench.suite([case("a"), case("b", message=f"My key is {KEY}")])
    assert "the case 'b'" in await refusal()
    bench.command_agent("print('{}')")
    bench.write("suites/bot/repo/config.py", f"key = '{KEY}'")
    bench.suite([{"input": "x", "files": "repo"}])
    assert "repo/config.py" in await refusal()
    assert KEY.encode() not in bench.stored_bytes()


async def test_notes_tried_messages_and_imported_outputs_are_hidden(bench, lab, leaking):
    bench.suite([case("a", SHAPE_OF_THE_KEY)], AS_A_PATTERN)
    done, _ = await run(lab, note=f"with {KEY}")
    assert done.options.note == "with [hidden]"
    await lab.history.set_note(done.id, f"still {KEY}")
    assert KEY not in repr(await lab.control.try_message("bot", "hi"))
    path = bench.write("other.jsonl", json.dumps({"case": "a", "output": {"intent": KEY}}))
    imported = await lab.imported_runs.start(ImportedOutputs(agent="bot", suite="smoke", path=path))
    assert statuses((await finish(lab, imported))[1]) == ["passed"]
    assert KEY.encode() not in bench.stored_bytes()


async def test_a_made_up_token_in_a_case_is_test_data(bench, lab, server):
    token = "gh" + f"p_{KEY}abcd"
    server.reply = lambda request: completion({"intent": token})
    bench.suite([case("a", token, f"Find the token in: {token}")])
    _, [result] = await run(lab)
    assert (result.status, result.answer.output) == ("passed", {"intent": token})


async def test_a_run_that_was_stored_with_a_secret_is_shown_without_it(bench, lab, server):
    # The value is in no variable yet, so it is stored as an earlier release would have stored it.
    server.reply = lambda request: completion({"intent": KEY})
    bench.write("agents/bot.md", f"Use {KEY}")
    bench.suite([case("a", SHAPE_OF_THE_KEY), case("b", "no", f"Try {KEY}")], AS_A_PATTERN)
    done, _ = await run(lab, note=KEY, overrides={"params.user": KEY})

    def stored():
        with closing(sqlite3.connect(bench.workspace.private / "store.sqlite")) as store:
            return store.execute("SELECT outcome, trace FROM attempts WHERE run_id = 1").fetchall()

    before = stored()
    assert KEY in str(before)
    bench.write(".env", f"GITHUB_PAT={KEY}")
    history = lab.history
    shown = [await history.runs(), await history.record(1), await history.result(1, 1), await history.progress(1, None)]
    for name in ("run.jsonl", "run.html", "run.md", "run.csv", "run.xml"):
        await lab.exports.write(done.id, bench.root / name)
        shown.append(bench.read(name))
    assert KEY not in str(shown)
    bench.suite([case("a", SHAPE_OF_THE_KEY)])
    assert statuses((await finish(lab, await lab.regrading.regrade(done.id)))[1]) == ["passed"]
    assert stored() == before


async def test_what_a_python_agent_prints_and_raises_is_hidden_in_a_run_and_by_the_doctor(bench, lab):
    bench.write(".env", "DB_PASS=marigold\nWAREHOUSE=\"host=h password='p@ss w/9' dbname=shop\"\n")
    bench.python_agent("""
        import base64, os
        def answer(message):
            print(base64.b64encode(os.environ["WAREHOUSE"].encode()))
            raise ValueError(os.environ["DB_PASS"], os.environ["WAREHOUSE"])
    """)
    bench.suite(cases(1))
    _, [result] = await run(lab)
    assert "('[hidden]', \"host=h password='[hidden]' dbname=shop\")" in result.answer.message
    assert [secret in bench.stored_bytes() for secret in (b"marigold", b"p@ss", b"cEBzcyB3", b"c3Mgdy85")] == [
        False
    ] * 4
    bench.python_agent("import os\nraise ValueError(os.environ['DB_PASS'])")
    said = str([found async for found in lab.doctor.examine()])
    assert ("[hidden]" in said, "marigold" in said) == (True, False)


async def test_a_mark_kept_from_another_expectation_is_reported_and_is_no_score_in_a_comparison(bench, lab, server):
    bench.write(".env", "DB_PASSWORD=marigold")
    server.reply = lambda request: completion({"intent": "Contact marigold", "field": "a"})

    def write_suite(corrected, field):
        other = {"id": "other field", "input": "x", "expected_output": {"intent": "^Contact m", "field": field}}
        bench.suite([case("corrected", corrected), other], AS_A_PATTERN)

    write_suite("^Call", "b")
    first, _ = await run(lab)
    write_suite("^Contact m", "a")
    said = bench.command("regrade", str(first.id)).stderr
    assert ("keeps 2 stored marks" in said, "has changed for 1" in " ".join(said.split())) == (True, True)
    fresh, _ = await run(lab)
    await lab.exports.write(2, bench.root / "regraded.jsonl")
    for before, after in (
        (first.id, fresh.id),
        (2, fresh.id),
        (fresh.id, 2),
        (bench.root / "regraded.jsonl", fresh.id),
    ):
        found = await lab.compare(before, after)
        assert (found.fixed, found.regressed, found.unscored, found.paired) == ([], [], ["corrected"], 1)
        assert (found.pairing.outdated_marks, found.pairing.regraded) == (1, int(before == first.id))
    async with using(lab) as user:
        await regrade(user.app.screen, 2)
        await until(lambda: len(user.app._notifications) > 0, 20)
        assert ["keeps 2 stored marks" in each.message for each in user.app._notifications] == [True]


async def test_a_weak_key_in_an_address_is_refused_or_hidden(bench, lab, server):
    address = f"{server.url}/bot?key=swordfish"
    bench.suite(cases(1))
    for settings in (
        f'harness = "http"\nurl = "{address}"',
        f'harness = "http"\nurl = "{address}&q={{{{input}}}}"',
        'harness = "http"\nurl = "${BOT_HOST}/bot?key=abc"',
        f'harness = "command"\ncommand = ["echo", "{address}"]',
        f'harness = "command"\ncommand = ["echo", "{address}&model={{{{model}}}}"]',
        f'harness = "command"\ncommand = ["echo"]\nenv = {{ BACKEND = "{address}" }}',
        f'model = "local:small"\ntools.shop.url = "{address}"',
    ):
        bench.bare_agent(settings)
        with pytest.raises(RubyLabError, match="secret") as refused:
            await run(lab)
        assert "swordfish" not in str(refused.value)
    bench.agent()
    with pytest.raises(RubyLabError, match="secret"):
        await run(lab, overrides={"params.callback": address})
    bench.write(".env", f"BACKEND={address}")
    server.reply = lambda request: completion({"intent": f"swordfish was refused by {address}"})
    await run(lab, note=address)
    assert b"/bot?key=[hidden]" in bench.stored_bytes()
    assert b"swordfish" not in bench.stored_bytes()
