import os

import pytest

LABELS = "card_arrival, change_pin, exchange_rate, lost_or_stolen_card, request_refund"
PROMPT = f'Classify the bank customer\'s message as one of: {LABELS}. Reply as JSON: {{"intent": "<label>"}}'


pytestmark = pytest.mark.skipif(
    not os.environ.get("RUBYLAB_TEST_MODEL_URL"), reason="RUBYLAB_TEST_MODEL_URL names no server"
)


def on_the_real_model(bench, api="openai-chat"):
    bench.write(
        "rubylab.toml", f'[providers.llamacpp]\nbase_url = "{os.environ["RUBYLAB_TEST_MODEL_URL"]}"\napi = "{api}"'
    )


def test_a_real_model_gives_valid_answers_and_beats_chance(bench, data):
    on_the_real_model(bench)
    bench.agent("timeout = 120\n[params]\ntemperature = 0", model="llamacpp:smollm2")
    bench.write("agents/bot.md", PROMPT)
    bench.write("agents/bot.schema.json", (data / "banking77/small.schema.json").read_text())
    run = bench.json("run", "bot", data / "banking77/small.csv", "--limit", 10, "--min-pass-rate", 0.3)
    assert (run["total"], run["errors"], run["schema_violations"], run["cost_usd"]) == (10, 0, 0, None)
    assert {result["reason"] for result in run["results"]} <= {None, "mismatch"}


@pytest.mark.parametrize(
    ("api", "forced"),
    [("openai-chat", '"required"'), ("openai-responses", '"required"'), ("anthropic", '{ type = "any" }')],
)
def test_a_real_model_calls_a_tool_and_is_given_its_result(bench, api, forced):
    on_the_real_model(bench, api)
    params = f"max_tokens = 60\nisolation = 'parallel'\n[params]\ntemperature = 0\ntool_choice = {forced}"
    bench.agent(f"{params}\n{bench.shop()}", {"type": "string"}, "llamacpp:smollm2")
    bench.write("agents/bot.md", "You help with orders.")
    bench.suite(
        [
            {
                "id": "a",
                "input": "Get the order A1.",
                "expected_tools": [{"name": "get_order", "arguments": {"order": "A1"}}],
            }
        ]
    )
    bench.command("run", "bot", "smoke")
    [result] = bench.json("show", "1", "--case", "a")["results"]
    assert result["tool_calls"][0] == {"name": "get_order", "arguments": {"order": "A1"}, "server": "shop"}
    assert "Order A1 is shipped" in str([event for event in result["trace"] if event["kind"] == "request"][1])
    assert result["status"] != "error"


def test_a_real_model_plays_both_sides_of_a_dialogue(bench):
    on_the_real_model(bench)
    schema = {"type": "object", "properties": {"reply": {"type": "string"}}, "required": ["reply"]}
    bench.agent("max_tokens = 120\n[params]\ntemperature = 0", schema, "llamacpp:smollm2")
    bench.write("agents/bot.md", 'You work at a hotel. Answer in one short sentence, as JSON: {"reply": "..."}')
    user = {"persona": "A tired traveller.", "goal": "Book a room for Friday.", "max_turns": 2}
    bench.suite([{"id": "a", "input": "Hello", "user": user}], 'user_model = "llamacpp:smollm2"')
    bench.json("run", "bot", "smoke")
    trace = bench.json("show", "1", "--case", "a")["results"][0]["trace"]
    assert any(event["role"] == "user" and event["tokens"] for event in trace)
