"""Prints one run: its failures as diffs and then its figures, or all of it as JSON."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.text import Text

from rubylab_tui.cli.output.console import JsonItems, console, say, write_json_text
from rubylab_tui.cli.output.tables import print_lines, print_tables
from rubylab_tui.core.domain.correction import Correction
from rubylab_tui.core.domain.input_summary import input_summary
from rubylab_tui.core.domain.result import Result
from rubylab_tui.core.domain.run import Run, Snapshot
from rubylab_tui.core.domain.search import Field, how_to_search
from rubylab_tui.core.domain.text import count
from rubylab_tui.core.domain.totals import Reviewed
from rubylab_tui.core.domain.unpacked import run_called
from rubylab_tui.core.domain.values import Json, to_json
from rubylab_tui.core.reports.text import figures, retries, run_remarks
from rubylab_tui.core.reports.text.early_stopping import dropped_sentence
from rubylab_tui.core.reports.text.environment_use import environment_use_tables
from rubylab_tui.core.reports.text.packs import origin_sentence
from rubylab_tui.core.reports.text.stages import lost_item_tables, stage_tables
from rubylab_tui.display import diff_layout, indicators
from rubylab_tui.display.palette import FAINT, WARN
from rubylab_tui.display.text import one_line, safe

if TYPE_CHECKING:
    from rubylab_tui.core.lab.lab import Lab
    from rubylab_tui.core.lab.run_reports import RunReport

_SIDE_BY_SIDE_WIDTH = 80
_NARROWEST_REASON = 30
# The most characters in a printed list of case ids or models.
_LONGEST_LIST = 1000


async def print_run(
    lab: "Lab",
    run: Run,
    *,
    json: bool,
    everything: bool = False,
    max_diffs: int | None = None,
    case: str | None = None,
    search: str | None = None,
    extra: dict[str, Json] | None = None,
) -> None:
    """Prints a run as text or as JSON.

    `everything` adds the diffs of the results that passed. `case` shows only that case, with its trace. `search`
    shows only the results that match it, and leaves the figures as they are. `extra` adds fields to the JSON.
    """
    report = await lab.run_reports.read(run, case)
    found = None if search is None else await lab.insights.matching_positions(run, search)
    if json:
        await _print_json(lab, report, extra or {}, found)
    else:
        if case:
            _print_diffs(report, report.results or [], left_out=0)
        elif found is not None:
            await _print_diffs_at(lab, report, found, left_out=0)
            advice = "" if found else f" {how_to_search(Field)}"
            console().print(f"The search matches {len(found):,} of {count(run.totals.total, 'result')}.{advice}\n")
        else:
            positions = range(run.totals.total) if everything else await lab.history.failed_or_flagged(run.id)
            shown = positions[:max_diffs]
            await _print_diffs_at(lab, report, shown, left_out=len(positions) - len(shown))
        _print_figures(report, await lab.history.answering_models(run.id), with_tables=case is None)
    if report.untried:
        say(
            f"{count(len(report.untried), 'case')} of the suite not tried on this version of the agent, and a fix can"
            f" break what passed. To run them: rubylab retry {run.id} --rest"
        )


async def _print_json(lab: "Lab", report: "RunReport", extra: dict[str, Json], only: list[int] | None) -> None:
    from rubylab_tui.core.reports.json.runs import result_json

    run = report.run
    value = report.json_without_results() | extra
    flaky = set(report.flaky)
    results = report.results if only is None else None
    # To keep a large run out of memory, the object is written without its closing brace, and the results follow one
    # at a time.
    write_json_text(to_json(value).removesuffix("}") + ', "results": [')
    items = JsonItems()

    def write(page: list[Result]) -> None:
        items.write(result_json(run, each.in_memory(), flaky=each.case.id in flaky) for each in page)

    if results is None:
        async for page in lab.history.pages(run, only):
            write(page)
    else:
        write(results)
    write_json_text("]}\n")
    sys.stdout.flush()


async def _print_diffs_at(lab: "Lab", report: "RunReport", positions: Sequence[int], *, left_out: int) -> None:
    async for page in lab.history.pages(report.run, positions):
        _print_diffs(report, page, left_out=0)
    _print_diffs(report, [], left_out=left_out)


def _print_diffs(report: "RunReport", results: list[Result], *, left_out: int) -> None:
    out = console()
    width = out.width
    for result in results:
        print_lines(_result_lines(result.in_memory(), report.run, report.snapshot, width), out)
    if left_out > 0:
        out.print(f"… and {left_out:,} more. `rubylab show {report.run.id}` prints them all.\n")


def _print_figures(report: "RunReport", answering_models: set[str], *, with_tables: bool) -> None:
    out = console()
    run = report.run
    if with_tables and (lost := lost_item_tables({"": report.outlines})):
        # This list can be long, so it goes before the figures, which then stay on the screen.
        print_tables(lost)
        out.print()
    out.print(Text("\n").join(_summary_lines(run, report.reviewed, report.correction)), soft_wrap=True)
    if reused := retries.reused_answers(run):
        out.print(reused, soft_wrap=True)
    if report.changes:
        out.print(retries.retry_outcome(report.changes), soft_wrap=True)
        labels = ("Passed this time", "Failed this time") if report.changes.is_same_agent else ("Fixed", "Broken")
        for label, case_ids in zip(labels, (report.changes.fixed, report.changes.broken), strict=True):
            if case_ids:
                out.print(safe(f"{label}: {', '.join(case_ids)}", limit=_LONGEST_LIST), soft_wrap=True)
    if whole_suite := retries.whole_suite(run):
        out.print(whole_suite, soft_wrap=True)
    # A provider can answer with a different model from the one that was asked for. `run.model` starts with the
    # provider's name, and sometimes the maker's, which the answer leaves out.
    asked_for = f":{run.model}"
    if other_models := sorted(name for name in answering_models if not asked_for.endswith((f":{name}", f"/{name}"))):
        out.print(safe(f"Answered by {', '.join(other_models)}.", WARN, limit=_LONGEST_LIST), soft_wrap=True)
    if with_tables:
        results = report.outlines
        print_tables([*stage_tables({"": (run, results)}), *environment_use_tables({"": results})])
    if report.flaky:
        out.print(safe(f"Flaky: {', '.join(report.flaky)}", WARN, limit=_LONGEST_LIST), soft_wrap=True)


def _result_lines(result: Result, run: Run, snapshot: Snapshot, width: int) -> list[Text]:
    from rubylab_tui.display.diff import diff_of
    from rubylab_tui.display.trace import steps_of

    repeat = f" #{result.repeat}" if run.options.repeat > 1 else ""
    heading = [
        indicators.status(result.verdict.status),
        one_line(result.case.id + repeat, "bold"),
        Text(figures.duration(result.answer.seconds), FAINT),
    ]
    if result.status.is_failure:
        from rubylab_tui.display.failures import failure_line

        room = width - Text("  ").join(heading).cell_len - 2
        heading.append(failure_line(result, max(_NARROWEST_REASON, room)))
    if result.reused_from is not None:
        heading.append(Text(f"reused from {run_called(result.reused_from)}", FAINT))
    lines = [Text("  ").join(heading), Text("  ") + one_line(input_summary(result.case))]
    if result.case.attachments:
        lines.append(Text("  ") + one_line(f"Attachments: {', '.join(result.case.attachments)}"))
    if result.verdict.schema_problem:
        lines.append(Text("  ") + safe(f"Breaks the schema: {result.verdict.schema_problem}", WARN))
    diff = diff_of(result, snapshot.grading, snapshot.agent.schema, with_ids=True)
    if width >= _SIDE_BY_SIDE_WIDTH:
        lines.append(Text("  Expected".ljust(diff_layout.left_width(width)) + f"{diff_layout.DIVIDER}  Actual", FAINT))
        lines += diff_layout.side_by_side(diff, width)
    else:
        lines += diff_layout.one_column(diff, width)
    for step in steps_of(result.trace):
        lines += [Text(), safe(step.heading, "bold")]
        if step.body:
            lines.append(safe(step.body, limit=len(step.body)))
    return [*lines, Text()]


def _summary_lines(run: Run, reviewed: Reviewed | None, correction: Correction | None) -> list[Text]:
    totals = run.totals
    title = one_line(f"Run {run.id}  {run.agent}/{run.suite}", "bold")
    done = Text(f"{totals.finished:,} of {count(totals.total, 'trial')}")
    lines = [
        Text("  ").join([title, indicators.status(run.status), done, *map(one_line, run_remarks.remarks(run))]),
        Text.assemble(indicators.counts(totals), f"   pass rate {figures.rate(totals)}"),
        *map(Text, figures.judged_figures(totals, reviewed, correction)),
        Text(figures.measures(run)),
    ]
    if origin := origin_sentence(run):
        lines.append(safe(origin, FAINT))
    if totals.flagged:
        lines.append(Text(figures.audit_line(totals), WARN))
    if totals.schema_violations:
        lines.append(Text(f"{count(totals.schema_violations, 'output')} broke the schema.", WARN))
    if dropped := dropped_sentence(run):
        lines.append(Text(dropped))
    if run.stop_reason:
        lines.append(safe(run.stop_reason, WARN))
    return lines
