"""A request to import a table, and the preview of what it would do."""

from collections.abc import Sequence
from dataclasses import field, replace
from pathlib import Path

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.source import TableSource
from rubylab_tui.core.domain.suite import Mode
from rubylab_tui.core.importing import choices
from rubylab_tui.core.importing.columns import Column, ColumnRole, Layout
from rubylab_tui.core.importing.headers import (
    PART_TYPES,
)
from rubylab_tui.core.importing.merge import Merge, MergeMode, Prefer
from rubylab_tui.core.importing.rows import MAX_PROBLEMS, Problem
from rubylab_tui.core.importing.table import Table
from rubylab_tui.core.lab.editing.planned_cases import PlannedCases
from rubylab_tui.core.lab.editing.suites import SuiteFiles

INPUT_TYPES = tuple(PART_TYPES)
"""The types that `Import.with_type` can give to a column."""
_MAX_SHOWN_PROBLEMS = 20


@immutable(kw_only=True)
class Import:
    """A request to read a table into a suite."""

    files: SuiteFiles
    source: TableSource
    merge_mode: MergeMode = MergeMode.ADD
    mode: Mode | None = None
    """How the imported cases are matched. None keeps the suite's setting."""
    prefer: Prefer | None = None
    """Which side to keep where a case changed in both the table and the suite. None makes that a conflict."""

    def with_type(self, column: Column, part_type: str, inputs: Sequence[Column]) -> "Import":
        """Returns the request with one of the input's columns read as another type, such as `list`."""
        return replace(self, source=choices.with_type(self.source, column, part_type, inputs))

    def with_role(
        self, column: Column, role: ColumnRole, field: str | None = None, inputs: Sequence[Column] = ()
    ) -> "Import":
        """Returns the request with a column given another role.

        `field` names the expected field that it fills. `inputs` are the columns that hold the input now.
        """
        return replace(self, source=choices.assign(self.source, column, role, field, inputs))


@immutable(kw_only=True)
class Preview:
    """What an import would do."""

    request: Import
    table: Table
    layout: Layout
    refusal: RubyLabError | None = None
    """What is wrong with the table as a whole."""
    problems: list[Problem] = field(default_factory=list)
    """What is wrong with single rows."""
    merge: Merge = field(default_factory=lambda: Merge([], [], {}))
    notes: list[str] = field(default_factory=list)
    cases: PlannedCases | None = None
    """The suite's file after the import. It is None if the table was refused."""
    writes: dict[Path, tuple[str | None, str]] = field(default_factory=dict)
    """The text of each of the suite's other files now, and after the import."""

    @property
    def may_have_more_problems(self) -> bool:
        """Whether reading stopped early because there were so many problems."""
        return len(self.problems) >= MAX_PROBLEMS

    def check(self) -> None:
        """Raises unless every row of the table could be read."""
        if self.refusal:
            raise self.refusal
        if not self.problems:
            return
        lines = ["nothing was imported. Fix these and import it again:"]
        lines += [f"{problem}." for problem in self.problems[:_MAX_SHOWN_PROBLEMS]]
        if len(self.problems) > _MAX_SHOWN_PROBLEMS:
            lines.append(f"… and {len(self.problems) - _MAX_SHOWN_PROBLEMS:,} or more others.")
        raise RubyLabError("\n  ".join(lines), where=self.table.name)
