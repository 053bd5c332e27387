"""Finds an expected value that no output could match without breaking the schema, such as a misspelt enum label.

An expected value is not validated as an output would be. It may name only some fields, and under a `[match]` rule it
may be a pattern or a list of answers. So this module walks the value and the schema together, as `matcher.py` walks
the value and an output. Whatever it cannot decide counts as possible, so that a valid case is never refused.
"""

import math
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from rubylab_tui.core.domain.errors import RubyLabError, suggest
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.suite import WHOLE_OUTPUT, Case, Grading, Rule
from rubylab_tui.core.domain.values import Json, as_text, canonical, is_number, preview, to_json
from rubylab_tui.core.grading.instants import for_instants_only, instant_of
from rubylab_tui.core.grading.matcher import has_checks, inherit, matches_at, trimmed
from rubylab_tui.core.grading.same_date import date_problem
from rubylab_tui.core.validation.schema_check import SchemaCheck
from rubylab_tui.core.validation.subschemas import Subschema, meant_branches
from rubylab_tui.core.validation.time_limit import TimeLimit, check_time

_SECONDS = 5.0
_LONGEST_CACHED = 200
_NO_RULE = Rule()
_NO_CASE = Case(id="", input="")
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
_SCALAR_KEYWORDS = frozenset((*_BOUNDS, "multipleOf", "minLength", "maxLength", "pattern", "not", "if"))
_NOT_LISTED = "is not one of the schema's values"


@immutable
class Unmatchable:
    """An expected value that no valid output has. `why` is a phrase that follows the value in a sentence."""

    value: Json
    why: str
    path: tuple[str | int, ...] = ()
    typed: str = ""
    """The label or the field name that may be misspelt."""
    choices: tuple[str, ...] = ()
    """What the schema allows in place of `typed`."""

    @property
    def field(self) -> str:
        return ".".join(map(str, self.path))

    @property
    def suggestion(self) -> str:
        """Names the nearest of the choices, or is empty if there are none."""
        in_other_case = [choice for choice in self.choices if choice.casefold() == self.typed.casefold()]
        return suggest(in_other_case[0] if in_other_case else self.typed, self.choices)

    def as_error(self, where: str = "") -> RubyLabError:
        subject = f"'{self.field}'" if self.path else "the output"
        problem = f"{subject} is expected to be {preview(to_json(self.value))}, which {self.why}"
        return RubyLabError(problem, where=where, fix=self.suggestion or "Correct the case, or the agent's schema.")


class _Place(NamedTuple):
    """The dotted name of a field, as rules and `ignore` write it, and the rule that applies to the field."""

    field: str
    rule: Rule


