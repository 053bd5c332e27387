"""A process whose function leaks is replaced before any trial fails for it."""

import pytest

from tests.support.bench import cases, run, traced

LEAKS = {
    "open files": "kept.extend(socket.socket() for _ in range(20))",
    "threads": "[threading.Thread(target=time.sleep, args=(60,), daemon=True).start() for _ in range(30)]",
    "MB of memory": "kept.append(b'x' * 70 * 2**20)",
}
START = """
import os, resource, socket, threading, time
resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100))
kept = []
"""


@pytest.mark.parametrize("what", LEAKS)
async def test_an_agent_that_leaks_gets_a_new_process(bench, lab, what):
    bench.python_agent(
        f"{START}\ndef answer(message):\n    {LEAKS[what]}\n    return dict(intent='yes', pid=os.getpid())"
    )
    bench.suite(cases(5))
    done, results = await traced(lab, concurrency=1)
    assert done.totals.passed == 5
    assert results[0].answer.output["pid"] == results[1].answer.output["pid"] != results[4].answer.output["pid"]
    assert any(what in event.body for each in results for event in each.trace if "is replaced" in event.title)


async def test_a_check_that_leaks_gets_a_new_process(bench, lab):
    bench.write("suites/bot/grade.py", f"{START}\ndef check(output, case):\n    {LEAKS['open files']}\n    return True")
    bench.suite(cases(5), '[[checks]]\nfunction = "grade.py:check"')
    assert (await run(lab, concurrency=1))[0].totals.passed == 5
