"""Finds out what has changed among the runs, at a cost that does not grow with their number."""

from sqlalchemy import func, select

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.run import RunStatus
from rubylab_tui.core.store import sqlite
from rubylab_tui.core.store.database import Transaction
from rubylab_tui.core.store.tables import prompt_searches, run_changes, runs


@immutable
class RunsState:
    """A summary of the stored runs, which changes when one is added, edited, stopped or resumed."""

    revision: int
    running: frozenset[int]
    """The runs that are stored as running, and the records of such searches. Their processes may have died."""


def runs_state(transaction: Transaction) -> RunsState:
    sql = transaction.sql
    revision = sql.execute(select(func.max(run_changes.c.revision))).scalar()
    running = sql.execute(select(runs.c.id).where(sqlite.IS_RUNNING)).scalars().all()
    searches = sql.execute(select(prompt_searches.c.record).filter_by(status=RunStatus.RUNNING)).scalars().all()
    return RunsState(revision or 0, frozenset([*running, *searches]))


def changed_since(transaction: Transaction, revision: int) -> set[int]:
    """Returns the ids of the runs that have changed since then. The progress of a running one does not count."""
    query = select(run_changes.c.run_id).where(run_changes.c.revision > revision)
    return set(transaction.sql.execute(query).scalars())
