"""Handles on a run or an experiment that has started: follow it, wait for it or cancel it."""

import abc
import asyncio
from collections import Counter
from collections.abc import AsyncGenerator, Sequence
from typing import TYPE_CHECKING

from rubylab_tui.core.domain.attempt import Fault
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.run import FullRun, Run, RunStatus
from rubylab_tui.core.domain.totals import Totals
from rubylab_tui.core.lab.control import Control
from rubylab_tui.core.lab.history import History

if TYPE_CHECKING:
    from rubylab_tui.core.analysis.experiments import Ranking
    from rubylab_tui.core.lab.experiments import Experiments


@immutable
class RunProgress:
    """How far a run, or all the runs of an experiment, had got at one moment."""

    runs: Sequence[Run]

    @property
    def is_running(self) -> bool:
        return any(run.status is RunStatus.RUNNING for run in self.runs)

    @property
    def totals(self) -> Totals:
        """The counts of trials, summed over the runs. Scores and rates are in each run's own totals."""
        totals = [run.totals for run in self.runs]
        return Totals(
            total=sum(run.trials_wanted for run in self.runs),
            passed=sum(each.passed for each in totals),
            failed=sum(each.failed for each in totals),
            errors=sum(each.errors for each in totals),
            faults=dict(sum((Counter(each.faults) for each in totals), Counter[Fault]())),
            ungraded=sum(each.ungraded for each in totals),
            stuck=sum(each.stuck for each in totals),
            waiting=sum(each.waiting for each in totals),
        )

    @property
    def wall_seconds(self) -> float:
        return max(run.wall_seconds for run in self.runs)

    @property
    def retrying_after(self) -> str | None:
        """The error that some trial is waiting to retry after, if there is one."""
        return next((run.retrying_after for run in self.runs if run.retrying_after), None)


class Handle(abc.ABC):
    """The base of `RunHandle` and `ExperimentHandle`. A handle also works on a run that another process owns."""

    def __init__(self, run_id: int, control: Control, history: History) -> None:
        self.run_id = run_id
        """The number of the run, or of one of the experiment's runs."""
        self._control = control
        self._history = history

    @abc.abstractmethod
    async def runs(self) -> list[Run]:
        """Reads the runs as they are now."""

    async def progress(self, interval: float = 0.1) -> AsyncGenerator[RunProgress, None]:
        """Yields the progress now, then every `interval` seconds, and once more when everything has stopped."""
        while True:
            # `live` is taken before the runs are read, so a run that ends during the read is read again at once.
            live = self._control.live
            now = RunProgress(await self.runs())
            yield now
            if own := [run.id for run in now.runs if run.id in live]:
                await asyncio.gather(*(self._control.wait(run_id, interval) for run_id in own))
            elif now.is_running:
                await asyncio.sleep(interval)
            else:
                return

    async def cancel(self) -> None:
        """Stops the work, keeps the finished results, and returns once it has stopped.

        Cancelling one variant of an experiment stops all of them. Raises if nothing is running.
        """
        await self._control.cancel(self.run_id)

    async def _wait_until_stopped(self) -> None:
        async for _ in self.progress(interval=0.5):
            pass


class RunHandle(Handle):
    """A handle on one run."""

    async def runs(self) -> list[Run]:
        return [await self._history.run(self.run_id)]

    async def wait(self) -> FullRun:
        """Waits until the run has stopped, for any reason, and returns it with all its results."""
        await self._wait_until_stopped()
        return await self._history.record(self.run_id)


class ExperimentHandle(Handle):
    """A handle on all the runs of an experiment."""

    def __init__(self, run_id: int, control: Control, history: History, experiments: "Experiments") -> None:
        super().__init__(run_id, control, history)
        self._experiments = experiments

    async def runs(self) -> list[Run]:
        return await self._history.experiment_runs(self.run_id)

    async def ranking(self) -> "Ranking":
        """Ranks the variants on their results so far."""
        return await self._experiments.ranking(await self.runs())

    async def wait(self) -> "Ranking":
        """Waits until every variant has stopped, for any reason, and returns their ranking."""
        await self._wait_until_stopped()
        return await self.ranking()
