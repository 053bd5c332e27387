import shutil

import pytest

from tests.support.bench import case
from tests.support.terminal import terminal

pytestmark = pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")


def test_the_prompt_is_edited_in_the_users_editor_and_run_without_colour(bench, server):
    bench.write("editor", '#!/bin/sh\necho "Type it"; read line; echo "$line" > "$1"\n').chmod(0o755)
    bench.suite([case("a", "no")])
    with terminal(bench.root) as screen:
        screen.open_suite("NO_COLOR=1 VISUAL=./editor")
        screen.press("r", then='+   "intent": "yes"')
        screen.press("e", then="First prompt")
        screen.press("F4", then="Type it")
        screen.press("From outside", "Enter", then="ctrl+s Save")
        screen.press("C-s", then="Saved the prompt")
        screen.press("q", then="status=0")
    assert bench.read("agents/bot.md") == "From outside"


def test_outside_a_workspace_it_offers_to_create_one(tmp_path):
    with terminal(tmp_path) as screen:
        screen.run(then="Create a workspace")
        screen.press("Enter", then="no agents yet")
    assert (tmp_path / "rubylab.toml").exists()
