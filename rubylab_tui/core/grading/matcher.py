"""Compares an output with what was expected, under a suite's `[match]` rules."""

import re
import unicodedata
from collections import deque
from collections.abc import Hashable, Iterator
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction

from rubylab_tui.core.domain.attempt import Answer
from rubylab_tui.core.domain.code_marks import CodeResult
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.suite import WHOLE_OUTPUT, Case, Grading, Mode, Rule
from rubylab_tui.core.domain.values import ABSENT, Json, child_pointer, is_number, preview, to_json
from rubylab_tui.core.grading.function_rules import FunctionRules, Pair
from rubylab_tui.core.grading.instants import instant_of, is_same_instant
from rubylab_tui.core.grading.kept_marks import tree_with_kept_marks
from rubylab_tui.core.grading.match_tree import Node, Outcome, with_lookalikes_noted
from rubylab_tui.core.grading.pairing import Candidates, pair_up
from rubylab_tui.core.grading.prose import holds_text, numbers_in
from rubylab_tui.core.grading.same_date import is_same_date, why_not_same_date
from rubylab_tui.core.validation.patterns import is_found
from rubylab_tui.core.validation.time_limit import TimeLimit, check_time

_DEFAULT_RULE = Rule()
_SECONDS = 5.0
# If two unordered arrays have fewer possible pairs of elements than this, every pair is simply compared.
_PAIRS_WORTH_AN_INDEX = 25


@immutable
class _Place:
    """A position in the output, and the rule that applies there.

    `path` is a JSON Pointer. `field` is the dotted name that rules and `ignore` use, which has no array indexes.
    """

    key: str | int | None
    path: str
    field: str
    rule: Rule


def compare(
    case: Case,
    actual: Json,
    grading: Grading,
    unset: tuple[str, ...] = (),
    schema: Json = None,
    functions: FunctionRules | None = None,
) -> Node:
    """Compares an output with a case's expected output. Raises `RubyLabError` if that takes too long.

    `unset` has the pointers of the optional fields that strict mode made null. `schema` is the agent's schema, which
    says which fields are dates or times. `functions` has what the `function` rules said.
    """
    expected = case.expected_output
    if not has_checks(case, grading):
        return Node(None, "", expected, actual, Outcome.UNCHECKED)
    root = _Place(None, "", "", grading.match.get(WHOLE_OUTPUT, _DEFAULT_RULE))
    if isinstance(actual, str):
        expected, actual = trimmed(expected, root.rule), actual.strip()
    with TimeLimit(_SECONDS, _too_slow):
        return _Matcher(case, grading, unset, schema, functions).node(expected, actual, root)


def compare_answer(case: Case, answer: Answer, grading: Grading, schema: Json = None) -> Node:
    """Compares an answer's output as `compare` does. A field with a hidden secret keeps the mark that it had."""
    tree = compare(case, answer.output, grading, answer.unset, schema, FunctionRules.of(answer))
    return tree_with_kept_marks(tree, answer.kept_marks) if answer.kept_marks else tree


def undecided_pairs(
    case: Case, answer: Answer, grading: Grading, schema: Json, decided: dict[str, CodeResult]
) -> dict[str, Pair]:
    """Returns the pairs of values that `function` rules have yet to decide before the answer can be compared."""
    functions = FunctionRules(decided)
    compare(case, answer.output, grading, answer.unset, schema, functions)
    return functions.undecided


def matches(case: Case, answer: Answer, grading: Grading, schema: Json = None) -> bool:
    """Whether the case has an expected output and the answer matches it. The case's other checks are ignored."""
    return compare_answer(case, answer, grading, schema).outcome is Outcome.SAME


def matches_at(field: str, rule: Rule, expected: Json, actual: Json, case: Case, grading: Grading) -> bool:
    """Whether the value of one dotted field matches the expected one, under the rule that applies to that field."""
    return (
        _Matcher(case, grading, (), None).node(expected, actual, _Place(None, "", field, rule)).outcome is Outcome.SAME
    )


def trimmed(expected: Json, rule: Rule) -> Json:
    """Returns the expected value of a text answer, without the white space around each text in it."""
    if isinstance(expected, list) and (rule.one_of or rule.contains):
        return [trimmed(each, rule) for each in expected]
    if not isinstance(expected, str):
        return expected
    if not rule.regex:
        return expected.strip()
    # Leading white space stays if a quantifier follows it, since the pattern would be invalid without it.
    pattern = expected if re.match(r"\s+[*+?{]", expected) else expected.lstrip()
    while pattern[-1:].isspace():
        pattern = pattern.rstrip()
        backslashes = len(pattern) - len(pattern.rstrip("\\"))
        if backslashes % 2:
            # The last backslash escaped the white space that was just removed.
            pattern = pattern[:-1]
    return pattern


def _too_slow() -> RubyLabError:
    fix = "Long arrays in any order are slow where only patterns or one_of tell their elements apart."
    return RubyLabError(f"comparing this output with the expected one takes more than {_SECONDS:g} s", fix=fix)


