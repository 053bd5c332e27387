"""`rubylab doctor`."""

import asyncio
from dataclasses import asdict
from typing import Annotated

import typer

from rubylab_tui.cli.common import FAILED, JsonOption, WorkspaceOption, console, print_json, workspace_of
from rubylab_tui.display.doctor import diagnoses_summary, diagnosis_text

commands = typer.Typer()


@commands.command()
def doctor(
    context: typer.Context,
    agents: Annotated[list[str] | None, typer.Argument(metavar="[AGENT]...", help="Default: all.")] = None,
    workspace: WorkspaceOption = None,
    json: JsonOption = False,
) -> None:
    """Check keys, providers, programs and tools, and say how to mend each. Calls no model."""
    from rubylab_tui.core.lab.doctor import Diagnosis, Health, examine

    async def examine_all() -> list[Diagnosis]:
        found = []
        async for each in examine(workspace_of(context, workspace), agents or ()):
            found.append(each)
            if not json:
                console().print(diagnosis_text(each), soft_wrap=True)
        return found

    found = asyncio.run(examine_all())
    healthy = all(each.health is not Health.PROBLEM for each in found)
    if json:
        print_json({"ok": healthy, "checks": list(map(asdict, found))})
    else:
        console().print(diagnoses_summary(found))
    raise typer.Exit(0 if healthy else FAILED)
