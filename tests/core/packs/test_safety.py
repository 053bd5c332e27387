"""No secret leaves in a pack, and nothing that arrives in one is run."""

import sys

import pytest

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.run import RunOptions
from rubylab_tui.core.files.trees import read_tree
from rubylab_tui.core.lab.gates import GateRequest
from rubylab_tui.core.lab.imported_runs import ImportedOutputs
from rubylab_tui.core.plugins import Registry
from tests.core.packs.make_fixture import FIXTURES
from tests.support.bench import case, cases, run
from tests.support.judge import judged_bench, review
from tests.support.packs import content_of, edited, members_of, send, write_zip

SECRET = "plum-71-harbour-Zq9"


async def test_a_secret_that_was_learnt_after_the_run_is_hidden_everywhere(bench, lab, other, tmp_path):
    bench.write("suites/bot/repo/settings.txt", f"before {SECRET} after")
    (bench.root / "suites/bot/repo/inside").symlink_to("settings.txt")
    (bench.root / "suites/bot/repo/outside").symlink_to("../smoke.jsonl")
    bench.python_agent("def answer(message): return {'intent': message}")
    bench.write("agents/bot.md", f"The prompt has {SECRET}")
    bench.suite([case("c0", message=f"yes {SECRET}") | {"files": "repo"}])
    await run(lab, note=f"Used {SECRET}", overrides={"description": SECRET})
    bench.write(".env", f"SHOP_API_KEY={SECRET}\n")
    packed = await lab.packs.pack(1, tmp_path / "pack")
    assert SECRET.encode() in bench.stored_bytes()
    assert SECRET.encode() not in content_of(tmp_path / "pack")
    assert "The link repo/outside was left out" in packed.notes[0]
    await other.packs.unpack(tmp_path / "pack")
    tree = read_tree((await other.history.result(1, 0)).case.tree, other.workspace.blobs)
    assert list(tree) == ["inside", "settings.txt"]
    assert other.workspace.blobs.read(tree["settings.txt"].content) == b"before [hidden] after"


async def test_an_address_in_a_pack_has_no_login_and_no_query(bench, lab, server, tmp_path):
    address = server.url.replace("://", "://robin:plumpass@") + "?tenant=acmeltd"
    bench.write("rubylab.toml", bench.read("rubylab.toml").replace(server.url, address))
    bench.suite(cases(1))
    await run(lab)
    bench.write(".env", f"BOT_CITY=Oslo\nBOT_ADDRESS={address.replace('?', '/chat?')}")
    bench.bare_agent('harness = "http"\nurl = "${BOT_ADDRESS}"')
    await run(lab)
    await run(lab, overrides={"url": f"{server.url}/bot?team=swordfish&q=${{BOT_CITY}}"})
    for run_id, path in ((1, "chat/completions"), (2, "chat"), (3, "bot")):
        await lab.packs.pack(run_id, tmp_path / f"pack{run_id}")
        content = content_of(tmp_path / f"pack{run_id}").decode()
        assert f'"POST {server.url}/{path}"' in content
        assert [word for word in ("robin", "plumpass", "acmeltd", "swordfish") if word in content] == []
    assert "/bot?team=[hidden]&q=${BOT_CITY}" in content


@pytest.fixture
async def hostile(other_bench, other, tmp_path, server):
    """An unpacked experiment whose first run has code, an address and plugins wherever it can. Returns a witness file."""
    witness = tmp_path / "ran"
    command = [sys.executable, "-c", f"open({str(witness)!r}, 'w')"]
    overrides = {
        "effort": "high",
        "params.temperature": 0.5,
        "setup": command,
        "model": "local:http://example.invalid",
        "params.tools": [{"type": "mcp", "server_url": server.url}],
        "tools.shop.url": server.url,
    }

    def arm(record):
        record["frozen_agent"] |= {"harness": "theirs", "traits": {}, "setup": command, "prompt": "Their prompt"}
        record["frozen_grading"] |= {"graders": {"theirs": {}}, "checks": []}
        gate = {"min_pass_rate": 1, "allow_drop": 0, "left_out": 0, "baseline_name": "x", "baseline": None}
        record |= {"overrides": overrides, "gate": gate}

    write_zip(tmp_path / "pack", edited(members_of(FIXTURES / "1/experiment.rubylab"), "runs/1/run.json", arm).items())
    judged_bench(other_bench, [review("r1", "a race", "a typo")])
    await other.packs.unpack(tmp_path / "pack")
    return witness


async def test_nothing_of_an_unpacked_run_is_run(other_bench, other, hostile, monkeypatch, tmp_path):
    loaded = []
    load = Registry.load
    monkeypatch.setattr(Registry, "load", lambda self, name: loaded.append(name) or load(self, name))
    unpacked = await other.history.run(1)
    outputs = ImportedOutputs(agent="bot", suite="smoke", path=other_bench.write("rival.jsonl", ""), beside=1)
    for refused in (
        other.resume(1, gate=GateRequest(min_pass_rate=0.5)),
        other.retries.plan_failed(unpacked),
        other.retries.plan_rest(unpacked),
        other.workbenches.open(unpacked),
        other.imported_runs.start(outputs),
        other.bench(["bot"], "smoke", {"effort": ["low", "high"]}, RunOptions(findings_from=1)),
    ):
        with pytest.raises(RubyLabError, match="nothing from a pack is ever run"):
            await refused
    await other.check_gate(1)
    await other.compare(2, 1)
    await other.compare(1, 2)
    await other.run_reports.read(unpacked)
    await other.insights.tables(1)
    for name in ("a.html", "a.jsonl", "a.xlsx"):
        await other.exports.write(1, tmp_path / name, as_experiment=name != "a.jsonl")
    assert not other_bench.server.requests

    regrade = await other.regrading.regrade(1)
    await other.control.wait_for_all()
    with pytest.raises(RubyLabError, match="nothing from a pack is ever run"):
        await other.retries.plan_rest(await other.history.run(regrade))
    assert {request.body["model"] for request in other_bench.server.requests} == {"judge"}

    adoption = await other.versions.adopt(1)
    agent = other.agents.load("bot")
    assert (agent.prompt, agent.effort, agent.params) == ("Their prompt", "high", {"temperature": 0.5})
    assert (agent.model, agent.setup, agent.tools) == ("local:small", (), {})
    assert len([note for note in adoption.notes if "came in a pack" in note]) == 4
    assert "theirs" not in loaded
    assert not hostile.exists()


async def test_a_regrade_uses_the_local_suites_code(bench, lab, other_bench, other):
    for each, verdict in ((bench, True), (other_bench, False)):
        each.write("suites/bot/grade.py", f"def check(output, case): return {verdict}")
        each.suite(cases(1), '[[checks]]\nfunction = "grade.py:check"')
    await run(lab)
    assert (await send(lab, 1, other)).runs[0].totals.passed == 1
    regrade = await other.regrading.regrade(1)
    await other.control.wait_for_all()
    assert (await other.history.run(regrade)).totals.failed == 1
