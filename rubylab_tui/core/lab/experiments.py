"""Ranks the variants of an experiment, either once or repeatedly while it runs."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from rubylab_tui.core.analysis.experiment_results import results_for_tables
from rubylab_tui.core.analysis.experiments import Ranking, rank
from rubylab_tui.core.analysis.grid import GridRow, case_grid
from rubylab_tui.core.analysis.outlines import outline_of
from rubylab_tui.core.analysis.repeats import by_case
from rubylab_tui.core.analysis.suspects import suspect_labels
from rubylab_tui.core.analysis.verdicts.leads import Misses, misses_of
from rubylab_tui.core.domain.agent import Agent
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.result import Result, ResultRow
from rubylab_tui.core.domain.run import FullRun, Run, RunStatus, resume_could_complete
from rubylab_tui.core.domain.search import Search
from rubylab_tui.core.domain.stored_results import TrialScore, results_at
from rubylab_tui.core.domain.variant_stops import Cause, cause_of_stop
from rubylab_tui.core.lab.history import History, Progress
from rubylab_tui.core.lab.long_reads import off_loop
from rubylab_tui.core.lab.searching import RunSearch
from rubylab_tui.core.reports.text.experiments import ranking_notes
from rubylab_tui.core.workspace.root import Workspace
from rubylab_tui.core.workspace.settings import load_settings


@immutable(kw_only=True)
class ExperimentState:
    """An experiment at one moment: its runs, its ranking, and how each variant did on each case."""

    runs: list[Run]
    """Every run of the experiment, including hidden ones, in the order of their variant letters: A, B and so on."""
    ranking: Ranking
    grid: list[GridRow]
    results: list[list[Result]]
    """What `Experiments.results_of` returns. The lists are empty until the experiment has stopped."""
    suspects: dict[str, Result]
    """A result for each case whose label is suspect, by case id."""
    notes: list[str]
    """The sentences that go with the verdict."""

    @property
    def is_live(self) -> bool:
        return _any_running(self.runs)

    @property
    def finished(self) -> int:
        return sum(run.totals.finished for run in self.runs)

    @property
    def total(self) -> int:
        return sum(run.trials_wanted for run in self.runs)

    @property
    def stuck(self) -> int:
        return sum(run.totals.stuck for run in self.runs)

    @property
    def stopped_run(self) -> Run | None:
        """The first run that stopped early. A hidden one counts only if every run is hidden."""
        listed = [run for run in self.runs if not run.hidden] or self.runs
        return next((run for run in listed if run.can_resume), None)

    @property
    def cause_of_stop(self) -> Cause | None:
        return cause_of_stop(self.runs)

    @property
    def resume_could_help(self) -> bool:
        return resume_could_complete(self.runs)


def _any_running(runs: Sequence[Run]) -> bool:
    return any(run.status is RunStatus.RUNNING for run in runs)


def _misses_at(record: FullRun, positions: list[int]) -> Misses:
    return misses_of(by_case(filter(None, map(outline_of, results_at(record.results, positions)))))


async def _results_for_tables(history: History, ranking: Ranking) -> list[list[Result]]:
    records = [await history.open_run(variant.run) for variant in ranking.variants]
    return await off_loop(results_for_tables, [record.results for record in records])


class _Ranker:
    """Ranks runs, reading what their rows do not hold: each run's agent, and the tool calls that it missed."""

    def __init__(self, workspace: Workspace, history: History) -> None:
        self._workspace = workspace
        self._history = history
        self._agents: dict[int, Agent] = {}

    async def rank(self, runs: Sequence[tuple[Run, Sequence[ResultRow | TrialScore]]]) -> Ranking:
        misses: dict[int, Misses] = {}
        seen: dict[int, dict[str, set[str]]] = {}
        is_live = _any_running([run for run, _ in runs if not run.dropped])
        for run, rows in runs:
            if run.id not in self._agents:
                self._agents[run.id] = (await self._history.snapshot(run.id)).agent
            if not all(part.traits.calls_model for part in self._agents[run.id].stages_or_self):
                seen[run.id] = await self._history.models_seen(run.id)
            # A live experiment gets no winner, so its misses are not needed. The audit flags every trial with a miss.
            if not is_live and (flagged := [row.position for row in rows if row.is_flagged]):
                misses[run.id] = await off_loop(_misses_at, await self._history.open_run(run), flagged)
        experiment = runs[0][0].experiment or 0
        return await asyncio.to_thread(
            lambda: rank(experiment, runs, misses, self._agents, self._stated_families(), seen)
        )

    def _stated_families(self) -> dict[str, str]:
        try:
            return load_settings(self._workspace).families
        except RubyLabError:
            # Broken settings are reported where they are needed, and should not hide the ranking.
            return {}


