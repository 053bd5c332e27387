import subprocess
import sys
import threading
from importlib import metadata
from xml.etree import ElementTree

import pytest

from tests.support.bench import case
from tests.support.server import completion, fault


def test_each_case_is_a_test_of_one_concurrent_run(bench, server, run_pytest, stored_runs):
    together = threading.Barrier(4, timeout=20)

    def reply(request):
        together.wait()
        if "hostile" in request.message:
            return completion({"intent": "\x1b[2J"})
        return server.first_word(request)

    server.reply = reply
    bench.suite([case("right"), case("wrong", "no"), case("hostile"), {"id": "open", "input": "yes open"}])
    session = run_pytest("--junitxml=out.xml")

    assert session.outcomes == {"right": "passed", "wrong": "failed", "hostile": "failed", "open": "skipped"}
    assert '-   "intent": "no"\n+   "intent": "yes"' in session.texts["wrong"]
    assert "rubylab show 1 --case wrong" in session.texts["wrong"]
    assert ".py" not in session.output
    assert "\x1b" not in session.output
    assert "Run 1: bot on smoke" in session.output
    [run] = stored_runs()
    assert (session.status, run.status, run.partial, run.totals.total) == (1, "completed", False, 4)
    report = ElementTree.parse(bench.root / "out.xml").find("testsuite")
    assert [report.get(name) for name in ("tests", "failures", "errors", "skipped")] == ["4", "2", "0", "1"]
    assert {each.get("value") for each in report.iter("property")} == {"1"}


def test_only_the_agents_own_faults_are_failures(bench, server, run_pytest):
    def reply(request):
        if "busy" in request.message:
            return fault(500, "Down.", {"retry-after-ms": "1"})
        return completion("not JSON") if "prose" in request.message else server.first_word(request)

    server.reply = reply
    bench.settings(outage_seconds=0.1)
    bench.suite([case("busy"), case("prose"), case("fine")])
    session = run_pytest()
    assert session.outcomes == {"busy": "error", "prose": "failed", "fine": "passed"}
    assert session.texts["busy"].startswith("Not the agent's fault: provider error")


def test_suites_that_cannot_run_do_not_stop_the_others(bench, run_pytest, stored_runs):
    bench.suite([case("good")])
    bench.write("suites/bot/broken.jsonl", "{oops\n")
    bench.write("agents/bare.toml", 'model = "local:small"\nprompt = "Hi"\n')
    bench.write("suites/bare/smoke.jsonl", '{"id": "bare", "input": "yes bare"}\n')
    bench.settings(top=f'[providers.keyed]\nbase_url = "{bench.server.url}"\napi_key_env = "KEYED_API_KEY"')
    bench.agent(name="keyless", model="keyed:small")
    bench.write("suites/keyless/smoke.jsonl", '{"id": "keyless", "input": "yes keyless"}\n')
    session = run_pytest()

    assert session.outcomes == {"bare": "error", "test": "error", "good": "passed", "keyless": "error"}
    assert "broken.jsonl, line 1" in session.texts["test"]
    assert "no output schema" in session.texts["bare"]
    assert "KEYED_API_KEY" in session.texts["keyless"]
    assert (session.called, len(stored_runs())) == (["good"], 1)
    assert "line 1: this is not valid JSON" in run_pytest("suites/bot/broken.jsonl::test[c1]").output


def test_the_suite_of_a_callable_is_skipped(bench, run_pytest):
    bench.bare_agent('harness = "callable"')
    bench.suite([case("one")])
    session = run_pytest()
    assert (session.status, session.outcomes) == (0, {"test": "skipped"})


def test_a_repeated_case_passes_only_if_every_trial_does(bench, server, run_pytest, stored_runs):
    server.reply = lambda request: completion(
        {"intent": "no" if (request.message, request.number) == ("yes flaky", 2) else "yes"}
    )
    bench.suite([case("flaky"), case("steady")])
    session = run_pytest("--rubylab-repeat=3", "--rubylab-set=params.temperature=0", "--rubylab-note=nightly")
    assert session.outcomes == {"flaky": "failed", "steady": "passed"}
    assert "2 of 3 trials passed" in session.texts["flaky"]
    assert {request.body["temperature"] for request in server.requests} == {0}
    assert stored_runs()[0].options.note == "nightly"


@pytest.mark.parametrize("option", ["--rubylab-repeat=0", "--rubylab-budget=nan", "--rubylab-workspace=nowhere"])
def test_a_mistaken_option_is_a_usage_error(option, run_pytest):
    assert run_pytest(option).status == pytest.ExitCode.USAGE_ERROR


def test_the_entry_point_imports_nothing_else():
    [entry_point] = metadata.entry_points(group="pytest11", name="rubylab")
    code = f"import importlib, pytest, sys; before = set(sys.modules); import {entry_point.module}; print(*sorted(set(sys.modules) - before))"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["rubylab_tui", "rubylab_tui.pytest_plugin"]
