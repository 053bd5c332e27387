"""The rules for turning an output into the expected output of a case that has none."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace

from rubylab_tui.core.domain.attempt import Answer
from rubylab_tui.core.domain.environment import FrozenEnvironment
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.production import production_output
from rubylab_tui.core.domain.secrets import HIDDEN
from rubylab_tui.core.domain.shift import MOMENT, with_texts
from rubylab_tui.core.domain.suite import WHOLE_OUTPUT, Case, Grading, Rule, Suite
from rubylab_tui.core.domain.values import ABSENT, Json, preview, to_json
from rubylab_tui.core.grading.expectations import ExpectationCheck
from rubylab_tui.core.grading.matcher import has_checks, inherit, matches
from rubylab_tui.core.grading.same_date import in_iso
from rubylab_tui.core.lab.editing.suites import SuiteFiles
from rubylab_tui.core.lab.labelling.fields import Field, fields_of
from rubylab_tui.core.validation.schema_check import SchemaCheck
from rubylab_tui.core.validation.time_limit import TimeLimit

_NO_RULE = Rule()
_SECONDS = 2.0


def has_other_checks(case: Case, grading: Grading) -> bool:
    """Whether a case is meant to be graded in some other way than by an expected output."""
    return case.only_changes is not None or bool(
        case.checks or case.expected_tools or case.forbidden_tools or case.answer_key is not None or grading.rubric
    )


def needs_label(case: Case, grading: Grading) -> bool:
    """Whether a case has neither an expected output nor anything in place of one."""
    return not has_checks(case, grading) and not has_other_checks(case, grading)


def answered_in_production(suite: Suite, only: Collection[str] | None = None) -> list[Case]:
    """Returns the cases that need a label and came from a trace with an answer, or those among `only`."""
    chosen = (case for case in suite.cases if only is None or case.id in only)
    return [case for case in chosen if production_output(case) is not ABSENT and needs_label(case, suite.grading)]


def fields_never_checked(cases: Iterable[Case], grading: Grading, schema: Json) -> frozenset[str]:
    """Returns the fields that every labelled case leaves out, so that new labels can leave them out too.

    Those are the fields that all of the cases ignore, and the required fields that none of them expects.
    """
    required = {field.name for field in fields_of({}, schema) if field.is_required and field.path}
    common: set[str] | None = None
    for case in cases:
        if has_checks(case, grading):
            lacking = required - case.expected_output.keys() if isinstance(case.expected_output, dict) else set()
            left_out = lacking.union(case.ignore)
            common = left_out if common is None else common & left_out
            if not common:
                break
    return frozenset(common or ())


def own_left_out(case: Case, output: Json, files: SuiteFiles) -> frozenset[str]:
    """Returns the fields that a case without a label asks to leave out of it."""
    # An import ignores the field of every empty cell, and those are the very fields that need a label.
    if not case.ignore or files.sync_hashes.exists() or not without_fields(output, case.ignore):
        return frozenset()
    return frozenset(case.ignore)


def without_fields(value: Json, left_out: Collection[str], prefix: str = "") -> Json:
    """Returns a value without the fields that have these dotted names."""
    if isinstance(value, list):
        return [without_fields(item, left_out, prefix) for item in value]
    if not isinstance(value, dict):
        return value
    kept = (name for name in value if prefix + name not in left_out)
    return {name: without_fields(value[name], left_out, f"{prefix}{name}.") for name in kept}


@immutable
class LabelRules:
    """Decides whether a value can be a label, and writes it into a case.

    `environment` is that of the run which gave the outputs.
    """

    schema: Json
    check: SchemaCheck
    grading: Grading
    environment: FrozenEnvironment | None

    def check_field(self, field: Field, value: Json) -> None:
        """Raises unless a new value fits its field's part of the schema."""
        with TimeLimit(_SECONDS, lambda: RubyLabError("the schema takes too long on this value")):
            problem = self.check.root().child(field.schema).problem(value)
        if problem:
            raise RubyLabError(f"this does not fit the schema: {preview(problem)}")

    def labelled(self, case: Case, value: Json, left_out: Collection[str]) -> Case:
        """Returns the case with the value as its expected output. Raises if the value cannot be a label."""
        if value is ABSENT:
            raise RubyLabError("there is no output to accept")
        checked = without_fields(value, left_out)
        if problem := self._schema_problem(value, checked, left_out):
            raise RubyLabError(f"this output breaks the schema: {problem}")
        if HIDDEN in to_json(checked):
            raise RubyLabError(f"a secret was replaced by {HIDDEN} in this output, so it cannot be the expected one")
        rule = self.grading.match.get(WHOLE_OUTPUT, _NO_RULE)
        if isinstance(checked, str):
            # The matcher strips an output that is only a text.
            checked = checked.strip()
        expected = self._as_expected(self._unshifted(checked, case), "", rule)
        labelled = case.changed(expected_output=expected, ignore=tuple(sorted(left_out)))
        if not has_checks(labelled, self.grading):
            raise RubyLabError("this output has no field to check")
        if not self.passes(labelled, value):
            if labelled.dates and MOMENT.search(to_json(checked)):
                raise RubyLabError("this output has a date that cannot be shifted back to the environment's time")
            raise RubyLabError("under the suite's [match] rules this output would not match itself")
        return labelled

    def passes(self, case: Case, output: Json) -> bool:
        """Whether an output of the run matches the case's label. Equality stands in for a `function` rule."""
        rules = {name: replace(rule, function=None) for name, rule in self.grading.match.items()}
        shifted = case.with_shifted_dates(self.environment)
        return matches(shifted, Answer(output=output), replace(self.grading, match=rules), self.schema)

    def fixed_date(self, case: Case, checked: Json) -> str | None:
        """Returns a date that the label would keep as it is, although the run shifted its environment's dates."""
        if checked is ABSENT or case.dates is True or not (self.environment and self.environment.shift.seconds):
            return None
        shifting = {self.environment.shift.text(date) for date in case.dates or ()}
        return next((found[0] for found in MOMENT.finditer(to_json(checked)) if found[0] not in shifting), None)

    def _schema_problem(self, value: Json, checked: Json, left_out: Collection[str]) -> str | None:
        problem = self.check.problem(value)
        if problem is None:
            return None
        fields = fields_of(value, self.schema, left_out)
        for field in fields:
            if field.is_checked and field.is_required and field.value is ABSENT:
                return f"'{field.title}' is required"
        # A fault in a field that is left out does not matter, since that field is no part of the label.
        if any(self._is_at_fault(field) for field in fields if not field.is_checked):
            rest = Case(id="", input="", expected_output=checked)
            found = ExpectationCheck(self.schema, Grading()).in_case(rest)
            return f"{found.field}: {preview(to_json(found.value))} {found.why}" if found else None
        return problem

    def _is_at_fault(self, field: Field) -> bool:
        if field.value is ABSENT:
            return field.is_required
        try:
            self.check_field(field, field.value)
        except RubyLabError:
            return True
        return False

    def _unshifted(self, value: Json, case: Case) -> Json:
        """Takes the dates that the run shifted back to the environment's own time, in which a case is written."""
        if not (case.dates and self.environment):
            return value
        shift = self.environment.shift
        back = replace(shift, seconds=-shift.seconds)
        only = None if case.dates is True else [shift.text(date) for date in case.dates]
        return with_texts(value, lambda text: back.text(text, only))

    def _as_expected(self, value: Json, field: str, rule: Rule) -> Json:
        """Writes a value in the form that its `[match]` rule reads, such as a pattern for `regex`."""
        if isinstance(value, dict):
            names = {key: f"{field}.{key}" if field else key for key in value}
            return {
                key: self._as_expected(value[key], name, inherit(rule, self.grading.match.get(name, _NO_RULE)))
                for key, name in names.items()
            }
        if isinstance(value, list):
            items = [self._as_expected(item, field, replace(rule, one_of=False)) for item in value]
            # Under `one_of`, a list that is not wrapped would be read as several options.
            return [items] if rule.one_of else items
        if not isinstance(value, str):
            return value
        if rule.date:
            return in_iso(value, rule)
        text = value.strip() if rule.trim else value
        return re.escape(text) if rule.regex else text
