"""What each stage of a pipeline kept, over a whole run."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from rubylab_tui.core.domain.attempt import StageWork
from rubylab_tui.core.domain.result import Result
from rubylab_tui.core.domain.run import Run
from rubylab_tui.core.domain.values import ABSENT


@dataclass(frozen=True, slots=True, kw_only=True)
class StageTotals:
    """`kept` is None where the stage's output has no list of findings."""

    name: str
    trials: int
    kept: int | None
    dropped: int
    seconds_per_test: float
    cost_usd: float | None


def stage_totals(run: Run, results: Sequence[Result]) -> list[StageTotals]:
    by_name: dict[str, list[StageWork]] = {}
    for result in results:
        # A trial that broke off has findings that were neither kept nor dropped.
        for stage in result.answer.stages if result.answer.output is not ABSENT else ():
            by_name.setdefault(stage.name, []).append(stage)
    return [
        StageTotals(
            name=name,
            trials=len(works),
            kept=sum(counts) if (counts := [work.kept for work in works if work.kept is not None]) else None,
            dropped=sum(len(work.dropped) for work in works),
            seconds_per_test=fmean(work.seconds for work in works),
            cost_usd=run.stage_spend[name].cost_usd if name in run.stage_spend else 0.0,
        )
        for name, works in by_name.items()
    ]
