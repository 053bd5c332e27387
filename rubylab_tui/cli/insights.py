"""The `rubylab insights` and `rubylab history` commands."""

from typing import TYPE_CHECKING, Annotated

import typer

from rubylab_tui.cli.common import with_lab, workspace_of
from rubylab_tui.cli.options import AgentArgument, JsonOption, RunOrFileArgument, SuiteArgument, WorkspaceOption
from rubylab_tui.cli.output.console import print_json
from rubylab_tui.cli.output.insights import print_case_history, print_insights, print_trend
from rubylab_tui.core.reports.json.insights import insights_json

if TYPE_CHECKING:
    from rubylab_tui.core.lab.lab import Lab

commands = typer.Typer()


@commands.command()
def insights(
    context: typer.Context, run: RunOrFileArgument, workspace: WorkspaceOption = None, json: JsonOption = False
) -> None:
    """Show where a run goes wrong.

    It prints the accuracy by field and by tag, the values that get confused, the reasons for failures, and the flaky
    cases.
    """

    async def work(lab: "Lab") -> None:
        found = await lab.insights.of(run)
        if json:
            print_json(insights_json(found.insights, found.tables))
        else:
            print_insights(found.tables)

    with_lab(workspace_of(context, workspace), work)


@commands.command()
def history(
    context: typer.Context,
    agent: AgentArgument,
    suite: SuiteArgument,
    case: Annotated[
        str | None, typer.Argument(metavar="CASE", help="The id of a case, to list its results instead.")
    ] = None,
    workspace: WorkspaceOption = None,
    json: JsonOption = False,
) -> None:
    """Chart a suite's trend, or list one case across its runs."""

    async def work(lab: "Lab") -> None:
        if case is None:
            runs = await lab.insights.trend(agent, suite)
            print_trend(runs, await lab.versions.with_old_prompt(runs), json=json)
        else:
            print_case_history(await lab.insights.case_history(agent, suite, case), json=json)

    with_lab(workspace_of(context, workspace), work)
