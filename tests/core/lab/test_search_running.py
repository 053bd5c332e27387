"""Searches under a frozen screen, `kill -9`, a frozen environment, a Python agent and the question of consent."""

import json
import re
import shutil
import threading
import time
from datetime import UTC, datetime

import pytest

from rubylab_tui.core.domain.checks import Judge
from rubylab_tui.core.domain.consent import DeclinedError
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.optimising import SearchOptions
from rubylab_tui.core.domain.run import RunStatus
from rubylab_tui.core.domain.totals import Spend
from rubylab_tui.core.domain.usage import Grouping
from rubylab_tui.core.lab import trust
from rubylab_tui.core.lab.lab import open_lab
from rubylab_tui.core.workspace.agents import load_agent
from tests.support.apis import Say, thinking
from tests.support.bench import run
from tests.support.environments import ON_SHOP, sqlite_file, take
from tests.support.rewriter import REWRITER, agent_calls, rewriter_requests, serve, teach, tickets
from tests.support.server import completion, fault


async def start(lab, **options):
    options = SearchOptions(**{"rewriter": REWRITER, "max_calls": 30} | options)
    return await lab.optimising.start(await lab.optimising.plan("bot", "smoke", options))


async def search(lab, **options):
    return await lab.optimising.wait(await start(lab, **options))


async def test_a_search_reaches_its_verdict_while_the_callers_loop_is_frozen(bench, lab):
    serve(bench, 30)
    search_id = await start(lab)
    deadline = time.monotonic() + 30
    while lab.live_searches and time.monotonic() < deadline:
        threading.Event().wait(0.02)
    assert not lab.live_searches
    assert (await lab.optimising.get(search_id)).can_apply


async def test_a_rewrite_that_is_killed_is_in_usage_once(bench, lab, server, tmp_path):
    def rewrite(request):
        if len(rewriter_requests(server)) == 1:
            return completion("not JSON")
        if len(rewriter_requests(server)) == 2:
            # A copy of the files has no locks, so it is what a kill at this moment would leave.
            shutil.copytree(bench.root, tmp_path / "copy")
        return fault(401, "Bad key.")

    async def spends(lab):
        by_role = dict((await lab.history.usage()).groups[Grouping.ROLE])
        return {by_role["rewriter"], (await lab.optimising.get(1)).rewriter_spend}

    serve(bench, 30, rewrite=rewrite)
    await search(lab)
    lost = Spend(priced_usd=0.0012, calls=1, abandoned_calls=1)
    async with open_lab(tmp_path / "copy") as after_kill:
        assert await spends(after_kill) == {lost}
        await after_kill.optimising.resume(1)
        assert "Bad key" in (await after_kill.optimising.wait(1)).stop_reason
        assert await spends(after_kill) == {lost}
        assert not list(after_kill.workspace.locks.glob("*.outside-calls"))


async def test_every_call_outside_a_run_is_on_disk_before_it_is_sent(bench, lab, server, tmp_path):
    serve(bench, 1)
    done, [result] = await run(lab)
    copy = shutil.copytree(bench.root, tmp_path / "copy")

    def reply(request):
        shutil.copytree(bench.workspace.locks, copy / ".rubylab/locks", dirs_exist_ok=True)
        return fault(401, "Bad key.")

    server.reply = reply
    for calling in (
        lab.control.try_message("bot", "hello"),
        lab.judging.propose_criteria(lab.suites.load("bot", "smoke"), (), [Judge(model="local:small")]),
        lab.optimising.suggest(REWRITER, load_agent(bench.workspace, "bot"), None, "Draft", [(done.id, result)]),
    ):
        with pytest.raises(RubyLabError, match="Bad key"):
            await calling
    assert (await lab.history.usage()).total.abandoned_calls == 0
    async with open_lab(copy) as after_kill:
        by_role = (await after_kill.history.usage()).groups[Grouping.ROLE]
    assert {role: spend.abandoned_calls for role, spend in by_role} == {"agent": 1, "judge": 1, "rewriter": 1}


