"""Domain values as the JSON that the store keeps. Changing a shape here changes the store's format."""

from dataclasses import asdict

from rubylab_tui.core.domain.agent import Agent, HarnessKind
from rubylab_tui.core.domain.attempt import Answer, Event, EventKind, Reason
from rubylab_tui.core.domain.result import Difference, Status, Verdict
from rubylab_tui.core.domain.suite import Case, Grading, Mode, Rule
from rubylab_tui.core.domain.values import ABSENT, Json, to_json


def _present(**values: Json) -> dict[str, Json]:
    return {key: value for key, value in values.items() if value is not ABSENT}


def encode_agent(agent: Agent) -> str:
    """Without the name, which the run keeps, so that a renamed agent is still the same one."""
    return to_json({key: value for key, value in asdict(agent).items() if key != "name"})


def decode_agent(name: str, body: Json) -> Agent:
    return Agent(**body | {"name": name, "harness": HarnessKind(body["harness"]), "skills": tuple(body["skills"])})


def encode_case(case: Case) -> str:
    return to_json(case.as_json())


def encode_grading(grading: Grading) -> str:
    return to_json(asdict(grading))


def decode_grading(body: Json) -> Grading:
    return Grading(mode=Mode(body["mode"]), match={field: Rule(**rule) for field, rule in body["match"].items()})


def encode_outcome(answer: Answer, verdict: Verdict) -> str:
    differences = [_present(path=d.path, expected=d.expected, actual=d.actual) for d in verdict.differences]
    return to_json(
        _present(
            output=answer.output,
            raw=answer.raw,
            unset=answer.unset,
            problem=answer.problem,
            message=answer.message,
            differences=differences,
            schema_problem=verdict.schema_problem,
        )
    )


def decode_answer(body: Json, seconds: float | None) -> Answer:
    return Answer(
        output=body.get("output", ABSENT),
        raw=body["raw"],
        unset=tuple(body["unset"]),
        problem=Reason(body["problem"]) if body["problem"] else None,
        message=body["message"],
        seconds=seconds,
    )


def decode_verdict(body: Json, status: Status, reason: str | None, score: float | None) -> Verdict:
    return Verdict(
        status=status,
        reason=Reason(reason) if reason else None,
        score=score,
        differences=tuple(Difference(**difference) for difference in body["differences"]),
        schema_problem=body["schema_problem"],
    )


def encode_trace(events: list[Event]) -> str:
    return to_json([[event.kind, round(event.at, 4), event.title, event.body] for event in events])


def decode_trace(body: Json) -> tuple[Event, ...]:
    return tuple(Event(kind=EventKind(kind), at=at, title=title, body=content) for kind, at, title, content in body)
