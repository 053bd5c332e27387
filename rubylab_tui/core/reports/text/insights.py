"""Lays out a run's insights as tables."""

from collections.abc import Sequence
from typing import NamedTuple

from rubylab_tui.core.analysis.insights import Accuracy, Insights, InsightTally
from rubylab_tui.core.analysis.outlines import outline_of
from rubylab_tui.core.analysis.repeats import by_case
from rubylab_tui.core.domain.result import Scored, Status
from rubylab_tui.core.domain.result_groups import ResultGroup
from rubylab_tui.core.domain.run import FullRun
from rubylab_tui.core.domain.stored_results import brief_results
from rubylab_tui.core.domain.text import count
from rubylab_tui.core.reports.text import figures
from rubylab_tui.core.reports.text.audit import audit_tables
from rubylab_tui.core.reports.text.environment_use import environment_use_tables
from rubylab_tui.core.reports.text.judging import judging_tables
from rubylab_tui.core.reports.text.stages import lost_item_tables, stage_tables
from rubylab_tui.core.reports.text.tables import TextTable, non_empty

_MAX_CONFUSIONS = 10


class RunInsights(NamedTuple):
    """A run's insights, and every table that applies to it, as the insights screen and the reports show them."""

    insights: Insights
    tables: list[TextTable]


def run_insights(record: FullRun) -> RunInsights:
    """Works out the insights in one pass over the results."""
    tally = InsightTally(record.snapshot.agent.schema, record.run.options.repeat)
    outlines = []
    for result in brief_results(record.results):
        tally.add(result)
        if outline := outline_of(result):
            outlines.append(outline)
    insights = tally.insights()
    results = {"": outlines}
    tables = [
        *environment_use_tables(results),
        *audit_tables(results),
        *stage_tables({"": (record.run, outlines)}),
        *lost_item_tables(results),
        *judging_tables(results),
        *insight_tables(insights),
    ]
    return RunInsights(insights, tables)


def insight_tables(insights: Insights) -> list[TextTable]:
    """Returns the tables of accuracy by field and by tag, of confusions, of reasons, and of repeats."""
    confusions = insights.confusions[:_MAX_CONFUSIONS]
    return non_empty(
        [
            _accuracy_table("Accuracy by field", ("Field", "Right", "Cases"), insights.fields),
            TextTable(
                "Commonest confusions",
                ("Field", "Expected", "Actual", "Trials"),
                [[each.field, each.expected, each.actual, f"{each.trials:,}"] for each in confusions],
                groups=[each.group for each in confusions],
            ),
            _accuracy_table("Accuracy by tag", ("Tag", "Passed", "Cases"), insights.tags),
            TextTable(
                "Reasons for failures and errors",
                ("Reason", "Trials"),
                [[reason.replace("_", " "), f"{len(group.positions):,}"] for reason, group in insights.reasons.items()],
                groups=list(insights.reasons.values()),
            ),
            *_repeat_tables(insights),
        ]
    )


def _accuracy_table(title: str, headers: Sequence[str], accuracies: list[Accuracy]) -> TextTable:
    rows = [
        [each.name, figures.with_interval(each.rate, each.interval), f"{round(each.right, 1):g} of {each.cases:,}"]
        for each in accuracies
    ]
    return TextTable(title, headers, rows, groups=[each.group for each in accuracies])


def _repeat_tables(insights: Insights) -> list[TextTable]:
    if not (insights.consistency or insights.flaky):
        return []
    scored = by_case(trial for trial in insights.trials if trial.score is not None)
    repeats = TextTable(
        "Repeats",
        ("k", "pass@k: any of k passes", "pass^k: all k pass"),
        [
            [str(each.k), figures.percent(each.pass_at_k), figures.percent(each.pass_all_k)]
            for each in insights.consistency
        ],
        groups=[
            ResultGroup.of(
                f"Cases with at least {count(each.k, 'scored trial')}",
                (trial.position for trials in scored.values() if len(trials) >= each.k for trial in trials),
            )
            for each in insights.consistency
        ],
    )
    flaky = TextTable(
        "Flaky cases",
        ("Case", "Passed"),
        [[case_id, _passes(scored[case_id])] for case_id in insights.flaky],
        groups=[ResultGroup.of(f"Flaky: {name}", (each.position for each in scored[name])) for name in insights.flaky],
    )
    return [repeats, flaky]


def _passes(trials: Sequence[Scored]) -> str:
    return f"{sum(trial.status is Status.PASSED for trial in trials)} of {len(trials)}"