class ExpectationCheck:
    """Checks expected values against one schema and one suite's rules. Keep it for many values, since it caches."""

    def __init__(self, schema: Json, grading: Grading) -> None:
        self._root = SchemaCheck(schema).root()
        self._grading = grading
        self._has_instants = for_instants_only(schema) is not None
        self._top = _Place("", grading.match.get(WHOLE_OUTPUT, _NO_RULE))
        self._places: dict[tuple[str, str], _Place] = {}
        self._case = _NO_CASE
        self._of_scalars: dict[tuple[object, ...], Unmatchable | None] = {}
        self._of_branches: dict[tuple[int, int, str], Unmatchable | None] = {}
        self._is_too_slow = False

    def in_case(self, case: Case) -> Unmatchable | None:
        """Returns the first value that makes a case impossible to match, or None."""
        case = case.in_memory()
        if not has_checks(case, self._grading):
            return None
        return self._within_time(case, self._root, case.expected_output, self._top)

    def in_field(self, field: str, node: Json, expected: Json) -> Unmatchable | None:
        """Checks the expected value of one dotted field. `node` is that field's part of the schema."""
        place = self._top
        for name in field.split(".") if field != WHOLE_OUTPUT else ():
            place = self._inside(place, name)
        return self._within_time(_NO_CASE, self._root.child(node), expected, place)

    def _within_time(self, case: Case, schema: Subschema, expected: Json, place: _Place) -> Unmatchable | None:
        if self._is_too_slow:
            return None
        if not place.field and (isinstance(expected, str) or place.rule.one_of):
            expected = trimmed(expected, place.rule)
        self._case = case
        self._of_branches.clear()
        try:
            with TimeLimit(_SECONDS, lambda: RubyLabError("the check takes too long")):
                return self._check(schema, expected, place)
        except OverflowError:
            # An integer can be too large to add a tolerance to.
            return None
        except (RubyLabError, RecursionError):
            # A slow pattern would cost the same time again for every other case.
            self._is_too_slow = True
            return None

    def _inside(self, parent: _Place, name: str) -> _Place:
        key = (parent.field, name)
        if key not in self._places:
            field = f"{parent.field}.{name}" if parent.field else name
            self._places[key] = _Place(field, inherit(parent.rule, self._grading.match.get(field, _NO_RULE)))
        return self._places[key]

    def _check(self, schema: Subschema, expected: Json, place: _Place) -> Unmatchable | None:
        if place.rule.function:
            # The function may accept an output that looks nothing like the expected value.
            return None
        if isinstance(expected, list) and place.rule.one_of:
            each = _Place(place.field, replace(place.rule, one_of=False))
            return _unless_one_fits(self._check(schema, option, each) for option in expected)
        if isinstance(expected, dict | list) or (isinstance(expected, str) and len(expected) > _LONGEST_CACHED):
            check_time()
            return self._check_parts(schema, expected, place)
        # An array's elements share its field, and their rule differs from the array's only in `contains`.
        key = (id(schema), place.field, place.rule.contains, type(expected), expected)
        if key not in self._of_scalars:
            self._of_scalars[key] = self._check_parts(schema, expected, place)
        return self._of_scalars[key]

    def _check_parts(self, schema: Subschema, expected: Json, place: _Place) -> Unmatchable | None:
        for part in schema.with_all_of:
            if found := self._check_own_keywords(part, schema, expected, place):
                return found
            for branches in part.unions:
                if found := self._check_union(branches, expected, place):
                    return found
        return None

    def _check_union(self, branches: list[Subschema], expected: Json, place: _Place) -> Unmatchable | None:
        def check(branch: Subschema) -> Unmatchable | None:
            if not isinstance(expected, dict | list):
                return self._check(branch, expected, place)
            # Every branch of a recursive union leads to the same branches again, one level down.
            key = (id(branch), id(expected), place.field)
            if key not in self._of_branches:
                self._of_branches[key] = self._check(branch, expected, place)
            return self._of_branches[key]

        if not all(map(check, branches)):
            return None
        return _unless_one_fits(map(check, meant_branches(branches, expected)))

    def _check_own_keywords(
        self, part: Subschema, whole: Subschema, expected: Json, place: _Place
    ) -> Unmatchable | None:
        """Checks a value against one of the parts of `whole`, without the part's references and combinations."""
        rule = place.rule
        if rule.date and isinstance(expected, str) and (problem := date_problem(expected, rule)):
            return Unmatchable(expected, problem)
        is_instant = self._has_instants and isinstance(expected, str) and instant_of(expected) is not None
        if part.literals and not is_instant:
            if any(matches_at(*place, expected, each, self._case, self._grading) for each in part.literals):
                return None
            # A label of another type is shown as JSON, so that "1" is not offered as the correction of 1.
            labels = [as_text(each) if type(each) is type(expected) else to_json(each) for each in part.literals]
            return Unmatchable(expected, _NOT_LISTED, typed=as_text(expected), choices=tuple(labels))
        # Under `contains`, a number or a list can also be found in a text.
        if rule.contains and (isinstance(expected, list) or is_number(expected)) and part.allows_type_of(""):
            return None
        can_match_an_integer = is_number(expected) and (rule.tolerance or expected == int(expected))
        if not part.allows_type_of(0 if can_match_an_integer else expected):
            wanted = " or ".join(map(repr, sorted(part.types)))
            return _unfit(expected, f"{expected!r} is not of type {wanted}" if wanted else "nothing is allowed there")
        if isinstance(expected, dict):
            return self._check_fields(part, whole, expected, place)
        if isinstance(expected, list):
            return self._check_elements(part, expected, place)
        return None if is_instant else _check_scalar(part, expected, rule)

    def _check_fields(
        self, part: Subschema, whole: Subschema, expected: dict[str, Json], place: _Place
    ) -> Unmatchable | None:
        for name, child in expected.items():
            inner = self._inside(place, name)
            if inner.field in self._case.ignore:
                continue
            if part.forbids_field(name):
                why = "can never fit the schema: it allows no such field"
                return Unmatchable(child, why, (name,), typed=name, choices=tuple(whole.field_names))
            # A provider's strict mode writes null for an optional field that the model leaves out, and that matches.
            accepts_null = child is None or (inner.rule.one_of and isinstance(child, list) and None in child)
            if accepts_null and not any(name in each.required for each in whole.with_all_of):
                continue
            for field in part.of_field(name):
                if found := self._check(field, child, inner):
                    return replace(found, path=(name, *found.path))
        return None

    def _check_elements(self, part: Subschema, expected: list[Json], place: _Place) -> Unmatchable | None:
        rule = place.rule
        least, most = part.keywords.get("minItems", 0), part.keywords.get("maxItems", math.inf)
        if len(expected) > most:
            return _unfit(expected, f"it allows at most {most} items")
        if len(expected) < least and not rule.contains:
            return _unfit(expected, f"it needs at least {least} items")
        if part.keywords.get("uniqueItems") and _has_a_repeat(expected, rule):
            return _unfit(expected, "it allows no item twice")
        inner = _Place(place.field, replace(rule, contains=False)) if rule.contains else place
        for index, element in enumerate(expected):
            if rule.unordered or rule.contains:
                positions = range(len(part.leading_elements) + 1)
                found = _unless_one_fits(self._check(part.of_element(at), element, inner) for at in positions)
            else:
                found = self._check(part.of_element(index), element, inner)
            if found:
                return replace(found, path=(index, *found.path))
        return None


