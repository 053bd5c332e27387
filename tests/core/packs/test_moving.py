"""A run arrives whole, refers to no unrelated run, and stays out of the colleague's own figures."""

import json
import shutil

import pytest

from rubylab_tui.core.domain.checks import Mark
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.run import RunOptions
from rubylab_tui.core.lab.gates import GateRequest
from rubylab_tui.core.lab.packs.archive import FORMAT, MANIFEST
from rubylab_tui.core.reports.text import run_remarks
from tests.core.packs.make_fixture import FIXTURES, retry_of_the_whole_suite
from tests.core.running.test_validators import on_findings, reviewer
from tests.core.store.test_versions import holds
from tests.support.bench import cases, finish, run
from tests.support.judge import judged_bench, review
from tests.support.packs import PNG, edited, members_of, send, whole_json, write_zip
from tests.support.scripted import gated, script
from tests.support.server import Server, fault


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
async def test_a_pack_of_every_format_unpacks_whole(lab, number):
    folder = FIXTURES / str(number)
    assert (await lab.packs.unpack(folder / "experiment.rubylab")).experiment == 1
    await lab.packs.unpack(folder / "retry.rubylab")
    for wanted in json.loads((folder / "runs.json").read_text()):
        assert holds(await whole_json(lab, wanted["id"]), wanted)
    [attachment] = (await lab.history.result(1, 1)).case.attached
    assert lab.workspace.blobs.read(attachment.hash) == PNG
    assert (await lab.reviews.reviewed(await lab.history.run(1))).overturned == 1


async def test_a_run_arrives_as_it_was_and_stays_out_of_the_own_figures(bench, lab, other_bench, other):
    for each in (bench, other_bench):
        each.suite(cases(3))
    other_bench.write("agents/bot.md", "The colleague's prompt")
    script(bench, wrong=[0])
    await run(other)
    other_bench.write("agents/bot.md", "First prompt")
    before = await other.history.usage(), await other.history.activity()
    script(bench, erring=[2])
    await run(lab, repeat=2, note="Look at c2")

    [arrived] = (await send(lab, 1, other)).runs
    origin = {"workspace": "workspace", "file": "sent.rubylab", "run": 1, "prompt_version": 1, "regraded_here": False}
    changed = {"id": 2, "prompt_version": None, "unpacked": origin}
    assert await whole_json(other, 2) == await whole_json(lab, 1) | changed
    assert arrived.credits == pytest.approx(4.8)
    assert (await other.history.usage(), await other.history.activity()) == before
    regrade = await other.history.run(await other.regrading.regrade(2))
    assert (regrade.answers_of, regrade.cost_per_trial) == (2, arrived.cost_per_trial)

    assert [each.id for each in await other.insights.trend("bot", "smoke")] == [1]
    assert (await other.gates.make(GateRequest(baseline="last"), "bot", "smoke", {})).baseline.run_id == 1
    [plan] = await other.with_stored_answers([await other.control.plan("bot", "smoke", RunOptions(reuse=True))])
    assert not plan.reused
    assert (await other.control.estimate(plan)).past_trials == 3
    assert (await run(other))[0].prompt_version == 2
    assert await other.comparing.natural_baseline(await other.history.run(4)) == 1
    assert [case.after.case_id for case in (await other.compare(1, 2)).fixed] == ["c0"]


async def test_unpacking_again_adds_nothing(bench, lab, other, tmp_path):
    bench.suite(cases(2))
    await lab.bench(["bot"], "smoke", {"effort": ["low", "high", None]})
    await lab.control.wait_for_all()
    assert (await send(lab, 1, other)).experiment is None
    whole = await send(lab, 1, other, as_experiment=True)
    assert (whole.added, [each.experiment for each in whole.runs]) == ([2, 3], [1, 1, 1])
    await lab.history.set_note(2, "Changed since")
    await lab.catalog.rename_agent("bot", "renamed")
    again = [
        await other.packs.unpack(shutil.copy(tmp_path / "sent.rubylab", tmp_path / "no extension")),
        await send(lab, 2, other),
        await send(lab, 1, lab, as_experiment=True),
        await send(other, 1, lab, as_experiment=True),
    ]
    assert [(each.added, each.updated) for each in again] == [([], [])] * 4
    assert len(await lab.history.runs()) == len(await other.history.runs()) == 3
    assert not await lab.history.unpacked_runs()


async def test_references_lead_to_the_same_runs_or_to_none(bench, lab, other_bench, other):
    other_bench.suite(cases(3), "[[checks]]\nmax_credits = 1")
    for _ in range(3):
        await run(other, limit=1)
    rest = await retry_of_the_whole_suite(bench, lab)
    regrade = await lab.regrading.regrade(1)

    [alone] = (await send(lab, rest, other)).runs
    assert (alone.options.retry_of, alone.whole.parts.runs, alone.whole.totals.passed) == (None, (4,), 3)
    assert run_remarks.remarks(alone) == ["unpacked from workspace", "retry of their run 2", "whole suite"]
    assert [each.reused_from for each in (await other.history.open_widest(4)).results] == [None, 0, None]

    [regraded] = (await send(lab, regrade, other)).runs
    assert (regraded.answers_of, regraded.cost_per_trial) == (None, pytest.approx(0.0012))
    # Each answer cost 1.2 credits in a run that did not come along, and must not pass as free.
    for unpacked in (alone, regraded):
        again = await other.history.run(await other.regrading.regrade(unpacked.id))
        assert (again.totals.total, again.totals.failed) == (3, 3)

    [first] = (await send(lab, 1, other)).runs
    assert (await send(lab, 2, other)).runs[0].options.retry_of == first.id
    [returned] = (await send(other, await other.regrading.regrade(first.id), lab)).runs
    assert (returned.is_unpacked, returned.answers_of) == (True, 1)


