"""Finds where an agent goes wrong on a suite: by field, by tag, by confused values, by reason and across repeats."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean

from rubylab_tui.core.analysis.intervals import wilson
from rubylab_tui.core.analysis.repeats import Consistency, consistency, flaky_cases, passes_by_case
from rubylab_tui.core.domain import schema as schemas
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.result import Result
from rubylab_tui.core.domain.result_groups import ResultGroup
from rubylab_tui.core.domain.run import FullRun
from rubylab_tui.core.domain.values import ABSENT, Json, as_text, child_pointer, dotted

# The score of each trial, by the name of a field or a tag.
_Scores = defaultdict[str, list[tuple[Result, float]]]
# The values of k for which pass@k and pass^k are shown.
_USUAL_KS = (1, 2, 3, 5, 10)


@immutable
class Accuracy:
    """How often one field was right, or how the cases with one tag scored."""

    name: str
    right: float
    """The sum of each case's mean score, so that repeats do not count as extra cases."""
    cases: int
    group: ResultGroup
    """The trials that got a field wrong, or all of them if none did. For a tag, all of its trials."""

    @property
    def rate(self) -> float:
        return self.right / self.cases

    @property
    def interval(self) -> tuple[float, float] | None:
        return wilson(self.right, self.cases)


@immutable
class Confusion:
    """A wrong value that an enum field was given in place of the expected one, and in how many trials."""

    field: str
    expected: str
    actual: str
    group: ResultGroup

    @property
    def trials(self) -> int:
        return len(self.group.positions)


@immutable(kw_only=True)
class Insights:
    """A breakdown of one run's mistakes. Fields and tags come worst first, and confusions commonest first."""

    fields: list[Accuracy]
    tags: list[Accuracy]
    confusions: list[Confusion]
    reasons: dict[str, ResultGroup]
    """The trials that failed or ended in an error, by their reason, commonest first."""
    consistency: list[Consistency]
    flaky: list[str]


def insights_of(record: FullRun) -> Insights:
    """Returns the insights of a run.

    A trial with no score says nothing about the agent, so it counts only among the reasons.
    """
    scored = [result for result in record.results if result.score is not None]
    by_field: _Scores = defaultdict(list)
    by_tag: _Scores = defaultdict(list)
    for result in scored:
        for field, is_right in _field_outcomes(result):
            by_field[field].append((result, float(is_right)))
        for tag in set(result.case.tags):
            by_tag[tag].append((result, result.score or 0.0))
    return Insights(
        fields=_accuracies(by_field, _field_group),
        tags=_accuracies(by_tag, lambda tag, trials: ResultGroup.of(f"#{tag}", (each.position for each, _ in trials))),
        confusions=_confusions(scored, record.snapshot.agent.schema),
        reasons=_reasons(record.results),
        consistency=_consistencies(scored, record.run.options.repeat),
        flaky=flaky_cases(scored),
    )


def _field_outcomes(result: Result) -> Iterator[tuple[str, bool]]:
    """Yields the name of each field that the case checks, and whether the trial got it right."""
    case = result.case
    if case.expected_output is ABSENT:
        return
    # The trailing slash stops /name from being mistaken for a parent of /names.
    wrong_paths = [f"{difference.path}/" for difference in result.verdict.differences]
    for pointer in _checked_fields(case.expected_output, "", case.ignore):
        path = f"{pointer}/"
        # A difference counts against a field if it is inside the field, or is in an object that holds the field.
        differs = any(wrong.startswith(path) or path.startswith(wrong) for wrong in wrong_paths)
        yield dotted(pointer) or "output", not (differs or result.answer.problem)


def _checked_fields(expected: Json, pointer: str, ignore: tuple[str, ...]) -> Iterator[str]:
    """Yields the JSON pointer of each innermost field that is not ignored. A list counts as one field."""
    if pointer and dotted(pointer) in ignore:
        return
    if isinstance(expected, dict) and expected:
        for key, child in expected.items():
            yield from _checked_fields(child, child_pointer(pointer, key), ignore)
    else:
        yield pointer


def _accuracies(scores: _Scores, group_of: Callable[[str, list[tuple[Result, float]]], ResultGroup]) -> list[Accuracy]:
    accuracies = []
    for name, trials in scores.items():
        cases = defaultdict(list)
        for result, score in trials:
            cases[result.case.id].append(score)
        accuracies.append(Accuracy(name, sum(map(fmean, cases.values())), len(cases), group_of(name, trials)))
    return sorted(accuracies, key=lambda accuracy: (accuracy.rate, accuracy.name))


def _field_group(field: str, trials: list[tuple[Result, float]]) -> ResultGroup:
    if wrong := [result.position for result, score in trials if not score]:
        return ResultGroup.of(f"Wrong {field}", wrong, "wrong")
    return ResultGroup.of(f"Right {field}", (result.position for result, _ in trials), "right")


def _reasons(results: Sequence[Result]) -> dict[str, ResultGroup]:
    positions = defaultdict(list)
    for result in results:
        if result.status.is_failure:
            positions[str(result.verdict.reason or result.status)].append(result.position)
    commonest_first = sorted(positions, key=lambda reason: -len(positions[reason]))
    return {
        reason: ResultGroup.of(f"Reason: {reason.replace('_', ' ')}", positions[reason]) for reason in commonest_first
    }


def _confusions(results: Sequence[Result], schema: Json) -> list[Confusion]:
    positions = defaultdict(list)
    for result in results:
        for difference in result.verdict.differences:
            field = _enum_field(difference.path, schema)
            if field and difference.expected is not ABSENT:
                actual = "(missing)" if difference.actual is ABSENT else as_text(difference.actual)
                positions[field, as_text(difference.expected), actual].append(result.position)
    confusions = [
        Confusion(field, expected, actual, ResultGroup.of(f"{field}: {expected} → {actual}", found))
        for (field, expected, actual), found in positions.items()
    ]
    return sorted(confusions, key=lambda confusion: -confusion.trials)


def _enum_field(pointer: str, schema: Json) -> str | None:
    """Returns the dotted name of the field at the pointer, or None if the schema gives it no fixed set of values."""
    node = schema
    names = []
    for part in pointer.split("/")[1:]:
        name = dotted(f"/{part}")
        properties = schemas.properties(node, schema)
        if name in properties:
            node = properties[name]
            names.append(name)
        else:
            # This part is an index. It stays out of the name, so that all the items of a list are counted together.
            node = schemas.items(node, schema)
    if not schemas.choices(node, schema):
        return None
    return ".".join(names) or "output"


def _consistencies(results: Sequence[Result], repeat: int) -> list[Consistency]:
    if repeat <= 1:
        return []
    passes = passes_by_case(results).values()
    ks = [*(k for k in _USUAL_KS if k < repeat), repeat]
    estimates = (consistency(passes, k) for k in ks)
    return [estimate for estimate in estimates if estimate is not None]
