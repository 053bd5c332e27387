"""Converts domain values to and from the JSON that the store keeps. Changing a shape here changes the store's format.

A field that is left out has its default, so a new field with a default needs no migration of old values.
"""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

from pydantic import TypeAdapter

from rubylab_tui.core.domain.agent import Agent, Traits
from rubylab_tui.core.domain.attempt import Answer, Event, EventKind, Reason, ToolCall
from rubylab_tui.core.domain.audit import AuditFlag
from rubylab_tui.core.domain.checks import Check, DroppedFinding, Finding
from rubylab_tui.core.domain.code_marks import CodeMark
from rubylab_tui.core.domain.environment import FrozenEnvironment
from rubylab_tui.core.domain.environment_use import EnvironmentUse
from rubylab_tui.core.domain.file_changes import FileChange
from rubylab_tui.core.domain.flat_agent import AGENT_FIELDS, flat_json, without_default_options
from rubylab_tui.core.domain.jsonable import to_jsonable
from rubylab_tui.core.domain.kept_marks import KeptMarks
from rubylab_tui.core.domain.provider import Call, Role
from rubylab_tui.core.domain.result import Difference, PluginScore, Status, Verdict
from rubylab_tui.core.domain.stages import StageWork
from rubylab_tui.core.domain.suite import Case, Grading
from rubylab_tui.core.domain.values import ABSENT, Json, to_json
from rubylab_tui.core.workspace.harness_types.registry import harness_type, is_built_in

T = TypeVar("T")

# Most outcomes have no other keys, and their answers are built in half the time.
_USUAL_KEYS = frozenset(("output", "raw", "differences", "checks"))
_ANSWER_ONLY_KEYS = frozenset(("output", "raw"))


@functools.cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    # Building an adapter costs far more than using one.
    return TypeAdapter(kind)


def typed(kind: type[T], body: Json) -> T:
    """Builds a dataclass of the given type from its JSON, and checks the type of each field."""
    value: T = _adapter(kind).validate_python(body)  # type: ignore[arg-type]
    return value


def all_typed(kind: type[T], bodies: Json) -> tuple[T, ...]:
    """Builds a tuple of dataclasses from a JSON list, which may be missing."""
    if not bodies:
        return ()
    values: tuple[T, ...] = _adapter(tuple[kind, ...]).validate_python(bodies)  # type: ignore[valid-type]
    return values


def encode_agent(agent: Agent) -> str:
    """Returns an agent's JSON, in which the harness's options sit beside the shared settings.

    The name is left out and stored in the run's row, so that renaming an agent does not change its hash.
    """
    body = flat_json(agent)
    for part, table in zip((agent, *agent.stages.values()), (body, *body.get("stages", {}).values()), strict=True):
        del table["name"]
        if not is_built_in(part.harness):
            # A plugin's traits are stored, so that its runs open without its code, even after it has been uninstalled.
            table["traits"] = to_jsonable(part.traits)
    return to_json(body)


def decode_agent(name: str, body: Json) -> Agent:
    """Rebuilds an agent from what `encode_agent` wrote, and gives it the name that its run kept."""
    shared = {key: value for key, value in body.items() if key in AGENT_FIELDS and key != "stages"}
    options = {key: value for key, value in body.items() if key not in AGENT_FIELDS and key != "traits"}
    is_plugin = "traits" in body
    agent = replace(
        typed(Agent, shared | {"name": name}),
        options=options if is_plugin else without_default_options(options),
        stages={key: decode_agent(name, stage) for key, stage in body.get("stages", {}).items()},
    )
    traits = typed(Traits, body["traits"]) if is_plugin else harness_type(agent.harness).traits(agent)
    return replace(agent, traits=traits)


def encode_case(case: Case) -> str:
    """Returns a case as its suite's file holds it, with the hashes of its files and attachments."""
    return to_json(case.as_json() | case.frozen_keys())


def encode_grading(grading: Grading) -> str:
    return to_json(to_jsonable(grading))


def decode_grading(body: Json) -> Grading:
    return typed(Grading, body)


def encode_outcome(answer: Answer, verdict: Verdict) -> str:
    return to_json(outcome_json(answer, verdict))


def outcome_json(answer: Answer, verdict: Verdict) -> Json:
    """Returns an attempt's answer and verdict as one JSON object, without the fields that are columns of `trials`."""
    body = to_jsonable(answer) | to_jsonable(verdict, {"checks": _checks_json})
    columns = {"status", "reason", "score"}
    # `trials.seconds` is set only when a trial finishes, so an answer that waits for its judge keeps `seconds` here.
    if verdict.status.finished:
        columns.add("seconds")
    return {key: value for key, value in body.items() if key not in columns}


