"""A new user's way from an empty folder and a spreadsheet to the first diff."""

import pytest
from textual import events

from rubylab_tui.core.lab.lab import open_lab
from rubylab_tui.core.lab.trust import create_own_workspace
from rubylab_tui.core.workspace.agents import load_agent
from tests.support.apis import Say, thinking
from tests.support.bench import cases, run
from tests.support.driver import using

KEY = "sk-0123456789"
SHEET = """№;Дата;Обращение;Тема;Автор
1;01.02.2026;Верните деньги;возврат;Анна
2;02.02.2026;Где мой заказ;доставка;Анна
3;03.02.2026;Хочу отказаться;возврат;Олег
"""


async def paste(user, text):
    """Enters text wherever the focus is, which is much quicker than pressing each of its keys."""
    await user.app.on_event(events.Paste(text))
    await user.app.typeahead.keys.join()


class NewUser:
    """Counts key presses, and presses a key only if the screen names it."""

    def __init__(self, user):
        self.user = user
        # The first key is enter, to answer "Create a workspace?" before the screens open.
        self.keys = 1

    async def press(self, key, advice):
        await self.user.sees(advice)
        await self.user.type([key])
        self.keys += 1

    async def type(self, text):
        await paste(self.user, text)


async def choose_a_hosted_model(new, server):
    await new.type("mis")
    await new.press("enter", "enter Choose")
    await new.type(KEY)
    assert KEY not in new.user.screen()
    await new.press("enter", "Paste the API key, then press enter")


async def choose_another_server(new, server):
    await new.press("up", "another server")
    await new.press("enter", "enter Choose")
    await new.type(server.url)
    await new.user.sees("A local server gets one case at a time. For more, set Concurrency under F6.")
    await new.press("enter", "Type the server's address, then press enter")


@pytest.mark.parametrize(("choose", "keys"), [(choose_a_hosted_model, 12), (choose_another_server, 13)])
async def test_the_first_diff_takes_at_most_15_keys(tmp_path, server, monkeypatch, choose, keys):
    monkeypatch.delenv("RUBYLAB_TRUST")
    workspace = create_own_workspace(tmp_path / "empty")
    (workspace.root / "cases.csv").write_text(SHEET)
    if choose is choose_a_hosted_model:
        settings = f'[providers.mistral]\nbase_url = "{server.url}"\napi_key_env = "MISTRAL_API_KEY"\n'
        (workspace.root / "rubylab.toml").write_text(settings)
    server.reply = thinking(lambda seen: Say({"Тема": "возврат"}))
    async with open_lab(workspace) as lab, using(lab) as user:
        new = NewUser(user)
        await new.press("a", "Press a to add one")
        await new.type("bot")
        await new.press("enter", "name, then press enter")
        await choose(new, server)
        await new.press("f2", "press F2")
        await user.sees("Models of")
        await new.press("enter", "enter Choose")
        await new.type("Sort.")
        await new.press("f3", "then press F3")
        await new.press("enter", "enter Choose")
        await new.press("ctrl+s", "Press ctrl+s if the ticks are right")
        await new.press("ctrl+s", "Press ctrl+s to save the agent and import cases.csv")
        await new.press("r", "Press r to run")
        await user.sees("completed", "Expected", '"Тема": "доставка"', '"Тема": "возврат"')
    assert new.keys == keys <= 15
    assert ("concurrency = 1" in (workspace.root / "rubylab.toml").read_text()) == (choose is choose_another_server)
    request = server.requests[0]
    assert request.prompt.startswith("Sort.\n\nReply as JSON with these fields:\n- Тема: one of возврат, доставка")
    assert request.headers["Authorization"] == (f"Bearer {KEY}" if choose is choose_a_hosted_model else None)


async def test_an_error_in_a_folded_field_unfolds_the_form_at_that_field(bench, lab):
    async with using(lab) as user:
        await user.press("e", then="More settings")
        assert "Timeout" not in user.screen()
        await user.press("f6")
        await user.fill("timeout", "x")
        await user.press("f6", then="set: timeout")
        await user.press("ctrl+s", then=("Timeout should be a number", "Concurrency"))
        await user.press("backspace", "9", "ctrl+s", then="> Agents")
        await user.press("e", then="Concurrency")
    assert load_agent(bench.workspace, "bot").timeout == 9


async def test_no_typing_is_lost_around_a_list(bench, lab, server):
    async with using(lab) as user:
        await user.press("a", "p", "f6", *"py", "enter", *"b.py:f", "ctrl+s", then="> Agents")
        await user.press("a", "q", "tab")
        await paste(user, server.url.removeprefix("http://"))
        await user.press("enter", "m", "enter", "H", "tab")
        await paste(user, '{"properties": {"n": {}}}')
        await user.press("ctrl+s", then="> Agents")
        await user.press("a", "r", "enter")
        await paste(user, "local:large")
        await user.press("enter", "ctrl+s", then="local:large")
    assert 'function = "b.py:f"' in bench.read("agents/p.toml")
    assert lab.catalog.providers()["local-2"].address == server.url
    agent = load_agent(bench.workspace, "q")
    assert (agent.model, agent.prompt) == ("local-2:m", "H\n\nReply as JSON with these fields:\n- n: any value\n")


async def test_ticks_are_kept_and_a_suite_that_exists_is_previewed(bench, lab):
    bench.write("smoke.csv", SHEET)
    bench.suite([{"input": "mine"}])
    async with using(lab) as user:
        await user.press("e", "f3", "enter", then=("left out: row numbers", "left out: dates", "left out: authors"))
        await user.press("down", "space", then="Дата: a date")
        await user.press("ctrl+s", "ctrl+s", then=("3 added", "expected Дата"))
        await user.press("ctrl+s", then="Cases (4)")
    assert bench.lines()[1]["expected_output"] == {"Дата": "2026-02-01", "Тема": "возврат"}


async def test_five_agents_fit_on_the_first_screen(bench, lab):
    bench.write("agents/shots.jsonl", '{"input": "hi", "expected_output": {"intent": "hi"}}\n')
    for name in ("bot", "c", "d", "e", "f"):
        bench.agent('message = "Q: {{input}}"\nexamples = "shots.jsonl"' if name == "f" else "", name=name)
    bench.suite(cases(1))
    for name in ("a-suite-with-a-long-name", "another-suite-with-a-long-name"):
        bench.write(f"suites/bot/{name}.jsonl", "")
    await run(lab)
    async with using(lab) as user:
        await user.sees("smoke: 100% (21-100), 1/1; 2 more", "f  message template, 1 example")
        assert [user.screen().count(text) for text in ("local:small", "Schema  intent", " Test suites  ")] == [5, 5, 6]
