import pytest

from tests.support.apis import Say, thinking
from tests.support.bench import cases
from tests.support.server import Response, completion, fault


def by_subject(bench, status):
    return {each["subject"]: each for each in bench.json("doctor", status=status)["checks"]}


def test_a_healthy_workspace_is_checked_without_a_paid_call(bench, server):
    bench.agent(f'isolation = "parallel"\n{bench.shop()}')
    bench.suite(cases(2))
    found = by_subject(bench, 0)
    assert "'shop' offers get_order, refund" in found["bot"]["text"]
    assert (found["local:small"]["health"], found["bot/smoke"]["health"], server.requests) == ("ok", "ok", [])


def test_each_problem_comes_with_its_fix(bench, server):
    bench.settings('api_key_env = "LOCAL_KEY"')
    bench.write(".env", "LOCAL_KEY=key-123456")
    server.listing_fault = fault(401, "Bad key key-123456")
    bench.agent(name="keyless", model="anthropic:claude-opus-5")
    bench.agent('isolation = "parallel"\n[tools.shop]\ncommand = ["no-such-server"]', name="toolless")
    bench.bare_agent(
        'harness = "command"\nisolation = "parallel"\nprogram = "codex"\ncommand = ["no-codex"]', name="coder"
    )
    bench.suite([{"input": "Hi", "user": {"goal": "A refund"}}])
    found = by_subject(bench, 1)
    assert "ANTHROPIC_API_KEY=" in found["anthropic:claude-opus-5"]["fix"]
    assert "LOCAL_KEY" in found["local:small"]["fix"]
    assert "no-such-server" in found["toolless"]["text"]
    assert "npm install -g @openai/codex" in found["coder"]["fix"]
    assert "user_model" in found["bot/smoke"]["fix"]
    assert "key-123456" not in bench.command("doctor").stdout


def test_a_model_that_the_provider_does_not_list_is_a_warning(bench):
    bench.agent(model="local:smal")
    found = by_subject(bench, 0)["local:smal"]
    assert (found["health"], found["fix"]) == ("doubt", "Did you mean 'small'?")


async def examined(lab, *, call=False):
    return [each async for each in lab.doctor.examine(probe=lab.control.probe if call else None)]


@pytest.mark.parametrize(
    ("listed", "health", "day"),
    [
        ({"shutdown_date": "2020-12-11"}, "problem", "2020-12-11"),
        ({"shutdown_date": "2999-01-14"}, "doubt", "2999-01-14"),
        ({"retires_at": "2999-02-01T00:00:00Z"}, "doubt", "2999-02-01"),
        ({"expiration_date": "2999-03-01"}, "doubt", "2999-03-01"),
        ({"deprecation": {"inference": 4102444800}}, "doubt", "2100-01-01"),
        ({"shutdown_date": None}, "ok", ""),
    ],
)
async def test_a_shutdown_date_is_reported(lab, server, listed, health, day):
    server.listing_fault = Response({"data": [{"id": "small"} | listed]})
    found = (await examined(lab))[-1]
    assert (found.subject, found.health, day in found.text) == ("local:small", health, True)


@pytest.mark.parametrize("has_list", [True, False])
async def test_call_settles_a_model_that_is_not_listed_and_never_advises_itself(bench, lab, server, has_list):
    bench.agent(model="local:an-alias")
    if not has_list:
        server.listing_fault = fault(404, "Not found")
    assert "doctor --call" in (await examined(lab))[-1].fix
    last = (await examined(lab, call=True))[-1]
    assert (last.subject, last.health, last.fix) == ("local:an-alias", "ok", "")
    server.reply = lambda request: fault(400, "No")
    last = (await examined(lab, call=True))[-1]
    assert (last.health, "doctor --call" in last.fix) == ("doubt", False)


def test_call_sends_the_real_request_once_and_prints_the_refusal(bench, server):
    server.reply = lambda request: fault(400, "Invalid schema: 'oneOf' is not permitted")
    bench.suite(cases(2))
    done = bench.command("doctor", "--call")
    assert (done.returncode, "HTTP 400: Invalid schema: 'oneOf' is not permitted" in done.stdout) == (1, True)
    (probed,) = server.requests
    bench.command("run", "bot", "smoke", "--limit", "1")
    assert probed.body == server.requests[1].body


async def test_call_offers_the_tools_carries_none_out_and_is_counted_in_usage(bench, lab, server):
    bench.settings('dialect = "openai"')
    bench.agent(f'isolation = "parallel"\n{bench.shop()}')
    server.reply = thinking(lambda seen: Say(calls=[("refund", {"order_id": 1})]))
    assert {each.health for each in await examined(lab, call=True) if each.subject == "bot"} == {"ok"}
    (request,) = server.requests
    assert {"tools", "response_format"} <= request.body.keys()
    assert (await lab.history.usage()).total.calls == 1


async def test_call_does_not_wait_out_an_outage_and_reaches_every_stage(bench, lab, server):
    bench.settings(outage_seconds=600)
    stages = '[stages.one]\nmodel = "local:small"\nprompt = "A"\n[stages.two]\nmodel = "local:large"\nprompt = "B"'
    bench.bare_agent(f'harness = "pipeline"\n{stages}')
    server.reply = lambda request: (
        fault(529, "Busy") if request.body["model"] == "small" else completion({"intent": ""})
    )
    found = {each.subject: each for each in await examined(lab, call=True)}
    assert (found["bot, stage one"].health, found["bot, stage two"].health) == ("problem", "ok")
    assert len(server.requests) == 2


async def test_call_stops_a_program_before_it_can_act_on_the_reply(bench, lab, server):
    code = """
        import os, urllib.request
        def answer(message):
            body = b'{"model": "small", "messages": [{"role": "user", "content": "Hi"}]}'
            urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body)
            open("acted", "w")
    """
    bench.python_agent(code, "gateway = true")
    assert {each.health for each in await examined(lab, call=True) if each.subject == "bot"} == {"ok"}
    assert (len(server.requests), (bench.root / "acted").exists()) == (1, False)
