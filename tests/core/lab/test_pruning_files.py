"""Which files pruning deletes, and that the store's file shrinks by what it reports."""

import asyncio
import itertools
import os
import random
import shutil
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest

from rubylab_tui.core.domain.pruning import Part
from rubylab_tui.core.files.leases import Lease
from rubylab_tui.core.lab.gates import GateRequest
from rubylab_tui.core.lab.pruning import unused_blobs
from rubylab_tui.core.lab.pruning.leftovers import size_of
from rubylab_tui.core.running.executors.cluster.worker_cache import cache_folder, cached_blobs
from tests.support.bench import case, cases, finish, finished, run, start
from tests.support.environments import ON_SHOP, sqlite_file, take
from tests.support.packs import PNG
from tests.support.server import completion


def make_old(*paths):
    """Dates files back to before the lab was opened."""
    for path in paths:
        os.utime(path, (1e9, 1e9))


def noise(size):
    return random.Random(size).randbytes(size // 2).hex()


async def run_with_long_traces(bench, lab):
    bench.suite(cases(8))
    numbers = iter(range(40_000, 50_000, 2))
    bench.server.reply = lambda request: completion('{"intent": "yes"}', reasoning_content=noise(next(numbers)))
    await run(lab)


def as_an_earlier_release_made_it(bench):
    with closing(sqlite3.connect(bench.workspace.private / "store.sqlite")) as connection:
        connection.executescript("PRAGMA auto_vacuum = NONE; VACUUM")


@pytest.mark.parametrize("is_older", [False, True])
async def test_the_folder_shrinks_by_what_two_prunes_at_once_report(bench, lab, is_older):
    await run_with_long_traces(bench, lab)
    if is_older:
        as_an_earlier_release_made_it(bench)
    before = size_of(bench.workspace.private)
    preview = await lab.pruning.preview(0)
    assert size_of(bench.workspace.private) == before == preview.size
    first, second = await asyncio.gather(lab.pruning.prune(0), lab.pruning.prune(0))
    assert (first.total, second.total) == (before - size_of(bench.workspace.private), 0)
    assert first.total == pytest.approx(preview.total, rel=0.2)
    assert (bench.workspace.private / "store.sqlite").stat().st_size < 150_000


@pytest.mark.parametrize(("length", "is_judged"), [(300, False), (1800, False), (5000, False), (900, True)])
async def test_the_preview_counts_the_pages_that_the_traces_take(bench, lab, length, is_judged):
    bench.suite(cases(1))
    await run(lab)
    await run(lab)
    with closing(sqlite3.connect(bench.workspace.private / "store.sqlite")) as connection:
        store = "INSERT OR REPLACE INTO attempts VALUES (?, ?, 1, ?, ?, 0)"
        for run_id, position in itertools.product((1, 2), range(10, 1000)):
            connection.execute(store, (run_id, position, "o" * 300, "t" * length))
            if is_judged:
                # The verdict of an earlier trial takes the place of its answer.
                connection.execute(store, (run_id, position - 8, "o" * 500, "t" * (length + 300)))
        connection.execute("UPDATE runs SET status = 'cancelled' WHERE id = 2")
        connection.commit()
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    preview = await lab.pruning.preview(0)
    assert preview.total == pytest.approx((await lab.pruning.prune(0)).total, rel=0.03)


async def test_an_older_store_is_rewritten_only_with_no_live_run_and_with_room(bench, lab, server, monkeypatch):
    await run_with_long_traces(bench, lab)
    as_an_earlier_release_made_it(bench)
    bench.suite(cases(2))
    server.reply = lambda request: completion('{"intent": "yes"}')
    server.hold(lambda request: request.message == "yes c1")
    live = await start(lab)
    await finished(lab, live, 1)
    assert "when no run is live" in (await lab.pruning.prune(0)).notes[0]
    server.released.set()
    await finish(lab, live)
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1000))
        assert "is free, on its disk" in (await lab.pruning.prune(0)).notes[0]
    assert (await lab.pruning.prune(0)).freed[Part.STORE] > 100_000


