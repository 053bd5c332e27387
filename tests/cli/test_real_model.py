import os

import pytest

LABELS = "card_arrival, change_pin, exchange_rate, lost_or_stolen_card, request_refund"
PROMPT = f'Classify the bank customer\'s message as one of: {LABELS}. Reply as JSON: {{"intent": "<label>"}}'


@pytest.mark.skipif(not os.environ.get("RUBYLAB_TEST_MODEL_URL"), reason="RUBYLAB_TEST_MODEL_URL names no server")
def test_a_real_model_gives_valid_answers_and_beats_chance(bench, data):
    bench.write("rubylab.toml", f'[providers.llamacpp]\nbase_url = "{os.environ["RUBYLAB_TEST_MODEL_URL"]}"')
    bench.agent("timeout = 120\n[params]\ntemperature = 0", model="llamacpp:smollm2")
    bench.write("agents/bot.md", PROMPT)
    bench.write("agents/bot.schema.json", (data / "banking77/small.schema.json").read_text())
    run = bench.json("run", "bot", data / "banking77/small.csv", "--limit", 10, "--min-pass-rate", 0.3)
    assert (run["total"], run["errors"], run["schema_violations"], run["cost_usd"]) == (10, 0, 0, None)
    assert {result["reason"] for result in run["results"]} <= {None, "mismatch"}
