"""Converts a run's insights to JSON."""

from collections.abc import Sequence
from dataclasses import asdict

from rubylab_tui.core.analysis.insights import Accuracy, Insights
from rubylab_tui.core.domain.values import Json
from rubylab_tui.core.reports.text.tables import TextTable


def insights_json(insights: Insights, tables: Sequence[TextTable]) -> dict[str, Json]:
    return {
        "fields": [_accuracy_json(each) for each in insights.fields],
        "tags": [_accuracy_json(each) for each in insights.tags],
        "confusions": [
            {"field": each.field, "expected": each.expected, "actual": each.actual, "trials": each.trials}
            for each in insights.confusions
        ],
        "reasons": [{"reason": reason, "trials": len(group.positions)} for reason, group in insights.reasons.items()],
        "consistency": [asdict(each) for each in insights.consistency],
        "flaky": insights.flaky,
        "groups": _groups_json(insights, tables),
    }


def _accuracy_json(accuracy: Accuracy) -> dict[str, Json]:
    counts = {"name": accuracy.name, "right": accuracy.right, "cases": accuracy.cases}
    return counts | {"rate": accuracy.rate, "interval": accuracy.interval}


def _groups_json(insights: Insights, tables: Sequence[TextTable]) -> list[Json]:
    """Returns the cases behind each row of each table."""
    case_ids = {trial.position: trial.case_id for trial in insights.trials}
    return [
        {
            "table": table.title,
            "title": group.title,
            "trials": len(group.positions),
            "case_ids": list(dict.fromkeys(case_ids[position] for position in group.positions)),
        }
        for table in tables
        for group in table.groups
    ]
