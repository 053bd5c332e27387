"""Times each command in a process of its own."""

import shlex
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from typer.main import get_command

from benchmarks.rig import Cost, timed
from tests.support.bench import COMMAND

# Each line runs after those above it. A number at its start is the exit status, where that is not 0.
# `{tenth}` is a tenth of the suite's cases, `{judged}` is the reviewer's first run, and `{failed}` a failed case.
READING = """
--help
runs
runs --json
show 2
show 2 --json
show 2 --case c7
usage
prompt 2
versions bot
versions bot v1 v2
compare 1 2
compare 1 2 --json
insights 2
history bot smoke
history bot smoke c7
cases bot smoke
cases bot smoke --output ../cases.csv
export 2 --output ../run.csv
export 2 --output ../run.xlsx
export 2 --output ../run.jsonl
export 2 --output ../run.html
export 2 --output ../run.md
export 2 --output ../run.xml
note 2 Checked
hide 1
unhide 1
doctor bot
trust give
trust list
trust withdraw
auth status
auth logout
init --skill
demo ../demo --no-open
"""
RUNNING = """
1 run bot smoke --case c7 --min-pass-rate 1 --set model=local:reviewer
1 run bot smoke --reuse
1 retry 2 --failed
1 regrade 2
bench bot smoke --limit {tenth} --vary prompt_version=1,2 --concurrency 64 --min-pass-rate 0.5
show e1
bench bot smoke --limit {tenth} --vary model=local:small,local:reviewer --stop-early --concurrency 64 --min-pass-rate 0
adopt 1
adopt --undo
pack 2 --output ../run.rubylab
unpack ../run.rubylab --workspace ../demo
import-run bot smoke outputs.jsonl
"""
JUDGING = """
1 run reviewer reviews
1 run reviewer reviews --set params.seed=1
judge sample {judged}
judge label {judged} r1 pass
judge label {judged} r1 race confirm
judge agreement {judged}
judge promote {judged} r1 2
judge versus {judged} last
rubric include reviewer reviews default
rubric generate reviewer reviews --save
rubric show reviewer reviews
golden load reviewer reviews golden.json
golden add reviewer reviews --fix fix --repo ../repository --save
"""
EDITING = """
env record tools caller orders
env slice shop --from sqlite:///shop.sqlite
env list
env show shop
env check shop
import bot imported tickets.csv
sync bot imported
accept 2 {failed}
convert promptfoo/promptfooconfig.json
optimize bot smoke --with local:rewriter --max-calls 100
searches
"""
PRUNING = """
prune --older-than 30 --dry-run
prune --older-than 30 --json
"""
NOT_TIMED = {"auth google": "it waits for a person to sign in"}


def measure(root: Path, script: str, **values: object) -> Iterator[tuple[str, Cost]]:
    for line in script.strip().splitlines():
        status, line = (int(line[0]), line[2:]) if line[0].isdigit() else (0, line)
        yield line, timed([*COMMAND, *shlex.split(line.format(**values))], root, status=status)


def measure_cancel(root: Path) -> Iterator[tuple[str, Cost]]:
    """Times `cancel` on a live run of the whole suite, whose model takes 5 s to answer."""
    slow = [*COMMAND, "run", "bot", "smoke", "--set", "model=local:slow"]
    with subprocess.Popen(slow, cwd=root, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as running:
        assert any(line.startswith("Run ") for line in running.stderr), "the run did not start"
        time.sleep(1)
        yield "cancel last", timed([*COMMAND, "cancel", "last"], root)
        running.communicate()


def left_out() -> list[str]:
    """Returns the commands that no line above times, so that a new one is not forgotten."""
    from docs.generate_reference import commands_in
    from rubylab_tui.cli.main import app

    lines = [line.lstrip("0123 ") for line in (READING + RUNNING + JUDGING + EDITING + PRUNING).splitlines()]
    lines += ["cancel", *NOT_TIMED]
    names = (name.strip() for name, _ in commands_in(get_command(app).with_every_command(), ""))
    return [name for name in names if not any(f"{line} ".startswith(f"{name} ") for line in lines)]
