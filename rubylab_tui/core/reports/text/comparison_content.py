"""Decides what the report of a comparison says, before a format turns it into Markdown or HTML."""

from pathlib import PurePath

from rubylab_tui.core.analysis.comparing import ChangedCase, Comparison
from rubylab_tui.core.domain.input_summary import input_preview
from rubylab_tui.core.reports.text import figures
from rubylab_tui.core.reports.text.answers import answer_text, value_text
from rubylab_tui.core.reports.text.comparing import comparison_notes, comparison_summary, measures
from rubylab_tui.core.reports.text.content import Failure, LazyFailures, ReportContent
from rubylab_tui.core.reports.text.gates import gate_sentences
from rubylab_tui.core.reports.text.snapshot_changes import snapshot_changes
from rubylab_tui.core.reports.text.tables import TextTable, non_empty


def comparison_content(comparison: Comparison) -> ReportContent:
    """Returns the verdict and the figures, then how the agent changed, then each case that changed."""
    before, after = comparison.before, comparison.after
    changes = dict(snapshot_changes(before.snapshot, after.snapshot))
    changed = f"Changed: {', '.join(changes)}." if changes else "The agent and the settings are the same in both runs."
    moved = [*comparison.regressed, *comparison.fixed]
    rows = [_row(case) for case in moved]
    tables = [
        TextTable("Figures", ("", before.name, after.name), [list(row) for row in measures(comparison)]),
        TextTable("Cases that changed", ("Change", "Case", "Score", "Input"), rows),
    ]
    return ReportContent(
        title=f"From {before.name} to {after.name}: {after.run.agent} on {after.run.suite}",
        lines=list(
            dict.fromkeys(
                [*_gate_lines(comparison), comparison_summary(comparison), *comparison_notes(comparison), changed]
            )
        ),
        tables=non_empty(tables),
        prompts=changes,
        prompts_heading="What changed",
        failures=LazyFailures(map(changed_case_content, moved), len(moved)),
        failures_heading="Outputs before and after",
        is_ci_summary=True,
    )


def _gate_lines(comparison: Comparison) -> list[str]:
    """Returns the result of the later run's gate, unless that gate had another baseline.

    A gate can be missed where the comparison is undecided, so the verdict alone would not explain a failed build.
    """
    run = comparison.after.run
    baseline = run.options.gate.baseline if run.options.gate else None
    if baseline and PurePath(baseline.name) != PurePath(comparison.before.name):
        return []
    return gate_sentences(run)


def changed_case_content(changed: ChangedCase) -> Failure:
    """Returns a changed case's input, its expected output, and what each run answered."""
    before, after = changed.example()
    case = after.case
    outputs = {"Before": answer_text(before), "After": answer_text(after)}
    return Failure(f"{case.id}: {changed.move}", case.input_text, value_text(case.expected_output), outputs)


def _row(changed: ChangedCase) -> list[str]:
    case = changed.after.case
    scores = f"{figures.percent(changed.before_score)} to {figures.percent(changed.after_score)}"
    return [changed.move.value, case.id, scores, input_preview(case)]
