"""Runs, their options and their snapshots. A run is one pass of one agent over a suite's cases."""

import enum
from collections.abc import Iterable, Sequence
from dataclasses import field, replace

from rubylab_tui.core.domain.agent import Agent, Isolation
from rubylab_tui.core.domain.early_stopping import Dropped
from rubylab_tui.core.domain.environment import FrozenEnvironment
from rubylab_tui.core.domain.gates import Gate, GateResult
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.provider import Role, credits_of
from rubylab_tui.core.domain.result import Result, ResultRow
from rubylab_tui.core.domain.suite import Grading
from rubylab_tui.core.domain.totals import Reuse, Spend, Totals, WholeFigure
from rubylab_tui.core.domain.unpacked import Unpacked
from rubylab_tui.core.domain.values import Json

LOCAL = "local"
"""The value of `RunOptions.cluster` that runs trials on this machine."""


class RunStatus(enum.StrEnum):
    """Where a run stands. A cancelled or interrupted run can be resumed."""

    RUNNING = "running"
    COMPLETED = "completed"
    CANCELLED = "cancelled"
    INTERRUPTED = "interrupted"
    DROPPED = "dropped"
    """The run is a variant that clearly lost before it had finished. It is resumed only if the user names it."""


class Selection(enum.StrEnum):
    """Which of the suite's cases the user asked a run for."""

    ALL = "all"
    FIRST = "first"
    """The first few, as with `--limit`."""
    PICKED = "picked"
    """Cases that the user named, as with `--case`."""


@immutable(kw_only=True)
class Snapshot:
    """The agent and the grading settings that a run used. Later edits to their files do not affect it."""

    agent: Agent
    grading: Grading
    code: dict[str, str] = field(default_factory=dict)
    """The hash of each file that a python agent loaded."""
    environment: FrozenEnvironment | None = None
    providers: dict[str, str] = field(default_factory=dict, compare=False)
    """The hash of each provider that takes part in the answers. An export and a run of 0.2.0 have none."""

    def has_same_data_as(self, other: "Snapshot") -> bool:
        """Returns whether both runs had the same frozen environment, or both had none."""
        first, second = self.environment, other.environment
        if first is None or second is None:
            return first is second
        # The shift of dates is left out, since it grows with every day that passes.
        return (first.fingerprint, first.records) == (second.fingerprint, second.records)

    @property
    def isolation(self) -> Isolation:
        return self.agent.isolation or (Isolation.ISOLATED if self.environment else self.agent.usual_isolation)


@immutable(kw_only=True)
class RunOptions:
    """What the user chose for one run, besides the agent and the suite."""

    only: frozenset[str] | None = None
    """Ids of the cases to run; None for all."""
    limit: int | None = None
    repeat: int = 1
    concurrency: int | None = None
    overrides: dict[str, Json] = field(default_factory=dict)
    note: str = ""
    budget: float | None = None
    """The most that the run may spend, in credits."""
    retry_of: int | None = None
    """The number of the run that this one retries."""
    by_outcome: bool = False
    """Whether the cases were chosen by their earlier results. Such a run is never called better or worse."""
    imported_from: str | None = None
    """For a run that grades another bot's outputs, the file that they came from."""
    cluster: str | None = None
    """A Dask scheduler's address, or `LOCAL`. None leaves the choice to the workspace's settings."""
    selection: Selection | None = None
    """Planning works this out from `only` and `limit`. It is None for a run that 0.2.0 or an earlier release stored."""
    gate: Gate | None = None
    recheck_of: int | None = None
    """For the extra trials of a gate, the number of the run whose gate asked for them."""
    findings_from: int | None = None
    """The run whose stored findings this run's validators are given, in place of running the stages before them."""
    unpacked: Unpacked | None = None
    """Set if the outputs came in a pack. Such a run is in none of the figures of this workspace's own agents."""
    reuse: bool = False
    """Whether to call the agent only for the cases that it has not answered yet. A stored run has `Run.reused`."""
    same_time_as: str | None = None
    """The run, or exported file, whose time to take. A stored run has that time in its environment."""
    stop_early: bool = False
    """Whether an experiment drops the variants that have clearly lost. Its stored runs have a `shuffle_seed`."""
    shuffle_seed: int | None = None
    """The seed for the order of the cases in such an experiment. Planning draws one unless it is given."""


