import base64
import json
import shutil
import threading
import time
import uuid
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.run import RunOptions
from tests.support.apis import Say, thinking
from tests.support.bench import case, cases, finish, finished, run, start, traced, until
from tests.support.cluster import running_cluster
from tests.support.environments import ON_SHOP, sqlite_file, take
from tests.support.people import KEY
from tests.support.sandbox import needs_sandbox, processes_with

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("cluster")]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("cluster"), WORKER_KEY="worker-key-12345") as running:
        yield running


def shipped(cluster):
    return b"".join(path.read_bytes() for path in (cluster.folder / "cache").rglob("*") if path.is_file())


async def test_a_cluster_gives_the_results_of_a_local_run_with_its_own_keys(bench, lab, server, cluster):
    bench.settings('api_key_env = "WORKER_KEY"')
    bench.suite([*cases(20), case("wrong", "no"), case("spaced", message="no way")])
    there, far = await traced(lab, cluster=cluster.address)
    assert {request.headers["Authorization"] for request in server.requests} == {"Bearer worker-key-12345"}
    bench.write(".env", "WORKER_KEY=own-key-123456")
    here, near = await traced(lab)

    def timeless(results):
        return [
            (each.verdict, replace(each.answer, seconds=0), each.cost_usd, [event.kind for event in each.trace])
            for each in results
        ]

    assert timeless(far) == timeless(near)
    assert (there.spend, there.totals.passed) == (here.spend, 20)
    assert b"worker-key" not in bench.stored_bytes()


@needs_sandbox
async def test_a_key_that_only_a_worker_has_is_graded_as_it_is_and_then_hidden(bench, lab, server, cluster):
    bench.settings('api_key_env = "WORKER_KEY"')
    server.reply = thinking(lambda seen: Say({"intent": "worker-key-12345"}))
    bench.suite([case("a", r"-\d{5}$")], "[match]\nintent = { regex = true }")
    _, [result] = await run(lab, cluster=cluster.address)
    assert (result.status, result.answer.output) == ("passed", {"intent": "[hidden]"})
    assert b"worker-key" not in bench.stored_bytes()


async def test_an_experiment_on_a_cluster_drops_its_loser(bench, lab, server, cluster):
    bench.settings('api_key_env = "WORKER_KEY"')
    bench.suite(cases(20))
    server.reply = thinking(lambda seen: Say({"intent": "yes" if seen.model == "small" else "no"}))
    options = RunOptions(stop_early=True, concurrency=1, cluster=cluster.address)
    ranking = await (await lab.bench(["bot"], "smoke", {"model": ["local:weak", "local:small"]}, options)).wait()
    winner, loser = (variant.run for variant in ranking.variants)
    assert (ranking.winner.letter, winner.totals.passed, loser.status, loser.dropped.cases) == ("B", 20, "dropped", 13)
    assert len(server.requests) == 20 + loser.totals.finished < 40
    assert {request.headers["Authorization"] for request in server.requests} == {"Bearer worker-key-12345"}


async def test_a_worker_sends_the_attachments_of_cases_and_examples(bench, lab, server, cluster):
    bench.write("agents/shot.gif", b"GIF89a of the example")
    bench.write("agents/shots.jsonl", json.dumps(case("shot") | {"attachments": ["shot.gif"]}))
    bench.agent('examples = "shots.jsonl"')
    bench.write("suites/bot/scan.gif", b"GIF89a of the case")
    bench.suite([case("a") | {"attachments": ["scan.gif"]}])
    await run(lab, cluster=cluster.address)
    for content in (b"GIF89a of the example", b"GIF89a of the case"):
        assert base64.b64encode(content).decode() in json.dumps(server.requests[0].body)


async def test_prune_empties_the_workers_caches_and_a_later_run_fills_them_again(bench, lab, cluster):
    bench.write("suites/bot/scan.gif", b"GIF89a to prune")
    bench.suite([case("a") | {"attachments": ["scan.gif"]}])
    await run(lab, cluster=cluster.address)
    size = len(shipped(cluster))
    assert (await lab.pruning.preview(0, cluster.address)).freed["worker_caches"] == size > 0
    assert (await lab.pruning.prune(0, cluster.address)).freed["worker_caches"] == size
    assert not shipped(cluster)
    assert (await run(lab, cluster=cluster.address))[0].totals.errors == 0
    assert b"GIF89a to prune" in shipped(cluster)


