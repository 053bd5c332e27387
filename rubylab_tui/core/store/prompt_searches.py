"""Stores searches for a better prompt.

A search has a record, which is an unlisted run that never runs. The record holds the frozen agent, grading and cases,
and copies of the answers that were stored before. Its lock shows that the search is live. Each batch of trials is
another unlisted run, and all of these runs name the search in their column `search`.
"""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Row, func, insert, select, update

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.jsonable import to_jsonable
from rubylab_tui.core.domain.optimising import PromptSearch, SearchSetup, SearchState
from rubylab_tui.core.domain.run import RunStatus
from rubylab_tui.core.domain.totals import Spend
from rubylab_tui.core.domain.values import to_json
from rubylab_tui.core.store import changes, codecs, run_queries, run_totals
from rubylab_tui.core.store.database import Transaction
from rubylab_tui.core.store.outside_calls import lost_charges, record_lost_charges
from rubylab_tui.core.store.sqlite import RunLock
from rubylab_tui.core.store.tables import prompt_searches, runs, spending, tallies


def create_search(
    transaction: Transaction, record: changes.FrozenPlan, setup: SearchSetup, budget: float | None
) -> tuple[int, RunLock]:
    """Stores a new search, and returns its number with the lock that makes this process its owner."""
    record_id = changes.create_record(transaction, record)
    row = insert(prompt_searches).values(
        record=record_id, status=RunStatus.RUNNING, setup=to_json(to_jsonable(setup)), state="{}"
    )
    search_id: int = transaction.sql.execute(row.returning(prompt_searches.c.id)).scalar_one()
    changes.update_run(transaction, record_id, search=search_id, budget=budget)
    return search_id, _take_lock(transaction, search_id, record_id)


def reopen_search(transaction: Transaction, search_id: int, budget: float | None) -> RunLock:
    """Claims a stopped search, so that it can be resumed. If two processes try at once, the second is refused."""
    row = _row(transaction, search_id)
    if row.status == RunStatus.COMPLETED:
        raise RubyLabError(f"search {search_id} is completed, so there is nothing to resume")
    lock = _take_lock(transaction, search_id, row.record)
    record_lost_charges(transaction)
    changes.update_run(transaction, row.record, budget=budget, cancel_requested=False)
    set_status(transaction, search_id, RunStatus.RUNNING, None)
    return lock


def save_state(transaction: Transaction, search_id: int, state: SearchState) -> None:
    transaction.sql.execute(update(prompt_searches).filter_by(id=search_id).values(state=to_json(to_jsonable(state))))


def set_status(transaction: Transaction, search_id: int, status: RunStatus, reason: str | None) -> None:
    transaction.sql.execute(update(prompt_searches).filter_by(id=search_id).values(status=status, stop_reason=reason))


def get_search(transaction: Transaction, search_id: int) -> PromptSearch:
    return _search(transaction, _row(transaction, search_id))


def list_searches(transaction: Transaction, agent: str | None, suite: str | None) -> list[PromptSearch]:
    """Returns the searches of one agent or suite, or all of them, newest first."""
    query = select(prompt_searches).join(runs, runs.c.id == prompt_searches.c.record)
    if agent is not None:
        query = query.where(runs.c.agent == agent, runs.c.retired_at.is_(None))
    if suite is not None:
        query = query.where(runs.c.suite == suite)
    rows = transaction.sql.execute(query.order_by(prompt_searches.c.id.desc())).all()
    return [_search(transaction, row) for row in rows]


def searches_on(transaction: Transaction, suite_agent: str, suite: str) -> list[PromptSearch]:
    """Returns the searches that any agent has made on one suite, newest first."""
    query = select(prompt_searches).join(runs, runs.c.id == prompt_searches.c.record)
    query = query.where(runs.c.suite_agent == suite_agent, runs.c.suite == suite, runs.c.retired_at.is_(None))
    rows = transaction.sql.execute(query.order_by(prompt_searches.c.id.desc())).all()
    return [_search(transaction, row) for row in rows]


