"""A run on stdout: its failures as diffs, then its figures."""

from typing import TYPE_CHECKING

from rich.text import Text

from rubylab_tui.cli.common import console, print_json, say
from rubylab_tui.cli.listing import print_listings
from rubylab_tui.core.analysis.repeats import flaky_cases
from rubylab_tui.core.analysis.retries import RetryChanges, retry_changes
from rubylab_tui.core.domain.plain import plain
from rubylab_tui.core.domain.result import Result
from rubylab_tui.core.domain.run import Reviewed, Run
from rubylab_tui.core.domain.suite import Grading
from rubylab_tui.core.domain.text import count
from rubylab_tui.core.domain.values import Json, gist
from rubylab_tui.core.reports import words
from rubylab_tui.core.reports.environments import visit_listings
from rubylab_tui.core.reports.run_json import run_json
from rubylab_tui.core.reports.stages import stage_listings
from rubylab_tui.display import diff_layout, figures
from rubylab_tui.display.diff import diff_of
from rubylab_tui.display.palette import FAINT, WARN
from rubylab_tui.display.text import one_line, safe
from rubylab_tui.display.trace import steps_of

if TYPE_CHECKING:
    from rubylab_tui.core.lab.lab import Lab


async def print_run(
    lab: "Lab",
    run: Run,
    *,
    json: bool,
    everything: bool = False,
    most: int | None = None,
    case: str | None = None,
    extra: dict[str, Json] | None = None,
) -> None:
    """`everything` adds the diffs of what passed; `most` caps the diffs; `case` keeps one case, with its trace."""
    results = await (lab.history.results(run.id) if case is None else lab.history.results_of(run.id, case))
    changes, untried = None, await lab.retries.rest_to_offer(run)
    if run.options.retry_of:
        changes = retry_changes(await lab.history.standings_before(run), results)
    reviewed = await lab.reviews.reviewed(run)
    if json:
        retried = {"fixed": changes.fixed, "broken": changes.broken, "untried": untried} if changes else {}
        print_json(run_json(run, results) | {"reviewed": plain(reviewed)} | retried | (extra or {}))
    else:
        await _print_text(lab, run, results if everything or case else _failures(results), most, changes, reviewed)
        if others := _other_models(run, results):
            console().print(safe(f"Answered by {', '.join(others)}.", WARN, limit=1000), soft_wrap=True)
        print_listings([*stage_listings({"": (run, results)}), *visit_listings({"": results})] if case is None else ())
        if flaky := flaky_cases(results):
            console().print(safe(f"Flaky: {', '.join(flaky)}", WARN, limit=1000), soft_wrap=True)
    if untried:
        say(
            f"{count(len(untried), 'case')} of the suite not tried on this version of the agent, and a fix can break"
            f" what passed. To run them: rubylab retry {run.id} --rest"
        )


def _other_models(run: Run, results: list[Result]) -> list[str]:
    answered = {result.answered_by for result in results if result.answered_by}
    return sorted(name for name in answered if name not in (run.model or ""))


def _failures(results: list[Result]) -> list[Result]:
    """And the results that the audit flagged."""
    return [result for result in results if result.verdict.status.is_failure or result.answer.audit]


async def _print_text(
    lab: "Lab",
    run: Run,
    chosen: list[Result],
    most: int | None,
    changes: RetryChanges | None,
    reviewed: Reviewed | None,
) -> None:
    out, grading = console(), (await lab.history.snapshot(run.id)).grading
    for result in chosen[:most]:
        out.print(Text("\n").join(_result_lines(result, run, grading, out.width)), soft_wrap=True)
    if most is not None and len(chosen) > most:
        out.print(f"… and {len(chosen) - most:,} more. `rubylab show {run.id}` prints them all.\n")
    out.print(Text("\n").join(_summary_lines(run, reviewed)), soft_wrap=True)
    if changes:
        out.print(words.retry_outcome(changes))
        for name, ids in (("Fixed", changes.fixed), ("Broken", changes.broken)):
            if ids:
                out.print(safe(f"{name}: {', '.join(ids)}", limit=1000), soft_wrap=True)


def _result_lines(result: Result, run: Run, grading: Grading, width: int) -> list[Text]:
    repeat = f" #{result.repeat}" if run.options.repeat > 1 else ""
    heading = [figures.status(result.verdict.status), one_line(result.case.id + repeat, "bold")]
    heading.append(Text(words.duration(result.answer.seconds), FAINT))
    lines = [Text("  ").join(heading), Text("  ") + one_line(gist(result.case.input))]
    if result.verdict.schema_problem:
        lines.append(Text("  ") + safe(f"Breaks the schema: {result.verdict.schema_problem}", WARN))
    pairs = diff_of(result, grading)
    if width >= 80:
        lines.append(Text("  Expected".ljust(diff_layout.left_width(width)) + f"{diff_layout.DIVIDER}  Actual", FAINT))
    lines += (diff_layout.side_by_side if width >= 80 else diff_layout.one_column)(pairs, width)
    for step in steps_of(result.trace):
        lines += [Text(), safe(step.heading, "bold"), *([safe(step.body, limit=len(step.body))] if step.body else ())]
    return [*lines, Text()]


def _summary_lines(run: Run, reviewed: Reviewed | None) -> list[Text]:
    totals = run.totals
    done = f"{totals.finished:,} of {count(totals.total, 'trial')}"
    title = Text.assemble(one_line(f"Run {run.id}  {run.agent}/{run.suite}", "bold"), "  ", figures.status(run.status))
    lines = [
        Text("  ").join([title, Text(done), *map(one_line, words.remarks(run))]),
        Text.assemble(figures.counts(totals), f"   pass rate {words.rate(totals)}"),
        *map(Text, words.judged_figures(totals, reviewed)),
        Text(words.measures(run)),
    ]
    if totals.flagged:
        lines.append(Text(words.audit_line(totals), WARN))
    if totals.schema_violations:
        lines.append(Text(f"{count(totals.schema_violations, 'output')} broke the schema.", WARN))
    return lines + ([safe(run.stop_reason, WARN)] if run.stop_reason else [])