async def test_code_case_files_and_the_environment_are_shipped_and_no_answer_or_key_is(bench, lab, cluster, tmp_path):
    take(bench, sqlite_file(tmp_path))
    bench.write("helpers.py", "FIELD = 'intent'")
    bench.write(".env", "SOME_KEY=coordinator-key-1")
    bench.write("suites/bot/given/word.txt", "shipped")
    bench.python_agent("""
        from helpers import FIELD
        def answer(message, context):
            context.call_tool("run_sql", {"sql": "DELETE FROM lines"})
            return {FIELD: (context.folder / "word.txt").read_text()}
    """)
    line = case("a", "shipped") | {"files": "given", "canary": "canary-of-the-answers", "expected_tools": ["run_sql"]}
    bench.suite([line | {"checks": ["SELECT count(*) = 0 FROM lines"]}], ON_SHOP)
    done, results = await run(lab, cluster=cluster.address, repeat=3)
    assert done.totals.passed == 3, results[0]
    assert set((await lab.history.snapshot(done.id)).code) == {"agents/bot.py", "helpers.py"}
    assert [word in shipped(cluster) for word in (b"FIELD", b"canary-of", b"coordinator-key")] == [True, False, False]


@needs_sandbox
async def test_a_sandboxed_worker_matches_real_arguments_without_the_people_key(bench, lab, cluster):
    bench.write(".rubylab/people.key", KEY)
    fixture = Path(__file__).parents[2] / "environments/fixtures/0.3.0/environments/recorded"
    shutil.copytree(fixture, bench.root / "environments/shop")
    bench.python_agent("""
        def answer(message, context):
            return {"intent": context.call_tool("find", {"email": message})}
    """)
    bench.suite([{"input": "greta@fjord.se"}], ON_SHOP)
    done, [result] = await run(lab, cluster=cluster.address)
    assert (done.isolation, result.answer.visit.replayed) == ("isolated", 1)
    assert [word in result.answer.output["intent"] for word in ("active", "Greta")] == [True, False]
    assert [word in shipped(cluster) for word in (b"key_check", KEY.encode(), b"Lindqvist")] == [True, False, False]


async def test_a_simulated_user_is_played_by_the_coordinator(bench, lab, server, cluster):
    server.reply = thinking(lambda seen: Say({"intent": "+".join(seen.texts("user"))}))
    bench.suite([case("a", "one+two+three", "one") | {"user": {"turns": ["two", "three"]}}])
    bench.settings(top=f'cluster = "{cluster.address}"')
    done, _ = await run(lab)
    assert (done.totals.passed, done.spend.calls) == (1, 3)


async def test_a_budget_and_a_rate_limit_hold_across_workers_and_the_run_resumes(bench, lab, server, cluster):
    times = []
    server.reply = lambda request: (times.append(time.monotonic()), server.first_word(request))[1]
    bench.settings("requests_per_minute = 600")
    bench.suite(cases(20))
    done, _ = await run(lab, cluster=cluster.address, budget=6)
    assert (done.status, 5 <= done.totals.finished <= 13) == ("interrupted", True)
    await lab.control.retry_stuck(done.id, float("inf"))
    done, _ = await finish(lab, done.id)
    assert (done.totals.passed, done.spend.calls) == (20, len(times))
    assert times[-1] - times[0] > 1.6


async def test_a_silent_trial_is_seen_live_and_requeued(bench, lab, server, cluster):
    free = threading.Event()
    server.reply = lambda request: (len(server.requests) > 1 or free.wait(30), server.first_word(request))[1]
    bench.settings(top="stuck_after = 0.7")
    bench.suite(cases(1))
    run_id = await start(lab, cluster=cluster.address)

    async def is_stuck():
        return (await lab.history.run(run_id)).totals.stuck and (await lab.history.result(run_id, 0)).trace

    await until(is_stuck)
    await lab.control.retry_stuck(run_id)
    assert (await finish(lab, run_id))[0].totals.passed == 1
    free.set()
    await lab.control.wait_for_late_answers(30)
    assert (await lab.history.run(run_id)).spend.calls == 2


@needs_sandbox
async def test_a_cancel_ends_the_sandboxed_trials_on_every_worker(bench, lab, cluster):
    word = uuid.uuid4().hex
    bench.command_agent("import time; time.sleep(100)", "", arguments=[word])
    bench.suite(cases(12))
    run_id = await start(lab, cluster=cluster.address)
    await until(lambda: sum(line.split()[2].endswith("bot.py") for line in processes_with(word)) == 8)
    await lab.control.cancel(run_id)
    assert (processes_with(word), (await lab.history.run(run_id)).status) == ([], "cancelled")
    await until(lambda: not list(cluster.folder.glob("rubylab-yard-*")))


