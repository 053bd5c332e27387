"""Keeps the reason why a live run starts no more trials."""

from rubylab_tui.core.domain.errors import BudgetError, RubyLabError
from rubylab_tui.core.domain.variant_stops import STOPPED_BY_ANOTHER

NO_FURTHER_CALL = "no further call is wanted"
"""The problem of the error that ends a waiting attempt of a run that is already stopping."""


class StopReason:
    """The first reason stands, except that a fault of the run's own replaces one that came from another variant."""

    def __init__(self) -> None:
        self.error: RubyLabError | None = None
        self.is_dropped = False
        self._is_from_another = False

    def note_own(self, error: RubyLabError) -> bool:
        """Notes a reason that this run has met, and returns whether it is the first."""
        if self.error is None:
            self.error = error
            return True
        if self._is_from_another and not (isinstance(error, BudgetError) or error.problem == NO_FURTHER_CALL):
            # A call that was under way has met a fault too, so the other variant is not the only cause.
            self.error, self._is_from_another = error, False
        return False

    def note_anothers(self, error: RubyLabError) -> bool:
        """Notes why another run of the experiment has stopped, and returns whether that is the first reason."""
        if self.error is not None:
            return False
        self.error = error
        # The budget belongs to the whole experiment, whichever run finds it spent.
        self._is_from_another = not isinstance(error, BudgetError)
        return True

    def note_dropped(self) -> None:
        self.is_dropped = True
        # With a reason of its own, the run passes no later reason on to the other runs.
        self.error = self.error or RubyLabError("it has clearly lost")

    def in_words(self, failure: BaseException | None) -> str:
        """Returns the reason to store with the run. `failure` is an exception from one of the run's own tasks."""
        reason = str(failure or self.error)
        return f"{STOPPED_BY_ANOTHER} {reason}" if self._is_from_another else reason
