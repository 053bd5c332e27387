"""The pytest plugin: `pytest --rubylab` runs a workspace's suites, with one test for each case.

pytest imports this file in every session, so it is kept small. The rest is imported if the flag is given.
"""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pytest


class PlainImporter:
    """Imports RubyLab's modules from their compiled files, as Python does outside pytest.

    pytest rewrites the `assert` statements of every module in a package that has a plugin. That means parsing and
    compiling hundreds of modules, which takes seconds in each fresh install, and none of them holds a test.
    """

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, path, target) if name.startswith("rubylab_tui.") else None


def pytest_load_initial_conftests(early_config: "pytest.Config") -> None:
    importer = PlainImporter()
    sys.meta_path.insert(0, importer)
    early_config.add_cleanup(lambda: sys.meta_path.remove(importer))


def pytest_addoption(parser: "pytest.Parser") -> None:
    add = parser.getgroup("rubylab", "RubyLab suites").addoption
    add("--rubylab", action="store_true", help="Run the RubyLab workspace's suites, with one test for each case.")
    add("--rubylab-workspace", metavar="DIR", help="Use the workspace in this folder.")
    add("--rubylab-repeat", metavar="N", type=int, default=1, help="Run each case N times. All of them must pass.")
    add(
        "--rubylab-set", metavar="KEY=VALUE", action="append", help="Override a setting of the agents. Can be repeated."
    )
    add("--rubylab-budget", metavar="CREDITS", type=float, help="Stop once the suites together have spent this much.")
    add("--rubylab-concurrency", metavar="N", type=int, help="Run up to N trials at once.")
    add("--rubylab-note", metavar="TEXT", default="", help="Keep this note with each run.")
    parser.addini("rubylab_workspace", "The folder of the RubyLab workspace, from this file's folder.")


def pytest_configure(config: "pytest.Config") -> None:
    config.addinivalue_line("markers", "rubylab(agent, suite, tag): a case of a RubyLab suite.")
    if config.getoption("rubylab"):
        from rubylab_tui.pytest_plugin.hooks import register

        register(config)