def has_checks(case: Case, grading: Grading) -> bool:
    """Whether the case expects anything of the output. It does not if every expected field is ignored."""
    expected = case.expected_output
    if not isinstance(expected, dict):
        return expected is not ABSENT
    if not expected and not case.ignore:
        # An empty object matches any object, except in exact mode.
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
    """Compares values under one case's mode and one suite's rules."""

    def __init__(
        self, case: Case, grading: Grading, unset: tuple[str, ...], schema: Json, functions: FunctionRules | None = None
    ) -> None:
        self._functions = functions
        self._exact = (case.mode or grading.mode) is Mode.EXACT
        self._rules = grading.match
        self._ignore = case.ignore
        self._unset = unset
        self._schema = schema

    def node(self, expected: Json, actual: Json, place: _Place) -> Node:
        check_time()
        rule = place.rule
        if rule.one_of and isinstance(expected, list):
            each = replace(place, rule=replace(rule, one_of=False))
            same = any(self.node(option, actual, each).outcome is Outcome.SAME for option in expected)
            return _leaf(place, expected, actual, same)
        if rule.function and ABSENT not in (expected, actual):
            same, note = (self._functions or FunctionRules({})).decide(Pair(rule, actual, expected), place.path)
            return replace(_leaf(place, expected, actual, same), note=note)
        if rule.contains and isinstance(expected, list) and expected and isinstance(actual, str):
            missing = [each for each in expected if not self._equal(each, actual, place)]
            note = f"lacks {preview(to_json(missing)[1:-1])}" if missing else ""
            return replace(_leaf(place, expected, actual, not missing), note=note)
        if isinstance(expected, dict) and isinstance(actual, dict):
            children = tuple(self._fields(expected, actual, place))
        elif isinstance(expected, list) and isinstance(actual, list):
            pair = self._in_any_order if rule.unordered or rule.contains else self._in_order
            children = tuple(pair(expected, actual, place))
        else:
            return _leaf(place, expected, actual, self._equal(expected, actual, place))
        differs = any(child.outcome is Outcome.DIFFERENT for child in children)
        if differs:
            children = with_lookalikes_noted(children)
        outcome = Outcome.DIFFERENT if differs else Outcome.SAME
        return Node(place.key, place.path, expected, actual, outcome, children, rule)

    def _equal(self, expected: Json, actual: Json, place: _Place) -> bool:
        rule = place.rule
        if isinstance(expected, str) and isinstance(actual, str):
            if rule.date:
                return is_same_date(expected, actual, rule)
            if rule.trim:
                expected, actual = trimmed(expected, rule), actual.strip()
            if rule.regex:
                return is_found(_nfc(expected), _nfc(actual), ignore_case=rule.ignore_case)
            wanted, got = _comparable(expected, rule), _comparable(actual, rule)
            same = holds_text(got, wanted) if rule.contains else wanted == got
            return same or is_same_instant(expected, actual, self._schema, place.path)
        if is_number(expected) and is_number(actual):
            return bool(expected == actual) or (rule.tolerance is not None and _is_near(expected, actual, rule))
        if is_number(expected) and isinstance(actual, str) and rule.contains:
            return any(_is_near(expected, number, rule) for number in numbers_in(actual))
        # Of the remaining values, only true, false and null can match. `is` keeps true from matching 1.
        return expected is actual

    def _field(self, key: str, parent: _Place) -> _Place:
        field = f"{parent.field}.{key}" if parent.field else key
        rule = inherit(parent.rule, self._rules.get(field, _DEFAULT_RULE))
        return _Place(key, child_pointer(parent.path, key), field, rule)

    def _fields(self, expected: dict[str, Json], actual: dict[str, Json], parent: _Place) -> Iterator[Node]:
        for key in expected | actual:
            check_time()
            place = self._field(key, parent)
            wanted, got = expected.get(key, ABSENT), actual.get(key, ABSENT)
            # Strict mode made the model write a null for this optional field, so it does not count as an extra one.
            forced = place.path in self._unset
            if place.field in self._ignore or (wanted is ABSENT and (forced or not self._exact)):
                yield Node(key, place.path, wanted, got, Outcome.UNCHECKED)
            elif wanted is ABSENT and isinstance(got, dict) and self._ignores_inside(place.field):
                # Every expected field of this object is ignored, so the case does not mention it.
                yield replace(self.node({}, got, place), expected=ABSENT)
            else:
                yield self.node(wanted, None if forced else got, place)

    def _ignores_inside(self, field: str) -> bool:
        return any(ignored.startswith(f"{field}.") for ignored in self._ignore)

    def _element(self, expected: Json, actual: Json, index: int, parent: _Place) -> Node:
        return self.node(expected, actual, _element_place(index, parent))

    def _in_order(self, expected: list[Json], actual: list[Json], place: _Place) -> Iterator[Node]:
        for index in range(max(len(expected), len(actual))):
            wanted = expected[index] if index < len(expected) else ABSENT
            yield self._element(wanted, actual[index] if index < len(actual) else ABSENT, index, place)

    def _in_any_order(self, expected: list[Json], actual: list[Json], place: _Place) -> Iterator[Node]:
        """Yields the expected elements, each with the actual one that it is paired with, and then the extra ones."""

        def fits(wanted: int, got: int) -> bool:
            return self._element(expected[wanted], actual[got], got, place).outcome is Outcome.SAME

        def candidates(wanted: int, among: set[int]) -> list[int]:
            return index_of_actual.having(needed[wanted], among)

        def features(elements: list[Json], is_expected: bool) -> list[set[Hashable]]:
            if len(expected) * len(actual) < _PAIRS_WORTH_AN_INDEX:
                return [set() for _ in elements]
            return [set(self._features(each, _element_place(0, place), is_expected)) for each in elements]

        # Trying every pair takes quadratic time, so an index first narrows down which elements could fit.
        needed = features(expected, is_expected=True)
        index_of_actual = Candidates(features(actual, is_expected=False))
        partners = pair_up(len(expected), len(actual), candidates, fits)
        spare = deque(sorted(set(range(len(actual))) - set(partners.values())))
        next_missing = len(actual)
        for index, wanted in enumerate(expected):
            # An element with no partner is compared with a leftover one, so that the diff shows how they differ.
            if index in partners or (spare and not place.rule.contains):
                got = partners[index] if index in partners else spare.popleft()
                yield self._element(wanted, actual[got], got, place)
            else:
                yield self._element(wanted, ABSENT, next_missing, place)
                next_missing += 1
        for got in spare:
            extra = self._element(ABSENT, actual[got], got, place)
            yield replace(extra, outcome=Outcome.UNCHECKED) if place.rule.contains else extra

    def _features(self, value: Json, place: _Place, is_expected: bool) -> Iterator[Hashable]:
        """Yields an element's features, which are pairs of a field and its value, for the index of candidates.

        An actual element can match an expected one only if it has all of the expected element's features.
        """
        check_time()
        rule = place.rule
        if rule.function or (is_expected and isinstance(value, list) and (rule.one_of or rule.contains)):
            return
        if isinstance(value, dict):
            for key, child in value.items():
                inner = self._field(key, place)
                if inner.field not in self._ignore:
                    yield from self._features(child, inner, is_expected)
        elif isinstance(value, list):
            for child in value:
                yield from self._features(child, place, is_expected)
        elif rule.contains or rule.regex or rule.date or value is None:
            # A null is left out because a field that is `unset` counts as null, whatever it holds.
            return
        elif isinstance(value, str):
            text = _comparable(value.strip() if rule.trim else value, rule)
            yield place.field, instant_of(text) or text
        elif is_number(value) and rule.tolerance:
            # Numbers within the tolerance are in the same band of that width, or in neighbouring ones.
            band = _exact(value) // _exact(rule.tolerance)
            for step in (0,) if is_expected else (-1, 0, 1):
                yield place.field, band + step
        else:
            yield place.field, value