async def test_a_gate_keeps_its_result_and_its_extra_trials(bench, lab, other_bench, other):
    bench.suite(cases(2))
    await run(lab)
    script(bench, wrong=[0, 1])
    missed = await gated(lab, baseline=1)
    [arrived] = (await send(lab, missed.id, other)).runs
    assert (arrived.gate_result.passed, arrived.gate_result.extra_trials) == (False, missed.gate_result.extra_trials)
    assert (arrived.options.gate.baseline.name, arrived.options.gate.baseline.run_id) == ("their run 1", None)
    assert sum(each.totals.total for each in await other.history.rechecks(1)) == missed.gate_result.extra_trials > 0
    assert (await other.history.usage()).total.calls == 0


async def test_stages_name_the_run_of_their_findings_only_if_it_is_here(bench, lab, other):
    reviewer(bench)
    await run(lab)
    await on_findings(lab)

    async def source_of(run_id):
        [arrived] = (await send(lab, run_id, other)).runs
        return arrived.findings_source, (await other.history.result(arrived.id, 0)).answer.stages[0].from_run

    assert await source_of(2) == ("their run 1", 0)
    await send(lab, 1, other)
    assert await source_of(3) == ("run 2", 2)


async def test_a_dropped_variant_names_the_same_leader_when_the_letters_change(lab, tmp_path):
    good = members_of(FIXTURES / "1/experiment.rubylab")
    second = {name.replace("runs/2", "runs/1"): each for name, each in good.items() if not name.startswith("runs/1")}
    write_zip(tmp_path / "b", edited(second, MANIFEST, lambda body: body.update(runs=1, experiment=False)).items())
    dropped = {"by": "A", "cases": 2}
    write_zip(tmp_path / "both", edited(good, "runs/2/run.json", lambda body: body.update(dropped=dropped)).items())
    await lab.packs.unpack(tmp_path / "b")
    leader, loser = (await lab.packs.unpack(tmp_path / "both")).runs
    assert (leader.id, loser.id, loser.dropped.by) == (2, 1, "B")


async def test_a_stopped_run_is_completed_by_a_later_pack(bench, lab, other, tmp_path):
    bench.suite(cases(3))
    bench.server.reply = lambda request: Server.first_word(request) if request.message == "yes c0" else fault(401)
    await run(lab, concurrency=1)
    [stopped] = (await send(lab, 1, other)).runs
    assert (stopped.status, stopped.totals.finished, stopped.resume_could_help) == ("interrupted", 1, False)
    early = shutil.copy(tmp_path / "sent.rubylab", tmp_path / "early")
    bench.server.reply = Server.first_word
    await lab.resume(1)
    finished, _ = await finish(lab, 1)
    later = await send(lab, 1, other)
    assert (later.added, later.updated) == ([], [1])
    assert (later.runs[0].status, later.runs[0].totals, later.runs[0].spend) == (
        "completed",
        finished.totals,
        finished.spend,
    )
    assert (await other.packs.unpack(early)).runs[0].status == "completed"


async def test_the_colleagues_labels_win_and_only_their_regrade_is_billed(other_bench, other):
    judged_bench(other_bench, [review("r1", "a race", "a typo")])
    [first, _] = (await other.packs.unpack(FIXTURES / "1/experiment.rubylab")).runs
    assert not list(other_bench.root.glob("suites/bot/*.labels.json"))
    result = await other.history.result(first.id, 0)
    other.reviews.label(first, result, result.verdict.checks[1], Mark.FAIL)
    await other.packs.unpack(FIXTURES / "1/experiment.rubylab")
    assert (await other.reviews.reviewed(first)).overturned == 0
    regrade, _ = await finish(other, await other.regrading.regrade(first.id))
    assert (await other.history.usage()).total == regrade.total_spend
    assert regrade.total_spend.calls


async def test_a_pack_is_not_written_over_the_workspace(bench, lab):
    bench.suite(cases(1))
    await run(lab)
    for name in ("rubylab.toml", ".rubylab/store.sqlite", "suites/bot/new.jsonl"):
        with pytest.raises(RubyLabError, match="keeps its own files here"):
            await lab.packs.pack(1, bench.root / name)
    assert (await lab.packs.pack(1, bench.write("notes.txt", "Mine"))).kept_copy.read_text() == "Mine"


def test_the_commands(other_bench):
    assert other_bench.json("unpack", FIXTURES / "1/experiment.rubylab")["runs"] == [1, 2]
    assert other_bench.json("pack", "e1", "--output", "any name")["runs"] == [1, 2]
    done = other_bench.command("unpack", "rubylab.toml")
    assert (done.returncode, "it is not a pack" in done.stderr) == (2, True)