def running_count(transaction: Transaction) -> int:
    """Counts the searches that some process is running."""
    records = transaction.sql.execute(select(prompt_searches.c.record).filter_by(status=RunStatus.RUNNING)).scalars()
    return sum(RunLock(transaction.folder, record).is_held() for record in records.all())


def batch_rows(transaction: Transaction, search_id: int, record_id: int) -> Sequence[Row[Any]]:
    """Returns the rows of the runs that hold a search's trials, oldest first."""
    query = select(runs).where(runs.c.search == search_id, runs.c.id != record_id).order_by(runs.c.id.desc())
    return transaction.sql.execute(query).all()


def completed_batches(transaction: Transaction, suite_agent: str, suite: str) -> Sequence[Row[Any]]:
    """Returns the rows of the completed runs that any search has made on a suite's search cases, oldest first."""
    query = select(runs).filter_by(suite_agent=suite_agent, suite=suite, status=RunStatus.COMPLETED, by_outcome=True)
    query = query.where(runs.c.search.is_not(None), runs.c.retired_at.is_(None))
    return transaction.sql.execute(query.order_by(runs.c.id.desc())).all()


def _take_lock(transaction: Transaction, search_id: int, record_id: int) -> RunLock:
    lock = RunLock(transaction.folder, record_id)
    try:
        lock.acquire()
    except RubyLabError:
        raise RubyLabError(f"search {search_id} is already running") from None
    transaction.on_failure.callback(lock.release)
    return lock


def _row(transaction: Transaction, search_id: int) -> Row[Any]:
    # A larger number would overflow SQLite's integers.
    query = select(prompt_searches).filter_by(id=search_id if abs(search_id) < 2**62 else 0)
    row = transaction.sql.execute(query).first()
    if row is None:
        raise RubyLabError(f"there is no search {search_id}", fix="`rubylab searches` lists them.")
    return row


def _search(transaction: Transaction, row: Row[Any]) -> PromptSearch:
    sql = transaction.sql
    record = run_queries.run_row(transaction, row.record)
    status, stop_reason = RunStatus(row.status), row.stop_reason
    if status is RunStatus.RUNNING and not RunLock(transaction.folder, row.record).is_held():
        status = RunStatus.INTERRUPTED
    finished = func.sum(tallies.c.passed + tallies.c.failed + tallies.c.errors + tallies.c.ungraded)
    trials = select(runs.c.by_outcome, finished).join(tallies, tallies.c.run_id == runs.c.id)
    trials = trials.where(runs.c.search == row.id, runs.c.id != row.record).group_by(runs.c.by_outcome)
    # The search picks its cases by how they went, and the verdict does not.
    calls = dict(sql.execute(trials).all())
    columns = spending.c["priced_usd", "calls", "unpriced_calls", "abandoned_calls"]
    sums = select(*(func.coalesce(func.sum(column), 0) for column in columns))
    sums = sums.select_from(spending.join(runs, runs.c.id == spending.c.run_id)).where(runs.c.search == row.id)
    lost_by_rewriter = lost_by_runs = Spend()
    if status is RunStatus.INTERRUPTED:
        # The calls that a crash cut off are not in the ledger yet.
        charges = [charge for charge in lost_charges(transaction) if charge.run_id == row.record]
        lost_by_rewriter = Spend.of([call for charge in charges for call in charge.calls])
        lost = run_queries.calls_lost_in_crashes(transaction)
        lost_by_runs = Spend.of([call for run, call in lost if run.search == row.id])
    return PromptSearch(
        id=row.id,
        record_id=row.record,
        agent=record.agent,
        suite_agent=record.suite_agent,
        suite=record.suite,
        created_at=record.created_at,
        status=status,
        stop_reason=stop_reason,
        budget=record.budget,
        setup=codecs.typed(SearchSetup, transaction.unpack(row.setup)),
        state=codecs.typed(SearchState, transaction.unpack(row.state)),
        calls=calls.get(True, 0),
        held_out_calls=calls.get(False, 0),
        spend=run_totals.spend_from(sql.execute(sums).one()) + lost_by_rewriter + lost_by_runs,
        rewriter_spend=run_totals.get_spend(transaction, row.record) + lost_by_rewriter,
    )
