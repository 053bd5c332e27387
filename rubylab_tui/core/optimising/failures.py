"""Sorts failures into groups, chooses those that the rewriter is shown, and writes down what went wrong in each."""

from collections import Counter
from collections.abc import Mapping, Sequence

from rubylab_tui.core.domain.result import Difference, Result, Status
from rubylab_tui.core.domain.secrets import has_hidden
from rubylab_tui.core.domain.text import clipped
from rubylab_tui.core.domain.values import ABSENT, Json, as_text, dotted
from rubylab_tui.core.judging.evidence import readable
from rubylab_tui.core.optimising.cases import Outcome

_LONGEST_LABEL = 60
_VALUE_LENGTH = 1500
_PROBLEM_LENGTH = 600
_MOST_PROBLEMS = 5
_FEWEST_SHOWN = 4
_MOST_SHOWN = 8
_DROPS_PER_FAILURE = 2


def outcome_of(result: Result) -> Outcome:
    """Reduces a result to what the search needs. Its secrets must be hidden already, since texts are cut here."""
    if result.score is None:
        return Outcome(score=None)
    if result.status is Status.PASSED:
        output = result.answer.output
        return Outcome(score=result.score, output=ABSENT if has_hidden(output) else output)
    topic, detail = _kind_of(result)
    return Outcome(
        score=result.score,
        has_failed=True,
        topic=topic,
        group=f"{topic} {detail}",
        faults=_faults(result),
        feedback=_feedback(result),
    )


def by_priority(failures: Mapping[str, Outcome], times_shown: Mapping[str, int]) -> list[tuple[str, int]]:
    """Returns each failed case with the size of its group. Large groups come first, and shown cases move back."""
    sizes = Counter(outcome.group for outcome in failures.values())
    sized = [(case_id, sizes[outcome.group]) for case_id, outcome in failures.items()]
    return sorted(sized, key=lambda each: -each[1] / (1 + times_shown.get(each[0], 0)))


def of_different_topics(case_ids: Sequence[str], outcomes: Mapping[str, Outcome], taken: Sequence[str]) -> list[str]:
    """Reorders failed cases so that each topic comes once before any comes twice. `taken` are cases already chosen."""
    seen = Counter(outcomes[case_id].topic for case_id in taken)
    turns = {}
    for case_id in case_ids:
        topic = outcomes[case_id].topic
        turns[case_id] = seen[topic]
        seen[topic] += 1
    return sorted(case_ids, key=turns.__getitem__)


def how_many_to_show(group_sizes: Sequence[int], dropped: int) -> int:
    """Returns how many failures the rewriter is shown, given the size of each one's group, in order of priority.

    A failure from a large group stands for many. Without groups, the rewriter needs more to see what they share.
    More failures also bring a larger edit, which is likelier to harm a good prompt. So the limit falls as candidates
    are dropped.
    """
    most = _MOST_SHOWN - dropped // _DROPS_PER_FAILURE
    stood_for = sum(size - 1 for size in group_sizes[:_FEWEST_SHOWN])
    return max(_FEWEST_SHOWN, most - stood_for)


def is_label(value: Json) -> bool:
    """Whether a value could be one of a few classes, as free text and amounts cannot."""
    return value is None or isinstance(value, int) or (isinstance(value, str) and len(value) <= _LONGEST_LABEL)


def _kind_of(result: Result) -> tuple[str, str]:
    """Returns a failure's topic, and what sets its group apart within that topic."""
    verdict = result.verdict
    if result.answer.problem:
        return f"problem {result.answer.problem}", ""
    for difference in verdict.differences:
        if is_label(difference.expected):
            return f"label {difference.path} {difference.expected!r}", repr(difference.actual)
    if verdict.differences:
        # The items of a list are one field, whatever their positions.
        return "field " + "/".join(part for part in verdict.differences[0].path.split("/") if not part.isdigit()), ""
    if verdict.missed:
        return f"check {verdict.missed[0].text}", ""
    return f"reason {verdict.reason}", ""


def _faults(result: Result) -> int | None:
    verdict = result.verdict
    if result.answer.problem or verdict.schema_problem:
        return None
    return len(verdict.missed) + sum(_values_in(difference.expected) for difference in verdict.differences)


def _values_in(expected: Json) -> int:
    """Counts the plain values, so that a missing object is no better than one whose fields are wrong."""
    if isinstance(expected, dict | list):
        return max(1, sum(map(_values_in, expected.values() if isinstance(expected, dict) else expected)))
    return 1


def _feedback(result: Result) -> str:
    """Describes a failure. The case's canary and metadata are left out, since the agent must never learn them."""
    case, answer, verdict = result.case, result.answer, result.verdict
    values = {
        "Input": case.input,
        "Attached files, not shown here": ", ".join(each.media_type for each in case.attached) or ABSENT,
        "Tools that the agent called": ", ".join(call.full_name for call in answer.tool_calls) or ABSENT,
        "The agent's output": answer.raw or ABSENT if answer.output is ABSENT else answer.output,
        "Expected output": case.expected_output,
    }
    lines = [
        f"{name}:\n{clipped(readable(each), _VALUE_LENGTH)}" for name, each in values.items() if each is not ABSENT
    ]
    problems = [answer.message] if answer.problem else []
    if verdict.schema_problem:
        problems.append(f"The output breaks its schema: {verdict.schema_problem}")
    for check in verdict.missed:
        parts = {
            "Failed check": clipped(check.title, _PROBLEM_LENGTH // 2),
            "Reason": check.remark,
            "Found": check.evidence,
        }
        problems.append("\n  ".join(f"{name}: {text}" for name, text in parts.items() if text))
    problems += map(_described, verdict.differences)
    if problems:
        lines += ["What is wrong:", *(f"- {clipped(each, _PROBLEM_LENGTH)}" for each in problems[:_MOST_PROBLEMS])]
    return "\n".join(lines)


def _described(difference: Difference) -> str:
    if difference.note:
        return difference.summary
    expected, actual = (
        "absent" if value is ABSENT else clipped(as_text(value), _PROBLEM_LENGTH // 3)
        for value in (difference.expected, difference.actual)
    )
    return f"{dotted(difference.path) or 'The output'} should be {expected}, and is {actual}"
