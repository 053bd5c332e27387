"""Plans retries of a run: first its failed cases, and then the rest of the suite."""

import asyncio
import contextlib
from dataclasses import replace

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.plan import Plan
from rubylab_tui.core.domain.run import Run, RunStatus, Selection
from rubylab_tui.core.domain.unpacked import never_runs
from rubylab_tui.core.lab.catalog import Catalog
from rubylab_tui.core.lab.first_answers import Search
from rubylab_tui.core.lab.new_cases import NewCaseCounter
from rubylab_tui.core.lab.reusing import Reusing
from rubylab_tui.core.lab.whole_suite import search_for, with_whole
from rubylab_tui.core.planning.plan import make_plan, with_trees
from rubylab_tui.core.planning.same_time import following
from rubylab_tui.core.store import result_queries, run_queries
from rubylab_tui.core.store.database import Store
from rubylab_tui.core.workspace.agents import load_agent
from rubylab_tui.core.workspace.root import Workspace


def _check_is_own(parent: Run) -> None:
    """A retry takes its parent's overrides, which can name a command or an address."""
    if origin := parent.options.unpacked:
        raise never_runs(parent.id, origin)


class Retries:
    """Plans retries. A retry takes the agent and the cases as they are now, and its parent's options and time."""

    def __init__(self, workspace: Workspace, store: Store, catalog: Catalog, reusing: Reusing) -> None:
        self._workspace = workspace
        self._store = store
        self._catalog = catalog
        self._reusing = reusing

    async def plan_failed(self, parent: Run, budget: float | None = None, among: frozenset[str] | None = None) -> Plan:
        """Plans a run of the cases that failed or ended in an error in the parent, or of those `among` some ids."""
        _check_is_own(parent)
        trials = await self._store.read(result_queries.scores, parent.id)
        failed = {trial.case_id for trial in trials if trial.status.is_failure}
        if not failed:
            so_far = " yet: it is still running" if parent.status is RunStatus.RUNNING else ""
            raise RubyLabError(f"run {parent.id} has no failed or errored case to retry{so_far}")
        if among is not None and not (failed := failed & among):
            raise RubyLabError("none of these cases failed or ended in an error", fix="Press r to run them again.")
        suite = await self._catalog.suite(parent.suite_agent, parent.suite)
        remaining = frozenset(case.id for case in suite.cases if case.id in failed)
        if not remaining:
            raise RubyLabError(f"the cases that failed in run {parent.id} are no longer here", where=suite.file)
        return await self._plan(parent, remaining, budget)

    async def plan_rest(self, parent: Run, budget: float | None = None) -> Plan:
        """Plans a run of the cases that have no result from the agent and the suite as they are now.

        Where only what a case expects has changed, the stored answer is graded again and the agent is not called.
        """
        everything = await self._plan(parent, None, budget)
        answers = await self._reusing.first_answers(search_for(everything, everything.cases))
        rest = tuple(case for case in everything.cases if not answers.is_up_to_date(case))
        if not rest:
            raise RubyLabError("the agent as it is now has been tried, or is being tried, on every case of this suite")
        options = replace(everything.options, only=frozenset(case.id for case in rest), selection=Selection.PICKED)
        plan = await self._reusing.with_answers(replace(everything, cases=rest, options=options), answers)
        return with_whole(plan, everything.cases, answers)

    async def rest_to_offer(self, run: Run) -> list[str]:
        """Returns the untried cases after a completed retry, since a fix can break cases that passed before."""
        # A suite or an agent that cannot be read now only means that there is nothing to offer.
        with contextlib.suppress(RubyLabError):
            if run.options.retry_of and run.status is RunStatus.COMPLETED and not run.options.unpacked:
                return await self._untried(run)
        return []

    def new_case_counter(self) -> NewCaseCounter:
        """Returns a counter of the cases that are new since a suite's latest full run."""
        return NewCaseCounter(self._workspace, self._store)

    async def _untried(self, run: Run) -> list[str]:
        agent = await asyncio.to_thread(load_agent, self._workspace, run.agent, run.options.overrides)
        suite = await self._catalog.suite(run.suite_agent, run.suite)
        cases = await asyncio.to_thread(with_trees, self._workspace, suite, suite.cases)
        # The run's own grading stands in for today's, because freezing that would run the suite's code.
        snapshot = replace(await self._store.read(run_queries.get_snapshot, run.id), agent=agent)
        search = Search(
            suite_agent=run.suite_agent,
            suite=run.suite,
            snapshot=snapshot,
            cases=cases,
            repeat=run.options.repeat,
            parent=run.id,
            is_retry=True,
        )
        answers = await self._reusing.first_answers(search)
        return [case.id for case in cases if not answers.is_up_to_date(case)]

    async def _plan(self, parent: Run, only: frozenset[str] | None, budget: float | None) -> Plan:
        _check_is_own(parent)
        if parent.options.imported_from:
            raise RubyLabError(f"run {parent.id} holds another bot's outputs, so it can only be regraded")
        if source := parent.options.findings_from:
            fix = f"Start another experiment with --findings-from {source}, or regrade this one."
            raise RubyLabError(f"run {parent.id} only validated stored findings, so it cannot be retried", fix=fix)
        options = parent.options if budget is None else replace(parent.options, budget=budget)
        # Cases chosen by their outcome are a biased sample. `by_outcome` stops a comparison from giving a verdict.
        options = replace(options, only=only, selection=None, note="", gate=None, retry_of=parent.id, by_outcome=True)
        plan = await asyncio.to_thread(
            make_plan, self._workspace, parent.agent, parent.suite, options, parent.suite_agent
        )
        return following(plan, parent, self._workspace.blobs)
