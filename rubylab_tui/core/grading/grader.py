"""Turns an answer into a verdict."""

from dataclasses import replace

from rubylab_tui.core.domain.attempt import Answer, Fault, Reason
from rubylab_tui.core.domain.checks import Mark
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.result import Status, Verdict
from rubylab_tui.core.domain.suite import Case, Grading
from rubylab_tui.core.domain.values import Json
from rubylab_tui.core.grading.match import compare, has_checks
from rubylab_tui.core.grading.tool_calls import check_tool_calls
from rubylab_tui.core.validation.schema_check import SchemaCheck


class Grader:
    def __init__(self, grading: Grading, schema: Json) -> None:
        self._grading = grading
        self._schema = None if schema is None else SchemaCheck(schema)

    def grade_or_record(self, case: Case, answer: Answer) -> tuple[Answer, Verdict]:
        """A grader's trouble is a record, not a low score. The output is kept for grading again."""
        try:
            return answer, self.grade(case, answer)
        except Exception as error:  # noqa: BLE001
            message = str(error) if isinstance(error, RubyLabError) else f"The grader failed: {error!r}"
            answer = replace(answer, problem=Reason.GRADER_ERROR, message=message)
            return answer, self.grade(case, answer)

    def matches(self, case: Case, answer: Answer) -> bool:
        """Whether the output is the expected one, whatever else the case checks."""
        compared = compare(case, answer.output, self._grading, answer.unset)
        return has_checks(case, self._grading) and not any(compared.differences())

    def grade(self, case: Case, answer: Answer) -> Verdict:
        problem = answer.problem
        if problem and problem.fault:
            score = 0.0 if problem.fault is Fault.AGENT else None
            return Verdict(status=Status.ERROR, reason=problem, score=score)
        schema_problem = self._schema.problem(answer.output) if self._schema and not problem else None
        matched = has_checks(case, self._grading)
        if not (matched or case.expected_tools or case.forbidden_tools):
            return Verdict(status=Status.UNGRADED, reason=problem, schema_problem=schema_problem)
        if problem:
            return Verdict(status=Status.FAILED, reason=problem, score=0.0)
        differences = tuple(compare(case, answer.output, self._grading, answer.unset).differences()) if matched else ()
        checks = tuple(check_tool_calls(case, answer.tool_calls)) if case.expected_tools or case.forbidden_tools else ()
        missed = any(check.mark is Mark.FAIL for check in checks)
        reason = Reason.MISMATCH if differences else Reason.TOOL_CALLS if missed else None
        return Verdict(
            status=Status.FAILED if reason else Status.PASSED,
            reason=reason,
            score=0.0 if reason else 1.0,
            differences=differences,
            schema_problem=schema_problem,
            checks=checks,
        )
