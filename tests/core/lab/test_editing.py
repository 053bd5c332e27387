from dataclasses import replace

import pytest

from rubylab_tui.core.domain.agent import Agent
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.suite import Case
from rubylab_tui.core.lab.editing import agents as agent_editing
from rubylab_tui.core.lab.editing.agents import AgentDraft, AgentFields
from rubylab_tui.core.lab.editing.providers import ProviderDraft
from rubylab_tui.core.lab.editing.suites import SuiteFiles
from rubylab_tui.core.running.access import load_access
from rubylab_tui.core.workspace.agents import load_agent
from rubylab_tui.core.workspace.settings import load_settings
from rubylab_tui.core.workspace.suites import load_suite
from tests.support.bench import cases, run


def test_saving_an_agent_keeps_its_comments_and_other_keys(bench):
    bench.write("agents/bot.toml", '# Ours\nmodel = "local:small"  # cheap\n\n[params]\nseed = 1\n')
    draft = AgentDraft.open(bench.workspace, "bot")
    draft.save(replace(draft.fields, model="local:large", timeout="30", prompt='Say "hi"\n'))
    agent = load_agent(bench.workspace, "bot")
    assert (agent.model, agent.timeout, agent.prompt, agent.params) == ("local:large", 30, 'Say "hi"\n', {"seed": 1})
    assert bench.read("agents/bot.toml").startswith('# Ours\nmodel = "local:large"  # cheap\n')
    assert bench.read("agents/bot.md") == "First prompt"


@pytest.mark.parametrize(
    "prompt", ["a\nb", "\nstarts blank", 'ends with a quote\n"', 'three """ quotes\n', "back\\slash\n"]
)
def test_an_inline_prompt_survives_saving(bench, prompt):
    bench.write("agents/bot.toml", 'model = "local:small"\nprompt = "old"\n')
    AgentDraft.open(bench.workspace, "bot").save_prompt(prompt)
    assert load_agent(bench.workspace, "bot").prompt == prompt


@pytest.mark.parametrize("line", ["make && ./bot", "bot|tee log", "bot 2>&1", "bot $HOME", 'bot "$(date)"'])
def test_a_command_that_needs_a_shell_is_refused_with_a_line_that_works(bench, line):
    new = AgentFields(name="new", harness="command", command=line)
    with pytest.raises(RubyLabError, match="no shell runs it") as refused:
        AgentDraft(bench.workspace).save(new)
    AgentDraft(bench.workspace).save(replace(new, command=refused.value.fix.partition("type: ")[2]))
    assert load_agent(bench.workspace, "new").traits.command == ("sh", "-c", line)


def test_a_command_keeps_its_placeholders_and_quoted_operators(bench):
    AgentDraft(bench.workspace).save(AgentFields(name="new", harness="command", command="bot {{model}} 'a|b'"))
    assert load_agent(bench.workspace, "new").traits.command == ("bot", "{{model}}", "a|b")


def test_a_change_made_meanwhile_in_an_editor_is_never_overwritten(bench):
    draft = AgentDraft.open(bench.workspace, "bot")
    bench.write("agents/bot.md", "From the editor")
    with pytest.raises(RubyLabError, match=r"agents/bot.md: this file changed"):
        draft.save(replace(draft.fields, prompt="From the form", description="New"))
    assert (bench.read("agents/bot.md"), load_agent(bench.workspace, "bot").description) == ("From the editor", "")


@pytest.mark.parametrize("name", ["", "../out", ".hidden", "a/b", "bot"])
def test_a_new_agent_needs_a_free_and_plain_name(bench, name):
    before = sorted(bench.root.parent.rglob("*"))
    with pytest.raises(RubyLabError, match="name"):
        AgentDraft(bench.workspace).save(AgentFields(name=name, model="local:small", prompt="Hi"))
    assert sorted(bench.root.parent.rglob("*")) == before


def test_a_clone_has_its_own_prompt(bench):
    bench.suite(cases(1))
    agent_editing.clone_agent(bench.workspace, "bot", "twin")
    AgentDraft.open(bench.workspace, "twin").save_prompt("Changed")
    assert load_agent(bench.workspace, "bot").prompt == "First prompt"
    assert bench.lines(agent="twin") == bench.lines()


