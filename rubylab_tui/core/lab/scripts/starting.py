"""Gives a program's callables and cases names and files in a workspace, for the start of a run or an experiment."""

import asyncio
import contextlib
import re
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Any

from rubylab_tui.core.domain.errors import RubyLabError, suggest
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.schema import ANY_OUTPUT
from rubylab_tui.core.files.locks import FileLock
from rubylab_tui.core.lab.file_runs import FileRuns
from rubylab_tui.core.lab.scripts.case_paths import PathMover
from rubylab_tui.core.lab.scripts.given import NamedCallable, Subjects, case_place, label_of
from rubylab_tui.core.lab.scripts.written_files import (
    Writes,
    agent_name_for,
    agent_writes,
    suite_name_for,
    suite_writes,
)
from rubylab_tui.core.lab.trust import create_own_workspace
from rubylab_tui.core.workspace.agents import agent_names, agent_text, load_agent
from rubylab_tui.core.workspace.case_lines import parse_cases
from rubylab_tui.core.workspace.root import SETTINGS_FILE, Workspace, find_workspace
from rubylab_tui.core.workspace.suites import cases_path, suite_names, suites_folder

_LOCK_POLL_SECONDS = 0.01


@immutable(kw_only=True)
class Placed:
    """The names under which a program's agents and cases can be run, as those in files are."""

    agents: list[str]
    functions: dict[str, Callable[..., Any]]
    suite: str | Path
    suite_agent: str


def find_or_create_workspace(named: Path | None, current: Path) -> tuple[Workspace, bool]:
    """Returns the named workspace, or else the nearest one. It makes one if need be, and says whether it did."""
    if named is None and (nearest := find_workspace(current)):
        return nearest, False
    folder = named or current
    if (folder / SETTINGS_FILE).is_file():
        return Workspace(folder.resolve()), False
    folder.mkdir(parents=True, exist_ok=True)
    # Several calls may start together, and only one of them makes the workspace.
    with FileLock.open_folder(folder.resolve()) as lock:
        lock.acquire()
        if (folder / SETTINGS_FILE).is_file():
            return Workspace(folder.resolve()), False
        return create_own_workspace(folder), True


@contextlib.asynccontextmanager
async def placed_in(workspace: Workspace, subjects: Subjects) -> AsyncIterator[Placed]:
    """Writes the files that the subjects need. Start the run inside the block, in which no other call can change them.

    If the block raises an error, the files are put back as they were.
    """
    if not subjects.callables and not isinstance(subjects.suite, list):
        yield _place(workspace, subjects)[0]
        return
    workspace.locks.mkdir(exist_ok=True)
    with FileLock.create(workspace.locks / "python-api", 0o666) as lock:
        while not lock.try_acquire():
            await asyncio.sleep(_LOCK_POLL_SECONDS)
        placed, writes = _place(workspace, subjects)
        new_folders = {path.parent for path in writes if not path.parent.exists()}
        workspace.write_all(writes)
        try:
            yield placed
        except Exception as error:
            if isinstance(error, RubyLabError) and isinstance(subjects.suite, list):
                _name_the_index(error, workspace, placed)
            with contextlib.suppress(RubyLabError, OSError):
                workspace.write_all({path: (new, old) for path, (old, new) in writes.items()})
                for folder in new_folders:
                    folder.rmdir()
            raise


def _place(workspace: Workspace, subjects: Subjects) -> tuple[Placed, Writes]:
    """Chooses the names, and returns them with the files to write."""
    names: list[str] = []
    functions: dict[str, Callable[..., Any]] = {}
    for agent in subjects.agents:
        if isinstance(agent, NamedCallable):
            names.append(agent_name_for(workspace, agent.name, functions))
            functions[names[-1]] = agent.function
        else:
            agent_text(workspace, agent)  # This raises if there is no such agent.
            names.append(agent)

    writes: Writes = {}
    owner, suite = names[0], subjects.suite
    if isinstance(suite, list):
        mover = PathMover(subjects.folder, suites_folder(workspace, owner))
        cases = [mover.in_case(case) for case in suite]
        suite = suite_name_for(workspace, owner, subjects.suite_name)
        writes |= suite_writes(workspace, owner, suite, cases, mover.in_settings(subjects.suite_settings))
    elif isinstance(suite, str):
        owner, suite = _find_suite(workspace, subjects.agents[0], owner, suite)

    # A callable that takes the place of an agent is held to that agent's schema.
    usual_schema = load_agent(workspace, owner).schema if functions and owner not in functions else None
    for name, function in functions.items():
        label = label_of(function)
        writes |= agent_writes(workspace, name, label, subjects.settings, subjects.schema, usual_schema or ANY_OUTPUT)
    return Placed(agents=names, functions=functions, suite=suite, suite_agent=owner), writes


def _find_suite(workspace: Workspace, given: str | NamedCallable, agent: str, text: str) -> tuple[str, str | Path]:
    """Returns the agent that owns the suite which a text names, and the suite's name or the table to import."""
    if isinstance(given, NamedCallable):
        suites = {owner: suite_names(workspace, owner) for owner in agent_names(workspace)}
        owners = [owner for owner, names in suites.items() if text in names]
        if preferred := next((name for name in (given.name, agent) if name in owners), None):
            return preferred, text
        if len(owners) == 1:
            return owners[0], text
        if owners:
            fix = f"Say whose, as in '{owners[0]}/{text}'."
            raise RubyLabError(f"the agents {', '.join(owners)} each have a suite '{text}'", fix=fix)
        owner, _, name = text.partition("/")
        if name in suites.get(owner, ()):
            return owner, name
        if owner in suites and name and not Path(text).exists():
            raise RubyLabError(f"the agent '{owner}' has no suite '{name}'", fix=suggest(name, suites[owner]))
        if not FileRuns(workspace).names_a_file(agent, text):
            known = sorted({name for names in suites.values() for name in names})
            raise RubyLabError(f"no agent has a suite '{text}'", fix=suggest(text, known))
    return agent, Path(text) if FileRuns(workspace).names_a_file(agent, text) else text


def _name_the_index(error: RubyLabError, workspace: Workspace, placed: Placed) -> None:
    """Makes an error about the suite's files name what the program gave instead, since the files are about to go."""
    path = cases_path(workspace, placed.suite_agent, str(placed.suite))
    label = workspace.label(path)
    if error.where == label:
        error.where = "cases"
    elif found := re.fullmatch(rf"{re.escape(label)}, case '(.*)'", error.where):
        ids = [case.id for case in parse_cases(workspace.read(path) or "", label, path.parent)]
        if found[1] in ids:
            error.where = case_place(ids.index(found[1]))
