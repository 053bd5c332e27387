"""What has been spent, and what a run is likely to cost."""

import enum

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.totals import Spend

_LARGE_TRIALS = 200
_LARGE_USD = 1.0


class Grouping(enum.StrEnum):
    """The ways in which `rubylab usage` groups the calls."""

    AGENT = "agent"
    SUITE = "suite"
    MODEL = "model"
    DAY = "day"
    ROLE = "role"


@immutable
class UsageReport:
    """The sum of all calls, and their sums in each grouping.

    A group's name is None where its calls have none. For example, a call outside any run has no suite.
    """

    total: Spend
    groups: dict[Grouping, list[tuple[str | None, Spend]]]


@immutable(kw_only=True)
class Estimate:
    """The likely cost of a run, from the mean cost of `past_trials` earlier trials of the same agent and model."""

    trials: int
    cost_usd: float
    past_trials: int
    unknown_trials: int
    """How many of the `trials` are left out of the cost, because no earlier run says what they would cost."""
    warnings: tuple[str, ...] = ()
    """Anything else that the user should know before the run starts."""

    @property
    def is_large(self) -> bool:
        """Whether the user should see the estimate before the run starts."""
        return self.cost_usd >= _LARGE_USD or (self.trials >= _LARGE_TRIALS and self.cost_usd > 0)