async def test_every_candidate_sees_the_time_at_which_the_search_began(bench, lab, tmp_path, monkeypatch):
    seen_rows = []

    def think(seen):
        if not (replies := seen.texts("tool")):
            return Say(calls=[("run_sql", {"sql": "SELECT max(placed), unixepoch('now') FROM orders"})])
        seen_rows.extend(json.loads(replies[0])["rows"])
        topic = re.search(r"about (\w+)", seen.texts("user")[0])[1]
        return Say({"intent": topic if f"Know {topic}" in str(seen) else "other"})

    take(bench, sqlite_file(tmp_path))
    serve(bench, agent=thinking(think))
    bench.suite(tickets(30, ["fee"]), ON_SHOP)
    # A plain run would use the real clock, because that is less than a minute ahead.
    began = int(time.time()) - 30
    monkeypatch.setattr("rubylab_tui.core.planning.plan.time", type("Clock", (), {"time": lambda: began}))
    assert (await search(lab, max_calls=20)).verdict.after_score == 1
    assert {placed for placed, _ in seen_rows} == {f"{datetime.fromtimestamp(began - 4 * 3600, UTC):%F %T}"}
    assert all(began <= now < began + 30 for _, now in seen_rows)


@pytest.mark.parametrize("skipped", [2, 100])
async def test_a_python_agent_may_skip_its_prompt_in_one_batch_but_not_in_all(bench, lab, server, tmp_path, skipped):
    def rewrite(request):
        # Each of these files makes one trial answer without its prompt. Under a budget, the first batch has 2 trials.
        for number in range(skipped if len(rewriter_requests(server)) == 1 else 0):
            (tmp_path / f"skip{number}").touch()
        return completion({"prompt": f"Know everything, take {len(rewriter_requests(server))}."})

    serve(bench, 30, rewrite=rewrite)
    code = f"""
    import pathlib

    def answer(message, context):
        context.report_usage(10, 1)
        if skip := next(pathlib.Path({str(tmp_path)!r}).glob("skip*"), None):
            skip.unlink()
        return {{"intent": message.split()[-1] if not skip and "Know" in context.prompt else "other"}}
    """
    bench.python_agent(code, 'isolation = "parallel"')
    found = await search(lab, budget=500, concurrency=1)
    if skipped == 2:
        assert found.can_apply, found.stop_reason
    else:
        assert "the new prompt never arrived: the function never read context.prompt" in found.stop_reason


async def test_a_resume_asks_for_consent_before_it_goes_into_the_background(bench, lab, server, monkeypatch):
    serve(bench, 30, rewrite=lambda request: fault(401, "Bad key."))
    stopped = await search(lab, max_calls=20)
    calls = agent_calls(server)
    bench.settings('api_key_env = "MY_KEY"')
    monkeypatch.setenv("MY_KEY", "sk-live-7f3a9c2e41d8b605")
    monkeypatch.delenv("RUBYLAB_TRUST")
    monkeypatch.delenv("CI", raising=False)
    with trust.asking_with(lambda request: False), pytest.raises(DeclinedError):
        await lab.optimising.resume(stopped.id)
    assert stopped.status is RunStatus.INTERRUPTED
    assert (await lab.optimising.get(stopped.id), agent_calls(server)) == (stopped, calls)


async def test_a_search_can_start_and_resume_here_when_the_workspace_names_a_cluster(bench, lab):
    replies = [fault(401, "Bad key.")]
    serve(bench, 30, rewrite=lambda request: replies.pop() if replies else teach(request))
    stopped = await search(lab)
    bench.settings(top=f'cluster = "{bench.server.url.replace("http", "tcp").removesuffix("/v1")}"')
    resumed = await search(lab, cluster="local")
    assert (resumed.id, resumed.can_apply) == (stopped.id, True), resumed.stop_reason
    assert (await search(lab, cluster="local", max_calls=1)).status is RunStatus.COMPLETED
