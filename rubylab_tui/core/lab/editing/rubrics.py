"""Edits a suite's rubric."""

from collections.abc import Sequence

from rubylab_tui.core.domain.checks import Criterion
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.suite import Suite
from rubylab_tui.core.lab.editing.suites import SuiteFiles
from rubylab_tui.core.workspace.root import Workspace
from rubylab_tui.core.workspace.rubrics import settings_with_rubric, shared_names, shared_set
from rubylab_tui.core.workspace.suites import load_grading, load_suite, settings_path


@immutable
class RubricDraft:
    """A suite opened for editing its rubric, with what its settings file held at that moment."""

    workspace: Workspace
    suite: Suite
    seen: str | None

    @classmethod
    def open(cls, workspace: Workspace, agent: str, name: str) -> "RubricDraft":
        seen = workspace.read(settings_path(workspace, agent, name))
        return cls(workspace, load_suite(workspace, agent, name), seen)

    def shared_sets(self) -> list[str]:
        """Returns the names of the shared sets of criteria that the rubric can include."""
        return shared_names(self.workspace)

    def with_set(self, criteria: Sequence[Criterion], name: str) -> list[Criterion]:
        """Returns the criteria with the shared set `name` in front, in place of any earlier copy of that set."""
        return [*shared_set(self.workspace, name), *(each for each in criteria if each.source != name)]

    def save(self, criteria: Sequence[Criterion], judge: str | None = None) -> tuple[Criterion, ...]:
        """Saves the criteria, and the judge if one is given. Returns the rubric as a run will read it."""
        files = SuiteFiles(self.workspace, self.suite.agent, self.suite.name)
        files.save_settings(settings_with_rubric(self.seen or "", criteria, judge), seen=self.seen)
        return load_grading(self.workspace, files.agent, files.name).rubric
