"""What has been spent, and what a run is likely to cost."""

import enum
from dataclasses import dataclass

from rubylab_tui.core.domain.run import Spend

_LARGE_TRIALS = 200
_LARGE_USD = 1.0


class Grouping(enum.StrEnum):
    AGENT = "agent"
    SUITE = "suite"
    MODEL = "model"
    DAY = "day"
    ROLE = "role"


@dataclass(frozen=True, slots=True)
class UsageReport:
    """A group's name is None where the calls have none: a tried message has no suite."""

    total: Spend
    groups: dict[Grouping, list[tuple[str | None, Spend]]]


@dataclass(frozen=True, slots=True, kw_only=True)
class Estimate:
    """From the mean cost of `past_trials` earlier trials of the same agent and model."""

    trials: int
    cost_usd: float
    past_trials: int
    unknown_trials: int
    """Those of `trials` that no earlier run says anything about, and that are not in the cost."""

    @property
    def is_large(self) -> bool:
        return self.cost_usd >= _LARGE_USD or (self.trials >= _LARGE_TRIALS and self.cost_usd > 0)
