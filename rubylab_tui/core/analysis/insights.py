"""Finds where an agent goes wrong on a suite: by field, by tag, by confused values, by reason and across repeats."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from math import fsum

from rubylab_tui.core.analysis.intervals import wilson
from rubylab_tui.core.analysis.repeats import Consistency, consistency, flaky_cases, passes_by_case
from rubylab_tui.core.domain import schema as schemas
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.result import FAILURES, Difference, Result
from rubylab_tui.core.domain.result_groups import ResultGroup
from rubylab_tui.core.domain.stored_results import TrialScore
from rubylab_tui.core.domain.values import ABSENT, Json, as_text, child_pointer, dotted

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
    trials: list[TrialScore]
    """Every trial of the run, in order."""


class _Marks:
    """The trials that count for one field or tag, and the score that each got for it."""

    def __init__(self) -> None:
        self.trials: list[TrialScore] = []
        self.scores: list[float] = []

    def accuracy(self, name: str, group: ResultGroup) -> Accuracy:
        if len({trial.case_id for trial in self.trials}) == len(self.trials):
            return Accuracy(name, sum(self.scores), len(self.trials), group)
        cases = defaultdict(list)
        for trial, score in zip(self.trials, self.scores, strict=True):
            cases[trial.case_id].append(score)
        return Accuracy(name, sum(fsum(scores) / len(scores) for scores in cases.values()), len(cases), group)

    def of_field(self, field: str) -> Accuracy:
        if wrong := [trial.position for trial, score in zip(self.trials, self.scores, strict=True) if not score]:
            return self.accuracy(field, ResultGroup.of(f"Wrong {field}", wrong, "wrong"))
        return self.accuracy(field, ResultGroup.of(f"Right {field}", (each.position for each in self.trials), "right"))

    def of_tag(self, tag: str) -> Accuracy:
        return self.accuracy(tag, ResultGroup.of(f"#{tag}", (trial.position for trial in self.trials)))


class InsightTally:
    """Works out a run's insights from its results, which it is given one at a time and does not keep."""

    def __init__(self, schema: Json, repeat: int) -> None:
        self._repeat = repeat
        self._enum_field = functools.cache(lambda pointer: _enum_field(pointer, schema))
        self._trials: list[TrialScore] = []
        self._fields: defaultdict[str, _Marks] = defaultdict(_Marks)
        self._tags: defaultdict[str, _Marks] = defaultdict(_Marks)
        self._confusions: defaultdict[tuple[str, str, str], list[int]] = defaultdict(list)
        self._reasons: defaultdict[str, list[int]] = defaultdict(list)

    def add(self, result: Result) -> None:
        """Counts a result. One with no score says nothing about the agent, so it counts only among the reasons."""
        case, verdict = result.case, result.verdict
        trial = TrialScore.of(result.position, result)
        self._trials.append(trial)
        if verdict.status in FAILURES:
            self._reasons[str(verdict.reason or verdict.status)].append(trial.position)
        if verdict.score is None:
            return
        for tag in set(case.tags):
            marks = self._tags[tag]
            marks.trials.append(trial)
            marks.scores.append(verdict.score)
        if case.expected_output is not ABSENT:
            for field, path in _checked_fields(case.expected_output, "", case.ignore):
                is_wrong = result.answer.problem or (verdict.differences and _differs(path, verdict.differences))
                marks = self._fields[field]
                marks.trials.append(trial)
                marks.scores.append(0.0 if is_wrong else 1.0)
        for difference in verdict.differences:
            if (name := self._enum_field(difference.path)) and difference.expected is not ABSENT:
                actual = "(missing)" if difference.actual is ABSENT else as_text(difference.actual)
                self._confusions[name, as_text(difference.expected), actual].append(trial.position)

    def insights(self) -> Insights:
        confusions = [
            Confusion(field, expected, actual, ResultGroup.of(f"{field}: {expected} → {actual}", found))
            for (field, expected, actual), found in self._confusions.items()
        ]
        reasons = sorted(self._reasons.items(), key=lambda item: -len(item[1]))
        return Insights(
            fields=_worst_first(marks.of_field(field) for field, marks in self._fields.items()),
            tags=_worst_first(marks.of_tag(tag) for tag, marks in self._tags.items()),
            confusions=sorted(confusions, key=lambda confusion: -confusion.trials),
            reasons={name: ResultGroup.of(f"Reason: {name.replace('_', ' ')}", found) for name, found in reasons},
            consistency=_consistencies(self._trials, self._repeat),
            flaky=flaky_cases(self._trials) if self._repeat > 1 else [],
            trials=self._trials,
        )


def _worst_first(accuracies: Iterable[Accuracy]) -> list[Accuracy]:
    return sorted(accuracies, key=lambda accuracy: (accuracy.rate, accuracy.name))


def _differs(pointer: str, differences: Iterable[Difference]) -> bool:
    """Says whether a difference is inside the field at the pointer, or is in an object that holds the field."""
    # The trailing slash stops /name from being mistaken for a parent of /names.
    path = f"{pointer}/"
    wrong_paths = (f"{difference.path}/" for difference in differences)
    return any(wrong.startswith(path) or path.startswith(wrong) for wrong in wrong_paths)


def _checked_fields(expected: Json, pointer: str, ignore: tuple[str, ...]) -> list[tuple[str, str]]:
    """Returns the name and the JSON pointer of each innermost field that is not ignored. A list counts as one field."""
    if not (isinstance(expected, dict) and expected):
        return [("output", pointer)]
    fields = []
    for key, child in expected.items():
        name, inner = _child_field(pointer, key)
        if name in ignore:
            continue
        if isinstance(child, dict) and child:
            fields += _checked_fields(child, inner, ignore)
        else:
            fields.append((name or "output", inner))
    return fields


@functools.lru_cache(maxsize=4096)
def _child_field(pointer: str, key: str) -> tuple[str, str]:
    inner = child_pointer(pointer, key)
    return dotted(inner), inner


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


def _consistencies(trials: Sequence[TrialScore], repeat: int) -> list[Consistency]:
    if repeat <= 1:
        return []
    passes = passes_by_case(trials).values()
    ks = [*(k for k in _USUAL_KS if k < repeat), repeat]
    estimates = (consistency(passes, k) for k in ks)
    return [estimate for estimate in estimates if estimate is not None]