def _has_a_repeat(expected: list[Json], rule: Rule) -> bool:
    """Whether two elements are the same, and only two elements that are the same could match them."""
    if rule.regex or rule.ignore_case or rule.tolerance or rule.trim or rule.date:
        return False
    # Two equal objects can match different ones, since they may name only some fields. So can two equal times.
    plain = [canonical(each) for each in expected if not (isinstance(each, dict | list) or instant_of(as_text(each)))]
    return len(set(plain)) < len(plain)


def _unless_one_fits(alternatives: Iterable[Unmatchable | None]) -> Unmatchable | None:
    """Returns None if any alternative is possible, and otherwise the first problem, with the choices of them all."""
    problems = []
    for found in alternatives:
        if found is None:
            return None
        problems.append(found)
    if not problems:
        return None
    first = problems[0]
    choices = [choice for each in problems if each.path == first.path for choice in each.choices]
    return replace(first, choices=tuple(dict.fromkeys(choices))) if first.choices else first


def _check_scalar(part: Subschema, expected: Json, rule: Rule) -> Unmatchable | None:
    """Checks bounds, lengths and patterns, for a value of an allowed type."""
    if is_number(expected) and rule.tolerance:
        return _check_range(part, expected, rule.tolerance)
    is_pattern = isinstance(expected, str) and (
        rule.regex or rule.contains or rule.ignore_case or rule.trim or rule.date
    )
    if is_pattern or _SCALAR_KEYWORDS.isdisjoint(part.keywords):
        return None
    problem = part.problem(expected)
    return _unfit(expected, problem) if problem and all(map(part.problem, _equal_values(expected))) else None


def _check_range(part: Subschema, expected: float, tolerance: float) -> Unmatchable | None:
    """Checks that some number within the tolerance is also within the bounds."""
    # The margin makes up for floating-point error, since the matcher compares exact decimals.
    reach = tolerance + 1e-9 * max(1, abs(expected))
    for keyword in _BOUNDS:
        bound: Json = part.keywords.get(keyword)
        is_upper = keyword.endswith("aximum")
        if is_number(bound) and (expected - reach > bound if is_upper else expected + reach < bound):
            return _unfit(expected, f"the {'maximum' if is_upper else 'minimum'} is {bound}")
    if not part.allows_type_of(0.5) and abs(expected - round(expected)) > reach:
        return _unfit(expected, f"no integer is within {tolerance:g} of it")
    return None


def _equal_values(expected: Json) -> Iterator[Json]:
    """Yields the other ways to write a value that the matcher takes for the same one."""
    if isinstance(expected, str):
        yield from (unicodedata.normalize("NFC", expected), unicodedata.normalize("NFD", expected))
    elif isinstance(expected, float) and expected.is_integer():
        yield int(expected)


def _unfit(expected: Json, problem: str) -> Unmatchable:
    return Unmatchable(expected, f"can never fit the schema: {preview(problem)}")
