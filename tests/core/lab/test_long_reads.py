"""Comparisons, insights and exports read a run a page at a time, and only as much of it as they need."""

import asyncio
import json
import sqlite3
import threading
import zipfile
from contextlib import closing

import pytest

from rubylab_tui.core.domain.progress import listening_to_progress
from rubylab_tui.core.domain.values import to_json
from rubylab_tui.core.lab import paged_results
from rubylab_tui.core.reports.json.comparing import comparison_json
from rubylab_tui.core.reports.json.insights import insights_json
from tests.support.bench import case, cases, run
from tests.support.scripted import script
from tests.support.server import completion


@pytest.fixture
def pages(monkeypatch):
    """The run and the positions of each page that is read."""
    seen = []
    read_page = paged_results.read_page

    def noting(transaction, run_id, positions, **options):
        page = read_page(transaction, run_id, positions, **options)
        seen.append((run_id, [result.position for result in page.results]))
        return page

    monkeypatch.setattr(paged_results, "read_page", noting)
    return seen


async def test_a_comparison_with_repeats_reads_only_the_cases_that_moved_or_were_edited(bench, lab, pages):
    bench.suite(cases(6))
    await run(lab, repeat=2)
    # A new first case moves every other one.
    bench.suite([case("c9"), *cases(4), case("c4", "no"), case("c5")])
    script(bench, wrong=[2])
    await run(lab, repeat=2)
    found = comparison_json(await lab.compare(1, 2))
    assert (found["regressed"], found["added"], found["paired"], found["regraded"]) == (["c2"], ["c9"], 6, 2)
    assert pages == [(1, [4, 5, 8, 9]), (2, [6, 7, 10, 11])]


async def test_large_results_are_read_a_few_at_a_time_in_the_order_asked_for(bench, lab, pages):
    bench.suite([case(f"c{number}", message=f"yes {number} {'word ' * 150_000}") for number in range(5)])
    _, whole = await run(lab)
    order = [4, 0, 3, 1, 2]
    paged = list((await lab.history.open(1)).results.at(order))
    assert [(each.case.input, each.verdict) for each in paged] == [
        (whole[index].case.input, whole[index].verdict) for index in order
    ]
    assert max(len(positions) for _, positions in pages) <= 3


async def test_a_page_has_every_value_that_the_store_can_hold(bench, lab):
    bench.suite(cases(2))
    await run(lab)
    outputs = [[2**80, float("nan"), 0.1 + 0.2, -0.0, 1e-320], "\ud83d alone"]
    with closing(sqlite3.connect(bench.workspace.private / "store.sqlite")) as store, store:
        rows = [(to_json({"output": output}), position) for position, output in enumerate(outputs)]
        store.executemany("UPDATE attempts SET outcome = ? WHERE position = ?", rows)
    read = [result.answer.output for result in (await lab.history.open(1)).results]
    assert json.dumps(read) == json.dumps(outputs)


async def test_insights_and_comparisons_hide_a_secret_that_became_known_later(bench, lab, server):
    key = "Zq81xKp04mWv7Tn3"
    bench.agent(schema={"type": "object", "properties": {"intent": {"enum": ["yes", "no"]}}})
    bench.suite([case(f"id-{key}")])
    await run(lab)
    server.reply = lambda request: completion({"intent": key})
    await run(lab)

    async def shown():
        return to_json([insights_json(*await lab.insights.of(2)), comparison_json(await lab.compare(1, 2))])

    assert f'"actual": "{key}"' in await shown()
    bench.write(".env", f"SERVICE_API_KEY={key}")
    assert key not in await shown()


@pytest.mark.parametrize("place", ["input", "output"])
async def test_every_export_hides_a_secret_that_became_known_later(bench, lab, server, place):
    key = "Zq81xKp04mWv7Tn3"
    bench.suite([case("c0", message=f"use {key}" if place == "input" else "hello")])
    server.reply = lambda request: completion({"intent": key if place == "output" else "no"})
    await run(lab)
    formats = {"csv", "html", "jsonl", "md", "xlsx", "xml"}

    async def formats_with_the_key(name):
        found = set()
        for extension in formats:
            path = bench.workspace.root / f"{name}.{extension}"
            await lab.exports.write(1, path)
            is_zip = extension == "xlsx"
            if key.encode() in (
                zipfile.ZipFile(path).read("xl/worksheets/sheet1.xml") if is_zip else path.read_bytes()
            ):
                found.add(extension)
        return found

    assert await formats_with_the_key("before") == formats
    bench.write(".env", f"SERVICE_API_KEY={key}")
    assert await formats_with_the_key("after") == set()


async def test_a_cancelled_export_stops_and_leaves_the_old_file(bench, lab):
    bench.suite(cases(2))
    await run(lab)
    target = bench.write("out/run.csv", "mine")
    loop, under_way, cancelled = asyncio.get_running_loop(), asyncio.Event(), threading.Event()

    def wait_for_the_cancel(done, total):
        loop.call_soon_threadsafe(under_way.set)
        assert cancelled.wait(30)

    with listening_to_progress(wait_for_the_cancel):
        export = asyncio.create_task(lab.exports.write(1, target))
    await under_way.wait()
    export.cancel()
    # The task learns of the cancel in the loop's next turn, before this callback runs.
    loop.call_soon(cancelled.set)
    with pytest.raises(asyncio.CancelledError):
        await export
    assert (list(target.parent.iterdir()), target.read_text()) == ([target], "mine")
