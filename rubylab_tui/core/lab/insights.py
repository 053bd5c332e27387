"""Shows where a run goes wrong, and follows a suite or one of its cases across runs."""

from collections.abc import Sequence

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.result import Result
from rubylab_tui.core.domain.run import Run
from rubylab_tui.core.domain.search import Search
from rubylab_tui.core.domain.search_texts import results_text
from rubylab_tui.core.lab.history import History, RunName
from rubylab_tui.core.lab.long_reads import off_loop
from rubylab_tui.core.reports.text.insights import RunInsights, run_insights
from rubylab_tui.core.reports.text.tables import TextTable
from rubylab_tui.core.store import result_queries, run_queries
from rubylab_tui.core.store.database import Store

_MAX_HISTORY_RUNS = 50


class InsightQueries:
    """Reads a run's insights, a suite's trend and the history of its cases."""

    def __init__(self, store: Store, history: History) -> None:
        self._store = store
        self._history = history

    async def of(self, name: RunName) -> RunInsights:
        """Works out a run's accuracy by field and by tag, its confusions, its flaky cases, and all their tables."""
        return await off_loop(run_insights, await self._history.open(name))

    async def tables(self, run_id: int) -> list[TextTable]:
        return (await self.of(run_id)).tables

    async def matching_positions(self, run: Run, typed: str) -> list[int]:
        """Returns the positions of a run's results that match a search. Only one page of them is in memory at once."""
        search = Search(typed)
        results = (await self._history.open_run(run)).results
        return await off_loop(lambda: [each.position for each in results if search.matches(results_text([each]))])

    async def trend(self, agent: str, suite: str) -> list[Run]:
        """Returns the suite's latest full runs, oldest first."""
        return (await self._store.read(run_queries.trend, agent, suite, _MAX_HISTORY_RUNS))[::-1]

    async def results_across(self, runs: Sequence[Run], case_id: str) -> list[tuple[Run, Result]]:
        """Returns every trial of one case in these runs, each with its run."""
        return [
            (run, await self._history.result(run.id, position))
            for run in runs
            for position in await self._store.read(result_queries.positions_of, run.id, case_id)
        ]

    async def others_like(self, run: Run, result: Result) -> list[tuple[Run, Result]]:
        """Returns the case's other trials: from the run's experiment if it has one, or else from the latest runs."""
        if run.experiment:
            found = await self.results_across(await self._history.experiment_runs(run.id), result.case.id)
        else:
            found = await self.case_history(run.suite_agent, run.suite, result.case.id)
        return [(other, each) for other, each in found if (other.id, each.position) != (run.id, result.position)]

    async def case_history(self, agent: str, suite: str, case_id: str) -> list[tuple[Run, Result]]:
        """Returns the case's trials in the suite's latest runs that are not hidden, newest first."""
        found = await self.results_across(await self._history.runs(agent, suite, limit=_MAX_HISTORY_RUNS), case_id)
        if not found:
            raise RubyLabError(f"no run of {agent}/{suite} has the case '{case_id}'")
        return found
