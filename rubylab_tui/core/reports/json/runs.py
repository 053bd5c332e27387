"""Converts runs and their results to the JSON that commands print. An unknown figure is null.

`RUN_FIELDS` and `RESULT_FIELDS` list the JSON keys. `formats/run_file.py` reads an exported run back through the same
tables, so adding a key takes one line here. Mark a new key `optional`, since older exports lack it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

from rubylab_tui.core.analysis.repeats import flaky_cases
from rubylab_tui.core.analysis.stages import stage_totals
from rubylab_tui.core.domain.agent import Isolation
from rubylab_tui.core.domain.attempt import Event, EventKind, Fault, ToolCall
from rubylab_tui.core.domain.audit import AuditFlag
from rubylab_tui.core.domain.checks import Check, DroppedFinding, Finding
from rubylab_tui.core.domain.early_stopping import Dropped
from rubylab_tui.core.domain.environment_use import EnvironmentUse
from rubylab_tui.core.domain.file_changes import FileChange
from rubylab_tui.core.domain.gates import Gate, GateResult
from rubylab_tui.core.domain.jsonable import all_fields
from rubylab_tui.core.domain.provider import Role, credits_of
from rubylab_tui.core.domain.pruning import is_pruned
from rubylab_tui.core.domain.result import Difference, Flag, PluginScore, Result, Status
from rubylab_tui.core.domain.run import Run, RunStatus, Selection
from rubylab_tui.core.domain.stages import StageWork
from rubylab_tui.core.domain.totals import Spend, Totals
from rubylab_tui.core.domain.values import ABSENT, Json
from rubylab_tui.core.reports.json.environments import frozen_json, replay_json
from rubylab_tui.core.reports.json.fields import Derived, Field, FieldTable
from rubylab_tui.core.reports.json.validators import validators_json
from rubylab_tui.core.store import codecs


def run_json(run: Run, results: Sequence[Result] | None = None) -> dict[str, Json]:
    """Returns the run's settings and figures. If results are given, they are included, with the totals per stage."""
    if results is None:
        return RUN_FIELDS.write(run)
    flaky = set(flaky_cases(results))
    listed = [result_json(run, result, flaky=result.case.id in flaky) for result in results]
    return run_json_with_sums(run, results) | {"results": listed}


def run_json_with_sums(run: Run, outlines: Sequence[Result]) -> dict[str, Json]:
    """Returns the run's settings and figures, with those of its environment, its stages and its validators."""
    body = RUN_FIELDS.write(run)
    if run.environment is not None:
        body["environment"] |= replay_json(outlines)
    body["stages"] = _all_as_dicts(stage_totals(run, outlines))
    body["validators"] = validators_json(outlines)
    return body


def result_json(run: Run, result: Result, *, flaky: bool = False) -> dict[str, Json]:
    """Returns one trial's result, including its trace if the trace was loaded."""
    body = RESULT_FIELDS.write(result)
    body["flags"] = [*result.verdict.flags, *result.answer.signs]
    if run.is_stuck(result):
        body["flags"].append(Flag.STUCK)
    if flaky:
        body["flags"].append(Flag.FLAKY)
    if not result.trace:
        return body
    if is_pruned(result.trace):
        body["trace_pruned"] = True
    if events := [_event_json(event) for event in result.trace if event.kind is not EventKind.PRUNED]:
        body["trace"] = events
    return body


def _event_json(event: Event) -> dict[str, Json]:
    call = event.spent
    return {
        "kind": event.kind,
        "at": event.at,
        "title": event.title,
        "body": event.body,
        "seconds": event.seconds,
        "role": event.role,
        "stage": event.stage,
        "tokens": all_fields(call.usage) if call and call.usage else None,
        "cost_usd": call.cost_usd if call else None,
    }


def _write_differences(differences: Iterable[Difference]) -> list[Json]:
    bodies = []
    for difference in differences:
        expected, actual = difference.expected, difference.actual
        body = {"path": difference.path, "expected": _or_null(expected), "actual": _or_null(actual)}
        # A null alone could not tell a missing field from a field that is null.
        if expected is ABSENT:
            body["absent"] = "expected"
        elif actual is ABSENT:
            body["absent"] = "actual"
        if difference.note:
            body["note"] = difference.note
        bodies.append(body)
    return bodies


def _read_differences(bodies: Json) -> tuple[Difference, ...]:
    return tuple(
        Difference(
            path=body["path"],
            expected=ABSENT if body.get("absent") == "expected" else body["expected"],
            actual=ABSENT if body.get("absent") == "actual" else body["actual"],
            note=body.get("note", ""),
        )
        for body in bodies
    )


