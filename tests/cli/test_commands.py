import json
import os
import subprocess
import sys

import pytest
from typer.main import get_command

from rubylab_tui.cli.main import app
from tests.support.bench import case, cases
from tests.support.server import completion, fault


def test_from_a_table_to_failures_as_diffs(bench):
    bench.write("My cases.csv", "message,intent\nyes please,yes\nверните деньги,refund\n")
    done = bench.command("run", "bot", "My cases.csv")
    assert done.returncode == 1
    assert '-   "intent": "refund"' in done.stdout
    assert '+   "intent": "верните"' in done.stdout
    assert "yes please" not in done.stdout
    assert "✓ 1 passed  ✗ 1 failed  ! 0 errors   pass rate 50% (9-91)" in done.stdout
    assert "2.4 credits" in done.stdout
    assert bench.json("cases", "bot", "My-cases") == bench.lines("My-cases")


def test_the_json_of_a_run_follows_the_contract(bench):
    bench.suite([case("a"), case("late-parcel", "delivery", "billing question")])
    run = bench.json("run", "bot", "smoke", "--note", "first", status=1)
    assert run.items() >= {
        "id": 1, "agent": "bot", "suite": "smoke", "status": "completed", "hidden": False, "retry_of": None,
        "total": 2, "passed": 1, "failed": 1, "errors": 0, "pass_rate": 0.5, "score": 0.5,
        "cost_usd": 0.0024, "credits": 2.4, "note": "first",
    }.items()  # fmt: skip
    assert run["interval"] == pytest.approx([0.094531, 0.905469], abs=1e-6)
    assert run["seconds_per_test"] == pytest.approx(sum(result["seconds"] for result in run["results"]) / 2)
    assert run["results"][1].items() >= {
        "case": "late-parcel", "repeat": 1, "input": "billing question", "status": "failed", "reason": "mismatch",
        "expected_output": {"intent": "delivery"}, "actual_output": {"intent": "billing"},
        "differences": [{"path": "/intent", "expected": "delivery", "actual": "billing"}],
        "score": 0.0, "cost_usd": 0.0012, "flags": [],
    }.items()  # fmt: skip
    assert bench.json("show", "last") == run
    assert bench.json("runs", "bot", "smoke") == [
        {
            key: value
            for key, value in run.items()
            if key not in ("results", "stages", "validators", "reviewed", "corrected")
        }
    ]
    assert "POST " in bench.command("show", "1", "--case", "a").stdout


@pytest.mark.parametrize(("rate", "status"), [("0.75", 0), ("0.76", 1), ("75", 2)])
def test_a_rate_equal_to_the_gate_holds(bench, rate, status):
    bench.suite([*cases(3), case("wrong", "no")])
    assert bench.command("run", "bot", "smoke", "--min-pass-rate", rate).returncode == status


def test_no_gate_passes_when_the_provider_failed_often(bench, server):
    server.reply = lambda request: fault(400) if request.message == "yes c0" else server.first_word(request)
    bench.suite(cases(10))
    done = bench.command("run", "bot", "smoke", "--min-pass-rate", "0.5")
    assert (done.returncode, "were not the agent's" in done.stderr) == (1, True)


