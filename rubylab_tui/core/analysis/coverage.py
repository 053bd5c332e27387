"""Counts which items of the answer keys each variant found, and which only other variants found."""

from collections.abc import Sequence

from rubylab_tui.core.analysis.repeats import by_case_across
from rubylab_tui.core.domain.checks import KEY, KeyItem, Mark
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.result import Result


@immutable
class ItemCoverage:
    """One item of a case's answer key, with the best mark that each variant got for it in any repeat."""

    case: str
    item: KeyItem
    marks: list[Mark]


@immutable(kw_only=True)
class Coverage:
    """How many items one variant found and missed. Every item is in exactly one count, apart from `alone`."""

    found: int
    alone: int
    """How many of the `found` items no other variant found."""
    already_known: int
    """The items that it noticed, but left out as already reported."""
    only_by_others: int
    """The items that it missed and another variant found."""
    by_none: int
    """The items that it missed and no other variant found."""


def items_covered(variants: Sequence[Sequence[Result]]) -> list[ItemCoverage]:
    """Returns each item of the answer keys with its marks, given each variant's results."""
    covered = []
    for case_id, by_variant in by_case_across(variants).items():
        # If a variant has no score for the case, what it would have found is unknown.
        if not all(any(result.score is not None for result in trials) for trials in by_variant):
            continue
        marks_by_variant = [_answer_key_marks(trials) for trials in by_variant]
        for item in by_variant[0][0].case.answer_key or ():
            covered.append(ItemCoverage(case_id, item, [_best_mark(item, marks) for marks in marks_by_variant]))
    return covered


def _answer_key_marks(trials: Sequence[Result]) -> set[tuple[str, Mark]]:
    return {(check.id, check.mark) for result in trials for check in result.verdict.checks if check.kind == KEY}


def _best_mark(item: KeyItem, marks: set[tuple[str, Mark]]) -> Mark:
    for mark in (Mark.PASS, Mark.ALREADY_KNOWN):
        if (item.id, mark) in marks:
            return mark
    return Mark.FAIL


def coverage_of(variant: int, items: Sequence[ItemCoverage]) -> Coverage:
    """Returns the counts for the variant at this index."""
    marks = [(item.marks[variant], item.marks.count(Mark.PASS)) for item in items]
    return Coverage(
        found=sum(mark is Mark.PASS for mark, _ in marks),
        alone=sum(mark is Mark.PASS and finders == 1 for mark, finders in marks),
        already_known=sum(mark is Mark.ALREADY_KNOWN for mark, _ in marks),
        only_by_others=sum(mark is Mark.FAIL and finders > 0 for mark, finders in marks),
        by_none=sum(mark is Mark.FAIL and finders == 0 for mark, finders in marks),
    )
