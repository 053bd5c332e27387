"""Whether a run's numbers can bear a verdict, and whether they are good enough for a script to go on."""

from rubylab_tui.core.domain.run import Run, RunStatus

MAX_UNSCORED_SHARE = 0.05


def _why_unsound(run: Run, name: str) -> str | None:
    totals = run.totals
    if run.status is not RunStatus.COMPLETED:
        return f"{name} has not finished"
    if totals.pass_rate is None:
        return f"no case of {name} was graded"
    if totals.leaks:
        return f"{totals.leaks} of the trials of {name} saw another trial's work or the answers"
    if totals.unscored > MAX_UNSCORED_SHARE * totals.graded:
        return f"{totals.unscored} of {totals.graded} trials of {name} ended in errors that were not the agent's"
    return None


def why_unfit(run: Run, name: str) -> str | None:
    """Why the run cannot be called better or worse than another, or None when it can."""
    if run.options.by_outcome:
        return f"the cases of {name} were chosen by how they went before"
    return _why_unsound(run, name)


def missed_gate(run: Run, min_pass_rate: float) -> str | None:
    """Why the run does not reach `min_pass_rate`, or None when it does."""
    totals = run.totals
    if unsound := _why_unsound(run, f"run {run.id}"):
        return unsound
    if (totals.pass_rate or 0) < min_pass_rate:
        return f"{totals.passed} of {totals.graded} passed in run {run.id}, which is below {min_pass_rate:g}"
    return None
