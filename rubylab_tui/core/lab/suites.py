"""Reads and exports a suite's cases, and opens its rubric for editing."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rubylab_tui.core.domain.checks import Judge
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.source import TableSource
from rubylab_tui.core.domain.suite import Case, Mode, Suite
from rubylab_tui.core.domain.values import Json
from rubylab_tui.core.lab.editing.suites import SuiteFiles
from rubylab_tui.core.lab.output_files import write_output
from rubylab_tui.core.workspace.agents import agent_names, agent_text, load_agent, require_schema, text_files
from rubylab_tui.core.workspace.case_lines import format_cases
from rubylab_tui.core.workspace.root import Workspace
from rubylab_tui.core.workspace.suite_source import (
    grading_settings,
    parse_source,
    settings_beside,
    settings_with_grading,
)
from rubylab_tui.core.workspace.suites import cases_text, load_grading, load_suite, suite_names

if TYPE_CHECKING:
    from rubylab_tui.core.lab.editing.rubrics import RubricDraft


class Suites:
    """Works on the files of a workspace's suites. It needs no store."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def files(self, agent: str, name: str) -> SuiteFiles:
        """Returns the files of a suite, which need not exist yet."""
        return SuiteFiles(self._workspace, agent, name)

    def load(self, agent: str, name: str) -> Suite:
        return load_suite(self._workspace, agent, name)

    def names(self, agent: str) -> list[str]:
        return suite_names(self._workspace, agent)

    def all_names(self) -> list[tuple[str, str]]:
        """Returns the agent and the name of every suite in the workspace."""
        return [(agent, name) for agent in agent_names(self._workspace) for name in self.names(agent)]

    def text(self, agent: str, name: str) -> str:
        """Returns the suite's file of cases as it is written, even if it cannot be parsed."""
        return cases_text(self._workspace, agent, name)

    def judges(self, agent: str, name: str) -> tuple[Judge, ...]:
        """Returns the suite's judges, without reading its cases."""
        return load_grading(self._workspace, agent, name).judges

    @staticmethod
    def as_text(cases: Sequence[Case]) -> str:
        """Returns the cases as the lines of a suite's file."""
        return format_cases(cases)

    def require_agent(self, agent: str) -> None:
        """Raises if there is no such agent, and suggests a similar name."""
        agent_text(self._workspace, agent)

    def schema(self, agent: str) -> Json:
        """Returns the agent's output schema. Raises if it has none, since such an agent cannot have suites."""
        loaded = load_agent(self._workspace, agent)
        require_schema(loaded)
        return loaded.schema

    def remembered_source(self, files: SuiteFiles) -> TableSource | None:
        """Returns the table that the suite was last imported from, if there is one."""
        settings = self._workspace.read(files.settings) or ""
        return parse_source(settings, files.settings, self._workspace.label(files.settings))

    def rubric_draft(self, agent: str, name: str) -> "RubricDraft":
        """Opens the suite's rubric for editing."""
        from rubylab_tui.core.lab.editing.rubrics import RubricDraft

        return RubricDraft.open(self._workspace, agent, name)

    def export_cases(self, files: SuiteFiles, cases: Sequence[Case], path: Path, *, force: bool = False) -> list[Path]:
        """Writes cases to a file, in the format that its extension names. The suite's settings go beside it.

        Returns where the copy is kept of each file of the user's that it replaces.
        """
        from rubylab_tui.core.importing.paths import relative_to_table
        from rubylab_tui.core.reports.formats.case_tables import cases_as_file

        if not force:
            self.check_not_needed(path)
            self.check_not_needed(settings_beside(path))
        schema = load_agent(self._workspace, files.agent).schema
        grading = load_grading(self._workspace, files.agent, files.name)
        suite_folder, table_folder = files.cases.parent, path.parent
        cases = [relative_to_table(case, suite_folder, table_folder) for case in cases]
        if grading.mode is not Mode.SUBSET:
            cases = [case.changed(mode=case.mode or grading.mode) for case in cases]
        kept = [write_output(self._workspace, path, cases_as_file(cases, schema, grading, path))]
        # The file is also written to replace an earlier export's, whose settings would otherwise be imported.
        settings = grading_settings(self._workspace.read(files.settings) or "")
        if settings or settings_beside(path).exists():
            text = settings_with_grading("# The settings of the exported suite. An import reads them too.\n", settings)
            kept.append(write_output(self._workspace, settings_beside(path), text.encode()))
        return [copy for copy in kept if copy]

    def exported_settings(self, path: Path) -> Path | None:
        """Returns the file of settings that lies beside exported cases, if there is one."""
        return settings_beside(path) if settings_beside(path).exists() else None

    def check_not_needed(self, path: Path) -> None:
        """Raises if overwriting `path` would destroy a file that an agent or a suite may need."""
        if path.exists() and (reason := self._why_needed(path.resolve())):
            raise RubyLabError(reason, where=str(path), fix="Choose another name, or pass --force to overwrite it.")

    def _why_needed(self, path: Path) -> str | None:
        for agent in agent_names(self._workspace):
            if path in text_files(self._workspace, agent):
                return f"the agent {agent} reads this file"
            for name in suite_names(self._workspace, agent):
                if self._holds_cases_of(self.files(agent, name), path):
                    return f"the suite {agent}/{name} lives in this file or comes from it"
        if path.is_relative_to((self._workspace.root / "agents").resolve()):
            return "this file is in the agents folder"
        return None

    def _holds_cases_of(self, files: SuiteFiles, path: Path) -> bool:
        if path == files.cases.resolve():
            return True
        try:
            source = self.remembered_source(files)
        except RubyLabError:
            # One suite's broken settings should not stop every export.
            return False
        return source is not None and path == Path(source.location).resolve()
