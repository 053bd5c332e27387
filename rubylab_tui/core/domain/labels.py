"""Finds the label that a person gave to one of a judge's marks, or to a whole output."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from rubylab_tui.core.domain.attachments import with_hashes
from rubylab_tui.core.domain.attempt import Answer, Event, EventKind
from rubylab_tui.core.domain.checks import Check, Label, Mark
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.jsonable import to_jsonable
from rubylab_tui.core.domain.result import Result
from rubylab_tui.core.domain.values import Json, canonical, digest

LabelKey = tuple[str, str, str]
"""Identifies a label: the case's id, the hash of the output, and what the output was checked against."""
Labels = Mapping[LabelKey, Label]

WHOLE_OUTPUT = "output"
"""The `criterion` of a label that passes or fails a whole output. A check's name has a colon, so it cannot clash."""


@immutable(kw_only=True)
class Requirement:
    """A criterion of a rubric or an item of an answer key, without the judge's mark."""

    kind: str
    id: str
    text: str
    always_applies: bool = False
    """Whether this is a required criterion, which cannot be counted as not applicable."""


@immutable(kw_only=True)
class OutputToLabel:
    """What a person needs in order to pass or fail an output. It has no verdict, which could sway them."""

    position: int
    case_id: str
    repeat: int
    input: Json
    steps: str
    """The agent's tool calls and the turns of a dialogue, as the judge of a rubric sees them."""
    files: str
    rows: str
    """The files and the database rows that the agent changed, as the judge sees them."""
    left_out: str
    """What those three texts leave out."""
    output: Json
    requirements: tuple[Requirement, ...]
    threshold: float
    """The share of the rubric, and of the answer key, that the output needs in order to pass."""


def output_hash(result: Result) -> str:
    """Returns a hash of the output, the tool calls and the rest of the work, since a criterion can be about any."""
    answer = result.answer
    calls = [[call.full_name, call.arguments] for call in answer.tool_calls]
    hashed = [answer.output, calls] if calls else answer.output
    return digest(canonical([hashed, {"work": answer.work_hash}] if answer.work_hash else hashed))[:16]


def with_work_hash(answer: Answer, trace: Sequence[Event]) -> Answer:
    """Returns a new answer with its `work_hash`. That is stored, because results are mostly read without traces."""
    results = [canonical([event.title, event.body]) for event in trace if event.kind is EventKind.TOOL_RESULT]
    changes = answer.visit.changes if answer.visit else ()
    if not (results or answer.files or changes):
        return answer
    # Tools that run in parallel may finish in any order.
    work = [sorted(results), to_jsonable(answer.files), to_jsonable(changes)]
    return replace(answer, work_hash=digest(canonical(work))[:16])


def label_key(result: Result, check: Check) -> LabelKey:
    """Returns what identifies a label: the case, the output and the text of the check.

    The check's id is not used, because it may be only a position in a list. Using the text also means that a label
    stops applying when its criterion is reworded.
    """
    return result.case.id, output_hash(result), check.text


def whole_output_key(result: Result, requirements: Sequence[Requirement], threshold: float) -> LabelKey:
    """Returns what identifies the label of a whole output.

    The label stops applying when the input, a requirement or the threshold changes, but not when the judge does.
    """
    asked_for = sorted([each.kind, each.text, str(each.always_applies)] for each in requirements)
    return (
        result.case.id,
        output_hash(result),
        digest(canonical([with_hashes(result.case.unshifted.input, result.case.attached), asked_for, threshold]))[:16],
    )


def label_of(result: Result, check: Check, labels: Labels) -> Mark | None:
    """Returns the mark that a person gave to this check of this output, if any."""
    label = labels.get(label_key(result, check))
    return label.label if label else None