@immutable(kw_only=True)
class Run:
    """A stored run with its totals, but without its results."""

    id: int
    agent: str
    suite_agent: str
    """The agent that owns the suite. In an experiment it may differ from `agent`."""
    suite: str
    model: str | None
    prompt_version: int | None = None
    """The number of the agent's prompt. None for imported outputs, and for a draft of a prompt that has no number."""
    status: RunStatus
    stop_reason: str | None
    created_at: float
    wall_seconds: float
    options: RunOptions
    partial: bool
    """See `Plan.partial`."""
    hidden: bool
    quiet_since: float
    """A running trial whose last activity was before this time is stuck."""
    totals: Totals
    retrying_after: str | None = None
    """In a live run, the error that a waiting trial is about to retry."""
    spend: Spend
    """What the agent itself spent."""
    other_spend: dict[Role, Spend] = field(default_factory=dict)
    """What simulated users and judges spent."""
    stage_spend: dict[str, Spend] = field(default_factory=dict)
    cost_per_trial: float | None
    """The agent's mean cost per trial, in USD. A regrade calls no agent, so it shows the original run's figure."""
    least_cost_per_trial: float | None = None
    """A lower bound for `cost_per_trial`, when abandoned calls make the exact figure unknown."""
    experiment: int | None = None
    answers_of: int | None = None
    """For a regrade, the number of the run that produced the outputs."""
    kin_judge: str | None = None
    """See `Plan.kin_judge`."""
    isolation: Isolation | None = Isolation.PARALLEL
    """How the trials were kept apart. None for a run that was imported from another bot's outputs."""
    environment: FrozenEnvironment | None = None
    gate_result: GateResult | None = None
    """None if the run has no gate, or its gate is not decided yet."""
    reused: Reuse = Reuse()
    whole: WholeFigure | None = None
    """For the last part of a retry, the figure for the whole suite, once every case has a result."""
    dropped: Dropped | None = None
    """For a variant that early stopping has dropped, the decision."""
    pruned_at: float | None = None
    """When `prune` removed the run's traces. A run that copied a pruned trace has the time of its source."""

    @property
    def is_cut_short(self) -> bool:
        """Whether early stopping has left the run with only some of its experiment's cases."""
        if self.answers_of and self.options.shuffle_seed is not None:
            return self.options.by_outcome
        return self.dropped is not None and self.status is not RunStatus.COMPLETED

    @property
    def trials_wanted(self) -> int:
        """The number of trials that the run is meant to finish. A dropped variant is meant to finish no more."""
        return self.totals.finished if self.status is RunStatus.DROPPED else self.totals.total

    is_unpacked: bool = False
    """Whether the run itself came in a pack. A regrade of it is this workspace's own, and is billed here."""

    @property
    def is_regrade(self) -> bool:
        """Whether the run grades another's outputs. An unpacked regrade may have come without that run."""
        origin = self.options.unpacked
        return self.answers_of is not None or (origin is not None and "answers_of" in origin.elsewhere)

    @property
    def findings_source(self) -> str | None:
        """What to call the run whose stored findings this run validated, if it did."""
        if self.options.findings_from:
            return f"run {self.options.findings_from}"
        source = self.options.unpacked.elsewhere.get("findings_from") if self.options.unpacked else None
        return f"their run {source.number}" if source else None

    @property
    def sample_seed(self) -> int:
        """The seed that orders the judge's sample. A regrade keeps its original's, and so its labels."""
        return self.options.unpacked.sample_seed if self.options.unpacked else self.answers_of or self.id

    @property
    def completes_suite(self) -> bool:
        """Whether this run and earlier ones together stand for a run of the whole suite."""
        return self.whole is not None and self.whole.is_new

    def as_whole(self) -> "Run":
        """Returns the run with the whole suite's figures in place of its own, if it completes the suite."""
        return self.with_whole_figure() if self.completes_suite else self

    def with_whole_figure(self) -> "Run":
        assert self.whole is not None
        return replace(
            self,
            options=replace(self.options, by_outcome=False, selection=Selection.ALL),
            partial=False,
            totals=self.whole.totals,
            spend=self.whole.parts.spend,
            cost_per_trial=self.whole.cost_per_trial,
            least_cost_per_trial=self.whole.least_cost_per_trial,
        )

    @property
    def awaits_gate(self) -> bool:
        """Whether every trial has a result, and the run's gate is still to be decided."""
        # An experiment's gate does not apply to the variants that it dropped.
        is_undecided = self.options.gate is not None and self.gate_result is None and not self.dropped
        return self.status is RunStatus.COMPLETED and is_undecided and not self.is_unpacked

    @property
    def cost_usd(self) -> float | None:
        return None if self.options.imported_from else self.spend.cost_usd

    @property
    def total_spend(self) -> Spend:
        return sum(self.other_spend.values(), self.spend)

    @property
    def credits(self) -> float | None:
        return credits_of(self.cost_usd)

    @property
    def can_resume(self) -> bool:
        return self.status in (RunStatus.CANCELLED, RunStatus.INTERRUPTED)

    @property
    def resume_could_help(self) -> bool:
        """Whether the run is stopped, and resuming it could complete it.

        A run whose override never arrived may be stopped with no trial left. A resume would only stop it again.
        """
        if self.is_unpacked:
            return False
        if self.status is RunStatus.DROPPED:
            return True
        return self.can_resume and not (self.stop_reason and self.totals.finished == self.totals.total)

    def is_stuck(self, trial: Result | ResultRow) -> bool:
        """Whether a running trial has shown no activity for longer than the workspace allows."""
        active_at = trial.active_at
        return self.status is RunStatus.RUNNING and active_at is not None and active_at <= self.quiet_since


def resume_could_complete(runs: Iterable[Run]) -> bool:
    """Returns whether an experiment's runs have stopped, and resuming them could complete every one."""
    runs = list(runs)
    # A dropped variant counts only when it is asked about on its own.
    stopped = [run for run in runs if run.can_resume or (len(runs) == 1 and run.status is RunStatus.DROPPED)]
    # A hidden variant is not ranked, so it does not keep the others from having a winner.
    shown = [run for run in stopped if not run.hidden] or stopped
    return bool(shown) and all(run.resume_could_help for run in shown)


@immutable
class FullRun:
    """A run with its snapshot and results, from the store or from a file. `name` is what reports call it."""

    name: str
    run: Run
    snapshot: Snapshot
    results: Sequence[Result]
    """A list, or a sequence that reads its results again on each pass. See `History.open`."""
