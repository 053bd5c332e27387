"""Reduces results to what the tables on environments, the audit, stages and judging read.

Those tables need many results at once. Most results are in none of them, and no table shows an input or an output.
"""

import functools
from collections.abc import Sequence
from dataclasses import replace

from rubylab_tui.core.domain.attempt import Answer
from rubylab_tui.core.domain.checks import BUILT_IN_KINDS, KEY, RUBRIC, Check, Mark
from rubylab_tui.core.domain.result import Result
from rubylab_tui.core.domain.stored_results import results_with
from rubylab_tui.core.domain.suite import Case
from rubylab_tui.core.domain.values import ABSENT

_KINDS_WITHOUT_A_TABLE = frozenset(BUILT_IN_KINDS) - {KEY, RUBRIC}


def outlines_by_position(results: Sequence[Result]) -> dict[int, Result]:
    """Returns the outlines of the results that some table is about, and reads few of the others."""
    outlines = map(outline_of, results_with(results, "visit", "audit", "stages", "checks", "findings", "answer_key"))
    return {outline.position: outline for outline in outlines if outline}


def outline_of(result: Result) -> Result | None:
    """Returns the parts of a result that the tables read, or None if it is in no table."""
    case, answer, verdict = result.case, result.answer, result.verdict
    checks = verdict.checks and tuple(
        check if check.votes else _mark_only(check.kind, check.id, check.mark)
        for check in verdict.checks
        if check.votes or check.kind not in _KINDS_WITHOUT_A_TABLE
    )
    if not (checks or answer.visit or answer.audit or answer.stages or verdict.findings) and case.answer_key is None:
        return None
    return replace(
        result,
        case=Case(id=case.id, input="", answer_key=case.answer_key),
        verdict=replace(verdict, checks=checks, differences=()),
        answer=Answer(
            output=ABSENT if answer.output is ABSENT else None,
            problem=answer.problem,
            seconds=answer.seconds,
            stages=answer.stages,
            audit=answer.audit,
            visit=answer.visit and replace(answer.visit, tape=None, changes=(), queried=()),
        ),
    )


@functools.lru_cache(maxsize=4096)
def _mark_only(kind: str, check_id: str, mark: Mark) -> Check:
    return Check(kind=kind, id=check_id, text="", mark=mark)