def _checks_json(checks: tuple[Check, ...]) -> Json:
    """Returns what `to_jsonable` would, in a third of the time for the usual check, which has nothing to explain."""
    return [
        to_jsonable(check)
        if check.evidence or check.note or check.votes or check.quoted_from
        else {"kind": check.kind, "id": check.id, "text": check.text, "mark": check.mark}
        for check in checks
    ]


def decode_answer(body: Json, seconds: float | None) -> Answer:
    if body.keys() <= _USUAL_KEYS:
        return Answer(output=body.get("output", ABSENT), raw=body.get("raw"), seconds=seconds)
    return Answer(
        output=body.get("output", ABSENT),
        raw=body.get("raw"),
        unset=tuple(body.get("unset", ())),
        problem=Reason(body["problem"]) if body.get("problem") else None,
        message=body.get("message", ""),
        seconds=seconds,
        tool_calls=all_typed(ToolCall, body.get("tool_calls")),
        tool_calls_gap=body.get("tool_calls_gap", ""),
        stages=all_typed(StageWork, body.get("stages")),
        files=all_typed(FileChange, body.get("files")),
        audit=all_typed(AuditFlag, body.get("audit")),
        visit=decode_visit(body.get("visit")),
        cost_usd=body.get("cost_usd"),
        work_hash=body.get("work_hash", ""),
        kept_marks=typed(KeptMarks, body["kept_marks"]) if "kept_marks" in body else None,
        code_marks=all_typed(CodeMark, body.get("code_marks")),
    )


def decode_visit(body: Json) -> EnvironmentUse | None:
    return None if body is None else typed(EnvironmentUse, body)


def decode_environment(body: Json) -> FrozenEnvironment | None:
    return None if body is None else typed(FrozenEnvironment, body)


def decode_verdict(body: Json, status: Status, reason: str | None, score: float | None) -> Verdict:
    if body.keys() <= _ANSWER_ONLY_KEYS:
        return _plain_verdict(status, reason, score)
    return Verdict(
        status=status,
        reason=reason,
        score=score,
        differences=tuple([Difference(**each) for each in body["differences"]]) if "differences" in body else (),
        schema_problem=body.get("schema_problem"),
        checks=all_typed(Check, body.get("checks")),
        findings=all_typed(Finding, body.get("findings")),
        dropped=all_typed(DroppedFinding, body.get("dropped")),
        plugin_scores=all_typed(PluginScore, body.get("plugin_scores")),
    )


@functools.lru_cache(maxsize=256, typed=True)
def _plain_verdict(status: Status, reason: str | None, score: float | None) -> Verdict:
    """Returns a verdict with nothing to explain. Most trials of a run have the same one, and so can share it."""
    return Verdict(status=status, reason=reason, score=score)


def encode_trace(events: Sequence[Event]) -> str:
    return to_json(trace_json(events))


def encode_trace_as_utf8(events: Sequence[Event]) -> bytes:
    """Returns what `encode_trace` does, as bytes, without ever holding the whole as text.

    One emoji makes Python use four bytes for every character of a text, and a trace may hold a large input twice.
    """
    return b"[%b]" % b", ".join([to_json(_event_row(event)).encode() for event in events])


def trace_json(events: Sequence[Event]) -> Json:
    """Returns a trace as JSON. Each event is a list and not an object, which keeps traces small."""
    return list(map(_event_row, events))


def _event_row(event: Event) -> list[Json]:
    row = [event.kind, round(event.at, 4), event.title, event.body]
    # Most events have only defaults in the other fields, and leave them out.
    if event.seconds is not None or event.spent or event.stage or event.role is not Role.AGENT:
        row += [event.seconds and round(event.seconds, 4), to_jsonable(event.spent), event.role, event.stage]
    return row


def decode_trace(body: Json) -> tuple[Event, ...]:
    return tuple(_event(*row) for row in body)


def _event(
    kind: str,
    at: float,
    title: str,
    body: Json,
    seconds: float | None = None,
    spent: Json = None,
    role: str = "agent",
    stage: str = "",
) -> Event:
    """Rebuilds an event. The parameters are in the order that `_event_row` writes them."""
    call = typed(Call, spent) if spent else None
    return Event(
        kind=EventKind(kind), at=at, title=title, body=body, seconds=seconds, spent=call, role=Role(role), stage=stage
    )
