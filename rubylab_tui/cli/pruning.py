"""The `rubylab prune` command."""

import sys
from collections.abc import Awaitable
from typing import TYPE_CHECKING, Annotated

import typer

from rubylab_tui.cli.common import with_lab, workspace_of
from rubylab_tui.cli.options import JsonOption, WorkspaceOption
from rubylab_tui.cli.output.console import console, print_json, say
from rubylab_tui.cli.output.progress import progress_bar
from rubylab_tui.core.domain.errors import located
from rubylab_tui.core.domain.progress import listening_to_progress
from rubylab_tui.display.text import safe

if TYPE_CHECKING:
    from rubylab_tui.core.domain.pruning import Pruning

commands = typer.Typer()


@commands.command()
def prune(
    context: typer.Context,
    older_than: Annotated[
        str, typer.Option(metavar="DAYS", help="Free only what is older than this. With 0, age does not matter.")
    ],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would be freed, and change nothing.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Also prune the caches of this Dask scheduler's workers.")
    ] = None,
    workspace: WorkspaceOption = None,
    json: JsonOption = False,
) -> None:
    """Free the disk space of old traces, unused files, the trash and workers' caches.

    Runs, outputs, verdicts and usage stay. An unfinished run is never pruned. On a terminal, it asks first.
    """
    from rubylab_tui.core.domain.pruning import days_from
    from rubylab_tui.core.reports.text.pruning import WHAT_STAYS, pruning_lines

    with located("--older-than"):
        days = days_from(older_than)
    opened = workspace_of(context, workspace)
    pruning = with_lab(opened, lambda lab: _with_bar("Measuring", lab.pruning.preview(days, cluster)))
    if not dry_run and pruning.has_work:
        for line in [*pruning_lines(pruning), WHAT_STAYS]:
            say(line)
        is_asked = sys.stdin.isatty() and not (yes or json)
        if is_asked and not typer.confirm("Prune?", default=False, err=True):
            say("Nothing was pruned.")
            return
        stopped: list[Pruning] = []
        try:
            pruning = with_lab(
                opened, lambda lab: _with_bar("Pruning", lab.pruning.prune(days, cluster, stopped.append))
            )
        finally:
            for line in pruning_lines(stopped[0]) if stopped else ():
                say(line)
    if json:
        _print_json(pruning, dry_run=dry_run)
    else:
        console().print(safe("\n".join(pruning_lines(pruning))), soft_wrap=True)


async def _with_bar(label: str, work: Awaitable["Pruning"]) -> "Pruning":
    with progress_bar(label) as advance, listening_to_progress(lambda done, total: advance(label, done / total)):
        return await work


def _print_json(pruning: "Pruning", *, dry_run: bool) -> None:
    print_json(
        {
            "dry_run": dry_run,
            "freed_bytes": 0 if dry_run else pruning.total,
            "would_free_bytes": pruning.total if dry_run else None,
            "parts": {part.value: size for part, size in pruning.freed.items()},
            "size_before_bytes": pruning.size,
            "runs": list(pruning.runs),
            "kept": [{"run": run_id, "reason": reason} for run_id, reason in pruning.kept.items()],
            "notes": list(pruning.notes),
        }
    )
