"""Each screen at 80x24. After a change, run with --snapshot-update and look at the pictures."""

import asyncio
import sqlite3
from contextlib import closing

import pytest

from rubylab_tui.app import RubyLabApp
from rubylab_tui.core.domain.run import RunOptions
from rubylab_tui.core.lab.lab import open_lab
from rubylab_tui.core.store.ownership import RunLock
from rubylab_tui.demo import create_demo
from tests.support.bench import finish, until
from tests.support.driver import User

SUITE = [("enter", "Latest pass rate"), ("enter", "Cases (60)")]
RUN = [*SUITE, ("enter", "Input  Someone else")]
SCREENS = {
    "agents": [],
    "help": [("?", "Help")],
    "palette": [("ctrl+p", "Add an agent")],
    "agent_form": [("down", ""), ("e", "Provider")],
    "new_agent": [("a", "Provider")],
    "draft_schema": [("a", "Provider"), ("f3", "From a table")],
    "settings": [("P", "rubylab.toml")],
    "try_message": [("t", "Output")],
    "error": [("down", ""), ("enter", "Latest pass rate"), ("r", "OPENAI_API_KEY")],
    "suites": SUITE[:1],
    "suite_form": [*SUITE[:1], ("e", "Grading")],
    "suite": SUITE,
    "case_form": [*SUITE, ("tab", ""), ("down", ""), ("e", "Expected output")],
    "run_form": [*SUITE, ("o", "Overrides")],
    "import": [*SUITE, ("i", "support.csv")],
    "run": RUN,
    "run_one_column": [*RUN, ("f", "failed and errors"), ("v", "- Expected")],
    "run_prompt": [*RUN, ("p", "The run's prompt")],
    "prompt_form": [*RUN, ("e", "─ Prompt")],
    "note": [*RUN, ("m", "A note")],
    "trace": [*RUN, ("T", "Returned")],
}


def change_store(workspace, script):
    with closing(sqlite3.connect(workspace.private / "store.sqlite")) as connection:
        connection.executescript(script)


@pytest.fixture
def demo(tmp_path):
    """The demo after one real run, with the times that differ from run to run made constant."""
    workspace, _ = create_demo(tmp_path / "demo")

    async def run_it():
        async with open_lab(workspace) as lab:
            plan = await lab.control.plan("offline", "support", RunOptions(concurrency=1, note="first try"))
            await finish(lab, await lab.control.start(plan))

    asyncio.run(run_it())
    change_store(
        workspace,
        """UPDATE runs SET wall_seconds = 4.1, created_at = 1790000000;
        UPDATE trials SET seconds = 0.8 + position % 7 * 0.1;
        UPDATE calls SET at = 1790000000;
        UPDATE attempts SET trace = json_set(trace, '$[0][1]', 0, '$[1][1]', 1.2)""",
    )
    return workspace


def matches(snap_compare, workspace, steps):
    async def walk(pilot):
        user = User(pilot)
        await until(lambda: getattr(pilot.app.screen, "loaded", False))
        await pilot.app.show_activity()
        for key, text in steps:
            await user.press(key, then=text)
        for field in pilot.app.screen.query("Input"):
            field.cursor_blink = False
        await pilot.pause()

    # The snapshot tool starts an event loop of its own, so the lab is opened and closed around it.
    with closing(asyncio.new_event_loop()) as loop:
        opening = open_lab(workspace)
        lab = loop.run_until_complete(opening.__aenter__())
        try:
            return snap_compare(RubyLabApp(lab), run_before=walk, terminal_size=(80, 24))
        finally:
            loop.run_until_complete(opening.__aexit__(None, None, None))


@pytest.mark.parametrize("name", SCREENS)
def test_screen(snap_compare, demo, name):
    assert matches(snap_compare, demo, SCREENS[name])


def test_live_run(snap_compare, demo):
    change_store(
        demo,
        """UPDATE runs SET status = 'running';
        UPDATE trials SET status = 'queued', seconds = NULL, score = NULL, summary = NULL WHERE position > 40;
        UPDATE trials SET status = 'running', seconds = NULL, score = NULL WHERE position IN (3, 4)""",
    )
    owner = RunLock(demo.private, 1)
    owner.acquire()
    try:
        assert matches(snap_compare, demo, [*SUITE, ("enter", "Input  My parcel"), ("n", "Input  Someone else")])
    finally:
        owner.release()


def test_broken_and_schemaless_agents(snap_compare, demo):
    (demo.root / "agents/notes.toml").write_text('model = "ollama:llama3"\n')
    (demo.root / "agents/offline.toml").write_text('harness = "python"\nfuncton = "offline.py:answer"\n')
    assert matches(snap_compare, demo, [])


def test_empty_workspace(snap_compare, bench):
    (bench.root / "agents/bot.toml").unlink()
    assert matches(snap_compare, bench.workspace, [])