class LiveExperiment:
    """Follows an experiment, reading only the results that have changed since the last refresh."""

    def __init__(self, workspace: Workspace, history: History, run_id: int) -> None:
        self._ranker = _Ranker(workspace, history)
        self._history = history
        self._run_id = run_id
        self._progress: dict[int, Progress] = {}
        self._rows: dict[int, dict[int, ResultRow]] = {}
        self._state: ExperimentState | None = None
        self._searches: dict[int, RunSearch] = {}

    async def refresh(self) -> ExperimentState:
        """Returns the current state. Its `ranking` is the same object for as long as nothing could change it."""
        run_ids = list(self._progress) or [run.id for run in await self._history.experiment_runs(self._run_id)]
        changed = False
        for run_id in run_ids:
            changed |= await self._read(run_id)
        runs = [progress.run for progress in self._progress.values()]
        if changed or self._state is None:
            self._state = await self._rank(runs)
        else:
            self._state = replace(self._state, runs=runs)
        return self._state

    async def find(self, grid: Sequence[GridRow], search: Search) -> list[GridRow]:
        """Returns the cases in which a result of any variant matches the search."""
        found: set[str] = set()
        for run_id, rows in list(self._rows.items()):
            run_search = self._searches.setdefault(run_id, RunSearch(self._history, run_id))
            found.update(row.case_id for row in await run_search.find(list(rows.values()), search))
        return [row for row in grid if row.case_id in found]

    async def _read(self, run_id: int) -> bool:
        """Reads what is new in one run, and returns whether it can affect the ranking."""
        before = self._progress.get(run_id)
        now = await self._history.progress(run_id, before)
        self._progress[run_id] = now
        self._rows.setdefault(run_id, {}).update((row.position, row) for row in now.rows)
        return (
            before is None
            or bool(now.rows)
            or (before.run.hidden, before.run.status) != (now.run.hidden, now.run.status)
            or before.run.dropped != now.run.dropped
        )

    async def _rank(self, runs: list[Run]) -> ExperimentState:
        rows = {run_id: [found[position] for position in sorted(found)] for run_id, found in self._rows.items()}
        ranking = await self._ranker.rank([(run, rows[run.id]) for run in runs])
        ranked = [variant.run.id for variant in ranking.variants]
        grid = await asyncio.to_thread(case_grid, [rows[run_id] for run_id in ranked])
        results: list[list[Result]] = [[] for _ in ranked]
        # Full results are too slow to read on every refresh.
        if not _any_running(runs):
            results = await _results_for_tables(self._history, ranking)
        found = await asyncio.to_thread(suspect_labels, ranking, results)
        suspects = {result.case.id: result for result in found.results}
        notes = await asyncio.to_thread(ranking_notes, ranking, results)
        return ExperimentState(runs=runs, ranking=ranking, grid=grid, results=results, suspects=suspects, notes=notes)


class Experiments:
    """Reads an experiment's runs and ranks them."""

    def __init__(self, workspace: Workspace, history: History) -> None:
        self._workspace = workspace
        self._history = history

    def follow(self, run_id: int) -> LiveExperiment:
        """Starts following the experiment that the run is part of."""
        return LiveExperiment(self._workspace, self._history, run_id)

    async def ranking(self, runs: Sequence[Run]) -> Ranking:
        """Ranks the runs, which must be in the order of their variant letters: A, B and so on."""
        scored = [await self._history.run_with_scores(run.id) for run in runs]
        return await _Ranker(self._workspace, self._history).rank(scored)

    async def results_of(self, ranking: Ranking) -> list[list[Result]]:
        """Returns as much of each variant's results as the ranking's tables and notes read, in the ranking's order."""
        return await _results_for_tables(self._history, ranking)
