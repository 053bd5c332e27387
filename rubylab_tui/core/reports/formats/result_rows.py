"""Lays out a report's results as rows, one per trial, for the CSV and XLSX formats."""

from collections.abc import Iterator

from rubylab_tui.core.domain.checks import KEY, RUBRIC, STATE, TOOLS
from rubylab_tui.core.domain.result import Result
from rubylab_tui.core.domain.values import ABSENT, Json, as_text
from rubylab_tui.core.reports.formats.report import Report
from rubylab_tui.core.reports.text.answers import missed_check_text

_HEADERS = (
    *("run", "case", "repeat", "status", "reason", "differs"),
    *("input", "expected_output", "actual_output", "message"),
    *("score", "seconds", "cost_usd", "model", "tags"),
)


def result_rows(report: Report) -> Iterator[list[Json]]:
    """Yields the header, then a row for each trial. An experiment's rows start with the variant's name."""
    yield ["variant", *_HEADERS] if report.is_experiment else list(_HEADERS)
    for variant, record in report.records.items():
        for result in record.results:
            row = _row(record.run.id, result)
            yield [variant, *row] if report.is_experiment else row


def _row(run_id: int, result: Result) -> list[Json]:
    case, answer, verdict = result.case, result.answer, result.verdict
    expected = "" if case.expected_output is ABSENT else as_text(case.expected_output)
    # An answer that could not be parsed has no output, so its raw text is shown.
    actual = (answer.raw or "") if answer.output is ABSENT else as_text(answer.output)
    return [
        run_id,
        case.id,
        result.repeat,
        str(verdict.status),
        str(verdict.reason or ""),
        verdict.summary if verdict.differences else "",
        case.input_text,
        expected,
        actual,
        _message(result),
        verdict.score,
        answer.seconds,
        result.cost_usd,
        result.answered_by or "",
        ", ".join(case.tags),
    ]


def _message(result: Result) -> str:
    """Says what went wrong. This includes a case's missed checks and those of plugins, which have no column."""
    problem = result.answer.message or result.verdict.schema_problem or ""
    if not result.verdict.checks:
        return problem
    missed = [
        missed_check_text(check)
        for check in result.verdict.missed
        if check.kind not in (TOOLS, STATE, KEY, RUBRIC) or check.is_only_changes
    ]
    return "\n".join(filter(None, (problem, *missed)))
