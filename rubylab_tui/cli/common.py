"""What the commands share: options, exit statuses and output."""

import asyncio
import os
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer
from rich.console import Console

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.text import visible
from rubylab_tui.core.domain.values import Json, to_json
from rubylab_tui.core.workspace.root import Workspace, open_workspace
from rubylab_tui.display.text import safe

if TYPE_CHECKING:
    from rubylab_tui.core.domain.checks import Judge
    from rubylab_tui.core.lab.lab import Lab

T = TypeVar("T")
FAILED, BAD_INPUT, STOPPED = 1, 2, 3


def _fraction(rate: float | None) -> float | None:
    if rate is not None and not 0 <= rate <= 1:
        raise RubyLabError(f"--min-pass-rate is a fraction from 0 to 1, not {rate:g}", fix="90% is 0.9.")
    return rate


WorkspaceOption = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The workspace. Default: $RUBYLAB_WORKSPACE, or the nearest one."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON value and nothing else.")]
BudgetOption = Annotated[
    float | None, typer.Option(metavar="CREDITS", help="Start no trial once this is spent; inf for no limit.")
]
ClusterOption = Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to run on, or `local`.")]
GateOption = Annotated[
    float | None, typer.Option(metavar="RATE", callback=_fraction, help="Exit 0 at this pass rate, from 0 to 1.")
]
BaselineOption = Annotated[
    str | None, typer.Option(metavar="RUN", help="Exit 0 unless really worse than this run or exported .jsonl.")
]
RunOrExperimentArgument = Annotated[
    str, typer.Argument(metavar="RUN", help="A run's number, `last`, or e3 for experiment 3.")
]
AgentArgument = Annotated[str, typer.Argument(metavar="AGENT", help="A name from agents/.")]
SuiteArgument = Annotated[str, typer.Argument(metavar="SUITE", help="A name from suites/AGENT/.")]
RunArgument = Annotated[str, typer.Argument(metavar="RUN", help="A run's number, or `last`.")]


RecordArgument = Annotated[str, typer.Argument(metavar="RUN", help="A run's number, `last`, or an exported .jsonl.")]
CaseArgument = Annotated[str, typer.Argument(metavar="CASE", help="A case's id.")]
RepeatOption = Annotated[int, typer.Option(metavar="N", help="Which of its trials.")]
JudgeOption = Annotated[
    list[str] | None, typer.Option(metavar="PROVIDER:MODEL", help="In place of the suite's. Repeats, for a panel.")
]


def judges_named(models: list[str] | None, max_tokens: int | None = None) -> "list[Judge]":
    from rubylab_tui.core.workspace.rubrics import judge_named

    return [judge_named(model, max_tokens) for model in dict.fromkeys(models or ())]


def approves(question: str, *, json: bool) -> bool:
    """Without a terminal nothing is asked: what was shown for review goes ahead."""
    return json or not sys.stdin.isatty() or typer.confirm(question, default=True, err=True)


def choose_workspace(context: typer.Context, given: Path | None) -> Path | None:
    """--workspace may stand before the command or after it."""
    chosen = given or context.obj or os.environ.get("RUBYLAB_WORKSPACE")
    return Path(chosen) if chosen else None


def workspace_of(context: typer.Context, given: Path | None) -> Workspace:
    return open_workspace(choose_workspace(context, given))


def with_lab(workspace: Workspace, work: "Callable[[Lab], Awaitable[T]]") -> T:
    from rubylab_tui.core.lab.lab import open_lab

    async def opened() -> T:
        async with open_lab(workspace) as lab:
            return await work(lab)

    return asyncio.run(opened())


def console(*, stderr: bool = False) -> Console:
    """It reads nothing as markup. A pipe gets a generous width, since nothing there needs to be cut."""
    piped = not (sys.stderr if stderr else sys.stdout).isatty() and "COLUMNS" not in os.environ
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=120 if piped else None)


def say(message: str) -> None:
    """Progress and messages go to stderr, which leaves stdout to the report."""
    console(stderr=True).print(safe(message), soft_wrap=True)


def complain(message: str) -> None:
    say(f"Error: {message}")


def print_json(value: Json) -> None:
    # JSON escapes the C0 controls itself, and `visible` spells the others as JSON does.
    sys.stdout.buffer.write(f"{visible(to_json(value))}\n".encode())
    sys.stdout.flush()
