"""A list of runs, or the usage, that builds on an earlier one is the same as one that is read afresh."""

from sqlalchemy import insert

from rubylab_tui.core.lab.lab import open_lab
from rubylab_tui.core.store.tables import calls
from tests.support.bench import cases, finish, finished, run, start


def figures(runs):
    return [(each.id, each.status, each.options, each.totals, each.spend, each.cost_per_trial) for each in runs]


async def test_only_the_runs_that_changed_are_read_again(bench, lab, server):
    bench.suite(cases(2))
    await run(lab)
    await run(lab)
    await finish(lab, await lab.regrading.regrade(1))
    regrade, second, first = await lab.history.runs()
    async with open_lab(bench.root) as other:
        late_call = insert(calls).values(run_id=1, role="agent", model="local:small", cost_usd=1, abandoned=False, at=0)
        await other._store.write(lambda transaction: transaction.sql.execute(late_call))
        listed = await lab.history.runs()
        assert listed[1] is second
        assert listed[2].spend.calls == first.spend.calls + 1
        assert listed[0].cost_per_trial > regrade.cost_per_trial

        server.hold(lambda request: "c1" in request.message)
        await other.history.set_hidden(3, True)
        live = await start(other)
        await finished(other, live, 1)
        assert [each.id for each in await lab.history.runs()] == [4, 2, 1]
        usage = await lab.history.usage()
        await other._store.write(lambda transaction: transaction.sql.execute(late_call.values(run_id=live)))
        assert usage != await lab.history.usage() == await other.history.usage()

        server.released.set()
        await finish(other, live)
    listed = await lab.history.runs()
    assert listed[1] is second
    async with open_lab(bench.root) as fresh:
        assert figures(listed) == figures(await fresh.history.runs())
