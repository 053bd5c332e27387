"""The grid of an experiment: how each variant did on each case."""

import enum
from collections.abc import Iterable, Sequence
from statistics import fmean

from rubylab_tui.core.analysis.repeats import by_case_across
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.result import ResultRow, Status


class Outcome(enum.Enum):
    """How one variant did on one case."""

    PASSED = enum.auto()
    FAILED = enum.auto()
    PARTLY_PASSED = enum.auto()
    """Only some of the repeats passed, or a judge gave a score between 0 and 1."""
    ERROR = enum.auto()
    UNGRADED = enum.auto()
    UNFINISHED = enum.auto()


_OUTCOMES = {
    Status.PASSED: Outcome.PASSED,
    Status.FAILED: Outcome.FAILED,
    Status.ERROR: Outcome.ERROR,
    Status.UNGRADED: Outcome.UNGRADED,
}


@immutable
class GridCell:
    """One case's trials under one variant."""

    trials: Sequence[ResultRow]

    @property
    def outcome(self) -> Outcome:
        return self.grade()[0]

    def grade(self) -> tuple[Outcome, float | None, int | None]:
        """Returns the outcome, the mean score and the number of scored repeats. A figure that does not apply is None.

        Two variants did equally well on a case if their grades are equal.
        """
        if not self.trials:
            # An imported bot was never given this case.
            return Outcome.UNFINISHED, None, None
        scores = [trial.score for trial in self.trials if trial.score is not None]
        if any(0 < score < 1 for score in scores):
            # Judged scores are shown as whole percentages, so a smaller gap is not a difference.
            return Outcome.PARTLY_PASSED, round(fmean(scores), 2), None
        if scores and len(self.trials) > 1:
            mean = fmean(scores)
            outcome = {1.0: Outcome.PASSED, 0.0: Outcome.FAILED}.get(mean, Outcome.PARTLY_PASSED)
            return outcome, mean, len(scores)
        return _OUTCOMES.get(self.trials[0].status, Outcome.UNFINISHED), None, None


@immutable
class GridRow:
    """One case, with a cell for each variant."""

    case_id: str
    preview: str
    cells: list[GridCell]

    @property
    def differs(self) -> bool:
        """Whether the variants that have finished the case did not all do equally well."""
        grades = {cell.grade() for cell in self.cells if cell.outcome is not Outcome.UNFINISHED}
        return len(grades) > 1


def case_grid(variants: Iterable[Iterable[ResultRow]]) -> list[GridRow]:
    """Returns a row for each case, given each variant's trials."""
    return [
        GridRow(case_id, next(filter(None, by_variant))[0].preview, [GridCell(trials) for trials in by_variant])
        for case_id, by_variant in by_case_across(variants).items()
    ]
