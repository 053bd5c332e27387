"""Prints a run's insights, a suite's trend, and the history of one case."""

from collections.abc import Collection, Sequence

from rubylab_tui.cli.output.console import console, print_json, say
from rubylab_tui.cli.output.run_lists import print_run_list
from rubylab_tui.cli.output.tables import print_lines, print_table, print_tables
from rubylab_tui.core.domain.result import Result
from rubylab_tui.core.domain.run import Run
from rubylab_tui.core.reports.json.runs import result_json, run_json
from rubylab_tui.core.reports.text.tables import TextTable
from rubylab_tui.display import charts
from rubylab_tui.display.runs import RESULT_HEADERS, result_cells

_CHART_WIDTH = 80
_CHART_HEIGHT = 14


def print_insights(tables: list[TextTable]) -> None:
    if tables:
        print_tables(tables)
    else:
        say("This run has no scored result.")


def print_trend(runs: list[Run], with_old_prompt: Collection[int], *, json: bool) -> None:
    if json:
        print_json([run_json(run) | {"old_prompt": run.id in with_old_prompt} for run in runs])
        return
    if runs:
        print_run_list(runs, with_old_prompt, with_suite=False)
    print_lines(charts.trend(runs, min(_CHART_WIDTH, console().width), _CHART_HEIGHT))


def print_case_history(trials: Sequence[tuple[Run, Result]], *, json: bool) -> None:
    if json:
        print_json([{"run": run.id} | result_json(run, result) for run, result in trials])
    else:
        print_table(RESULT_HEADERS, [result_cells(run, result) for run, result in trials], shrinking={"Output"})