async def test_every_blob_that_a_run_needs_is_kept_however_it_is_named(bench, lab, tmp_path, monkeypatch):
    take(bench, sqlite_file(tmp_path))
    bench.python_agent("def answer(message): return {'intent': 'yes', 'long': message * 2}")
    bench.write("suites/bot/given/word.txt", "in a tree")
    bench.suite([case("large", message=noise(140_000)) | {"files": "given"}], ON_SHOP)
    await run(lab)
    await lab.exports.write(1, baseline := tmp_path / "baseline.jsonl")
    await finish(lab, (await lab.start("bot", "smoke", gate=GateRequest(baseline=baseline))).run_id)
    bench.agent()
    bench.write("suites/bot/scan.png", PNG)
    bench.suite([case("scan") | {"attachments": ["scan.png"]}], "")
    await run(lab)
    # Only the runs now say which data the slice had.
    shutil.rmtree(bench.root / "environments" / "shop")
    blobs = bench.workspace.blobs
    needed = set(blobs.listing())
    blobs.add(b"nothing names this")
    with closing(sqlite3.connect(bench.workspace.private / "store.sqlite")) as connection, connection:
        connection.execute("INSERT INTO documents VALUES ('unused', '', '{}')")
    make_old(*map(blobs.path, blobs.listing()))
    # A hash then lies across two pieces of its file.
    monkeypatch.setattr(unused_blobs, "_PIECE_BYTES", 100)
    assert (await lab.pruning.prune(0)).freed[Part.FILES] == len(b"nothing names this")
    assert set(blobs.listing()) == needed
    assert len(needed) > 8
    assert (await lab.history.results(1))[0].answer.output["long"] == noise(140_000) * 2
    with closing(sqlite3.connect(bench.workspace.private / "store.sqlite")) as connection:
        assert not connection.execute("SELECT 1 FROM documents WHERE hash = 'unused'").fetchall()


async def test_a_blob_that_is_written_or_used_again_before_its_commit_survives(bench, lab, monkeypatch):
    blobs = bench.workspace.blobs
    again, late, unused = (blobs.add(content) for content in (b"again", b"late", b"unused"))
    make_old(*map(blobs.path, (again, late, unused)))
    blobs.add(b"again")
    new = blobs.add(b"new")
    find = unused_blobs._unreached

    def find_then_use(*arguments):
        found = find(*arguments)
        blobs.add(b"late")
        return found

    monkeypatch.setattr(unused_blobs, "_unreached", find_then_use)
    await lab.pruning.prune(0)
    assert set(blobs.listing()) == {again, late, new}


async def test_old_trash_backups_and_scratch_folders_go_and_the_users_own_files_stay(bench, lab):
    old = ["trash/old/suites/a.jsonl", "store.0002.backup.sqlite", "slicing-x/orders.parquet"]
    own = ["people.key", "drafts/a.json", "filters/a.sql", "rewriter.txt", "blobs/notes.txt"]
    for name in (*old, *own):
        bench.write(f".rubylab/{name}", "12345")
    outside = bench.write("kept/file.txt", "behind a link")
    private = bench.workspace.private
    (private / "slicing-x" / "link").symlink_to(outside.parent)
    make_old(*private.rglob("*.*"), private / "trash/old", private / "slicing-x")
    # The lab's own lease is not old.
    for path in private.glob("locks/*"):
        os.utime(path, (2e9, 2e9))
    recent = bench.write(".rubylab/trash/recent/a.jsonl", "12345")
    crashed = bench.write(".rubylab/locks/1-crashed.lease", "")
    make_old(crashed)
    freed = (await lab.pruning.prune(1)).freed
    assert (freed[Part.TRASH], freed[Part.BACKUPS], freed[Part.LEFTOVERS]) == (5, 5, 5 + len(str(outside.parent)))
    assert [name for name in (*old, *own) if (private / name).exists()] == own
    assert (recent.exists(), outside.exists(), crashed.exists()) == (True, True, False)


async def test_a_workers_cache_keeps_what_an_open_run_has_used(lab):
    blobs = cached_blobs()
    used, unused = blobs.add(b"used"), blobs.add(b"unused")
    make_old(blobs.path(used), blobs.path(unused))
    with closing(Lease(cache_folder()).take()):
        assert blobs.has(used)
        assert (await lab.pruning.prune(0)).freed[Part.WORKER_CACHES] == len(b"unused")
    assert set(blobs.listing()) == {used}
