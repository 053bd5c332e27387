"""What a command that runs cases exits with."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rubylab_tui.cli.common import FAILED, STOPPED, say
from rubylab_tui.core.analysis.comparison import Comparison, Judgement
from rubylab_tui.core.analysis.gates import missed_gate, why_unfit
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.run import Record, Run, RunStatus
from rubylab_tui.core.reports import verdicts

if TYPE_CHECKING:
    from rubylab_tui.core.lab.lab import Lab


@dataclass(frozen=True, slots=True)
class Gate:
    """In an experiment, every variant has to pass it."""

    min_pass_rate: float | None = None
    baseline: Record | None = None

    @classmethod
    async def of(cls, lab: "Lab", min_pass_rate: float | None, baseline: str | None) -> "Gate":
        """Reads the baseline first, so that a bad one costs no run and `last` is not the run about to start."""
        record = await lab.findings.record(baseline) if baseline else None
        if record and (unfit := why_unfit(record.run, record.name)):
            raise RubyLabError(f"this cannot be a baseline: {unfit}")
        return cls(min_pass_rate, record)

    async def comparisons(self, lab: "Lab", runs: Sequence[Run]) -> list[Comparison]:
        if self.baseline is None:
            return []
        return [await lab.findings.compare(self.baseline, await lab.history.record(run.id)) for run in runs]

    def exit_status(self, runs: Sequence[Run], comparisons: Sequence[Comparison], name: str) -> int:
        """`name` is how the user refers to the run or the experiment."""
        if any(run.status is RunStatus.RUNNING for run in runs):
            return 0 if self == Gate() else _missed([f"{name} is still running"])
        if stopped := next((run for run in runs if run.can_resume), None):
            reason = stopped.stop_reason or ""
            budget = " --budget CREDITS" if stopped.options.budget and "budget" in reason else ""
            what = f"Experiment {name}" if name[0] == "e" else f"Run {name}"
            say(
                " ".join(
                    filter(
                        None,
                        (f"{what} is {stopped.status}.", reason, f"To resume it: rubylab retry {name} --stuck{budget}"),
                    )
                )
            )
            return STOPPED
        if self == Gate():
            return FAILED if any(run.totals.failed or run.totals.errors for run in runs) else 0
        reasons = [missed_gate(run, self.min_pass_rate or 0) for run in runs]
        for each in comparisons:
            say(f"{each.after.name.title()} against {each.before.name}. {verdicts.on_comparison(each)}")
            for note in verdicts.counted_apart(each):
                say(note)
            reasons.append(
                each.withheld or (f"{each.after.name} is worse than the baseline" * (each.verdict is Judgement.WORSE))
            )
        return _missed(list(dict.fromkeys(filter(None, reasons))))


def _missed(reasons: list[str]) -> int:
    for reason in reasons:
        say(f"The gate was missed: {reason}.")
    return FAILED if reasons else 0
