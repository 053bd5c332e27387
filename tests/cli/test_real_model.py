import os
import sys

import pytest

LABELS = "card_arrival, change_pin, exchange_rate, lost_or_stolen_card, request_refund"
PROMPT = f'Classify the bank customer\'s message as one of: {LABELS}. Reply as JSON: {{"intent": "<label>"}}'


WEATHER = """
from mcp.server.mcpserver import MCPServer
server = MCPServer("sky")
@server.tool(description="Get the weather in a city")
def get_weather(city: str) -> str:
    return f"Sunny in {city}"
server.run()
"""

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
    params = f"max_tokens = 60\nmax_turns = 2\nisolation = 'parallel'\n[params]\ntemperature = 0\ntool_choice = {forced}\nparallel_tool_calls = false"
    bench.write("agents/weather.py", WEATHER)
    bench.agent(
        f'{params}\n[tools.sky]\ncommand = ["{sys.executable}", "weather.py"]', {"type": "string"}, "llamacpp:smollm2"
    )
    bench.write("agents/bot.md", "")
    bench.suite([{"id": "a", "input": "What is the weather in Paris?", "expected_tools": ["get_weather"]}])
    bench.command("run", "bot", "smoke")
    [result] = bench.json("show", "1", "--case", "a")["results"]
    assert result["tool_calls"][0] == {"name": "get_weather", "arguments": {"city": "Paris"}, "server": "sky"}
    assert "Sunny in Paris" in str([event for event in result["trace"] if event["kind"] == "request"][1])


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
