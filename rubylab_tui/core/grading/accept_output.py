"""Changes a case to expect a given output, with as few edits to the case as possible."""

import re

from rubylab_tui.core.domain.attempt import Answer
from rubylab_tui.core.domain.suite import Case, Grading
from rubylab_tui.core.domain.values import ABSENT, Json
from rubylab_tui.core.grading.match_tree import Node, Outcome
from rubylab_tui.core.grading.matcher import compare_answer, has_checks
from rubylab_tui.core.grading.same_date import in_iso


def accepted(case: Case, answer: Answer, grading: Grading, schema: Json = None) -> Case:
    """Returns the case changed to expect this answer.

    Fields that the case does not check stay unchecked, and those that already match stay as they are written.
    """
    if has_checks(case, grading):
        changed = case.changed(expected_output=_expected(compare_answer(case, answer, grading, schema)))
        # If the output has none of the checked fields, nothing is left to check, so all of it is expected instead.
        if has_checks(changed, grading):
            return changed
    return case.changed(expected_output=answer.output, ignore=())


def _expected(node: Node) -> Json:
    """Returns an expected value that the actual value of the node would match."""
    if node.outcome is not Outcome.DIFFERENT:
        return node.expected
    if node.children:
        children = [(child.key, _expected(child)) for child in node.children]
        parts = [(key, value) for key, value in children if value is not ABSENT]
        return dict(parts) if isinstance(node.actual, dict) else [value for _, value in parts]
    actual = re.escape(node.actual) if node.rule.regex and isinstance(node.actual, str) else node.actual
    if node.rule.date and isinstance(actual, str):
        actual = in_iso(actual, node.rule)
    elif node.rule.trim and not node.rule.regex and isinstance(actual, str):
        actual = actual.strip()
    if node.rule.one_of and actual is not ABSENT:
        if isinstance(node.expected, list):
            return [*node.expected, actual]
        if isinstance(actual, list):
            # Unwrapped, the list would be read as several options.
            return [actual]
    return actual
