"""Finds suites by their files and lists their cases, without opening the store or running anything."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.suite import Case
from rubylab_tui.core.workspace.agents import load_agent
from rubylab_tui.core.workspace.known_secrets import load_secrets
from rubylab_tui.core.workspace.root import SETTINGS_FILE, Workspace, find_workspace, open_workspace
from rubylab_tui.core.workspace.suites import load_suite

__all__ = [
    "SuiteName",
    "cases_of",
    "find_workspace",
    "needs_its_script",
    "open_workspace",
    "suite_at",
    "workspaces_below",
]


@immutable
class SuiteName:
    """One suite of one agent, in the workspace at `root`."""

    root: Path
    agent: str
    name: str


def suite_at(path: Path) -> SuiteName | None:
    """Returns the suite whose cases are in this file, or None if it is another kind of file."""
    agent_folder = path.parent
    root = agent_folder.parent.parent
    if path.suffix != ".jsonl" or path.name.startswith(".") or agent_folder.parent.name != "suites":
        return None
    return SuiteName(root.resolve(), agent_folder.name, path.stem) if (root / SETTINGS_FILE).is_file() else None


def cases_of(suite: SuiteName) -> tuple[Case, ...]:
    """Reads a suite's cases. Raises `RubyLabError` if one of its files has a mistake."""
    workspace = Workspace(suite.root)
    try:
        return load_suite(workspace, suite.agent, suite.name).cases
    except RubyLabError as error:
        # The error may quote a line of the file.
        load_secrets(workspace).hide_in_error(error)
        raise


def needs_its_script(suite: SuiteName) -> bool:
    """Tells whether the suite's agent is a callable, which only the script that defines it can run."""
    try:
        return load_agent(Workspace(suite.root), suite.agent).is_callable
    except RubyLabError:
        # The run reports what is wrong with the agent, which an override may even put right.
        return False


def workspaces_below(start: Path, is_left_out: Callable[[Path], bool]) -> Iterator[Path]:
    """Yields the folder of each workspace under `start`. It does not look inside a workspace for more."""
    for name, subfolders, files in os.walk(start):
        folder = Path(name)
        if SETTINGS_FILE in files:
            subfolders.clear()
            yield folder.resolve()
        subfolders[:] = sorted(each for each in subfolders if not is_left_out(folder / each))
