"""Lists runs, reading only those that have changed since an earlier list."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import Row, select

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.run import Run, RunStatus
from rubylab_tui.core.store.database import Transaction
from rubylab_tui.core.store.run_changes import changed_since, runs_state
from rubylab_tui.core.store.run_queries import newest_first, run_from, run_row
from rubylab_tui.core.store.tables import runs

_ROWS_PER_QUERY = 500


@immutable
class RunFilter:
    """Which runs a list has: those of one agent or suite if given, and the hidden ones only if `hidden` is true."""

    agent: str | None
    suite: str | None
    hidden: bool


@immutable
class KnownRuns:
    """What earlier lists have read, as it was at one revision of the store."""

    revision: int
    ids: Mapping[RunFilter, list[int]]
    runs: Mapping[int, tuple[Run, frozenset[int]]]
    """Each run that had stopped, with the ids of all the runs that its figures come from."""


NOTHING_KNOWN = KnownRuns(-1, {}, {})


def list_runs(
    transaction: Transaction, wanted: RunFilter, quiet_since: float, known: KnownRuns, limit: int | None = None
) -> tuple[list[Run], KnownRuns]:
    """Returns runs newest first, and what to pass as `known` next time. An unchanged run is the same object."""
    revision = runs_state(transaction).revision
    lists, stopped = dict(known.ids), dict(known.runs)
    if revision != known.revision:
        # A lower revision means that the store was replaced, so nothing that is known holds.
        changed = changed_since(transaction, known.revision) if 0 <= known.revision < revision else set(stopped)
        lists, stopped = {}, {run_id: entry for run_id, entry in stopped.items() if changed.isdisjoint(entry[1])}
    if wanted not in lists:
        query = newest_first(wanted.agent, wanted.suite, wanted.hidden).with_only_columns(runs.c.id)
        lists[wanted] = list(transaction.sql.execute(query).scalars())
    ids = lists[wanted][:limit]
    unread = [run_id for run_id in ids if run_id not in stopped]
    running = {}
    for start in range(0, len(unread), _ROWS_PER_QUERY):
        query = select(runs).where(runs.c.id.in_(unread[start : start + _ROWS_PER_QUERY]))
        for row in transaction.sql.execute(query).all():
            run = run_from(transaction, row, quiet_since)
            if row.status == RunStatus.RUNNING:
                running[row.id] = run
            else:
                stopped[row.id] = run, _sources(transaction, row)
    listed = [running[run_id] if run_id in running else stopped[run_id][0] for run_id in ids]
    return listed, KnownRuns(revision, lists, stopped)


def _sources(transaction: Transaction, row: Row[Any]) -> frozenset[int]:
    """Returns the ids of a run, of its whole-suite record, and of the same for the run that it regrades."""
    others = (run_row(transaction, run_id) for run_id in (row.whole, row.answers_of) if run_id is not None)
    return frozenset([row.id]).union(*(_sources(transaction, other) for other in others))
