"""Freeing disk space from the screens."""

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
