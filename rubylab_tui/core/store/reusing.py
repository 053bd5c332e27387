"""Copies stored trials into a new run, and puts together the whole-suite record of a retry.

The whole-suite record is a run of its own with a negative id, so it is in no list, and the triggers keep its totals. It
is created with the retry, and has a trial for every case of the suite. Each trial points to the one that it will be a
copy of. The copies are made once all of those trials' runs have completed.
"""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import and_, bindparam, func, insert, literal, select, tuple_, update

from rubylab_tui.core.domain.jsonable import to_jsonable
from rubylab_tui.core.domain.provider import Role
from rubylab_tui.core.domain.result import UNFINISHED, Status
from rubylab_tui.core.domain.reuse import ReusedTrial, TrialPlace
from rubylab_tui.core.domain.run import RunStatus
from rubylab_tui.core.domain.totals import Reuse
from rubylab_tui.core.store import codecs
from rubylab_tui.core.store.database import Transaction
from rubylab_tui.core.store.pruning import mark_if_copied_pruned
from rubylab_tui.core.store.result_columns import regraded_columns
from rubylab_tui.core.store.run_totals import SPEND, spend_from
from rubylab_tui.core.store.tables import attempts, calls, runs, trials
from rubylab_tui.core.store.trace_compression import OutcomePacker

# These say which trial a row is, so a copy keeps its own.
_OWN_COLUMNS = {"run_id", "position", "case_id", "case_hash", "repeat", "attempt", "revision", "active_at"}
_POINTER_COLUMNS = {"reused_from", "reused_position"}
_RESULT_COLUMNS = tuple(column.name for column in trials.c if column.name not in _OWN_COLUMNS | _POINTER_COLUMNS)

_SOURCE = trials.alias("source")
_IS_SOURCE = and_(_SOURCE.c.run_id == bindparam("source_run"), _SOURCE.c.position == bindparam("source_position"))


def store_reused(transaction: Transaction, run_id: int, reused: Sequence[ReusedTrial]) -> None:
    """Gives trials of a new run their stored results and traces, and notes on the run where they came from."""
    _point(transaction, run_id, [(each.position, each.origin) for each in reused])
    _copy(transaction, run_id, [(each.position, each.source) for each in reused])
    _store_new_grades(transaction, run_id, reused)
    _note_reuse(transaction, run_id)


def start_whole(transaction: Transaction, whole_id: int, run_id: int, borrowed: Sequence[ReusedTrial]) -> None:
    """Points each trial of a whole-suite record to a borrowed trial, or else to the same case in the run itself."""
    sql = transaction.sql
    own = {(row.case_id, row.repeat): row.position for row in sql.execute(select(trials).filter_by(run_id=run_id))}
    sources = {each.position: each for each in borrowed}
    pointers = [
        (row.position, sources[row.position].origin)
        if row.position in sources
        else (row.position, TrialPlace(run_id, own[row.case_id, row.repeat]))
        for row in sql.execute(select(trials).filter_by(run_id=whole_id)).all()
    ]
    _point(transaction, whole_id, pointers)
    # The other trials are copied from their origins later. A regrade is complete already, and is copied now.
    _copy(transaction, whole_id, [(each.position, each.source) for each in borrowed if each.source != each.origin])
    sql.execute(update(runs).where(runs.c.id == whole_id).values(status=RunStatus.INTERRUPTED))
    sql.execute(update(runs).where(runs.c.id == run_id).values(whole=whole_id))


def complete_wholes(transaction: Transaction, run_id: int) -> None:
    """Completes the whole-suite records that were waiting only for this run, which has just completed."""
    sql = transaction.sql
    this, owner, whole = (runs.alias(name) for name in ("this", "owner", "whole"))
    waiting = (
        select(whole.c.id)
        .select_from(this.join(owner, and_(owner.c.suite_agent == this.c.suite_agent, owner.c.suite == this.c.suite)))
        .join(whole, whole.c.id == owner.c.whole)
        .where(this.c.id == run_id, owner.c.status == RunStatus.COMPLETED, whole.c.status != RunStatus.COMPLETED)
    )
    for whole_id in sql.execute(waiting).scalars().all():
        _complete(transaction, whole_id)


