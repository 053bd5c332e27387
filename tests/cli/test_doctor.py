from tests.support.bench import cases
from tests.support.server import fault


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


def test_a_model_that_the_provider_does_not_list_is_a_doubt(bench):
    bench.agent(model="local:smal")
    found = by_subject(bench, 0)["local:smal"]
    assert (found["health"], found["fix"]) == ("doubt", "Did you mean 'small'?")
