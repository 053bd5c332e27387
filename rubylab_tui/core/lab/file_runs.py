"""Lets a table be run directly, by first importing it as the suite of the same name."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.names import name_from
from rubylab_tui.core.domain.run import RunOptions, Selection
from rubylab_tui.core.domain.source import file_stem, is_link
from rubylab_tui.core.lab.editing.suites import SuiteFiles
from rubylab_tui.core.workspace.root import Workspace
from rubylab_tui.core.workspace.suites import suite_names

if TYPE_CHECKING:
    from rubylab_tui.core.lab.import_previews import Import, Preview


class FileRuns:
    """Turns a file that is to be run into a suite. It needs no store."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def names_a_file(self, agent: str, suite: str) -> bool:
        """Says whether the `suite` argument names a file. An existing suite of that name takes precedence."""
        if suite in suite_names(self._workspace, agent):
            return False
        if is_link(suite):
            raise RubyLabError("a link needs a suite's name", fix=f"Run `rubylab import {agent} NAME LINK` first.")
        from rubylab_tui.core.importing.file_formats import READERS

        return "/" in suite or Path(suite).is_file() or Path(suite).suffix.lower() in READERS

    def import_file(
        self,
        agent: str,
        path: Path | str,
        options: RunOptions,
        run_import: "Callable[[Import], Preview] | None" = None,
    ) -> tuple[str, RunOptions]:
        """Imports the file. Returns the suite's name, and options that run only the cases that the file has now.

        `run_import` does the import in place of the default one, so that a caller can show its progress.
        """
        from rubylab_tui.core.lab.imports import Imports

        files = SuiteFiles(self._workspace, agent, name_from(file_stem(str(path))))
        if Path(path).resolve() == files.cases.resolve():
            # This is the suite's own file, so there is nothing to import.
            return files.name, options
        imports = Imports(self._workspace)
        preview = (run_import or imports.run)(imports.request_to_mirror(files, str(path)))
        if options.only:
            return files.name, options
        in_the_file = frozenset(change.case.id for change in preview.merge.changes if change.place)
        return files.name, replace(options, only=in_the_file, selection=Selection.ALL)