def _complete(transaction: Transaction, whole_id: int) -> None:
    sql = transaction.sql
    pointed_at = and_(_SOURCE.c.run_id == trials.c.reused_from, _SOURCE.c.position == trials.c.reused_position)
    rows = sql.execute(
        select(trials.c.position, *_SOURCE.c["run_id", "position", "status", "reused_from", "reused_position"])
        .select_from(trials.join(_SOURCE, pointed_at))
        .where(trials.c.run_id == whole_id, trials.c.status == Status.QUEUED)
    ).all()
    if any(status in UNFINISHED for _, _, _, status, *_ in rows):
        return
    _copy(transaction, whole_id, [(at, TrialPlace(run_id, position)) for at, run_id, position, *_ in rows])
    # A source that was itself reused passes on its own origin.
    _point(transaction, whole_id, [(at, TrialPlace(*origin)) for at, _, _, _, *origin in rows if origin[0] is not None])
    _note_reuse(transaction, whole_id)
    sql.execute(update(runs).where(runs.c.id == whole_id).values(status=RunStatus.COMPLETED))


def _point(transaction: Transaction, run_id: int, origins: Sequence[tuple[int, TrialPlace]]) -> None:
    if rows := [{"at": at, "reused_from": each.run_id, "reused_position": each.position} for at, each in origins]:
        this_trial = (trials.c.run_id == run_id, trials.c.position == bindparam("at"))
        transaction.sql.execute(update(trials).where(*this_trial), rows)


def _copy(transaction: Transaction, run_id: int, sources: Sequence[tuple[int, TrialPlace]]) -> None:
    """Copies each source's result, and the attempt that gave it, without taking them out of the database."""
    rows = [{"at": at, "source_run": each.run_id, "source_position": each.position} for at, each in sources]
    if not rows:
        return
    result: Any = {
        tuple_(*trials.c[_RESULT_COLUMNS]): select(*_SOURCE.c[_RESULT_COLUMNS]).where(_IS_SOURCE).scalar_subquery(),
        "attempt": 1,
    }
    this_trial = (trials.c.run_id == run_id, trials.c.position == bindparam("at"))
    transaction.sql.execute(update(trials).where(*this_trial).values(result), rows)
    gave_the_result = and_(
        attempts.c.run_id == _SOURCE.c.run_id,
        attempts.c.position == _SOURCE.c.position,
        attempts.c.number == _SOURCE.c.attempt,
    )
    attempt: Any = select(literal(run_id), bindparam("at"), literal(1), attempts.c.outcome, attempts.c.trace)
    attempt = attempt.add_columns(literal(False)).where(_IS_SOURCE, gave_the_result)
    transaction.sql.execute(insert(attempts).from_select(list(attempts.c), attempt), rows)
    mark_if_copied_pruned(transaction, run_id, {each.run_id for _, each in sources})


def _store_new_grades(transaction: Transaction, run_id: int, reused: Sequence[ReusedTrial]) -> None:
    regraded = [(each.position, each.regraded) for each in reused if each.regraded]
    if not regraded:
        return
    trial_rows = [regraded_columns(result) | {"at": at} for at, result in regraded]
    transaction.sql.execute(update(trials).filter_by(run_id=run_id, position=bindparam("at")), trial_rows)
    attempt_rows = [
        {
            "at": at,
            "outcome": transaction.blobs.pack(codecs.encode_outcome(result.answer, result.verdict)),
            "to_judge": not result.status.finished,
        }
        for at, result in regraded
    ]
    attempt_rows = OutcomePacker(run_id, transaction.blobs).packed(transaction.sql, attempt_rows)
    transaction.sql.execute(update(attempts).filter_by(run_id=run_id, position=bindparam("at")), attempt_rows)


def _note_reuse(transaction: Transaction, run_id: int) -> None:
    """Stores with the run how many trials it reused, from which runs, and what they cost there."""
    sql = transaction.sql
    is_reused = (trials.c.run_id == run_id, trials.c.reused_from.is_not(None))
    counts = sql.execute(
        select(trials.c.reused_from, func.count()).where(*is_reused).group_by(trials.c.reused_from)
    ).all()
    billed = and_(calls.c.run_id == trials.c.reused_from, calls.c.position == trials.c.reused_position)
    spend = select(*SPEND).select_from(trials.join(calls, billed)).where(*is_reused, calls.c.role == Role.AGENT)
    reuse = Reuse(
        trials=sum(count for _, count in counts),
        runs=tuple(sorted(origin for origin, _ in counts)),
        spend=spend_from(sql.execute(spend).one()),
    )
    sql.execute(update(runs).where(runs.c.id == run_id).values(reused=to_jsonable(reuse)))
