"""The makers' own SDKs call the model through the gateway."""

import pytest

from tests.support.apis import Say, thinking
from tests.support.bench import case, cases, run, traced
from tests.support.server import fault

CALLS = {
    "openai-chat": """
        from openai import OpenAI
        client = OpenAI(max_retries=0)
        def ask(text):
            stream = client.chat.completions.create(model="small", messages=[{"role": "user", "content": text}], stream=True)
            return "".join(chunk.choices[0].delta.content or "" for chunk in stream)
    """,
    "openai-responses": """
        from openai import OpenAI
        client = OpenAI(max_retries=0)
        def ask(text):
            return client.responses.create(model="small", input=[{"role": "user", "content": text}]).output_text
    """,
    "anthropic": """
        from anthropic import Anthropic
        client = Anthropic(max_retries=0)
        def ask(text):
            with client.messages.stream(model="small", max_tokens=9, messages=[{"role": "user", "content": text}]) as s:
                return s.get_final_text()
    """,
}


def through_the_gateway(bench, api, body, extra=""):
    bench.settings(f'api = "{api}"\napi_key_env = "LOCAL_KEY"')
    bench.write(".env", "LOCAL_KEY=real-key-123")
    bench.python_agent(
        f"{CALLS[api]}\n        def answer(message, context):\n            {body}", f"gateway = true\n{extra}"
    )
    bench.server.reply = thinking(lambda seen: Say({"intent": "yes"}, [("search", {"q": "x"})]))
    bench.suite(cases(1))


@pytest.mark.parametrize("api", CALLS)
async def test_each_trials_calls_are_traced_and_priced_once(bench, lab, server, api):
    through_the_gateway(bench, api, "context.report_usage(1000, 100) if ask(message) else 0; return ask(message)")
    bench.suite([case(name) | {"expected_tools": [{"name": "search", "arguments": {"q": "x"}}]} for name in "ab"])
    _, results = await traced(lab, concurrency=1)
    assert [(result.status, result.answered_by) for result in results] == [("passed", "small")] * 2
    assert [result.cost_usd for result in results] == pytest.approx([0.00168] * 2)
    assert "real-key-123" in str(server.requests[0].headers)


async def test_a_refused_key_stops_the_run_even_if_the_agent_hides_it(bench, lab, server):
    through_the_gateway(bench, "openai-responses", "try: ask(message)\n            finally: return {'intent': 'yes'}")
    server.reply = lambda request: fault(401, "Bad key")
    done, _ = await run(lab)
    assert (done.status, done.totals.finished, "Bad key" in done.stop_reason) == ("interrupted", 0, True)


async def test_a_crash_that_the_provider_caused_has_no_score(bench, lab, server):
    through_the_gateway(bench, "openai-responses", "return ask(message)")
    server.reply = lambda request: fault(529, "Overloaded")
    _, [result] = await run(lab)
    assert (result.verdict.reason, result.score) == ("provider_error", None)


async def test_the_limits_hold_and_the_key_opens_nothing_else(bench, lab, server):
    through_the_gateway(bench, "openai-responses", "while True: ask(message)", "max_turns = 2")
    assert ((await run(lab))[1][0].verdict.reason, len(server.requests)) == ("turn_limit", 2)
    through_the_gateway(bench, "openai-responses", "client.files.list()")
    assert "carries only calls to a model" in (await run(lab))[1][0].answer.message
    assert not server.listings
