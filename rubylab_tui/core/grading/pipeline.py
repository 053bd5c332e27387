"""Runs a suite's graders on an answer, and gives the trial its verdict."""

import asyncio
import contextlib
import inspect
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, cast

from rubylab_tui.core.domain.attempt import Answer, Channel, Event, Fault, Reason, StopRunError, TrialError
from rubylab_tui.core.domain.audit import AuditFlag, AuditKind
from rubylab_tui.core.domain.checks import CHECK
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.kept_marks import KeptGrade
from rubylab_tui.core.domain.nested_texts import joined_texts
from rubylab_tui.core.domain.pruning import is_pruned, needs_pruned_traces
from rubylab_tui.core.domain.result import Flag, Status, Verdict
from rubylab_tui.core.domain.secrets import Secrets
from rubylab_tui.core.domain.suite import Case, Grading
from rubylab_tui.core.domain.text import clipped
from rubylab_tui.core.domain.values import Json
from rubylab_tui.core.grading.audit import Auditor, with_audit
from rubylab_tui.core.grading.check_entries import in_written_order
from rubylab_tui.core.grading.code_marks import lacks_marks
from rubylab_tui.core.grading.grader import Grade, GradeInput, Grader, Judges
from rubylab_tui.core.grading.kept_marks import checks_with_kept_marks, marks_of
from rubylab_tui.core.grading.registry import create_graders
from rubylab_tui.core.grading.schema_rule import SchemaOutcome, SchemaRule
from rubylab_tui.core.grading.scoring import combine
from rubylab_tui.core.judging.suspicion import BY_THE_JUDGE, judge_suspicion
from rubylab_tui.core.providers.faults import with_current_fault
from rubylab_tui.core.validation.offload import Offloader

if TYPE_CHECKING:
    from rubylab_tui.core.judging.panel import Panel

_LONGEST_SEARCH_ON_THE_LOOP = 50_000
_KEPT_REPLY_LENGTH = 2000

Grades = Mapping[str, Grade]
"""Grades by the name of their grader."""