def _write_environment_use(use: EnvironmentUse | None) -> Json:
    # The recorded tool calls are left out, because they can be large and hold real people's data.
    return None if use is None else all_fields(replace(use, tape=None))


def _write_checks(checks: Iterable[Check]) -> Json:
    # Few checks have a quote from outside the output, so the others go without that key.
    return [
        {key: value for key, value in all_fields(check).items() if value or key != "quoted_from"} for check in checks
    ]


def _write_time(timestamp: float) -> str:
    return datetime.fromtimestamp(timestamp, UTC).isoformat(timespec="seconds")


def _read_time(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


def _or_null(value: Json) -> Json:
    return None if value is ABSENT else value


def _all_as_dicts(values: Iterable[Any]) -> list[Json]:
    return list(map(all_fields, values))


def _write_stages(stages: Iterable[StageWork]) -> list[Json]:
    # These two keys apply to few stages, and are left out of the others.
    rare = ("validates", "from_run")
    return [{key: value for key, value in all_fields(stage).items() if value or key not in rare} for stage in stages]


def _whole_suite_json(run: Run) -> Json:
    if run.whole is None or not run.completes_suite:
        return None
    totals = run.whole.totals
    counts = ("total", "passed", "failed", "errors", "ungraded", "pass_rate", "interval", "score")
    figures = {name: getattr(totals, name) for name in counts}
    return {"runs": list(run.whole.parts.runs), **figures, "errors_by_fault": _errors_by_fault(totals)}


def _unpacked_json(run: Run) -> Json:
    origin = run.options.unpacked
    if origin is None:
        return None
    return {
        "workspace": origin.workspace,
        "file": origin.file,
        "run": origin.number,
        "prompt_version": origin.prompt_version,
        "regraded_here": not run.is_unpacked,
    }


def _errors_by_fault(totals: Totals) -> dict[str, int]:
    counts = {Fault.AGENT: totals.errors - sum(totals.faults.values())} | totals.faults
    return {fault.value: number for fault, number in counts.items() if number}


def _cost_of(run: Run, role: Role) -> float | None:
    return run.other_spend.get(role, Spend()).cost_usd


def _list_field(key: str, attribute: str, item_type: type) -> Field:
    """Returns a field for a tuple of dataclasses. The field is optional, because exports of format 1 lack it."""
    return Field(key, attribute, write=_all_as_dicts, read=partial(codecs.all_typed, item_type), optional=True)


def object_field(key: str, attribute: str, kind: type) -> Field:
    """Returns an optional field for a dataclass that may be None."""
    return Field(
        key,
        attribute,
        write=lambda value: None if value is None else all_fields(value),
        read=lambda body: None if body is None else codecs.typed(kind, body),
        optional=True,
    )


# A `Field` gives the JSON key first, and then the attribute that holds its value.
RUN_FIELDS = FieldTable(
    Field("id", "id"),
    Field("agent", "agent"),
    Field("suite", "suite"),
    Field("suite_agent", "suite_agent"),
    Field("model", "model"),
    Field("prompt_version", "prompt_version", optional=True),
    Field("status", "status", read=RunStatus),
    Field("stop_reason", "stop_reason"),
    Field("hidden", "hidden"),
    Field("retry_of", "options.retry_of"),
    Field("regrade_of", "answers_of"),
    Field("experiment", "experiment"),
    Field("by_outcome", "options.by_outcome"),
    Field("partial", "partial"),
    Derived("reused", lambda run: run.reused.trials),
    Derived("whole_suite", _whole_suite_json),
    Field("selection", "options.selection", read=lambda name: Selection(name) if name else None, optional=True),
    object_field("gate", "options.gate", Gate),
    object_field("gate_result", "gate_result", GateResult),
    Field("overrides", "options.overrides"),
    Field("repeat", "options.repeat"),
    Field("budget", "options.budget"),
    Field("note", "options.note"),
    Field("created_at", "created_at", write=_write_time, read=_read_time),
    Derived("pruned", lambda run: run.pruned_at is not None),
    Field(
        "pruned_at",
        "pruned_at",
        write=lambda at: None if at is None else _write_time(at),
        read=lambda text: None if text is None else _read_time(text),
        optional=True,
    ),
    Field("total", "totals.total"),
    Field("passed", "totals.passed"),
    Field("failed", "totals.failed"),
    Field("errors", "totals.errors"),
    Field("ungraded", "totals.ungraded"),
    Field("unscored", "totals.unscored"),
    Derived("judge_errors", lambda run: run.totals.faults.get(Fault.JUDGE, 0)),
    Derived("errors_by_fault", lambda run: _errors_by_fault(run.totals)),
    Field("schema_violations", "totals.schema_violations"),
    Field("stuck", "totals.stuck"),
    Derived("pass_rate", lambda run: run.totals.pass_rate),
    Field("interval", "totals.interval", read=lambda ends: tuple(ends) if ends else None),
    Field("score", "totals.score"),
    Field("judged", "totals.judged", optional=True),
    Field("found", "totals.found", optional=True),
    Field("key_items", "totals.key_items", optional=True),
    Field("findings", "totals.findings", optional=True),
    Derived("recall", lambda run: run.totals.recall),
    Derived("precision", lambda run: run.totals.precision),
    Field("isolation", "isolation", read=lambda name: Isolation(name) if name else None, optional=True),
    Field("environment", "environment", write=frozen_json, read=codecs.decode_environment, optional=True),
    Field("flagged", "totals.flagged", optional=True),
    Field("leaks", "totals.leaks", optional=True),
    Field("same_family_judge", "kin_judge", optional=True),
    Field("imported_from", "options.imported_from", optional=True),
    Derived("unpacked", _unpacked_json),
    Field("findings_from", "options.findings_from", optional=True),
    Field("shuffle_seed", "options.shuffle_seed", optional=True),
    object_field("drop", "dropped", Dropped),
    Field("seconds_per_test", "totals.seconds_per_test"),
    Field("wall_seconds", "wall_seconds"),
    # These costs are computed from the run's `Spend` totals, which an export stores under "spending".
    Derived("cost_usd", lambda run: run.cost_usd),
    Derived("credits", lambda run: run.credits),
    Derived("user_cost_usd", lambda run: _cost_of(run, Role.USER)),
    Derived("judge_cost_usd", lambda run: _cost_of(run, Role.JUDGE)),
    Derived("judge_credits", lambda run: credits_of(_cost_of(run, Role.JUDGE))),
    Derived("total_cost_usd", lambda run: run.total_spend.cost_usd),
    Field("cost_usd_per_trial", "cost_per_trial"),
    Field("least_cost_usd_per_trial", "least_cost_per_trial", optional=True),
    Derived("unpriced_calls", lambda run: run.spend.unpriced_calls),
    Derived("abandoned_calls", lambda run: run.spend.abandoned_calls),
)

RESULT_FIELDS = FieldTable(
    # The case's keys are `Derived` because `run_file.py` reads the whole case back at once, not field by field.
    Derived("case", lambda result: result.case.id),
    Field("repeat", "repeat"),
    Derived("input", lambda result: result.case.input),
    Derived("attachments", lambda result: list(result.case.attachments)),
    Field("status", "verdict.status", read=Status),
    Field("reason", "verdict.reason"),
    Derived("fault", lambda result: result.verdict.fault),
    Derived("message", lambda result: result.answer.message or result.verdict.schema_problem),
    Derived("expected_output", lambda result: _or_null(result.case.expected_output)),
    Field("actual_output", "answer.output", write=_or_null),
    Field("raw_output", "answer.raw"),
    Field("differences", "verdict.differences", write=_write_differences, read=_read_differences),
    Field("checks", "verdict.checks", write=_write_checks, read=partial(codecs.all_typed, Check), optional=True),
    _list_field("findings", "verdict.findings", Finding),
    _list_field("dropped_findings", "verdict.dropped", DroppedFinding),
    _list_field("plugin_scores", "verdict.plugin_scores", PluginScore),
    Derived("summary", lambda result: result.verdict.summary),
    _list_field("tool_calls", "answer.tool_calls", ToolCall),
    Field("tool_calls_gap", "answer.tool_calls_gap", optional=True),
    Field("stages", "answer.stages", write=_write_stages, read=partial(codecs.all_typed, StageWork), optional=True),
    Field("score", "verdict.score", read=lambda score: None if score is None else float(score)),
    Field("seconds", "answer.seconds"),
    Field("cost_usd", "cost_usd"),
    Field("model", "answered_by"),
    Derived("reused", lambda result: result.reused_from is not None),
    Field("reused_from", "reused_from", write=lambda number: number or None, optional=True),
    _list_field("files", "answer.files", FileChange),
    Field("visit", "answer.visit", write=_write_environment_use, read=codecs.decode_visit, optional=True),
    _list_field("audit", "answer.audit", AuditFlag),
)
