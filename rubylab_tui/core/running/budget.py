"""A run's limit on spending. It stops new trials; the calls that are under way finish, and may overshoot it."""

import math

from rubylab_tui.core.domain.agent import Agent
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.provider import Call, credits_of
from rubylab_tui.core.providers.prices import PriceList


class BudgetSpentError(RubyLabError):
    def __init__(self, limit: float) -> None:
        super().__init__(f"the budget of {limit:g} credits is spent", fix="Resume with a larger one.")


class Budget:
    def __init__(self, limit: float | None, spent_usd: float = 0.0) -> None:
        """`limit` is in credits, for the whole run."""
        if limit is not None and not (math.isfinite(limit) and limit > 0):
            raise RubyLabError(f"a budget is a number of credits above 0, not {limit:g}")
        self.limit = limit
        self._spent_usd = spent_usd
        self._blind = False

    def check_can_be_kept(self, agent: Agent, prices: PriceList) -> None:
        if self.limit is not None and not (agent.model and prices.knows(agent.model)):
            fix = f'Give it a price in rubylab.toml, under [models."{agent.model}"].'
            raise RubyLabError(
                f"a budget cannot be kept, because the price of {agent.model or 'this agent'} is unknown",
                where=agent.file,
                fix=fix if agent.model else "Name its model, and report usage through its context.",
            )

    def add(self, call: Call) -> None:
        self._spent_usd += call.cost_usd or 0
        if call.cost_usd is None and not call.abandoned:
            self.lose_count()

    def lose_count(self) -> None:
        self._blind = True

    @property
    def reason_to_stop(self) -> RubyLabError | None:
        if self.limit is None:
            return None
        if self._blind:
            problem = "the budget cannot be kept, because an answer came with no token count or price"
            return RubyLabError(problem, fix="Run without a budget, or mend the reporting of usage.")
        return BudgetSpentError(self.limit) if (credits_of(self._spent_usd) or 0) >= self.limit else None
