"""The `rubylab cases` command."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from rubylab_tui.cli.common import workspace_of
from rubylab_tui.cli.options import AgentArgument, JsonOption, OverwriteOption, SuiteArgument, WorkspaceOption
from rubylab_tui.cli.output.console import say, say_kept
from rubylab_tui.cli.output.suites import print_cases, print_cases_as_json
from rubylab_tui.core.domain.text import count
from rubylab_tui.core.reports.formats.registry import CASE_EXTENSIONS

commands = typer.Typer()


@commands.command()
def cases(
    context: typer.Context,
    agent: AgentArgument,
    suite: SuiteArgument,
    output: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help=f"Write the cases to this file. Its extension sets the format: {', '.join(CASE_EXTENSIONS)}.",
        ),
    ] = None,
    search: Annotated[
        str | None,
        typer.Option(
            metavar="TEXT",
            help="Take only the cases that have all of these words in their id, input, tags or expected values."
            " expected:X and tag:X look in one place.",
        ),
    ] = None,
    force: OverwriteOption = False,
    workspace: WorkspaceOption = None,
    json: JsonOption = False,
) -> None:
    """List a suite's cases, or write them to a file."""
    from rubylab_tui.core.domain.search import CASE_FIELDS, how_to_search
    from rubylab_tui.core.domain.search_texts import matching_cases
    from rubylab_tui.core.lab.suites import Suites

    suites = Suites(workspace_of(context, workspace))
    suites.require_agent(agent)
    loaded = suites.load(agent, suite)
    if search is not None:
        loaded = replace(loaded, cases=matching_cases(loaded.cases, search))
    if output:
        kept = suites.export_cases(suites.files(agent, suite), loaded.cases, output, force=force)
        say(f"Wrote {count(len(loaded.cases), 'case')} to {output}.")
        if settings := suites.exported_settings(output):
            say(f"The suite's settings are in {settings}. Keep the two files together.")
        for copy in kept:
            say_kept(copy)
    if json:
        print_cases_as_json(loaded.cases)
    elif not loaded.cases and search is not None:
        say(f"No case matches the search. {how_to_search(CASE_FIELDS)}")
    elif not loaded.cases:
        say(f"This suite has no cases. Add some with `rubylab import {agent} {suite} FILE`.")
    elif not output:
        print_cases(loaded)
