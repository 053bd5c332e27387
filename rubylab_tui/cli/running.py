"""Commands that run cases."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rubylab_tui.cli.common import (
    AgentArgument,
    BudgetOption,
    GateOption,
    JsonOption,
    WorkspaceOption,
    with_lab,
    workspace_of,
)
from rubylab_tui.cli.importing import carry_out
from rubylab_tui.cli.watching import carry_through, start
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.run import RunOptions
from rubylab_tui.core.domain.source import Source, is_link
from rubylab_tui.core.importing.merge import Joining
from rubylab_tui.core.importing.sources import READERS
from rubylab_tui.core.workspace.root import Workspace, name_from

if TYPE_CHECKING:
    from rubylab_tui.core.lab.lab import Lab

commands = typer.Typer()


@commands.command()
def run(
    context: typer.Context,
    agent: AgentArgument,
    suite: Annotated[str, typer.Argument(metavar="SUITE", help="A suite's name, or a file to import first.")],
    concurrency: Annotated[int | None, typer.Option(metavar="N", help="Trials at once.")] = None,
    repeat: Annotated[int, typer.Option(metavar="N", help="Trials for each case.")] = 1,
    overrides: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Override a key of the agent. Repeats."),
    ] = None,
    limit: Annotated[int | None, typer.Option(metavar="N", help="Only the first N cases.")] = None,
    only: Annotated[list[str] | None, typer.Option("--case", metavar="ID", help="Only this case. Repeats.")] = None,
    min_pass_rate: GateOption = None,
    budget: BudgetOption = None,
    note: Annotated[str, typer.Option(metavar="TEXT", help="A note to keep with the run.")] = "",
    workspace: WorkspaceOption = None,
    json: JsonOption = False,
) -> None:
    """Run an agent over a suite, then print the failures as diffs."""
    from rubylab_tui.core.running.plan import parse_overrides

    options = RunOptions(
        only=frozenset(only) if only else None,
        limit=limit,
        repeat=repeat,
        concurrency=concurrency,
        overrides=parse_overrides(overrides or ()),
        note=note,
        budget=budget,
    )
    found = workspace_of(context, workspace)
    name, in_the_file = _suite_and_cases(found, agent, suite)
    options = replace(options, only=options.only or in_the_file)

    async def work(lab: "Lab") -> int:
        plan = await lab.control.plan(agent, name, options)
        return await carry_through(lab, start(lab, plan), json=json, min_pass_rate=min_pass_rate)

    raise typer.Exit(with_lab(found, work))


def _suite_and_cases(workspace: Workspace, agent: str, suite: str) -> tuple[str, frozenset[str] | None]:
    """A file becomes the suite that is named after it, and only the cases that it has now are run."""
    from rubylab_tui.core.workspace.suite_editing import SuiteFiles
    from rubylab_tui.core.workspace.suites import suite_names

    path = Path(suite)
    if suite in suite_names(workspace, agent) or not (path.is_file() or "/" in suite or path.suffix.lower() in READERS):
        return suite, None
    if is_link(suite):
        raise RubyLabError("a link needs a suite's name", fix=f"Run `rubylab import {agent} NAME LINK` first.")
    from rubylab_tui.core.lab.imports import Import, located, remembered_source

    files, source = SuiteFiles(workspace, agent, name_from(path.stem)), Source(location=suite)
    if path.resolve() == files.cases.resolve():
        return files.name, None
    if (before := remembered_source(files)) and located(before).location == located(source).location:
        source = before
    changes = carry_out(Import(files=files, source=source, joining=Joining.MIRROR)).merge.changes
    return files.name, frozenset(change.case.id for change in changes if change.place)
