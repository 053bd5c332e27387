"""The `rubylab optimize` and `rubylab searches` commands."""

from collections.abc import Awaitable
from typing import TYPE_CHECKING, Annotated

import typer

from rubylab_tui.cli.cancelling import start_cancellable
from rubylab_tui.cli.common import STOPPED, approves, with_lab, workspace_of
from rubylab_tui.cli.options import AgentArgument, ClusterOption, JsonOption, SuiteArgument, WorkspaceOption
from rubylab_tui.cli.output.console import say
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.optimising import DEFAULT_MAX_CALLS, PromptSearch, SearchOptions

if TYPE_CHECKING:
    from rubylab_tui.core.lab.lab import Lab

commands = typer.Typer()

_ApplyOption = Annotated[
    bool, typer.Option("--apply", help='Give the agent the best prompt and examples, if the verdict is "better".')
]
_BudgetOption = Annotated[
    float | None,
    typer.Option(
        metavar="CREDITS",
        help="The most that the agent, the judges and the rewriter may spend, verdict included. `inf` is no limit.",
    ),
]


@commands.command()
def optimize(
    context: typer.Context,
    agent: AgentArgument,
    suite: SuiteArgument,
    rewriter: Annotated[
        str | None, typer.Option("--with", metavar="PROVIDER:MODEL", help="Have this model rewrite the prompt.")
    ] = None,
    examples: Annotated[int, typer.Option(metavar="N", help="Choose N few-shot examples from the search cases.")] = 0,
    max_calls: Annotated[
        int,
        typer.Option(metavar="N", help="Call the agent at most N times in the search. The verdict's calls are extra."),
    ] = DEFAULT_MAX_CALLS,
    budget: _BudgetOption = None,
    apply: _ApplyOption = False,
    stage: Annotated[
        str | None, typer.Option(metavar="NAME", help="Rewrite the prompt of this stage of a pipeline.")
    ] = None,
    seed: Annotated[
        int, typer.Option(metavar="N", help="Try the cases in another order. The held-out cases stay the same.")
    ] = 0,
    concurrency: Annotated[int | None, typer.Option(metavar="N", help="Run at most N trials at once.")] = None,
    cluster: ClusterOption = None,
    workspace: WorkspaceOption = None,
    json: JsonOption = False,
) -> None:
    """Search for a better prompt, and test it on cases that the search never saw.

    A third of the cases are held out for one verdict at the end. The agent is changed only with --apply. It exits 0
    whatever the verdict is, even if --apply then changes nothing. To resume a search that stopped, run the same
    command again.
    """
    options = SearchOptions(
        rewriter=rewriter,
        examples=examples,
        max_calls=max_calls,
        budget=budget,
        stage=stage,
        seed=seed,
        concurrency=concurrency,
        cluster=cluster,
    )

    async def work(lab: "Lab") -> int:
        from rubylab_tui.cli.output.optimising import say_plan

        if apply and not (rewriter or examples) and (earlier := await lab.optimising.searches(agent, suite)):
            return await _report(lab, earlier[0], apply=True, json=json)
        plan = await lab.optimising.plan(agent, suite, options)
        say_plan(plan)
        if plan.warnings and not plan.stopped and not approves("Search anyway?", json=json):
            return 0
        return await _follow(lab, lab.optimising.start(plan), apply=apply, json=json)

    raise typer.Exit(with_lab(workspace_of(context, workspace), work))


@commands.command()
def searches(
    context: typer.Context,
    number: Annotated[int | None, typer.Argument(metavar="SEARCH", help="The number of a search.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Carry on with a search that stopped.")] = False,
    cancel: Annotated[bool, typer.Option("--cancel", help="Stop a search that is running.")] = False,
    budget: _BudgetOption = None,
    cluster: ClusterOption = None,
    apply: _ApplyOption = False,
    workspace: WorkspaceOption = None,
    json: JsonOption = False,
) -> None:
    """List the searches of `optimize`, or show, resume, cancel or apply one.

    Without --resume, --apply exits 2 unless the verdict is "better".
    """
    if number is None and (resume or cancel or apply):
        raise RubyLabError("give the number of a search", fix="`rubylab searches` lists them.")
    if cancel and (resume or apply):
        raise RubyLabError("--cancel cannot go with --resume or --apply")
    if budget is not None and not resume:
        raise RubyLabError("--budget needs --resume")
    if cluster and not resume:
        raise RubyLabError("--cluster needs --resume")

    async def work(lab: "Lab") -> int:
        from rubylab_tui.cli.output.optimising import print_search, print_searches

        async def resumed(search_id: int) -> int:
            await lab.optimising.resume(search_id, budget, cluster)
            return search_id

        if number is None:
            print_searches(await lab.optimising.searches(), json=json)
            return 0
        if resume:
            return await _follow(lab, resumed(number), apply=apply, json=json)
        if cancel:
            await lab.optimising.cancel(number)
        adoption = await lab.optimising.apply(number) if apply else None
        print_search(await lab.optimising.get(number), adoption, json=json)
        return 0

    raise typer.Exit(with_lab(workspace_of(context, workspace), work))


async def _follow(lab: "Lab", starting: Awaitable[int], *, apply: bool, json: bool) -> int:
    """Shows a search until it stops, and returns the exit status. Ctrl-C and SIGTERM cancel it."""
    from rubylab_tui.cli.output.optimising import show_progress

    search_id = await start_cancellable(starting, lab.optimising.cancel_live)
    if search_id is None:
        return STOPPED
    return await _report(lab, await show_progress(lab, search_id), apply=apply, json=json)


async def _report(lab: "Lab", search: PromptSearch, *, apply: bool, json: bool) -> int:
    from rubylab_tui.cli.output.optimising import print_search

    adoption = None
    try:
        if apply and search.can_apply:
            adoption = await lab.optimising.apply(search.id)
    finally:
        # The search is paid for, so it is printed even if it cannot be applied.
        print_search(search, adoption, json=json)
    if search.verdict is None:
        reason = f" {search.stop_reason}" if json and search.stop_reason else ""
        say(f"Search {search.id} has no verdict yet.{reason} To carry on, run `rubylab searches {search.id} --resume`.")
        return STOPPED
    if apply and not adoption:
        say('Nothing was applied, because the verdict is not "better".')
    return 0
