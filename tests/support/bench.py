"""A workspace that a test fills in, and the real command run in it."""

import asyncio
import inspect
import json
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

from rubylab_tui.core.domain.run import RunOptions
from rubylab_tui.core.workspace.root import create_workspace
from tests.support.compressed import compressed_traces
from tests.support.forking import can_fork, run_forked

SCHEMA = {"type": "object", "properties": {"intent": {"type": "string"}}, "required": ["intent"]}
SHOP = Path(__file__).with_name("shop_server.py")
PLAIN_SHOP = Path(__file__).with_name("plain_shop_server.py")
COMMAND = [sys.executable, "-m", "rubylab_tui"]

# The benchmarks and the manual's pictures use these helpers outside pytest. Nobody is there to give consent.
os.environ.setdefault("RUBYLAB_TRUST", "1")


def case(name, expected="yes", message=None):
    """One that the default server passes, unless another intent is expected."""
    return {"id": name, "input": message or f"yes {name}", "expected_output": {"intent": expected}}


def cases(count):
    return [case(f"c{number}") for number in range(count)]


class Bench:
    """The agent is `bot` and its suite `smoke`. A default reply costs 1.2 credits."""

    def __init__(self, folder, server):
        self.workspace = create_workspace(folder)
        self.root = self.workspace.root
        self.server = server
        self.settings()
        self.agent()

    def write(self, path, content):
        path = self.root / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def read(self, path):
        return (self.root / path).read_text()

    def settings(self, provider="", top="", priced=True, outage_seconds=1):
        price = '[models."local:small"]\nprice = { input = 1.0, cached_input = 0.1, output = 2.0 }\n' if priced else ""
        provider = f"outage_seconds = {outage_seconds}\n{provider}"
        self.write("rubylab.toml", f'{top}\n[providers.local]\nbase_url = "{self.server.url}"\n{provider}\n{price}')

    def agent(self, extra="", schema=SCHEMA, model="local:small", name="bot"):
        self.write(f"agents/{name}.md", "First prompt")
        self.write(f"agents/{name}.schema.json", json.dumps(schema))
        files = f'prompt_file = "{name}.md"\nschema_file = "{name}.schema.json"'
        self.write(f"agents/{name}.toml", f'model = "{model}"\n{files}\n{extra}\n')

    def python_agent(self, code, extra="", schema=SCHEMA):
        self.write("agents/bot.py", textwrap.dedent(code).lstrip("\n"))
        self.agent(f'harness = "python"\nfunction = "bot.py:answer"\n{extra}', schema)

    def bare_agent(self, text, schema=SCHEMA, name="bot"):
        """One with nothing but a schema and these keys."""
        self.write(f"agents/{name}.schema.json", json.dumps(schema))
        self.write(f"agents/{name}.toml", f'schema_file = "{name}.schema.json"\n{textwrap.dedent(text)}\n')

    def command_agent(self, code, extra='isolation = "parallel"', schema=SCHEMA, arguments=()):
        self.write("agents/bot.py", textwrap.dedent(code).lstrip("\n"))
        self.bare_agent(
            f'harness = "command"\ncommand = {json.dumps([sys.executable, "bot.py", *arguments])}\n{extra}', schema
        )

    def shop(self, extra="", program=PLAIN_SHOP):
        """Returns the table of an MCP server over stdio. Tests of the MCP client ask for `SHOP`, which uses the SDK."""
        self.write("agents/shop_server.py", program.read_text())
        return f'[tools.shop]\ncommand = ["{sys.executable}", "shop_server.py"]\n{extra}\n'

    def suite(self, lines, settings=None, name="smoke"):
        self.write(f"suites/bot/{name}.jsonl", "".join(json.dumps(line) + "\n" for line in lines))
        if settings is not None:
            self.write(f"suites/bot/{name}.toml", settings)

    def lines(self, name="smoke", agent="bot"):
        return [json.loads(line) for line in self.read(f"suites/{agent}/{name}.jsonl").split("\n") if line]

    def stored_bytes(self):
        """Everything in the store's folder, followed by the text of each compressed trace."""
        files = [path.read_bytes() for path in (self.root / ".rubylab").rglob("*") if path.is_file()]
        return b"".join([*files, *compressed_traces(self.root / ".rubylab")])

    def command(self, *arguments, **options):
        """Runs the command to its end. With an option other than cwd, env or timeout, it gets a new interpreter."""
        arguments = list(map(str, arguments))
        usual = {"cwd": self.root, "env": os.environ, "timeout": 90}
        options = usual | options
        if options.keys() == usual.keys() and can_fork(options["env"]):
            done = run_forked(arguments, **options)
        else:
            options = {"stdin": subprocess.DEVNULL} | options
            done = subprocess.run([*COMMAND, *arguments], capture_output=True, text=True, **options)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def json(self, *arguments, status=0):
        done = self.command(*arguments, "--json")
        assert done.returncode == status, done.stderr
        return json.loads(done.stdout)

    def spawn(self, *arguments):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([*COMMAND, *arguments], cwd=self.root, text=True, **pipes)


async def start(lab, **options):
    return await lab.control.start(await lab.control.plan("bot", "smoke", RunOptions(**options)))


async def finish(lab, run_id):
    """The run and its results, once it has ended."""
    assert await lab.control.wait(run_id, 60)
    return await lab.history.run(run_id), await lab.history.results(run_id)


async def run(lab, **options):
    return await finish(lab, await start(lab, **options))


async def finished(lab, run_id, count):
    """Waits until that many of the run's results are stored."""

    async def stored():
        return (
            len(await lab.history.runs(hidden=True)) >= run_id
            and (await lab.history.run(run_id)).totals.finished >= count
        )

    await until(stored)


async def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while True:
        value = condition()
        if value := (await value if inspect.isawaitable(value) else value):
            return value
        assert time.monotonic() < deadline, "the condition never held"
        await asyncio.sleep(0.02)


def is_gone(pid):
    """True for a zombie too, which only waits for a parent to ask."""
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return not state or state.startswith("Z")


def kinds(result, *wanted):
    """The kind and the body of each event of a trace that is of a wanted kind."""
    return [(event.kind, event.body) for event in result.trace if event.kind in wanted]


async def traced(lab, **options):
    """A run, and its results with their traces."""
    done, results = await run(lab, **options)
    return done, [await lab.history.result(done.id, result.position) for result in results]
