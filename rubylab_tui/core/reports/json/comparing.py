"""Converts a comparison of two runs to JSON."""

from rubylab_tui.core.analysis.comparing import Comparison
from rubylab_tui.core.domain.values import Json
from rubylab_tui.core.reports.json.runs import run_json
from rubylab_tui.core.reports.text.comparing import cases_to_settle, comparison_summary, is_same_agent
from rubylab_tui.core.reports.text.snapshot_changes import snapshot_changes


def comparison_json(comparison: Comparison) -> dict[str, Json]:
    return {
        "verdict": comparison.verdict,
        "summary": comparison_summary(comparison),
        "p_value": comparison.p_value,
        "withheld": comparison.withheld,
        "regressed": [case.case_id for case in comparison.regressed],
        "fixed": [case.case_id for case in comparison.fixed],
        "paired": comparison.paired,
        "added": comparison.pairing.added,
        "removed": comparison.pairing.removed,
        "edited": comparison.pairing.edited,
        "unscored": comparison.unscored,
        "not_regraded": list(comparison.pairing.set_aside),
        "before_score": comparison.before_score,
        "after_score": comparison.after_score,
        "difference_interval": comparison.interval,
        "more_cases": cases_to_settle(comparison),
        "environments_differ": comparison.environments_differ,
        "shifts_differ": comparison.shifts_differ,
        "graded_differently": comparison.graded_differently,
        "regraded": comparison.pairing.regraded,
        "outdated_marks": comparison.pairing.outdated_marks,
        "same_agent": is_same_agent(comparison),
        "changes": dict(snapshot_changes(comparison.before.snapshot, comparison.after.snapshot)),
        "before": run_json(comparison.before.run),
        "after": run_json(comparison.after.run),
    }