def test_options_shape_the_run(bench, server):
    bench.suite(cases(5))
    run = bench.json(
        "run", "bot", "smoke", "--limit", 2, "--repeat", 2, "--set", "params.temperature=0.5", "--set", "prompt=Hi"
    )
    assert (run["total"], run["partial"], run["overrides"]) == (4, True, {"params.temperature": 0.5, "prompt": "Hi"})
    assert {(request.prompt, request.body["temperature"]) for request in server.requests} == {("Hi", 0.5)}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "bto", "smoke"], "There is no agent 'bto'. Did you mean 'bot'?"),
        (["run", "bot", "smok"], "Did you mean 'smoke'?"),
        (["run", "bot", "smoke", "--set", "modle=a:b"], "as overridden: unknown key 'modle'"),
        (["run", "bot", "smoke", "--repeat", "0"], "Repeat should be from 1"),
        (["import", "bot", "new", "absent.csv"], "absent.csv: cannot be read"),
        (["show", "7"], "There is no run 7"),
        (["show", "last"], "There are no runs yet"),
        (["runs", "--workspace", "agents"], "There is no rubylab.toml in agents"),
        ([], "The screens need a terminal"),
    ],
)
def test_bad_usage_exits_2_with_one_message(bench, arguments, message):
    bench.suite(cases(1))
    done = bench.command(*arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr


def test_foreign_text_stays_text(bench, server):
    hostile = "[/bold] \x1b]0;title\x07 \x9b2J :smile: list[int]"
    server.reply = lambda request: completion(hostile)
    bench.suite([case("a", message=hostile)])
    printed = [bench.command(*command).stdout for command in (["run", "bot", "smoke"], ["cases", "bot", "smoke"])]
    assert all("[/bold] ␛]0;title␇ \\u009b2J :smile: list[int]" in text for text in printed)
    as_json = bench.command("show", "1", "--json").stdout
    assert not set("".join([*printed, as_json])) & set("\x1b\x07\x9b")
    assert json.loads(as_json)["results"][0]["raw_output"] == hostile


def test_the_workspace_is_found_from_below_by_option_or_by_variable(bench, tmp_path):
    named = os.environ | {"RUBYLAB_WORKSPACE": str(bench.root)}
    assert bench.command("runs", "--json", cwd=bench.root / "agents").stdout == "[]\n"
    assert bench.command("--workspace", bench.root, "runs", "--json", cwd=tmp_path).stdout == "[]\n"
    assert bench.command("runs", "--json", cwd=tmp_path, env=named).stdout == "[]\n"


def test_init_keeps_what_is_there_and_keeps_keys_out_of_git(bench, tmp_path):
    (tmp_path / ".gitignore").write_text("mine")
    assert json.loads(bench.command("init", "--json", cwd=tmp_path).stdout)["created"]
    assert (tmp_path / ".gitignore").read_text().split()[:2] == ["mine", ".env"]
    assert not json.loads(bench.command("init", "--json", cwd=tmp_path).stdout)["created"]


def test_the_demo_runs_offline_and_honestly_fails_some(bench):
    assert bench.json("demo", "sample")["created"]
    run = bench.json("run", "offline", "support", "--workspace", "sample", status=1)
    assert (run["total"], run["errors"], run["credits"]) == (60, 0, 0)
    assert 0.6 < run["pass_rate"] < 0.9
    assert not bench.json("demo", "sample")["created"]
    assert bench.command("demo", "agents").returncode == 2


def test_a_runs_note_is_set_and_its_prompt_restored(bench):
    bench.suite(cases(1))
    bench.json("run", "bot", "smoke")
    bench.write("agents/bot.md", "Second prompt")
    assert bench.json("note", "1", "baseline")["note"] == "baseline"
    assert bench.json("prompt", "1", "--restore")["prompt"] == bench.read("agents/bot.md") == "First prompt"
    assert b"Second prompt" in bench.stored_bytes()


def test_headless_commands_load_neither_textual_nor_alembic(bench):
    bench.suite(cases(1))
    bench.json("runs")
    command = [sys.executable, "-X", "importtime", "-m", "rubylab_tui", "run", "bot", "smoke"]
    imported = subprocess.run(command, cwd=bench.root, capture_output=True, text=True, check=True).stderr
    assert "sqlalchemy" in imported
    assert "textual" not in imported
    assert "alembic" not in imported


def test_help_loads_no_store_and_no_runner():
    command = [sys.executable, "-X", "importtime", "-m", "rubylab_tui", "--help"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert [name for name in ("sqlalchemy", "aiohttp", "core.running", "core.lab.lab") if name in imported] == []


def test_a_command_that_only_reads_loads_no_http_client(bench):
    command = [sys.executable, "-X", "importtime", "-m", "rubylab_tui", "runs"]
    imported = subprocess.run(command, cwd=bench.root, capture_output=True, text=True, check=True).stderr
    assert "sqlalchemy" in imported
    assert [name for name in ("aiohttp", "running.execution", "cli.running") if name in imported] == []


def test_the_table_of_commands_names_every_command_in_order():
    group = get_command(app).with_every_command()
    assert list(group.commands) == group.list_commands(None)


def test_every_command_argument_and_option_has_a_help_text():
    def without_help(command, path):
        missing = [] if command.help else [path]
        missing += [f"{path} {parameter.name}" for parameter in command.params if not parameter.help]
        for name, subcommand in getattr(command, "commands", {}).items():
            missing += without_help(subcommand, f"{path} {name}")
        return missing

    assert without_help(get_command(app).with_every_command(), "rubylab") == []


def test_commands_that_only_read_or_write_files_create_no_store(bench):
    table = bench.write("table.csv", "message,intent\nyes a,yes\n")
    bench.json("import", "bot", "smoke", table)
    bench.json("sync", "bot", "smoke")
    bench.json("cases", "bot", "smoke", "--output", "cases.csv")
    bench.json("rubric", "show", "bot", "smoke")
    bench.json("env", "list")
    bench.json("doctor")
    assert not (bench.root / ".rubylab/store.sqlite").exists()


def test_a_run_names_only_the_other_models_that_answered(bench, server):
    server.reply = lambda request: completion({"intent": "yes"}, model=request.message)
    bench.suite([case(name, "yes", name) for name in ("small", "sma", "small-2027")])
    assert "Answered by sma, small-2027." in bench.command("run", "bot", "smoke").stdout
