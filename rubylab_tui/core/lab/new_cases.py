"""Finds the cases that were added or edited since a suite's latest full run, which `--reuse` can catch up on."""

import asyncio
import contextlib
from dataclasses import replace

from rubylab_tui.core.domain.agent import Agent
from rubylab_tui.core.domain.case_memo import CaseMemo
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.suite import Suite
from rubylab_tui.core.domain.values import digest
from rubylab_tui.core.lab.first_answers import Search, find_first_answers
from rubylab_tui.core.planning.plan import with_trees
from rubylab_tui.core.store import codecs, result_queries, run_queries
from rubylab_tui.core.store.database import Store, Transaction
from rubylab_tui.core.workspace.agents import load_agent
from rubylab_tui.core.workspace.root import Workspace

_CASES_TRIED_FIRST = 20


@immutable
class NewCases:
    """How many cases were added or edited since the full run with this number."""

    count: int
    since: int


class NewCaseCounter:
    """Counts one suite's new cases after each edit, and remembers what an edit cannot change.

    Make a new counter when the suite's runs change.
    """

    def __init__(self, workspace: Workspace, store: Store) -> None:
        self._workspace = workspace
        self._store = store
        self._hashes = CaseMemo(lambda case: digest(codecs.encode_case(case)))
        self._tried: dict[int, set[str]] = {}
        """The hashes of a run's cases, by the run's id."""
        self._reusable: tuple[Agent, str] | None = None
        """An agent, and the hash of a case that it was found to have an answer for."""

    async def count(self, suite: Suite) -> NewCases | None:
        """Returns None if no case is new, or if the agent as it is now has no answer that `--reuse` would take."""
        with contextlib.suppress(RubyLabError):
            agent = await asyncio.to_thread(load_agent, self._workspace, suite.agent)
            cases = await asyncio.to_thread(with_trees, self._workspace, suite, suite.cases)
            hashes = await asyncio.to_thread(self._hashes.values, cases)
            return await self._store.read(self._count, agent, replace(suite, cases=cases), hashes)
        return None

    def _count(self, transaction: Transaction, agent: Agent, suite: Suite, hashes: dict[str, str]) -> NewCases | None:
        latest = next(iter(run_queries.trend(transaction, suite.agent, suite.name, 1)), None)
        if latest is None:
            return None
        results_id = latest.whole.record_id if latest.whole else latest.id
        if results_id not in self._tried:
            self._tried[results_id] = {trial.case_hash for trial in result_queries.scores(transaction, results_id)}
        old_cases = [case for case in suite.cases if hashes[case.id] in self._tried[results_id]]
        new = NewCases(len(suite.cases) - len(old_cases), latest.id)
        if not new.count:
            return None
        if self._reusable and self._reusable[0] == agent and self._reusable[1] in hashes.values():
            return new
        # The run's own grading stands in for today's, because freezing that would run the suite's code.
        snapshot = replace(run_queries.get_snapshot(transaction, latest.id), agent=agent)
        # One answer to reuse is enough, and nearly always the first few cases have one.
        for cases in ((old_cases or suite.cases)[:_CASES_TRIED_FIRST], suite.cases):
            search = Search(suite_agent=suite.agent, suite=suite.name, snapshot=snapshot, cases=cases)
            if answered := find_first_answers(transaction, self._workspace, search).by_case:
                self._reusable = agent, hashes[next(iter(answered))]
                return new
        return None
