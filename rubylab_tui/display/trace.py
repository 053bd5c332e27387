"""A trace as text."""

from collections.abc import Iterable

from rubylab_tui.core.domain.attempt import Event
from rubylab_tui.core.domain.result import Result
from rubylab_tui.core.domain.values import Json, to_json
from rubylab_tui.core.reports.words import duration


def pretty(value: Json) -> str:
    return value if isinstance(value, str) else to_json(value, indent=2)


def trace_sections(events: Iterable[Event]) -> list[tuple[str, str]]:
    """A heading and a body for each event."""
    return [(f"{event.title}  (at {duration(event.at)})", pretty(event.body)) for event in events]


def result_sections(result: Result) -> list[tuple[str, str]]:
    answer = result.answer
    sections = [(f"Input of {result.case.id}", pretty(result.case.input)), *trace_sections(result.trace)]
    if answer.raw is not None:
        sections.append(("The agent's text", answer.raw))
    if problem := answer.message or result.verdict.schema_problem:
        sections.append(("What went wrong", problem))
    if not result.verdict.status.finished:
        sections.append(
            ("No trace yet", f"This trial was {result.status} when you opened it. Open it again once it has ended.")
        )
    return sections
