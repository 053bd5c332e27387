"""Trials that take their result from an earlier run, in place of calling the agent again."""

from typing import NamedTuple

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.result import Result


class TrialPlace(NamedTuple):
    """Where a trial is stored."""

    run_id: int
    position: int


@immutable(kw_only=True)
class ReusedTrial:
    """A trial of a new run whose answer is already stored."""

    position: int
    """Its place in the new run."""
    origin: TrialPlace
    """The trial in which the agent gave the answer, and which was billed for it."""
    source: TrialPlace
    """The trial to copy. It is the origin, or a later copy of it that has a more recent grade."""
    regraded: Result | None = None
    """The result under the new run's grading, or None if the stored one holds. It is queued if it needs a judge."""

    @property
    def is_finished(self) -> bool:
        return self.regraded is None or self.regraded.status.finished