def _element_place(index: int, parent: _Place) -> _Place:
    # On an array, `contains` is about which elements are there. It does not make them match as substrings.
    rule = replace(parent.rule, contains=False) if parent.rule.contains else parent.rule
    return _Place(index, child_pointer(parent.path, index), parent.field, rule)


def inherit(parent: Rule, own: Rule) -> Rule:
    """Returns the rule of a field, which takes `tolerance`, `ignore_case` and `trim` from its parent."""
    if parent.tolerance is None and not parent.ignore_case and not parent.trim:
        return own
    tolerance = parent.tolerance if own.tolerance is None else own.tolerance
    return replace(
        own, tolerance=tolerance, ignore_case=own.ignore_case or parent.ignore_case, trim=own.trim or parent.trim
    )


def _leaf(place: _Place, expected: Json, actual: Json, same: bool) -> Node:
    outcome = Outcome.SAME if same else Outcome.DIFFERENT
    note = ""
    if place.rule.date and not same and (problem := why_not_same_date(expected, actual, place.rule)):
        note = f"is {preview(to_json(actual))}, which {problem}"
    return Node(place.key, place.path, expected, actual, outcome, (), place.rule, note)


def _exact(number: float | Decimal) -> Fraction:
    """Returns a number's exact decimal value. With floats, 1.01 - 1 would exceed a tolerance of 0.01."""
    return Fraction(Decimal(str(number)))


def _is_near(expected: float, actual: float | Decimal, rule: Rule) -> bool:
    return abs(_exact(expected) - _exact(actual)) <= _exact(rule.tolerance or 0)


def _nfc(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _comparable(text: str, rule: Rule) -> str:
    # Case folding can undo the normal form, so it is applied again.
    return _nfc(_nfc(text).casefold()) if rule.ignore_case else _nfc(text)
