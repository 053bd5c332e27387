"""Turns a trace into steps, each with a title and a body that can be unfolded."""

from collections.abc import Iterable

from rich.text import Text

from rubylab_tui.core.domain.attempt import Answer, Event, EventKind
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.prompts import FILLED_MESSAGE_TITLE
from rubylab_tui.core.domain.provider import Role
from rubylab_tui.core.domain.result import Result
from rubylab_tui.core.domain.values import Json, to_json
from rubylab_tui.core.reports.text import figures
from rubylab_tui.display.palette import BAD, BUSY, FAINT, GOOD, WARN
from rubylab_tui.display.text import one_line

_STYLES = {
    EventKind.USER: f"bold {BUSY}",
    EventKind.MESSAGE: f"bold {GOOD}",
    EventKind.STAGE: "bold underline",
    EventKind.TOOL_CALL: "bold",
    EventKind.REQUEST: FAINT,
    EventKind.REPLY: FAINT,
    EventKind.USAGE: FAINT,
    EventKind.RETRY: WARN,
    EventKind.DRY_RUN: WARN,
    EventKind.NO_SUCH_TOOL: WARN,
    EventKind.MISSED: WARN,
    EventKind.BLOCKED: WARN,
    EventKind.NOT_CLEARED: WARN,
    EventKind.PRUNED: WARN,
    EventKind.TRACEBACK: BAD,
}
_ROLES = {Role.USER: "simulated user", Role.JUDGE: "judge"}
_STARTS_OPEN = (EventKind.USER, EventKind.MESSAGE, EventKind.TRACEBACK, EventKind.BLOCKED)
# The first line of a raw request or reply says nothing about it.
_WITHOUT_PREVIEW = (EventKind.REQUEST, EventKind.REPLY)


@immutable(kw_only=True)
class Step:
    """One entry in the view of a trace."""

    title: Text
    body: str
    is_json: bool = False
    """Whether the body is a JSON value, to be highlighted."""
    at: float | None = None
    """Seconds since the trial started."""
    measures: str = ""
    """The step's duration, tokens and cost, where they are known."""
    starts_open: bool = False
    has_preview: bool = True
    """Whether the start of the body is shown beside the title while the step is folded."""

    @property
    def heading(self) -> str:
        """The title with the time and the measures, as plain text."""
        at = "" if self.at is None else f"at {figures.duration(self.at)}"
        notes = ", ".join(filter(None, (at, self.measures)))
        return f"{self.title.plain}  ({notes})" if notes else self.title.plain


def pretty(value: Json) -> str:
    """Returns a text as it is, and any other value as indented JSON."""
    return value if isinstance(value, str) else to_json(value, indent=2)


def steps_of(events: Iterable[Event]) -> list[Step]:
    """Returns one step for each event."""
    return [
        Step(
            title=_title(event),
            body=pretty(event.body),
            is_json=not isinstance(event.body, str),
            at=None if event.kind is EventKind.PRUNED else event.at,
            measures=_measures(event),
            starts_open=event.kind in _STARTS_OPEN or event.title == FILLED_MESSAGE_TITLE,
            has_preview=event.kind not in _WITHOUT_PREVIEW,
        )
        for event in events
    ]


def answer_steps(trace: Iterable[Event], answer: Answer, schema_problem: str | None) -> list[Step]:
    """Returns the steps of a trace, followed by the agent's raw text and by what went wrong, if anything did."""
    steps = steps_of(trace)
    if answer.raw and answer.raw != answer.output:
        steps.append(Step(title=Text("The agent's exact text", FAINT), body=answer.raw))
    if problem := answer.message or schema_problem:
        steps.append(Step(title=Text("What went wrong", f"bold {BAD}"), body=problem, starts_open=True))
    return steps


def result_steps(result: Result) -> list[Step]:
    """Returns the steps of a stored trial. The case's input comes first, unless the trace has it already."""
    steps = answer_steps(result.trace, result.answer, result.verdict.schema_problem)
    if any(event.kind is EventKind.USER for event in result.trace):
        return steps
    case_input = Step(
        title=Text("Input", _STYLES[EventKind.USER]),
        body=result.case.input_text if result.case.attachments else pretty(result.case.input),
        is_json=not (result.case.attachments or isinstance(result.case.input, str)),
        starts_open=True,
    )
    return [case_input, *steps]


def _title(event: Event) -> Text:
    # Only an event's title says whether a tool failed. There is no field for it.
    is_failed_tool = event.kind is EventKind.TOOL_RESULT and event.title.endswith(" failed")
    style = BAD if is_failed_tool else _STYLES.get(event.kind, "")
    return one_line(": ".join(filter(None, (_ROLES.get(event.role), event.title))), style)


def _measures(event: Event) -> str:
    parts = []
    if event.seconds is not None:
        parts.append(figures.duration(event.seconds))
    if call := event.spent:
        if call.usage:
            parts.append(f"{call.usage.input_tokens:,}→{call.usage.output_tokens:,} tokens")
        if call.cost_usd is not None:
            parts.append(figures.credits(call.cost_usd))
    return ", ".join(parts)
