"""Finds the cases that were added or edited since a suite's latest full run, which `--reuse` can catch up on."""

import asyncio
from dataclasses import replace

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.suite import Suite
from rubylab_tui.core.domain.values import digest
from rubylab_tui.core.lab.first_answers import Search, find_first_answers
from rubylab_tui.core.planning.plan import with_trees
from rubylab_tui.core.store import codecs, result_queries, run_queries
from rubylab_tui.core.store.database import Store, Transaction
from rubylab_tui.core.workspace.agents import load_agent
from rubylab_tui.core.workspace.root import Workspace


@immutable
class NewCases:
    """How many cases were added or edited since the full run with this number."""

    count: int
    since: int


async def find_new_cases(workspace: Workspace, store: Store, suite: Suite) -> NewCases | None:
    """Returns None if no case is new, or if the agent as it is now has no answer to reuse."""
    agent = await asyncio.to_thread(load_agent, workspace, suite.agent)
    cases = await asyncio.to_thread(with_trees, workspace, suite, suite.cases)

    def read(transaction: Transaction) -> NewCases | None:
        latest = next(iter(run_queries.trend(transaction, suite.agent, suite.name, 1)), None)
        if latest is None:
            return None
        results_id = latest.whole.record_id if latest.whole else latest.id
        tried = {trial.case_hash for trial in result_queries.scores(transaction, results_id)}
        new = sum(digest(codecs.encode_case(case)) not in tried for case in cases)
        if not new:
            return None
        # The run's own grading stands in for today's, because freezing that would run the suite's code.
        snapshot = replace(run_queries.get_snapshot(transaction, latest.id), agent=agent)
        search = Search(suite_agent=suite.agent, suite=suite.name, snapshot=snapshot, cases=cases)
        return NewCases(new, latest.id) if find_first_answers(transaction, workspace, search).by_case else None

    return await store.read(read)
