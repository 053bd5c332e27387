"""The sums of a run: its counts, its spending, and the figures that reuse, retries and labels add."""

from collections.abc import Sequence
from dataclasses import asdict, field

from rubylab_tui.core.domain.attempt import Fault
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.provider import Call


@immutable(kw_only=True)
class Spend:
    """The sum of some calls in the ledger."""

    priced_usd: float = 0.0
    calls: int = 0
    """The number of calls that got a reply. It includes the unpriced calls, but not the abandoned ones."""
    unpriced_calls: int = 0
    abandoned_calls: int = 0

    @classmethod
    def of(cls, calls: Sequence[Call]) -> "Spend":
        answered = [call for call in calls if not call.abandoned]
        return cls(
            priced_usd=sum(call.cost_usd or 0.0 for call in calls),
            calls=len(answered),
            unpriced_calls=sum(call.cost_usd is None for call in answered),
            abandoned_calls=len(calls) - len(answered),
        )

    def __add__(self, other: "Spend") -> "Spend":
        return Spend(**{name: value + getattr(other, name) for name, value in asdict(self).items()})

    @property
    def cost_usd(self) -> float | None:
        """The total cost, or None if any call has no price or every call was abandoned."""
        return None if self.unpriced_calls or (self.abandoned_calls and not self.calls) else self.priced_usd

    @property
    def known_usd(self) -> float | None:
        """The cost of the priced calls, or None if there are only unpriced ones."""
        return None if self.unpriced_calls and self.unpriced_calls == self.calls else self.priced_usd


@immutable(kw_only=True)
class Totals:
    """The counts and means of a run's trials."""

    total: int = 0
    passed: int = 0
    failed: int = 0
    errors: int = 0
    ungraded: int = 0
    unscored: int = 0
    """The number of errors that were not the agent's fault."""
    faults: dict[Fault, int] = field(default_factory=dict)
    """Those errors by who was responsible."""
    schema_violations: int = 0
    stuck: int = 0
    waiting: int = 0
    """Running trials that wait for a rate limit, a retry or a child process."""
    key_items: int = 0
    """The number of items in the judged trials' answer keys."""
    found: int = 0
    """How many of those items the agent found."""
    findings: int = 0
    """How many findings the agent reported, on the cases that have an answer key."""
    judged: int = 0
    """The number of trials that a judge graded."""
    flagged: int = 0
    """The number of trials that the audit flagged."""
    leaks: int = 0
    """How many of the flagged trials saw another trial's marker or text, or the expected answers."""
    score: float | None = None
    seconds_per_test: float | None = None
    interval: tuple[float, float] | None = None
    """The 95% confidence interval of the pass rate."""

    @property
    def graded(self) -> int:
        return self.passed + self.failed + self.errors

    @property
    def scored(self) -> int:
        return self.graded - self.unscored

    @property
    def finished(self) -> int:
        return self.graded + self.ungraded

    @property
    def pass_rate(self) -> float | None:
        return self.passed / self.graded if self.graded else None

    @property
    def recall(self) -> float | None:
        return self.found / self.key_items if self.key_items else None

    @property
    def precision(self) -> float | None:
        return self.found / self.findings if self.findings else None


@immutable(kw_only=True)
class Reuse:
    """The trials of a run whose answers came from earlier runs."""

    trials: int = 0
    runs: tuple[int, ...] = ()
    """The runs in which the agent gave those answers."""
    spend: Spend = Spend()
    """What the agent spent on them in those runs."""


@immutable(kw_only=True)
class WholeFigure:
    """The figure for the whole suite that a retry and its rest give together, from each case's first trial."""

    record_id: int
    """The id of the unlisted run that holds a copy of those trials."""
    totals: Totals
    parts: Reuse
    cost_per_trial: float | None
    least_cost_per_trial: float | None
    is_new: bool
    """False if the run only tried cases again, and has this figure for the sake of its gate."""


@immutable(kw_only=True)
class Reviewed:
    """A run's figures with people's labels in place of the judge's marks.

    Every mark without a label stays as the judge gave it, so `score` and `passed` keep nearly all of the judge's
    bias. They are only in the JSON. `analysis/correction.py` estimates the true rate.
    """

    score: float | None
    passed: int
    labelled: int
    """The number of checks that have a label."""
    overturned: int
    """How many of those labels disagree with the judge."""
