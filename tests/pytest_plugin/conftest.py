"""Runs a real pytest session inside the test's own process, which saves importing RubyLab again each time."""

import asyncio
import shutil
import sys

import pytest

from rubylab_tui.core.lab.lab import open_lab


class Session:
    """How an inner session ended. It is also the plugin that records this."""

    def __init__(self):
        self.outcomes, self.texts = {}, {}

    def pytest_runtest_logreport(self, report):
        if report.when == "call" or not report.passed:
            name = report.nodeid.partition("::")[2].removeprefix("test[").removesuffix("]")
            self.outcomes[name] = "error" if report.failed and report.when != "call" else report.outcome
            self.texts[name] = report.longreprtext


@pytest.fixture
def run_pytest(bench, empty_store, monkeypatch, capsys):
    shutil.copy(empty_store, bench.workspace.private)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(*arguments, cwd=bench.root, plugins=(), flag=("--rubylab",)):
        session = Session()
        monkeypatch.chdir(cwd)
        bench.server.requests.clear()
        modules = set(sys.modules)
        usual = ["-p", "rubylab_tui.pytest_plugin", "--assert=plain", "--capture=sys", "-p", "no:faulthandler"]
        # This plugin walks the whole heap five times when a session ends. The outer session has it, and sees the same.
        usual += ["-p", "no:unraisableexception"]
        session.status = pytest.main([*usual, *flag, *arguments], plugins=[session, *plugins])
        session.output = "".join(capsys.readouterr())
        session.called = sorted(request.message.split(maxsplit=1)[1] for request in bench.server.requests)
        # The next session's test files have the same names.
        for name in set(sys.modules) - modules:
            if name.startswith("test_"):
                del sys.modules[name]
        return session

    return run


@pytest.fixture
def stored_runs(bench):
    """Returns the workspace's runs, oldest first."""

    async def read():
        async with open_lab(bench.workspace) as lab:
            return (await lab.history.runs())[::-1]

    def runs():
        with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
            return runner.run(read())

    return runs