async def test_a_killed_worker_loses_and_duplicates_nothing_and_a_lost_scheduler_stops_the_run(
    bench, lab, server, tmp_path
):
    free = threading.Event()
    server.reply = lambda request: (len(server.requests) <= 8 or free.wait(60), server.first_word(request))[1]
    bench.suite(cases(30))
    with running_cluster(tmp_path / "cluster") as cluster:
        run_id = await start(lab, cluster=cluster.address)
        await finished(lab, run_id, 8)
        await until(lambda: len(server.requests) == 16)
        stored = [each for each in await lab.history.results(run_id) if each.status.finished]
        cluster.workers[0].kill()
        free.set()
        done, results = await finish(lab, run_id)
        assert (done.status, done.totals.passed, [each.case.id for each in results]) == (
            "completed",
            30,
            [f"c{n}" for n in range(30)],
        )
        assert all(each in results for each in stored)
        asked = Counter(request.body["messages"][-1]["content"] for request in server.requests)
        assert (Counter(asked.values()), done.spend.calls, done.spend.abandoned_calls >= 4) == ({1: 26, 2: 4}, 30, True)

        free.clear()
        run_id = await start(lab, cluster=cluster.address)
        await until(lambda: len(server.requests) > 34)
        cluster.scheduler.kill()
        stopped, _ = await finish(lab, run_id)
    free.set()
    assert (stopped.status, stopped.totals.errors, "scheduler has gone" in stopped.stop_reason) == (
        "interrupted",
        0,
        True,
    )
    await lab.control.retry_stuck(run_id, cluster="local")
    assert (await finish(lab, run_id))[0].totals.passed == 30


async def test_a_worker_that_cannot_run_the_agent_is_named_before_anything_is_spent(bench, lab, cluster):
    bench.settings('api_key_env = "OTHER_KEY"')
    bench.write(".env", "OTHER_KEY=only-here-12345")
    bench.suite(cases(1))
    with pytest.raises(RubyLabError, match=r"on the worker tcp://127.*OTHER_KEY"):
        await run(lab, cluster=cluster.address)
    assert await lab.history.runs() == []


@pytest.mark.parametrize(
    ("address", "said"),
    [
        ("tcp://scheduler.invalid:8786", "needs mutual TLS"),
        ("tls://127.0.0.1:1", "needs certificates"),
        ("8786", "not a scheduler's address"),
    ],
)
async def test_an_address_is_refused_before_it_is_contacted(bench, lab, address, said):
    bench.suite(cases(1))
    with pytest.raises(RubyLabError, match=said):
        await run(lab, cluster=address)


def test_mutual_tls_takes_in_only_a_client_with_the_clusters_certificate(bench, tmp_path):
    from distributed import Security

    for name in ("ours", "theirs"):
        made = Security.temporary()
        bench.write(f"{name}.pem", made.tls_ca_file)
        bench.write(f"{name}.key", made.tls_client_key)
    pem, key = str(bench.root / "ours.pem"), str(bench.root / "ours.key")
    bench.suite(cases(2))
    with running_cluster(
        tmp_path / "cluster", 1, tls=["--tls-ca-file", pem, "--tls-cert", pem, "--tls-key", key]
    ) as cluster:
        for name, status in (("ours", 0), ("theirs", 2)):
            bench.settings(top=f'[cluster]\nca_file = "ours.pem"\ncert_file = "{name}.pem"\nkey_file = "{name}.key"')
            done = bench.command("run", "bot", "smoke", "--cluster", cluster.address, "--json")
            assert done.returncode == status, done.stderr
            assert (
                json.loads(done.stdout)["passed"] == 2
                if name == "ours"
                else "No scheduler accepted the connection" in done.stderr
            )


async def test_a_file_that_was_not_sent_is_not_held_against_the_agent(bench, lab, cluster):
    bench.write("data/intent.txt", "yes")
    code = "def answer(message): return {'intent': open('data/intent.txt').read()}"
    bench.python_agent(code)
    bench.suite(cases(4))
    done, _ = await run(lab, cluster=cluster.address)
    assert (done.status, done.totals.errors) == ("interrupted", 0)
    assert 'mounts = ["../data/intent.txt"]' in done.stop_reason
    bench.python_agent(code, 'mounts = ["../data/intent.txt"]')
    assert (await run(lab, cluster=cluster.address))[0].totals.passed == 4