class GradingPipeline:
    """Grades the trials of one run.

    Most trials need only `grade_in_run`. If `needs_waiting` says that a judge or a plugin is needed, the caller
    stores the answer first and then calls `grade_with_waiting`.

    An answer goes through `hide_secrets` before either, so that no judge sees a secret and none is stored.

    A grader's failure is recorded as an error, never as a low score, and the output is kept so that it can be regraded.
    """

    def __init__(self, grading: Grading, schema: Json, workspace: Path = Path()) -> None:
        self._grading = grading
        self._schema_rule = None if schema is None else SchemaRule(schema, grading)
        self._offloader = Offloader()
        self._graders = create_graders(grading, schema, workspace)
        self._waiting = [grader for grader in self._graders if inspect.iscoroutinefunction(grader.grade)]
        self._computing = [grader for grader in self._graders if grader not in self._waiting]

    async def hide_secrets(
        self, case: Case, raw: Answer, secrets: Secrets, trace: Sequence[Event] = (), *, is_trace_changed: bool = False
    ) -> Answer:
        """Returns the answer with its secrets hidden, and with the marks that the local graders give the raw one.

        Any later grading keeps those marks, so hiding changes no verdict. `trace` is the raw trace, for plugins.
        """
        hidden = await _hidden(raw, secrets)
        if raw.problem or raw.kept_marks or (hidden is raw and not (is_trace_changed and self._grading.graders)):
            return hidden
        graded, verdict = await self.grade_in_run(case, raw)
        if graded.problem:
            return await _hidden(graded, secrets)
        plugins = {}
        try:
            for grader in self._waiting:
                if not grader.calls_a_model and grader.applies_to(case):
                    grade = await cast(Awaitable[Grade], grader.grade(GradeInput(case, raw, trace)))
                    plugins[grader.name] = KeptGrade(score=grade.score, passed=grade.passed, checks=grade.checks)
        except Exception as error:  # noqa: BLE001 - recorded in the trial
            graded = _with_grader_error(raw, error)
        marks = replace(marks_of(case, hidden, verdict), plugins=plugins)
        return await _hidden(replace(graded, kept_marks=marks), secrets)

    async def audit_in_run(
        self, auditor: Auditor, case: Case, marker: str, answer: Answer, trace: Sequence[Event]
    ) -> Answer:
        """Returns the answer with what the audit finds in its trace. A long trace is read in a child process."""
        if not auditor.takes_long(answer, trace):
            return with_audit(auditor, case, marker, answer, trace)
        try:
            return await self._offloader.run_in_child(with_audit, auditor, case, marker, answer, trace)
        except RubyLabError as error:
            unread = AuditFlag(sign=AuditKind.BLIND_SPOT, where="The audit did not finish", evidence=str(error))
            return replace(answer, audit=(unread,))

    def needs_waiting(self, case: Case, answer: Answer) -> bool:
        """Whether the trial has to wait for a judge, a plugin, the suite's code or another async grader."""
        if answer.problem:
            return False
        if lacks_marks(case, answer, self._grading):
            return True
        return self._grading.audit_judge or any(grader.applies_to(case) for grader in self._waiting)

    def trace_reader(self, case: Case, answer: Answer) -> str | None:
        """Names a grader that would read the trial's trace, if there is one. It does not cover the suite's code."""
        if answer.problem:
            return None
        if self._grading.audit_judge:
            return "the audit's judge"
        kept = answer.kept_marks.plugins if answer.kept_marks else {}
        # Only the async graders are given the trace.
        for grader in self._waiting:
            if grader.name not in kept and grader.applies_to(case) and grader.reads_trace(case):
                return f"the grader '{grader.name}'" if grader.name in self._grading.graders else "the suite's judge"
        return None

    async def grade_with_waiting(
        self,
        case: Case,
        answer: Answer,
        trace: Sequence[Event],
        panel: "Panel",
        channel: Channel,
        around_local: Callable[[], contextlib.AbstractContextManager[None]] = contextlib.nullcontext,
    ) -> tuple[Answer, Verdict]:
        """Grades an answer with all the graders, the async ones first.

        Each grader that calls no model runs inside `around_local`. Raises `StopRunError` if the judge's provider would
        refuse every trial.
        """
        # A regrade checks this before it starts, but a prune may have come in between.
        if is_pruned(trace) and (reader := self.trace_reader(case, answer)):
            return await self.grade_in_run(case, answer, {}, needs_pruned_traces("this output's run", reader))
        grades = {}
        failure: Exception | None = None
        kept = answer.kept_marks.plugins if answer.kept_marks else {}
        for grader in self._waiting:
            try:
                if not grader.calls_a_model and (old := kept.get(grader.name)):
                    grades[grader.name] = Grade(score=old.score, passed=old.passed, checks=old.checks)
                # After a failure the trial has no score, so no further model is paid for.
                elif grader.applies_to(case) and not (failure and grader.calls_a_model):
                    work = GradeInput(
                        case, answer, trace, Judges(panel, channel, case.attached) if grader.calls_a_model else None
                    )
                    with contextlib.nullcontext() if grader.calls_a_model else around_local():
                        grades[grader.name] = await cast(Awaitable[Grade], grader.grade(work))
            except StopRunError:
                raise
            except Exception as error:  # noqa: BLE001 - recorded in the trial
                failure = failure or error
        if self._grading.audit_judge and not failure:
            # A regraded answer still has the flags that the last judge gave it.
            others = [flag for flag in answer.audit if flag.where != BY_THE_JUDGE]
            try:
                answer = replace(answer, audit=(*others, *await judge_suspicion(trace, answer.files, panel, channel)))
            except StopRunError:
                raise
            except Exception as error:  # noqa: BLE001 - recorded in the trial
                failure = error
        with around_local():
            return await self.grade_in_run(case, answer, grades, failure)

    async def grade_in_run(
        self, case: Case, answer: Answer, awaited: Grades | None = None, failure: Exception | None = None
    ) -> tuple[Answer, Verdict]:
        """Grades an answer without holding up the event loop, which times other trials.

        `awaited` has the grades of the async graders, which this method does not run, and `failure` is the error of one
        of those. If any grader fails, the trial is an error with no score, but it keeps the marks of the others.
        """
        if answer.problem:
            return self.grade_or_record(case, answer)
        verdict = Verdict(status=Status.ERROR)
        try:
            grades, of_schema, local_failure = await self._offloader.run(
                _compute, self._computing, self._schema_rule, GradeInput(case, answer)
            )
            verdict = self._verdict(case, {**grades, **(awaited or {})}, of_schema)
        except Exception as error:  # noqa: BLE001 - recorded in the trial
            local_failure = error
        if isinstance(failure, TrialError):
            answer = _with_judge_error(answer, failure)
        elif first := failure or local_failure:
            answer = _with_grader_error(answer, first)
        return answer, verdict.as_error(answer.problem) if answer.problem else verdict

    def grade_or_record(self, case: Case, answer: Answer) -> tuple[Answer, Verdict]:
        """Grades an answer as `grade` does. If a grader raises, the error is recorded in the returned answer."""
        answer = with_current_fault(answer)
        try:
            return answer, self.grade(case, answer)
        except Exception as error:  # noqa: BLE001 - recorded in the trial
            failed = _with_grader_error(answer, error)
            return failed, self.grade(case, failed)

    def grade(self, case: Case, answer: Answer) -> Verdict:
        """Grades an answer in this thread, however long that takes, and without the async graders."""
        if problem := with_current_fault(answer).problem:
            return self._verdict_without_output(case, problem)
        grades, of_schema, failure = _compute(self._computing, self._schema_rule, GradeInput(case, answer))
        if failure:
            raise failure
        return self._verdict(case, grades, of_schema)

    async def close(self) -> None:
        """Stops any child processes that grading has started."""
        await self._offloader.close()
        for grader in self._graders:
            await grader.close()

    def _verdict(self, case: Case, grades: Grades, of_schema: SchemaOutcome) -> Verdict:
        in_order = {grader.name: grades[grader.name] for grader in self._graders if grader.name in grades}
        verdict = combine(in_order, plugins=self._grading.graders, schema_problem=of_schema.problem)
        if (checks := in_written_order(verdict.checks, case, self._grading)) is not verdict.checks:
            verdict = replace(verdict, checks=checks)
        if of_schema.fails:
            return replace(verdict, status=Status.FAILED, reason=Flag.SCHEMA.value, score=0.0)
        return verdict

    def _verdict_without_output(self, case: Case, problem: Reason) -> Verdict:
        if problem.fault not in (None, Fault.AGENT):
            # The agent is not to blame, so the trial has no score.
            return Verdict(status=Status.ERROR, reason=problem)
        grades = [grader.grade_without_output(case) for grader in self._graders if grader.applies_to(case)]
        checks = in_written_order(tuple(check for grade in grades for check in grade.checks), case, self._grading)
        if problem.fault:
            return Verdict(status=Status.ERROR, reason=problem, score=0.0, checks=checks)
        if self._grading.require_schema or any(grade.score is not None for grade in grades):
            return Verdict(status=Status.FAILED, reason=problem, score=0.0, checks=checks)
        return Verdict(status=Status.UNGRADED, reason=problem)


