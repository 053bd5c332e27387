"""Compares an output with what was expected. The tree that gives the verdict is the one the diff draws."""

import enum
import unicodedata
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction

from rubylab_tui.core.domain.result import Difference
from rubylab_tui.core.domain.suite import WHOLE_OUTPUT, Case, Grading, Mode, Rule
from rubylab_tui.core.domain.values import ABSENT, Json, child_pointer
from rubylab_tui.core.validation.patterns import is_found

_PLAIN = Rule()


class Outcome(enum.Enum):
    SAME = enum.auto()
    DIFFERENT = enum.auto()
    UNCHECKED = enum.auto()


@dataclass(frozen=True, slots=True)
class Node:
    """One place in both values. It has `children` where they were compared part by part."""

    key: str | int | None
    path: str
    expected: Json
    actual: Json
    outcome: Outcome
    children: tuple["Node", ...] = ()
    rule: Rule = _PLAIN

    def differences(self) -> Iterator[Difference]:
        if self.outcome is not Outcome.DIFFERENT:
            return
        if not self.children:
            yield Difference(path=self.path, expected=self.expected, actual=self.actual)
        for child in self.children:
            yield from child.differences()


@dataclass(frozen=True, slots=True)
class _Place:
    key: str | int | None
    path: str
    field: str
    rule: Rule


def compare(case: Case, actual: Json, grading: Grading, unset: tuple[str, ...] = ()) -> Node:
    if not has_checks(case, grading):
        return Node(None, "", case.expected_output, actual, Outcome.UNCHECKED)
    root = _Place(None, "", "", grading.match.get(WHOLE_OUTPUT, _PLAIN))
    return _Matcher(case, grading, unset).node(case.expected_output, actual, root)


def has_checks(case: Case, grading: Grading) -> bool:
    """False for a case that any object would pass."""
    expected = case.expected_output
    if not isinstance(expected, dict):
        return expected is not ABSENT
    if not expected and not case.ignore:
        return (case.mode or grading.mode) is Mode.EXACT
    return _has_unignored(expected, "", case.ignore)


def _has_unignored(expected: dict[str, Json], prefix: str, ignore: tuple[str, ...]) -> bool:
    for key, value in expected.items():
        field = prefix + key
        if field in ignore:
            continue
        if not (isinstance(value, dict) and value) or _has_unignored(value, f"{field}.", ignore):
            return True
    return False


class _Matcher:
    def __init__(self, case: Case, grading: Grading, unset: tuple[str, ...]) -> None:
        self._exact = (case.mode or grading.mode) is Mode.EXACT
        self._rules = grading.match
        self._ignore = case.ignore
        self._unset = unset

    def node(self, expected: Json, actual: Json, place: _Place) -> Node:
        rule = place.rule
        if rule.one_of and isinstance(expected, list):
            each = replace(place, rule=replace(rule, one_of=False))
            same = any(self.node(option, actual, each).outcome is Outcome.SAME for option in expected)
            return _leaf(place, expected, actual, same)
        if isinstance(expected, dict) and isinstance(actual, dict):
            children = tuple(self._fields(expected, actual, place))
        elif isinstance(expected, list) and isinstance(actual, list):
            pair = self._in_any_order if rule.unordered or rule.contains else self._in_order
            children = tuple(pair(expected, actual, place))
        else:
            return _leaf(place, expected, actual, _equal(expected, actual, rule))
        differs = any(child.outcome is Outcome.DIFFERENT for child in children)
        outcome = Outcome.DIFFERENT if differs else Outcome.SAME
        return Node(place.key, place.path, expected, actual, outcome, children, rule)

    def _fields(self, expected: dict[str, Json], actual: dict[str, Json], parent: _Place) -> Iterator[Node]:
        for key in expected | actual:
            field = f"{parent.field}.{key}" if parent.field else key
            rule = _inherit(parent.rule, self._rules.get(field, _PLAIN))
            place = _Place(key, child_pointer(parent.path, key), field, rule)
            wanted, got = expected.get(key, ABSENT), actual.get(key, ABSENT)
            forced = place.path in self._unset
            if field in self._ignore or (wanted is ABSENT and (forced or not self._exact)):
                yield Node(key, place.path, wanted, got, Outcome.UNCHECKED)
            elif wanted is ABSENT and isinstance(got, dict) and self._ignores_inside(field):
                # Every expected field of this object is ignored, so the case does not mention it.
                yield replace(self.node({}, got, place), expected=ABSENT)
            else:
                yield self.node(wanted, None if forced else got, place)

    def _ignores_inside(self, field: str) -> bool:
        return any(ignored.startswith(f"{field}.") for ignored in self._ignore)

    def _element(self, expected: Json, actual: Json, index: int, parent: _Place) -> Node:
        rule = replace(parent.rule, contains=False) if parent.rule.contains else parent.rule
        return self.node(expected, actual, _Place(index, child_pointer(parent.path, index), parent.field, rule))

    def _in_order(self, expected: list[Json], actual: list[Json], place: _Place) -> Iterator[Node]:
        for index in range(max(len(expected), len(actual))):
            wanted = expected[index] if index < len(expected) else ABSENT
            yield self._element(wanted, actual[index] if index < len(actual) else ABSENT, index, place)

    def _in_any_order(self, expected: list[Json], actual: list[Json], place: _Place) -> Iterator[Node]:
        def fits(wanted: int, got: int) -> bool:
            return self._element(expected[wanted], actual[got], got, place).outcome is Outcome.SAME

        partners = _pair_up(len(expected), len(actual), fits)
        spare = deque(sorted(set(range(len(actual))) - set(partners.values())))
        next_missing = len(actual)
        for index, wanted in enumerate(expected):
            if index in partners or (spare and not place.rule.contains):
                got = partners[index] if index in partners else spare.popleft()
                yield self._element(wanted, actual[got], got, place)
            else:
                yield self._element(wanted, ABSENT, next_missing, place)
                next_missing += 1
        for got in spare:
            extra = self._element(ABSENT, actual[got], got, place)
            yield replace(extra, outcome=Outcome.UNCHECKED) if place.rule.contains else extra


