"""Estimates what an experiment saved by dropping the variants that had clearly lost."""

from collections.abc import Iterable

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.run import Run, RunStatus


@immutable(kw_only=True)
class Savings:
    """The trials that dropped variants did not run, and what those would have taken. Judges and users are included."""

    trials: int
    calls: int | None
    """An estimate, or None if a dropped variant reports no model calls."""
    cost_usd: float | None
    """An estimate, or None if a dropped variant's cost is unknown."""


def savings_of(runs: Iterable[Run]) -> Savings:
    """Assumes that each trial that a dropped variant left out would have been like its average trial."""
    trials = 0
    calls: float | None = 0.0
    cost_usd: float | None = 0.0
    for run in runs:
        left = run.totals.total - run.totals.finished
        if run.status is not RunStatus.DROPPED or not left:
            continue
        trials += left
        spend = run.total_spend
        if not (spend.calls and run.totals.finished):
            calls = cost_usd = None
            continue
        scale = left / run.totals.finished
        calls = None if calls is None else calls + scale * spend.calls
        # An agent that reports no calls has an unknown cost, whatever its judge cost.
        if cost_usd is None or spend.cost_usd is None or not run.spend.calls:
            cost_usd = None
        else:
            cost_usd += scale * spend.cost_usd
    return Savings(trials=trials, calls=None if calls is None else round(calls), cost_usd=cost_usd)