async def _hidden(answer: Answer, secrets: Secrets) -> Answer:
    """Hides the secrets in an answer. A large one is searched in a thread, since the event loop times other trials."""
    text = joined_texts(answer)
    if len(text) > _LONGEST_SEARCH_ON_THE_LOOP:
        return await asyncio.to_thread(secrets.hide, answer, text)
    return secrets.hide(answer, text)


def _compute(
    graders: list[Grader], schema_rule: SchemaRule | None, work: GradeInput
) -> tuple[Grades, SchemaOutcome, Exception | None]:
    """Runs the synchronous graders and the schema check, and returns their outcomes with the first error of any.

    It is at module level so that a child process can run it.
    """
    grades = {}
    failure = None
    for grader in graders:
        try:
            if grader.applies_to(work.case):
                grades[grader.name] = cast(Grade, grader.grade(work))
        except Exception as error:  # noqa: BLE001 - recorded in the trial
            failure = failure or error
    if (marks := work.answer.kept_marks) and marks.checks:
        # `OutputChecksGrader` applies its kept marks itself, because its score can be a fraction.
        marks = replace(marks, checks=tuple(check for check in marks.checks if check.kind != CHECK))
        for name, grade in grades.items():
            if (checks := checks_with_kept_marks(grade.checks, marks)) != grade.checks:
                grades[name] = Grade.all_or_nothing(checks)
    try:
        return grades, schema_rule.check_answer(work.case, work.answer) if schema_rule else SchemaOutcome(), failure
    except Exception as error:  # noqa: BLE001 - recorded in the trial
        return grades, SchemaOutcome(), failure or error


def _with_judge_error(answer: Answer, error: TrialError) -> Answer:
    message = str(error)
    if error.answer.raw is not None:
        message += f" Its reply: {clipped(error.answer.raw, _KEPT_REPLY_LENGTH) or '(empty)'}"
    return replace(answer, problem=Reason.JUDGE_ERROR, message=message)


def _with_grader_error(answer: Answer, error: Exception) -> Answer:
    message = str(error) if isinstance(error, RubyLabError) else f"The grader failed: {error!r}"
    return replace(answer, problem=Reason.GRADER_ERROR, message=message)
