import json

import pytest

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.families import family_of
from tests.support.apis import Say, thinking
from tests.support.bench import run

FINDINGS = {"type": "object", "properties": {"findings": {"type": "array", "items": {"type": "string"}}}}
PRICES = "".join(
    f'[models."local:{name}"]\nprice = {{ input = 1.0, output = 0.0 }}\n' for name in ("claude-x", "lenient")
)


def pipeline(bench, validator="local:claude-x", top=""):
    bench.settings(top=PRICES)
    bench.bare_agent(
        f"""{top}
        [stages.find]
        model = "local:small"
        effort = "high"
        [stages.check]
        validates = "/findings"
        model = "{validator}"
        prompt = "Be strict."
        """,
        FINDINGS,
    )
    bench.suite([{"input": f"PR {n}", "expected_output": {"findings": ["race", "leak"]}} for n in range(2)])

    def think(seen):
        if "Be strict" not in seen.system:
            return Say({"findings": ["race", "typo", "leak"]})
        return Say(
            {"reason": "Too small", "keep": seen.model == "lenient" or json.loads(seen.last)["finding"] != "typo"}
        )

    bench.server.reply = thinking(think)


def test_each_stage_has_its_own_model_and_cost_and_the_report_shows_what_it_kept(bench, server):
    pipeline(bench)
    done = bench.json("run", "bot", "smoke")
    assert [(each["name"], each["kept"], each["dropped"]) for each in done["stages"]] == [
        ("find", 6, 0),
        ("check", 4, 2),
    ]
    assert [each["cost_usd"] for each in done["stages"]] == pytest.approx([2 * 0.00084, 6 * 0.001])
    assert done["cost_usd"] == pytest.approx(0.00768)
    assert done["results"][0]["stages"][1]["dropped"] == [{"finding": "typo", "reason": "Too small"}]
    assert {(r.body["model"], r.body.get("reasoning_effort")) for r in server.requests} == {
        ("small", "high"),
        ("claude-x", None),
    }
    assert "Findings kept" in bench.command("show", "1").stdout


def test_a_stage_can_be_varied(bench):
    pipeline(bench)
    ranked = bench.json("bench", "bot", "smoke", "--vary", "stages.check.model=local:claude-x,local:lenient", status=1)
    assert [(each["score"], each["stages"][1]["kept"]) for each in ranked["variants"]] == [(1, 4), (0, 6)]
    assert "stages.check.model" in bench.json("compare", "1", "2")["changes"]


async def test_a_validator_of_the_finders_family_is_refused_unless_the_file_allows_it(bench, lab, server):
    pipeline(bench, "local:small-v2")
    with pytest.raises(RubyLabError, match="both of the small family"):
        await run(lab)
    assert not server.requests
    pipeline(bench, "local:small-v2", "allow_same_family = true")
    assert (await run(lab))[0].totals.passed == 2


@pytest.mark.parametrize(
    ("overrides", "said"),
    [({"model": "local:small"}, "Put it under a stage"), ({"stages.chek.effort": "low"}, "'check'")],
)
async def test_an_override_that_reaches_no_stage_is_refused(bench, lab, overrides, said):
    pipeline(bench)
    with pytest.raises(RubyLabError, match=said):
        await run(lab, overrides=overrides)


async def test_a_later_stage_of_another_harness_gets_what_the_one_before_it_gave(bench, lab):
    pipeline(bench)
    bench.write("agents/trim.py", "def trim(given): return {'findings': given['previous']['findings'][::2]}")
    stages = '[stages.find]\nmodel = "local:small"\n[stages.trim]\nharness = "python"\nfunction = "trim.py:trim"'
    bench.bare_agent(stages, FINDINGS)
    assert (await run(lab))[0].totals.passed == 2


@pytest.mark.parametrize(
    ("one", "other", "kin"),
    [
        ("openai:gpt-5-mini", "openrouter:openai/o3", True),
        ("anthropic:claude-opus-5", "bedrock:us.anthropic.claude-haiku-4-5", True),
        ("gemini:gemini-3-pro", "ollama:gemma3:4b", True),
        ("local:alias", "vllm:Qwen/Qwen3-8B", True),
        ("ollama:llama3", "ollama:qwen3", False),
        ("openai:gpt-5", "anthropic:claude-opus-5", False),
    ],
)
def test_a_family_goes_by_the_model_and_not_by_who_serves_it(one, other, kin):
    stated = {"local:alias": "Qwen"}
    assert (family_of(one, stated) == family_of(other, stated)) is kin
