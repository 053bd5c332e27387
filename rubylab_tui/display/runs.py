"""Draws runs, and their trials of one case, as rows of a list."""

from collections.abc import Iterable, Sequence

from rich.text import Text

from rubylab_tui.core.domain.provider import split_model
from rubylab_tui.core.domain.result import Result
from rubylab_tui.core.domain.run import Run
from rubylab_tui.core.reports.text import figures, run_remarks
from rubylab_tui.core.reports.text.answers import answer_text
from rubylab_tui.display import indicators
from rubylab_tui.display.palette import BAD, FAINT, GOOD, WARN
from rubylab_tui.display.text import one_line

RUN_HEADERS = ("Run", "Status", "Prompt", "Model", "Date", "✓", "✗", "!", "Pass rate", "s/test", "Wall", "Credits")
RESULT_HEADERS = ("Run", "Result", "Time", "Output")

# The columns that a narrow list leaves out, in the order in which they go.
_OPTIONAL_HEADERS = ("Wall", "!", "s/test", "✓", "Credits", "✗")
_NARROWEST_MODEL = 10
_WIDEST_MODEL = 32


def run_cells(run: Run, *, has_old_prompt: bool = False) -> list[Text]:
    """Returns the cells of a run, to go under `RUN_HEADERS`. The agent has changed its prompt if `has_old_prompt`."""
    totals = run.as_whole().totals
    counts = zip((totals.passed, totals.failed, totals.errors), (GOOD, BAD, WARN), strict=True)
    return [
        Text(str(run.id)),
        indicators.status(run.status),
        _version_cell(run, has_old_prompt),
        one_line(model_names(run)),
        Text(indicators.moment(run.created_at), FAINT),
        *(Text(str(number), style if number else FAINT) for number, style in counts),
        Text(figures.rate(totals)),
        Text(figures.seconds(totals.seconds_per_test)),
        Text(figures.duration(run.wall_seconds)),
        Text(figures.credit_amount(run.cost_usd), FAINT if run.cost_usd is None else ""),
    ]


def _version_cell(run: Run, has_old_prompt: bool) -> Text:
    if run.prompt_version is None:
        return Text(figures.NOTHING, FAINT)
    return Text(f"v{run.prompt_version} old", FAINT) if has_old_prompt else Text(f"v{run.prompt_version}")


def model_names(run: Run) -> str:
    """Returns the names of the run's models without their providers, for which a list has no room."""
    if not run.model:
        return figures.NOTHING
    return "+".join(split_model(model)[1] or model for model in run.model.split(" + "))


def cell_widths(cells: Sequence[Text]) -> tuple[int, ...]:
    return tuple(cell.cell_len for cell in cells)


def fitting_widths(runs: Sequence[Run], rows: Iterable[Sequence[int]], room: int, gap: int) -> dict[str, int]:
    """Returns the width of each of the `RUN_HEADERS` that fits in `room`, with `gap` spaces after every column.

    `rows` has the `cell_widths` of the runs.
    """
    widths = {header: max([len(header), *cells]) for header, *cells in zip(RUN_HEADERS, *rows, strict=True)}
    model_width = min(widths["Model"], _WIDEST_MODEL)
    widths["Model"] = min(model_width, _NARROWEST_MODEL)

    def spare() -> int:
        return room - sum(widths.values()) - gap * len(widths)

    for header in _OPTIONAL_HEADERS:
        # Errors must never go unseen, so their column is left out only if no run has any.
        if spare() < 0 and not (header == "!" and any(run.totals.errors for run in runs)):
            del widths[header]
    widths["Model"] = min(model_width, widths["Model"] + max(0, spare()))
    return widths


def run_details(run: Run) -> str:
    """Returns, on one line, what a narrow list may have cut short or left out."""
    totals = run.totals
    parts = [run.model, f"{figures.seconds(totals.seconds_per_test)} s/test" if totals.seconds_per_test else None]
    if run.cost_usd is not None:
        parts.append(f"{figures.credit_amount(run.cost_usd)} credits")
    return " · ".join(filter(None, [", ".join(run_remarks.list_remarks(run)), *parts]))


def result_cells(run: Run, result: Result, name: str = "") -> list[Text]:
    """Returns the cells of one trial, to go under `RESULT_HEADERS`. `name` takes the place of the run's number."""
    label = name or str(run.id)
    if run.options.repeat > 1:
        label += f" #{result.repeat}"
    if run.options.unpacked:
        label += " (unpacked)"
    elif result.reused_from:
        label += f" (from {result.reused_from})"
    time = Text(figures.duration(result.seconds), FAINT)
    return [one_line(label), indicators.status(result.status), time, one_line(answer_text(result))]