async def test_renaming_keeps_the_history(bench, lab):
    bench.suite(cases(1))
    await run(lab)
    await lab.catalog.rename_suite("bot", "smoke", "daily")
    await lab.catalog.rename_agent("bot", "router")
    (entry,) = await lab.catalog.agents()
    assert (entry.name, entry.latest["daily"].id) == ("router", 1)


def test_deletions_can_be_undone(bench):
    bench.suite(cases(4), 'mode = "exact"')
    files, before = SuiteFiles(bench.workspace, "bot", "smoke"), load_suite(bench.workspace, "bot", "smoke")
    undos = [files.delete_cases({"c0", "c2"})]
    assert [line["id"] for line in bench.lines()] == ["c1", "c3"]
    undos += [files.delete(), agent_editing.delete_agent(bench.workspace, "bot")]
    assert not (bench.root / "agents/bot.toml").exists()
    for undo in reversed(undos):
        undo.apply()
    assert load_suite(bench.workspace, "bot", "smoke") == before


def test_cases_without_ids_keep_theirs_through_edits(bench):
    bench.suite([{"input": "same"}, {"input": "same"}, {"input": "other\u2028line"}])
    first, second, third = load_suite(bench.workspace, "bot", "smoke").cases
    assert second.id == f"{first.id}-2"
    files = SuiteFiles(bench.workspace, "bot", "smoke")
    files.delete_cases({first.id})
    files.save_case(replace(third, input="edited"), replacing=third)
    assert load_suite(bench.workspace, "bot", "smoke").cases == (second, Case(id=third.id, input="edited"))


def test_a_saved_key_is_private_and_stays_with_its_address(bench, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-the-real-one")
    ProviderDraft(bench.workspace, "openai", bench.server.url, "sk-for-the-proxy").save()
    assert (bench.root / ".env").stat().st_mode & 0o777 == 0o600
    assert "sk-for" not in bench.read("rubylab.toml")
    assert load_settings(bench.workspace).providers["openai"].api_key_env == "RUBYLAB_OPENAI_KEY"
    assert ProviderDraft(bench.workspace, "openai", bench.server.url, "").provider().key == "sk-for-the-proxy"
    assert ProviderDraft(bench.workspace, "openai", "http://127.0.0.1:9/v1", "").provider().key is None


async def test_a_new_suite_does_not_inherit_the_runs_of_a_deleted_one(bench, lab):
    bench.suite(cases(1))
    await run(lab)
    undo = await lab.catalog.delete_suite("bot", "smoke")
    SuiteFiles(bench.workspace, "bot", "smoke").create()
    assert await lab.history.runs("bot", "smoke") == []
    assert len(await lab.history.runs()) == 1
    await lab.catalog.rename_suite("bot", "smoke", "other")
    await undo.apply()
    assert {entry.name: len(entry.trend) for entry in await lab.catalog.suites("bot")} == {"other": 0, "smoke": 1}


def test_a_self_hosted_server_from_the_form_gets_one_call_at_a_time(bench):
    def concurrency(provider, address=None, own=None):
        if address:
            ProviderDraft(bench.workspace, provider, address, "").save()
        return load_access(bench.workspace, Agent(name="bot", model=f"{provider}:m", concurrency=own)).concurrency_on()

    # These addresses are only written to the file, and never called.
    for number, host in enumerate(["localhost:1234", "127.0.0.1:8080", "[::1]:8080", "192.168.1.20", "studio.local"]):
        assert concurrency(f"mine{number}", f"http://{host}/v1") == 1
    assert concurrency("mine0", own=4) == 4
    assert concurrency("mine0", "https://llm.example/v1") == 16
    assert concurrency("vllm", "http://localhost:9000/v1") == 16
    assert concurrency("local", bench.server.url) == 16
    bench.settings("concurrency = 32")
    assert concurrency("local", "http://localhost:9000/v1") == 32
    assert load_access(bench.workspace, Agent(name="bot", model="vllm:m"), ["local:judge"]).concurrency_on() == 16
