"""`rubylab import` and `rubylab cases`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from rubylab_tui.cli.common import (
    AgentArgument,
    JsonOption,
    SuiteArgument,
    WorkspaceOption,
    print_json,
    say,
    workspace_of,
)
from rubylab_tui.cli.listing import print_table
from rubylab_tui.core.domain.source import Source
from rubylab_tui.core.domain.suite import Mode
from rubylab_tui.core.domain.values import ABSENT, as_text
from rubylab_tui.display.text import one_line

if TYPE_CHECKING:
    from rubylab_tui.core.lab.imports import Imported

commands = typer.Typer()


def report_import(name: str, outcome: "Imported") -> None:
    say(f"{name}: " + ", ".join(f"{len(ids)} {kind}" for kind, ids in asdict(outcome).items() if ids) + ".")


@commands.command("import")
def import_(
    context: typer.Context,
    agent: AgentArgument,
    suite: SuiteArgument,
    location: Annotated[str, typer.Argument(metavar="SOURCE", help="A CSV file.")],
    message_column: Annotated[str, typer.Option(metavar="NAME", help="The column of inputs.")] = "message",
    columns: Annotated[str | None, typer.Option(metavar="A,B", help="The expected columns. Default: all.")] = None,
    mode: Annotated[Mode | None, typer.Option(help="How outputs are matched. Default: subset.")] = None,
    encoding: Annotated[str | None, typer.Option(metavar="NAME", help="Default: detected.")] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Make the suite the same as the table.")] = False,
    workspace: WorkspaceOption = None,
    json: JsonOption = False,
) -> None:
    """Read a table of messages and expected fields into a suite."""
    from rubylab_tui.core.lab.imports import import_table
    from rubylab_tui.core.workspace.suite_editing import SuiteFiles

    source = Source(
        location=location,
        message_column=message_column,
        columns=None if columns is None else tuple(filter(None, map(str.strip, columns.split(",")))),
        encoding=encoding,
    )
    outcome = import_table(
        SuiteFiles(workspace_of(context, workspace), agent, suite), source, mode=mode, replacing=replace
    )
    report_import(f"{agent}/{suite}", outcome)
    if json:
        print_json({"agent": agent, "suite": suite} | asdict(outcome))


@commands.command()
def cases(
    context: typer.Context,
    agent: AgentArgument,
    suite: SuiteArgument,
    workspace: WorkspaceOption = None,
    json: JsonOption = False,
) -> None:
    """List a suite's cases."""
    from rubylab_tui.core.workspace.agents import agent_text
    from rubylab_tui.core.workspace.suites import load_suite

    found = workspace_of(context, workspace)
    agent_text(found, agent)
    listed = load_suite(found, agent, suite).cases
    if json:
        print_json([case.as_json() for case in listed])
    elif not listed:
        say(f"This suite has no cases. Add some with `rubylab import {agent} {suite} FILE`.")
    else:
        expected = ("" if case.expected_output is ABSENT else as_text(case.expected_output) for case in listed)
        rows = [
            [one_line(case.id), one_line(as_text(case.input)), one_line(wanted)]
            for case, wanted in zip(listed, expected, strict=True)
        ]
        print_table(["Id", "Input", "Expected"], rows, shrinking={"Input", "Expected"})
