"""Reads what a list of suites shows of each one, without keeping all its cases."""

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.suite import Suite
from rubylab_tui.core.files.spill import Spill
from rubylab_tui.core.files.spilled_cases import kept_small
from rubylab_tui.core.workspace.case_reader import reader_of
from rubylab_tui.core.workspace.root import Workspace
from rubylab_tui.core.workspace.suites import existing_cases_path, load_grading

_FIRST_CASES = 100


@immutable
class SuiteOutline:
    """The size of a suite, and its start."""

    case_count: int
    start: Suite
    """The suite with only its first cases."""


def load_outline(workspace: Workspace, agent: str, name: str) -> SuiteOutline:
    """Checks every case as `load_suite` does, and raises `RubyLabError` at the first mistake."""
    reader = reader_of(workspace, existing_cases_path(workspace, agent, name))
    sizes = [line.size for line in reader.index().lines if line.written_id or line.stem][:_FIRST_CASES]
    cases = reader.each()
    spill = Spill()
    # `sizes` comes first, so that `zip` takes no case that it then drops.
    first = tuple(kept_small(case, size, spill) for size, case in zip(sizes, cases, strict=False))
    case_count = len(first) + sum(1 for _ in cases)
    start = Suite(agent=agent, name=name, cases=first, grading=load_grading(workspace, agent, name))
    return SuiteOutline(case_count, start)
