"""Writes a suite's cases to a file."""

from collections.abc import Sequence
from pathlib import Path

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.suite import Case
from rubylab_tui.core.lab.imports import remembered_source
from rubylab_tui.core.reports.case_tables import cases_as_file
from rubylab_tui.core.workspace.agents import agent_names, load_agent
from rubylab_tui.core.workspace.root import Workspace, write_atomically
from rubylab_tui.core.workspace.suite_editing import SuiteFiles
from rubylab_tui.core.workspace.suites import load_grading, suite_names


def export_cases(files: SuiteFiles, cases: Sequence[Case], path: Path, *, force: bool = False) -> None:
    """Replaces a file, unless it is one that a suite lives in or comes from."""
    workspace = files.workspace
    if path.exists() and not force and (suite := _suite_needing(workspace, path)):
        raise RubyLabError(
            f"the suite {suite} lives in this file or comes from it",
            where=str(path),
            fix="Choose another name, or pass --force to overwrite it.",
        )
    schema, grading = load_agent(workspace, files.agent).schema, load_grading(workspace, files.agent, files.name)
    write_atomically(path, cases_as_file(cases, schema, grading, path))


def _suite_needing(workspace: Workspace, path: Path) -> str | None:
    for agent in agent_names(workspace):
        for name in suite_names(workspace, agent):
            files = SuiteFiles(workspace, agent, name)
            try:
                source = remembered_source(files)
            except RubyLabError:
                source = None
            if path.resolve() in (files.cases.resolve(), source and Path(source.location).resolve()):
                return f"{agent}/{name}"
    return None
