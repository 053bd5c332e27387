"""Slow work shows in the footer and can be cancelled, and a long list is sorted in the background."""

import asyncio

from rubylab_tui.core.domain.progress import report_progress
from tests.support.bench import case, until
from tests.support.driver import using


async def test_esc_cancels_slow_work_and_drops_the_keys_typed_meanwhile(bench, lab, monkeypatch):
    plan = lab.control.plan
    may_go_on = asyncio.Event()

    async def slow_plan(*arguments):
        report_progress(1, 2)
        await may_go_on.wait()
        return await plan(*arguments)

    monkeypatch.setattr(lab.control, "plan", slow_plan)
    bench.suite([case("a")])
    async with using(lab) as user:
        await user.open_suite()
        await user.pilot.press("r", "D")
        await user.sees("Planning the run…", "esc Cancel")
        await user.press("escape", then=("Cancelled.", "? Help", "Cases (1)"))
        may_go_on.set()
        await user.burst("r", then="1 passed")
    assert (len(await lab.history.runs()), len(bench.lines())) == (1, 1)


async def test_a_long_list_stays_sorted_when_it_changes(bench, lab, monkeypatch):
    monkeypatch.setattr("rubylab_tui.widgets.row_order._SHORT", 2)
    monkeypatch.setattr("rubylab_tui.widgets.row_order._PIECE", 2)
    bench.suite([case(name) for name in "ebdfc"])
    async with using(lab) as user:
        await user.open_suite()
        rows = user.app.screen.rows
        await user.burst("s", then="by input")
        assert [each.id for each in rows.shown] == list("bcdef")
        bench.suite([case(name) for name in "ebafc"])
        await until(lambda: [each.id for each in rows.shown] == list("abcef"))
        assert rows.current.id == "b"
