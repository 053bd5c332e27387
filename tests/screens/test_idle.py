"""The screens read only when something has changed, and show what others change."""

import pytest
from sqlalchemy import event

from rubylab_tui.core.lab.lab import open_lab
from rubylab_tui.core.store import changes
from rubylab_tui.core.store.sqlite import RunLock
from tests.support.bench import case, cases, run, until
from tests.support.driver import using

CHECK = "PRAGMA data_version"


@pytest.fixture
def statements(lab, monkeypatch):
    """The SQL that the lab sends. The checks for changes come quickly, so that waiting for a few takes little time."""
    for module in ("app", "screens.reloading"):
        monkeypatch.setattr(f"rubylab_tui.{module}.WATCH_SECONDS", 0.03)
    sent = []
    event.listen(lab._store._engine, "before_cursor_execute", lambda _, __, text, *rest: sent.append(text))
    return sent


async def goes_quiet(statements):
    await until(lambda: statements[-8:] == [CHECK] * 8, 20)


async def test_only_the_top_screen_reads_and_only_after_a_change(bench, lab, statements):
    bench.suite(cases(2))
    await run(lab)
    async with using(lab) as user, open_lab(bench.root) as other:
        await user.open_suite()
        await user.burst("enter", then="2 passed")
        await goes_quiet(statements)

        statements.clear()
        await other.history.set_note(1, "elsewhere")
        bench.suite([*cases(2), case("added")])
        await user.sees("elsewhere")
        await goes_quiet(statements)
        # Every covered screen here lists runs.
        assert not [text for text in statements if "ORDER BY runs.id DESC" in text]

        await user.burst("escape", then=("elsewhere", "Cases (3)"))
        bench.suite(cases(4))
        await user.sees("Cases (4)")

        # A process that dies changes nothing in the store.
        lock = RunLock(bench.workspace.private, 1)
        lock.acquire()
        await other._store.write(changes.update_run, 1, status="running")
        await user.sees("1 running", "» running")
        lock.release()
        await user.sees("interrupted")
        await user.misses("1 running")
        statements.clear()
        await goes_quiet(statements)


async def test_a_prompt_outside_the_usual_folders_is_watched(bench, lab):
    bench.write("src/prompt.txt", "First")
    bench.write("agents/bot.toml", bench.read("agents/bot.toml").replace("bot.md", "../src/prompt.txt"))
    watch = lab.watch()
    async with watch.reading():
        await lab.catalog.agents()
    bench.write("src/other.txt", "Unrelated")
    assert not await watch.has_changed()
    bench.write("src/prompt.txt", "Second")
    assert await watch.has_changed()
