"""The grader of `criterion` checks, which the suite's judges decide."""

from dataclasses import replace

from rubylab_tui.core.domain.attempt import Answer
from rubylab_tui.core.domain.case_checks import CaseCheck, CheckKind
from rubylab_tui.core.domain.checks import Check, Criterion, Mark
from rubylab_tui.core.domain.suite import Case
from rubylab_tui.core.domain.values import ABSENT
from rubylab_tui.core.grading.check_entries import ChecksGrader, entry, failed_entry, missing_field_entry, value_for
from rubylab_tui.core.grading.grader import Grade, GradeInput, PlannedRun
from rubylab_tui.core.grading.rubric import check_criteria
from rubylab_tui.core.judging.evidence import is_empty
from rubylab_tui.core.judging.work import work_of

_OPPOSITE = {Mark.PASS: Mark.FAIL, Mark.FAIL: Mark.PASS}


class CriterionGrader(ChecksGrader):
    """Passes a trial if the judges find that every criterion holds. The suite's `threshold` plays no part."""

    kinds = frozenset({CheckKind.CRITERION})
    uses_judge = True

    def reads_trace(self, case: Case) -> bool:
        return any(not check.field for _, check in self.checks_of(case))

    def validate(self, run: PlannedRun) -> None:
        if any(map(self.applies_to, run.cases)):
            run.require_judge("a criterion check")

    async def grade(self, work: GradeInput) -> Grade:
        by_field: dict[str | None, list[tuple[str, CaseCheck]]] = {}
        for check_id, check in self.checks_of(work.case):
            by_field.setdefault(check.field, []).append((check_id, check))
        return Grade.all_or_nothing([each for checks in by_field.values() for each in await _judged(checks, work)])


async def _judged(checks: list[tuple[str, CaseCheck]], work: GradeInput) -> list[Check]:
    """Asks one question for the checks that read the same field."""
    assert work.judges is not None
    first = checks[0][1]
    value = value_for(first, work.answer.output)
    if value is ABSENT:
        return [missing_field_entry(check_id, check, work.answer.output) for check_id, check in checks]
    # A check of one field is judged on that field alone, and the rest of the work could show the others.
    answer, trace = (Answer(output=value), ()) if first.field else (work.answer, work.trace)
    if is_empty(value) and work_of(answer, trace).is_empty:
        return [failed_entry(check_id, check, "nothing to judge, because it is empty") for check_id, check in checks]
    criteria = [Criterion(id=check_id, text=check.value, required=True) for check_id, check in checks]
    found = await check_criteria(criteria, work.case.input, answer, trace, work.judges)
    return [_entry(check_id, check, judged) for (check_id, check), judged in zip(checks, found, strict=True)]


def _entry(check_id: str, check: CaseCheck, judged: Check) -> Check:
    reason = " ".join(judged.note.split()).rstrip(".") or "the judge gave no reason"
    if judged.mark is Mark.UNKNOWN:
        marked = replace(failed_entry(check_id, check, reason), mark=Mark.UNKNOWN)
    else:
        marked = entry(check_id, check, holds=judged.mark is Mark.PASS, saw=reason)
    votes = {judge: _OPPOSITE.get(vote, vote) if check.negated else vote for judge, vote in judged.votes.items()}
    return replace(
        marked, note=marked.note or judged.note, evidence=judged.evidence, quoted_from=judged.quoted_from, votes=votes
    )
