"""The `rubylab accept` command."""

from typing import TYPE_CHECKING, Annotated

import typer

from rubylab_tui.cli.common import FAILED, with_lab, workspace_of
from rubylab_tui.cli.options import JsonOption, RunArgument, WorkspaceOption
from rubylab_tui.cli.output.console import print_json, say
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.reports.text.labelling import accepted_summary, refusals
from rubylab_tui.display.cases import expectation

if TYPE_CHECKING:
    from rubylab_tui.core.lab.lab import Lab

commands = typer.Typer()

_IN_THE_TRASH = "The replaced lines of the suite are in .rubylab/trash."


@commands.command()
def accept(
    context: typer.Context,
    run: RunArgument,
    case: Annotated[str | None, typer.Argument(metavar="[CASE]", help="The id of one case.")] = None,
    unlabelled: Annotated[
        bool, typer.Option("--unlabelled", help="Accept the outputs of the cases that have nothing to check yet.")
    ] = False,
    every: Annotated[
        bool, typer.Option("--all", help="Accept every output, in place of any expected output that differs.")
    ] = False,
    cases: Annotated[
        list[str] | None, typer.Option("--case", metavar="ID", help="Accept this case's output. Can be repeated.")
    ] = None,
    ignore: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD", help="Leave this field out where a case gets its first label. Can be repeated."),
    ] = None,
    repeat: Annotated[
        int | None, typer.Option(metavar="N", help="With CASE, use its Nth trial, if the run repeated it.")
    ] = None,
    workspace: WorkspaceOption = None,
    json: JsonOption = False,
) -> None:
    """Make a run's outputs the expected outputs.

    This edits the suite. The run keeps its results until you regrade it.
    Among many cases, an output that cannot be accepted is skipped, and the exit status is 1.
    """
    if [case is not None, every, unlabelled or bool(cases)].count(True) != 1:
        raise RubyLabError("say which outputs to accept", fix="Give one of CASE, --case, --unlabelled and --all.")
    if repeat is not None and case is None:
        raise RubyLabError("--repeat picks a trial of one case", fix="Give it with CASE.")

    async def accept_one(lab: "Lab", case_id: str) -> int:
        stored_run, result = await lab.history.trial(run, case_id, 1 if repeat is None else repeat)
        changed, _ = await lab.labelling.accept(stored_run, result, ignore or ())
        say(f"{case_id} now expects {expectation(changed).plain}. {_IN_THE_TRASH}")
        if json:
            print_json(changed.as_json())
        return 0

    async def work(lab: "Lab") -> int:
        if case is not None:
            return await accept_one(lab, case)
        stored_run = await lab.history.run(await lab.history.find(run))
        done, _ = await lab.labelling.accept_cases(
            stored_run, cases or None, unlabelled=unlabelled, left_out=ignore or ()
        )
        summary = accepted_summary(len(done.changes), done.unchanged, done.refused)
        say(f"{summary} {_IN_THE_TRASH}" if done.changes else summary)
        if done.refused:
            say(refusals(done.refused))
        if json:
            refused = [{"id": case_id, "reason": error.problem} for case_id, error in done.refused.items()]
            accepted = [changed.as_json() for _, changed in done.changes]
            print_json({"accepted": accepted, "unchanged": done.unchanged, "refused": refused})
        return FAILED if done.refused else 0

    raise typer.Exit(with_lab(workspace_of(context, workspace), work))
