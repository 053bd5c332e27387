"""Adds up what each stage of a pipeline kept, dropped and cost over a whole run."""

from collections.abc import Sequence
from statistics import fmean

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.result import Result
from rubylab_tui.core.domain.run import Run
from rubylab_tui.core.domain.stages import StageWork
from rubylab_tui.core.domain.values import ABSENT


@immutable(kw_only=True)
class StageTotals:
    """One stage's figures over a run."""

    name: str
    trials: int
    kept: int | None
    """The number of findings that it passed on, or None if its output has no list of findings."""
    dropped: int
    seconds_per_test: float | None
    cost_usd: float | None
    from_run: int | None
    """The run whose stored outputs stand in for this stage. Such a stage has no time, and costs nothing."""


def stage_totals(run: Run, results: Sequence[Result]) -> list[StageTotals]:
    """Returns the totals of each stage, in order. An agent that is not a pipeline has none."""
    by_name: dict[str, list[StageWork]] = {}
    for result in results:
        # A trial that ended early has findings that were neither kept nor dropped, so it is left out.
        if result.answer.output is not ABSENT:
            for stage in result.answer.stages:
                by_name.setdefault(stage.name, []).append(stage)
    return [_totals(run, name, works) for name, works in by_name.items()]


def _totals(run: Run, name: str, works: Sequence[StageWork]) -> StageTotals:
    kept = [work.kept for work in works if work.kept is not None]
    return StageTotals(
        name=name,
        trials=len(works),
        kept=sum(kept) if kept else None,
        dropped=sum(len(work.dropped) for work in works),
        seconds_per_test=None if works[0].from_run is not None else fmean(work.seconds for work in works),
        from_run=works[0].from_run,
        # A stage that made no paid call has no entry.
        cost_usd=run.stage_spend[name].cost_usd if name in run.stage_spend else 0.0,
    )
