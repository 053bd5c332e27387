"""The `rubylab pack` and `rubylab unpack` commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rubylab_tui.cli.common import with_lab, workspace_of
from rubylab_tui.cli.options import JsonOption, OverwriteOption, RunOrExperimentArgument, WorkspaceOption
from rubylab_tui.cli.output.console import print_json, say, say_kept

if TYPE_CHECKING:
    from rubylab_tui.core.lab.lab import Lab
    from rubylab_tui.core.lab.packs.service import Packed

commands = typer.Typer()


@commands.command()
def pack(
    context: typer.Context,
    run: RunOrExperimentArgument,
    output: Annotated[Path, typer.Option(metavar="FILE", help="Write to this file, which may have any name.")],
    with_environment: Annotated[
        bool, typer.Option("--with-environment", help="Also pack the slice and the recording that the run used.")
    ] = False,
    force: OverwriteOption = False,
    workspace: WorkspaceOption = None,
    json: JsonOption = False,
) -> None:
    """Put a run or an experiment in one file, for a colleague to unpack.

    The file has the frozen agent, the cases, the traces and the labels. Secrets are hidden in it.
    """
    from rubylab_tui.core.lab.packs.sentences import packed_sentences

    async def work(lab: "Lab") -> "Packed":
        run_id, is_experiment = await lab.history.find_among_experiments(run)
        return await lab.packs.pack(
            run_id, output, as_experiment=is_experiment, with_environment=with_environment, force=force
        )

    packed = with_lab(workspace_of(context, workspace), work)
    for sentence in packed_sentences(packed, str(output)):
        say(sentence)
    say_kept(packed.kept_copy)
    if json:
        print_json(
            {
                "output": str(output.resolve()),
                "runs": packed.runs,
                "bytes": packed.size,
                "notes": packed.notes,
                "kept_copy": str(packed.kept_copy) if packed.kept_copy else None,
            }
        )


@commands.command()
def unpack(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A file that `rubylab pack` wrote.")],
    workspace: WorkspaceOption = None,
    json: JsonOption = False,
) -> None:
    """Add the runs of a colleague's pack to this workspace.

    They get the next free numbers. None of their code is run, and their cost stays out of your usage.
    """
    from rubylab_tui.core.lab.packs.sentences import unpacked_sentences

    unpacked = with_lab(workspace_of(context, workspace), lambda lab: lab.packs.unpack(file))
    for sentence in unpacked_sentences(unpacked):
        say(sentence)
    if json:
        print_json(
            {
                "runs": [run.id for run in unpacked.runs],
                "added": unpacked.added,
                "updated": unpacked.updated,
                "restored": unpacked.restored,
                "experiment": unpacked.experiment,
                "environment": unpacked.environment,
            }
        )
    else:
        name = f"e{unpacked.experiment}" if unpacked.experiment else unpacked.runs[0].id
        say(f"To see it: rubylab show {name}")
