"""A gate is the conditions that a run has to meet for a script or a CI job to go on. It is stored with the run."""

from rubylab_tui.core.domain.immutable import immutable


@immutable(kw_only=True)
class Baseline:
    """The run that a gate compares with. It is either a stored run or a copy of an exported file."""

    name: str
    """What reports call it, such as "run 3" or "baseline.jsonl"."""
    run_id: int | None = None
    blob: str | None = None
    """The hash under which the file's copy is kept, so that a resume is checked against the same results."""


@immutable(kw_only=True)
class Gate:
    """A pass rate to reach, a baseline not to fall below, or both."""

    min_pass_rate: float | None = None
    baseline: Baseline | None = None
    allow_drop: float = 0.0
    """The drop from the baseline that is tolerated, as a share of the cases."""
    left_out: int = 0
    """The number of the suite's cases that a regrade has no output for."""


@immutable(kw_only=True)
class GateResult:
    """How a run did against its gate. It is decided once, and then stored."""

    passed: bool
    reasons: tuple[str, ...] = ()
    """Why the gate was missed."""
    notes: tuple[str, ...] = ()
    """Sentences that say how the gate was decided."""
    extra_trials: int = 0
    """The number of trials that were run to tell a drop from noise. They do not count in the run's own figures."""
    extra_cost_usd: float | None = 0.0
    could_miss: float | None = None
    """For a baseline gate that held, about the largest drop that it could have missed, as a share of the cases."""
    could_miss_repeating: float | None = None
    """The largest drop that it could have missed in cases that fail every time."""
