"""Freeing disk space from the screens."""

import asyncio

from rubylab_tui.core.lab.pruning import service
from tests.support.bench import cases, run
from tests.support.driver import using


async def test_the_screen_shows_what_it_would_free_and_prunes_after_asking(bench, lab):
    bench.suite(cases(2))
    await run(lab)
    async with using(lab) as user:
        assert any("Free disk space" in each.title for each in user.app.get_system_commands(user.app.screen))
        await user.burst("U", "p", then=("The .rubylab folder holds", "Older than 30 days"))
        assert "The traces of" not in user.screen()
        await user.burst("d", "0", "enter", then=("would free about", "The traces of run 1"))
        await user.burst("p", then="Prune what is older than 0 days?")
        assert (await lab.history.run(1)).pruned_at is None
        await user.burst("right", "enter", then="Freed")
    assert (await lab.history.run(1)).pruned_at


async def test_after_a_cancel_the_screen_says_what_was_pruned(bench, lab, monkeypatch):
    bench.suite(cases(1))
    await run(lab)
    is_at_its_end = asyncio.Event()

    async def shrink_for_ever(_):
        is_at_its_end.set()
        await asyncio.Event().wait()

    monkeypatch.setattr(service, "shrink", shrink_for_ever)
    async with using(lab) as user:
        await user.burst("U", "p", then="The .rubylab folder holds")
        await user.burst("d", "0", "enter", "p", then="Prune what is older than 0 days?")
        await user.burst("right", "enter", then="Pruning…")
        await is_at_its_end.wait()
        await user.press("escape", then=("Pruning stopped after it had freed", "The traces of run 1"))
