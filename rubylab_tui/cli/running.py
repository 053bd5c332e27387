"""The `rubylab run` command, and the options and steps that `rubylab bench` shares with it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated

import typer

from rubylab_tui.cli.common import with_lab, workspace_of
from rubylab_tui.cli.options import (
    AgentArgument,
    AllowDropOption,
    BaselineOption,
    BudgetOption,
    ClusterOption,
    JsonOption,
    MinPassRateOption,
    OnlyOption,
    OverridesOption,
    RepeatOption,
    SuiteOrFileArgument,
    WorkspaceOption,
    with_option_group,
)
from rubylab_tui.cli.output.progress import say_estimate
from rubylab_tui.cli.start_up import importing, start_importing_aiohttp
from rubylab_tui.core.domain.run import RunOptions

if TYPE_CHECKING:
    from rubylab_tui.core.lab.gates import GateRequest
    from rubylab_tui.core.lab.handles import Handle
    from rubylab_tui.core.lab.lab import Lab

commands = typer.Typer()

ReuseOption = Annotated[
    bool, typer.Option("--reuse", help="Call the agent only for the cases that it has not answered in an earlier run.")
]


@dataclass(frozen=True, kw_only=True)
class RunFlags:
    """The options of `run` and `bench`, as the user gave them."""

    concurrency: Annotated[int | None, typer.Option(metavar="N", help="Run up to N trials at once.")] = None
    repeat: RepeatOption = 1
    overrides: OverridesOption = None
    limit: Annotated[int | None, typer.Option(metavar="N", help="Run only the first N cases.")] = None
    only: OnlyOption = None
    min_pass_rate: MinPassRateOption = None
    baseline: BaselineOption = None
    allow_drop: AllowDropOption = None
    same_time_as: Annotated[
        str | None,
        typer.Option(
            metavar="RUN",
            help="Give the environment the dates that it had in this run or exported .jsonl file, not today's.",
        ),
    ] = None
    budget: BudgetOption = None
    cluster: ClusterOption = None
    note: Annotated[str, typer.Option(metavar="TEXT", help="Keep this note with the run.")] = ""
    workspace: WorkspaceOption = None
    json: JsonOption = False

    def run_options(self) -> RunOptions:
        from rubylab_tui.core.planning.plan import parse_overrides

        return RunOptions(
            only=frozenset(self.only) if self.only else None,
            limit=self.limit,
            repeat=self.repeat,
            concurrency=self.concurrency,
            overrides=parse_overrides(self.overrides or ()),
            note=self.note,
            budget=self.budget,
            cluster=self.cluster,
            same_time_as=self.same_time_as,
        )

    def gate(self) -> "GateRequest":
        from rubylab_tui.core.lab.gates import GateRequest

        return GateRequest(min_pass_rate=self.min_pass_rate, baseline=self.baseline, allow_drop=self.allow_drop)


@commands.command()
@with_option_group(RunFlags)
def run(
    context: typer.Context,
    agent: AgentArgument,
    suite: SuiteOrFileArgument,
    reuse: ReuseOption = False,
    *,
    flags: RunFlags,
) -> None:
    """Run an agent on a suite, and print the failures as diffs.

    It exits 1 if a case failed or ended in an error, unless --min-pass-rate or --baseline sets another condition.
    It exits 3 if the run stopped early.
    """

    async def start(lab: "Lab", suite_name: str, options: RunOptions) -> "Handle":
        options = replace(options, reuse=reuse)
        return await lab.start(agent, suite_name, options, gate=flags.gate(), on_estimate=say_estimate)

    run_suite(context, agent, suite, flags, start)


def run_suite(
    context: typer.Context,
    agent: str,
    suite: str,
    flags: RunFlags,
    start: "Callable[[Lab, str, RunOptions], Awaitable[Handle]]",
) -> None:
    """Imports the suite if it is a file, calls `start`, reports the result, and exits with the gate's status."""
    start_importing_aiohttp()
    with importing():
        from rubylab_tui.cli.watching import run_and_report
        from rubylab_tui.core.lab.file_runs import FileRuns

    options = flags.run_options()
    workspace = workspace_of(context, flags.workspace)
    file_runs = FileRuns(workspace)
    if file_runs.names_a_file(agent, suite):
        from rubylab_tui.cli.importing import run_import

        suite, options = file_runs.import_file(agent, suite, options, run_import)

    async def work(lab: "Lab") -> int:
        return await run_and_report(lab, start(lab, suite, options), json=flags.json)

    raise typer.Exit(with_lab(workspace, work))
