"""Imports a table into a suite: first as a preview, then all at once or not at all."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.source import Source
from rubylab_tui.core.domain.suite import Case, Mode
from rubylab_tui.core.importing.columns import check_layout, lay_out
from rubylab_tui.core.importing.merge import identify
from rubylab_tui.core.importing.rows import read_cases
from rubylab_tui.core.importing.sources import read_table
from rubylab_tui.core.workspace.agents import load_agent, require_schema
from rubylab_tui.core.workspace.suite_editing import SuiteFiles
from rubylab_tui.core.workspace.suites import load_grading

_SHOWN_PROBLEMS = 10


@dataclass(frozen=True, slots=True)
class Imported:
    added: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)


def import_table(
    files: SuiteFiles,
    source: Source,
    *,
    mode: Mode | None = None,
    replacing: bool = False,
    advance: Callable[[int, int], None] = lambda done, total: None,
) -> Imported:
    agent = load_agent(files.workspace, files.agent)
    require_schema(agent)
    grading = load_grading(files.workspace, files.agent, files.name)
    table = read_table(source)
    layout = lay_out(table, source, agent.schema)
    check_layout(layout, source, agent.schema, table.name)
    reading = read_cases(table, layout, source, agent.schema, grading, advance)
    if reading.problems:
        listed = "".join(f"\n  {problem}" for problem in reading.problems[:_SHOWN_PROBLEMS])
        raise RubyLabError(f"nothing was imported, because of these cells:{listed}", where=table.name)
    if not reading.cases:
        raise RubyLabError("this table has a header and no rows", where=table.name)
    outcome = Imported()
    whole = False

    def change(existing: list[Case]) -> list[Case]:
        nonlocal whole
        whole = replacing or not existing
        before = {case.id: case for case in existing}
        incoming = identify(reading.cases, existing)
        if mode and mode is not grading.mode and not whole:
            incoming = [replace(case, mode=case.mode or mode) for case in incoming]
        for case in incoming:
            kind = (
                outcome.added
                if case.id not in before
                else outcome.unchanged
                if before[case.id] == case
                else outcome.changed
            )
            kind.append(case.id)
        after = {case.id: case for case in incoming}
        if replacing:
            outcome.removed.extend(name for name in before if name not in after)
            return incoming
        if outcome.changed:
            raise RubyLabError(
                f"{len(outcome.changed)} rows would overwrite cases of the suite, such as '{outcome.changed[0]}'",
                where=table.name,
                fix="Pass --replace to make the suite the same as the table.",
            )
        return list((before | after).values())

    files.change_cases(change)
    if mode and whole:
        files.set_mode(mode)
    return outcome
