import json

from rubylab_tui.core.lab.workbench.draft import PromptDraft
from rubylab_tui.core.lab.workbench.prompt_source import PromptSource
from rubylab_tui.core.workspace.agents import load_agent
from tests.support.apis import Say, thinking
from tests.support.bench import cases, run
from tests.support.driver import using

KEY = "sk-typed-0123456789"


async def test_the_first_ten_minutes(bench, lab, server):
    (bench.root / "agents/bot.toml").unlink()
    bench.write("rubylab.toml", "")
    bench.write("cases.csv", "message,intent\nyes a,yes\nno b,no\nyes c,yes\nyes d,no\n")
    async with using(lab) as user:
        await user.press("a", then="new agent")
        await user.type("triage")
        await user.press("f6")
        await user.fill("address", ["end", "ctrl+u", *server.url, "enter"])
        await user.fill("key", KEY)
        assert KEY not in user.screen()
        await user.press("f2", then=("Models of openai", "large"))
        await user.press(*"sm", "enter", "f3", then="cases.csv")
        await user.press("enter", "ctrl+s", then=('"intent"', "Read the message"))
        await user.press("ctrl+s", then="Cases (4)")
    assert server.listings[0]["Authorization"] == f"Bearer {KEY}"
    assert KEY in bench.read(".env")
    assert list(load_agent(bench.workspace, "triage").schema["properties"]) == ["intent"]
    server.reply = thinking(lambda seen: Say({"intent": seen.last.startswith("yes")}))
    assert bench.json("run", "triage", "cases", status=1)["passed"] == 3
    assert server.requests[0].headers["Authorization"] == f"Bearer {KEY}"


async def test_test_suites_are_disabled_until_a_schema_is_drafted(bench, lab):
    bench.write("agents/bot.toml", 'model = "local:small"\n')
    async with using(lab) as user:
        await user.sees("Test suites  disabled")
        await user.press("enter", then="no output schema")
        await user.press("enter", "e", then="bot > edit")
        await user.press("f3", then="from a sample")
        await user.press("enter", then="A sample answer")
        await user.press(*'{"n": 1}', "ctrl+s", then='"integer"')
        await user.press("ctrl+s", then="enter Test suites")
    assert json.loads(bench.read("agents/bot-2.schema.json"))["required"] == ["n"]


async def test_a_mistake_keeps_the_form_open_and_leaving_asks(bench, lab):
    async with using(lab) as user:
        await user.press("e", then="bot > edit")
        await user.fill("schema", "x")
        await user.press("ctrl+s", then="not valid JSON")
        await user.press("escape", then="Leave without saving?")
        await user.press("right", "enter", then="RubyLab > Agents")
    assert load_agent(bench.workspace, "bot").schema["type"] == "object"


async def test_a_broken_agent_is_mended_as_text(bench, lab):
    bench.write("agents/bot.toml", 'odel = "local:small"\n')
    async with using(lab) as user:
        await user.sees("cannot be read", "Did you mean 'model'?")
        await user.press("e", then="─ agents/bot.toml")
        await user.press("m", "ctrl+s", then="Model        local:small")


async def test_a_tried_message_is_saved_as_a_case(bench, lab):
    async with using(lab) as user:
        await user.press("t", then="try a message")
        await user.press(*"refund me", "enter", then=('"intent": "refund"', "1.2 credits"))
        await user.press("ctrl+s", then="A name for the suite")
        await user.press("enter", then="Expected output")
        await user.press("ctrl+s", then="Saved to smoke")
    (line,) = bench.lines()
    assert (line["input"], line["expected_output"]) == ("refund me", {"intent": "refund"})
    assert ((await lab.history.activity()).spend.calls, await lab.history.runs()) == (1, [])


async def test_cases_are_added_edited_deleted_and_restored(bench, lab):
    bench.suite(cases(2))
    async with using(lab) as user:
        await user.open_suite()
        await user.press("a", then="new case")
        await user.press(*"hi", "tab", *'{"intnet": 1', "ctrl+s", then="not valid JSON")
        await user.press("}", "ctrl+s", then="Did you mean 'intent'?")
        await user.press("ctrl+u", *'{"intent": 1}', "ctrl+s", then="'intent' is expected to be 1")
        await user.press("ctrl+u", *'{"intent": "hi"}', "ctrl+s", then="Cases (3)")
        await user.press("up", "e", then="smoke > c1")
        await user.press("!", "ctrl+s", then="!yes c1")
        await user.press("D", then="Cases (2)")
        await user.press("u", then="Cases (3)")
    assert [line["input"] for line in bench.lines()] == ["yes c0", "!yes c1", "hi"]
    assert bench.lines()[1]["id"] == "c1"


async def test_a_refused_undo_can_be_skipped_to_reach_an_edit(bench, lab):
    bench.suite(lines := cases(2))
    async with using(lab) as user:
        await user.open_suite()
        await user.press("e", then="smoke > c0")
        await user.press("!", "ctrl+s", then=("Cases (2)", "!yes c0"))
        await user.press("down", "D", then="Cases (1)")
        bench.suite([*bench.lines(), other := {"id": "c1", "input": "another"}])
        await user.press("u", then="now has the id 'c1'")
        await user.press("right", "enter", then="Skipped")
        await user.press("u", then="Restored the case c0")
    assert bench.lines() == [lines[0], other]


async def test_suites_are_added_renamed_and_deleted(bench, lab):
    bench.suite(cases(1))
    await run(lab)
    async with using(lab) as user:
        await user.press("enter", then="Latest pass rate")
        await user.press("e", then="Grading")
        await user.press("end", "2", "ctrl+s", then=("smoke2", "100% (21-100), 1/1"))
        await user.press("D", then="No suites yet")
        await user.press("u", then="Test suites (1)")
        await user.press("a", then="A name for the suite")
        await user.press(*"new", "enter", then="No cases yet")
    assert sorted(path.name for path in (bench.root / "suites/bot").iterdir()) == ["new.jsonl", "smoke2.jsonl"]


async def test_a_change_made_in_an_editor_shows_up(bench, lab):
    bench.suite(cases(1))
    async with using(lab) as user:
        await user.open_suite()
        bench.write("suites/bot/smoke.jsonl", "{")
        await user.sees("smoke.jsonl, line 1", "F4")
        bench.suite(cases(2))
        await user.sees("Cases (2)")
        await user.press("/", *"zzz", then="Nothing matches 'zzz'")


async def test_moving_a_provider_that_other_agents_use_asks_first(bench, lab):
    bench.agent(name="other")
    before = bench.read("rubylab.toml")
    async with using(lab) as user:
        await user.press("e", then="bot > edit")
        await user.fill("address", "2")
        await user.press("ctrl+s", then="other would move to this address too")
        await user.press("enter", then="Nothing was saved")
    assert bench.read("rubylab.toml") == before


async def test_text_typed_over_a_file_that_changed_meanwhile_is_kept_apart(bench, lab):
    bench.suite(cases(1))
    draft = PromptDraft(PromptSource(lab.workspace, "bot", None, {}))
    draft.text = "A draft from another suite's run"
    draft.keep()
    async with using(lab) as user:
        await user.open_suite()
        await user.press("tab", "e", then=("First prompt", "unsaved draft"))
        bench.write("agents/bot.md", "From the editor")
        await user.press(*"Typed ", "ctrl+s", then=".rubylab/trash")
    assert bench.read("agents/bot.md") == "From the editor"
    assert b"Typed First prompt" in bench.stored_bytes()
