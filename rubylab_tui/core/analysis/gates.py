"""Whether a run is good enough for a script to go on."""

from rubylab_tui.core.domain.run import Run, RunStatus

MAX_UNSCORED_SHARE = 0.05


def missed_gate(run: Run, min_pass_rate: float) -> str | None:
    """Why the run does not reach `min_pass_rate`, or None when it does."""
    totals = run.totals
    if run.status is not RunStatus.COMPLETED:
        return "the run did not finish"
    if totals.pass_rate is None:
        return "no case was graded"
    if totals.unscored > MAX_UNSCORED_SHARE * totals.total:
        return f"{totals.unscored} of {totals.total} trials ended in errors that were not the agent's"
    if totals.pass_rate < min_pass_rate:
        return f"{totals.passed} of {totals.graded} passed, which is below {min_pass_rate:g}"
    return None