def _pair_up(left: int, right: int, fits: Callable[[int, int], bool]) -> dict[int, int]:
    """A largest one-to-one pairing. Taking the first fit would miss some, since fitting is not equality."""
    partner: dict[int, int] = {}
    owner: dict[int, int] = {}
    free = dict.fromkeys(range(right))
    for start in range(left):
        reached_from: dict[int, int] = {}
        queue = deque([start])
        end = None
        while queue and free and end is None:
            wanted = queue.popleft()
            end = next((got for got in free if fits(wanted, got)), None)
            if end is not None:
                reached_from[end] = wanted
                del free[end]
                break
            for got, other in owner.items():
                if got not in reached_from and fits(wanted, got):
                    reached_from[got] = wanted
                    queue.append(other)
        while end is not None:
            wanted = reached_from[end]
            owner[end] = wanted
            partner[wanted], end = end, partner.get(wanted)
    return partner


def _inherit(parent: Rule, own: Rule) -> Rule:
    """`tolerance` and `ignore_case` reach everything inside a field; the other rules stay where they are."""
    if parent.tolerance is None and not parent.ignore_case:
        return own
    tolerance = parent.tolerance if own.tolerance is None else own.tolerance
    return replace(own, tolerance=tolerance, ignore_case=own.ignore_case or parent.ignore_case)


def _leaf(place: _Place, expected: Json, actual: Json, same: bool) -> Node:
    outcome = Outcome.SAME if same else Outcome.DIFFERENT
    return Node(place.key, place.path, expected, actual, outcome, (), place.rule)


def _equal(expected: Json, actual: Json, rule: Rule) -> bool:
    if isinstance(expected, str) and isinstance(actual, str):
        return _equal_text(_nfc(expected), _nfc(actual), rule)
    if type(expected) in (int, float) and type(actual) in (int, float):
        if rule.tolerance is None:
            return bool(expected == actual)
        # As the decimals were written: in binary, 1.01 is further than 0.01 from 1.
        return abs(Fraction(str(expected)) - Fraction(str(actual))) <= Fraction(str(rule.tolerance))
    return expected is actual


def _nfc(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _equal_text(expected: str, actual: str, rule: Rule) -> bool:
    if rule.regex:
        return is_found(expected, actual, ignore_case=rule.ignore_case)
    if rule.ignore_case:
        expected, actual = _nfc(expected.casefold()), _nfc(actual.casefold())
    return expected in actual if rule.contains else expected == actual
