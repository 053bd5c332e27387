"""Text that every trial repeats is stored once, and every reader still gets the whole trace."""

import json
import random
import sqlite3
from contextlib import closing

from rubylab_tui.core.lab.lab import open_lab
from rubylab_tui.core.store import shared_traces
from rubylab_tui.core.store.database import Store, Transaction
from rubylab_tui.core.workspace.root import create_workspace
from tests.support.bench import case, cases, run, traced
from tests.support.judge import judged_bench


def noise(length, seed=1):
    """Text that only a reference to another copy can make short."""
    return "".join(random.Random(seed).choices('abcdefghijklmnopqrstuvwxyzé"    ', k=length)).strip()


def query(bench, sql):
    with closing(sqlite3.connect(bench.root / ".rubylab/store.sqlite")) as store, store:
        return store.execute(sql).fetchall()


def bytes_per_trial(bench, run_id):
    [(size,)] = query(bench, f"SELECT avg(length(outcome) + length(trace)) FROM attempts WHERE run_id = {run_id}")
    return size


def first_request(result):
    return next(event.body["messages"] for event in result.trace if event.kind == "request")


async def test_a_long_template_and_a_large_input_take_no_more_room_than_short_ones(bench, lab, server, tmp_path):
    bench.suite(cases(4))
    await run(lab)
    bench.write("agents/bot.md", f"{noise(40_000)} {{{{input.name}}}} {noise(20_000, 2)}")
    bench.suite([case(f"c{n}") | {"input": {"name": f"N{n}", "text": noise(3000 * n, n + 10)}} for n in range(4)])
    _, results = await traced(lab, concurrency=1)
    assert bytes_per_trial(bench, 2) < 1.1 * bytes_per_trial(bench, 1)
    assert [first_request(each) for each in results] == [each.body["messages"] for each in server.requests[4:]]

    traces = [result.trace for result in results]
    regrade = await lab.regrade(2)
    await regrade.wait()
    assert [(await lab.history.result(3, position)).trace for position in range(4)] == traces
    await lab.packs.pack(2, tmp_path / "2.pack")
    async with open_lab(create_workspace(tmp_path / "other")) as other:
        await other.packs.unpack(tmp_path / "2.pack")
        assert [(await other.history.result(1, position)).trace for position in range(4)] == traces


async def test_a_prompt_that_only_the_agents_code_knows_is_stored_once_and_freed_with_its_traces(bench, lab):
    bench.python_agent(f"def answer(message, context):\n    context.step('Prompt', {noise(20_000)!r} + message)")
    bench.suite(cases(5))
    _, results = await traced(lab, concurrency=1)
    assert [each.trace[2].body for each in results] == [noise(20_000) + each.case.input for each in results]
    [(shared,)] = query(bench, "SELECT sum(length(body)) FROM documents WHERE body LIKE '~%'")
    assert bytes_per_trial(bench, 1) < 600 < 10_000 < shared < 25_000

    store = Store(bench.root / ".rubylab")
    try:
        assert (await store.write(shared_traces.delete_unused), await store.read(shared_traces.unused_bytes, [1])) == (
            0,
            shared,
        )
        query(bench, "UPDATE attempts SET trace = '[]'")
        assert await store.write(shared_traces.delete_unused) == shared
    finally:
        await store.close()


async def test_a_long_criterion_is_stored_once(bench, lab):
    text = f"{' '.join(noise(20_000).split())} Hello"
    lines = [{"input": f"Hello {number}"} for number in range(3)]
    judged_bench(bench, lines, f'[[rubric]]\nid = "a"\ntext = {json.dumps(text)}', schema={"type": "string"})
    await run(lab)
    await (await lab.regrade(1)).wait()
    for run_id in (1, 2):
        assert [each.verdict.checks[0].text for each in await lab.history.results(run_id)] == [text] * 3
        assert bytes_per_trial(bench, run_id) < 1000


async def test_a_value_in_the_released_format_can_be_read(bench, lab):
    agent = '{"prompt":"Say \\"hello\\" to each customer by name."}'
    shared = "~agent:KLUv/SQpSQEAWyJhIHRleHQgdGhhdCBvbmx5IGFuIGVhcmxpZXIgdHJhY2UgaGFzIl1tzA8j"
    query(bench, f"INSERT INTO documents VALUES ('agent', '', '{agent}'), ('shared', '', '{shared}')")
    store = Store(bench.root / ".rubylab")
    try:
        read = await store.read(Transaction.unpack, "~shared:KLUv/SRpfQAAKFsiIiwgAgDZKEdUKWABK9jSAw==")
    finally:
        await store.close()
    assert read == [agent, "a text that only an earlier trace has"]
