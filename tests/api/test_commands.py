"""The API agrees with the commands, and exports only what is documented."""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command

import rubylab_tui as rubylab
from rubylab_tui.cli.main import app
from tests.support.bench import case, cases

ROOT = Path(__file__).parents[2]
REFERENCE = (ROOT / "docs/reference/python-api.md").read_text()
# These only choose what a command prints. A result always has everything.
ONLY_FOR_PRINTING = {"--json", "--all"}


@pytest.mark.parametrize("name", ["run", "bench", "compare"])
def test_every_option_of_the_command_is_a_documented_keyword(name):
    options = {
        option
        for each in get_command(app).with_every_command().commands[name].params
        for option in each.opts
        if option[:2] == "--"
    }
    wanted = {option[2:].replace("-", "_") for option in options - ONLY_FOR_PRINTING}
    keywords = inspect.signature(getattr(rubylab, name)).parameters
    assert wanted - keywords.keys() == set(), "Add it in rubylab_tui/api/functions.py."
    assert [keyword for keyword in keywords if f"`{keyword}`" not in REFERENCE] == []
    twin = getattr(rubylab, f"{name}_async")
    assert inspect.iscoroutinefunction(twin)
    assert inspect.signature(twin).parameters == keywords


def test_only_documented_names_are_exported():
    pages = REFERENCE + (ROOT / "docs/reference/plugins.md").read_text()
    assert [name for name in rubylab.__all__ if not re.search(rf"`{name}\b", pages)] == []
    assert all(getattr(rubylab, name).__name__ == name for name in rubylab.__all__)
    assert (ROOT / "rubylab_tui/py.typed").exists()


def test_importing_the_package_imports_nothing_else_of_it():
    code = "import sys, rubylab_tui; print([m for m in sys.modules if m.startswith(('rubylab_tui.', 'asyncio'))])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_the_results_equal_the_json_of_the_commands(here, capsys):
    here.suite([*cases(3), case("wrong", expected="no")])
    first = rubylab.run("bot", "smoke", note="first")
    assert first.to_dict() == here.json("show", 1)
    assert (first.pass_rate, first.ok, first.results[3].status) == (0.75, False, "failed")
    assert repr(first) == "<Run 1 bot/smoke: 3 of 4 passed>"
    assert repr(first.failures) == '[<Result wrong failed: intent: expected "no", got "yes">]'

    gated = rubylab.run("bot", "smoke", baseline=first, allow_drop=0.1, min_pass_rate=0.5, repeat=2)
    body = gated.to_dict()
    assert gated.ok
    assert body["gate"]["allow_drop"] == 0.1
    assert body.pop("baseline")["paired"] == 4
    assert body == here.json("show", 2)

    comparison = rubylab.compare(first, "last", output="changes.md")
    assert comparison.to_dict() == here.json("compare", 1, 2)
    assert comparison.verdict == comparison.to_dict()["verdict"]
    assert here.read("changes.md")

    experiment = rubylab.bench("bot", "smoke", vary={"effort": ["low", "high"]}, variant=["prompt=Brief"], limit=2)
    assert experiment.to_dict() == here.json("show", "e1")
    overrides = sorted(str(run.overrides) for run in experiment.runs)
    assert overrides == ["{'effort': 'high'}", "{'effort': 'low'}", "{'prompt': 'Brief'}"]
    assert (experiment.winner, experiment.runs[0].total) == (None, 2)
    assert capsys.readouterr() == ("", "")


def test_options_choose_cases_override_settings_and_reuse_answers(here):
    here.suite(cases(3))
    run = rubylab.run("bot", "smoke", case="c1", set={"params.temperature": 0})
    assert ([each.case for each in run.results], run.overrides) == (["c1"], {"params.temperature": 0})
    assert rubylab.run("bot", "smoke", set="params.temperature=0", reuse=True).reused == 1


@pytest.mark.parametrize(
    ("suite", "keywords", "message"),
    [
        ([case("a"), {"inptu": "x"}], {}, r"cases\[1\]: unknown key 'inptu'. Did you mean 'input'"),
        ([case("a"), case("a")], {}, r"cases\[1\]: the id 'a' is already used by cases\[0\]"),
        ([{"input": "x", "expected_output": float("nan")}], {}, r"cases\[0\]: this is not JSON"),
        ([{"input": "x", "checks": [{"function": lambda: 1}]}], {}, "grade.py:check"),
        (["text"], {}, r"cases\[0\]: this is not a case"),
        ([], {}, "no cases"),
        (case("a"), {}, "a list of cases, not a dict"),
        (cases(1), {"limit": "5"}, "limit: this should be a whole number, not '5'"),
        (cases(1), {"min_pass_rate": 90}, "a fraction from 0 to 1"),
        (cases(1), {"name": "../up"}, "cannot be the name of an agent"),
        (cases(1), {"schema": {"type": "strnig"}}, "schema"),
        (cases(1), {"reuse": True}, "answers of a callable cannot be reused"),
        ("smoke", {}, "no rubylab.toml"),
    ],
)
def test_a_wrong_argument_is_refused_before_anything_is_written(tmp_path, monkeypatch, suite, keywords, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(rubylab.RubyLabError, match=message):
        rubylab.run(str.upper, suite, **keywords)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("page", ["README.md", "docs/reference/python-api.md"])
def test_the_examples_work(here, page):
    here.agent(name="triage")
    here.write("suites/triage/smoke.jsonl", '{"input": "yes", "expected_output": {"intent": "yes"}}\n')
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert blocks
    exec("\n".join(blocks), {"__name__": "__main__"})
