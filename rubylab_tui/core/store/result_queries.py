"""Reads a run's results: as short rows for lists, as scores for statistics, or whole."""

import json
import sys
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import ColumnElement, Row, exists, func, or_, select
from sqlalchemy import case as sql_case

from rubylab_tui.core.domain.attempt import Answer, Event
from rubylab_tui.core.domain.audit import AuditKind
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.input_summary import summarise
from rubylab_tui.core.domain.provider import Role
from rubylab_tui.core.domain.result import UNFINISHED, Result, ResultRow, Status
from rubylab_tui.core.domain.reuse import TrialPlace
from rubylab_tui.core.domain.run import RunStatus
from rubylab_tui.core.domain.stored_results import TrialScore
from rubylab_tui.core.domain.suite import Case
from rubylab_tui.core.domain.values import preview
from rubylab_tui.core.files.spill import Spill
from rubylab_tui.core.files.spilled_cases import kept_small
from rubylab_tui.core.store import codecs
from rubylab_tui.core.store.database import Transaction
from rubylab_tui.core.store.result_reader import COUNTED_ATTEMPT, WITH_CASE, ResultReader, shown_status
from rubylab_tui.core.store.run_queries import run_row, status_of
from rubylab_tui.core.store.stored_cases import StoredCases
from rubylab_tui.core.store.tables import attempts, calls, documents, live_traces, trials

_ROWS = select(
    *trials.c["position", "case_id", "repeat"],
    documents.c.preview,
    *trials.c["status", "summary", "score", "seconds", "breaks_schema", "signs", "active_at", "reused_from"],
    # Version 0.2.0 stored an object's preview as the start of its JSON, which may hold only one long field. A case is
    # stored once, so later runs of it have that preview too. For such a case, the preview is made again from the body.
    sql_case((documents.c.preview.startswith('{"'), documents.c.body)),
).select_from(WITH_CASE)
# The database limits how many parameters one statement can have.
_MAX_POSITIONS = 5000
# True for a trial whose answer was stored to wait for a judge.
IS_ANSWERED = exists().where(
    attempts.c.run_id == trials.c.run_id, attempts.c.position == trials.c.position, attempts.c.to_judge
)


def changed_rows(
    transaction: Transaction, run_id: int, run: RunStatus, after: int, positions: range | None = None
) -> tuple[list[ResultRow], int]:
    """Returns the rows written since revision `after`, and the revision to pass next time.

    With an `after` of -1 it returns every row, in order.
    """
    in_run = trials.c.run_id == run_id
    statuses = {status.value: shown_status(status, run) for status in Status}
    query = _ROWS.where(in_run)
    query = query.where(trials.c.revision > after) if after >= 0 else query.order_by(trials.c.position)
    if positions is not None:
        query = query.where(trials.c.position.between(positions.start, positions.stop - 1))
    found = transaction.sql.execute(query).all()
    # The rows are unpacked by position, which is faster than by name when there are many thousands.
    rows = [
        ResultRow(
            at,
            case,
            repeat,
            shown if body is None else _preview_from(transaction, body, shown),
            statuses[status],
            summary or "",
            score,
            seconds,
            bool(breaks),
            tuple(map(AuditKind, signs.split())) if signs else (),
            active_at,
            origin,
        )
        for at, case, repeat, shown, status, summary, score, seconds, breaks, signs, active_at, origin, body in found
    ]
    return rows, transaction.sql.execute(select(func.max(trials.c.revision)).where(in_run)).scalar_one()


def _preview_from(transaction: Transaction, body: str, stored_preview: str) -> str:
    """Makes the preview of a stored case. A list can do without a missing blob, so that gives the stored preview."""
    try:
        line = transaction.unpack(body)
    except RubyLabError:
        return stored_preview
    return preview(summarise(line["input"], line.get("attachments", ())))


def scores(transaction: Transaction, run_id: int) -> list[TrialScore]:
    """Returns the figures of a run's trials, in order."""
    run_status = status_of(transaction, run_row(transaction, run_id))
    statuses = {status.value: shown_status(status, run_status) for status in Status}
    query = select(*trials.c["position", "case_id", "case_hash", "status", "score", "seconds", "signs"])
    rows = transaction.sql.execute(query.where(trials.c.run_id == run_id).order_by(trials.c.position))
    # The same ids and hashes are in every repeat of a case and in every run of a suite, so one copy of each is kept.
    return [
        TrialScore(position, sys.intern(case_id), sys.intern(case_hash), statuses[status], score, seconds, bool(signs))
        for part in rows.partitions(_MAX_POSITIONS)
        for position, case_id, case_hash, status, score, seconds, signs in part
    ]


def positions_with(transaction: Transaction, run_id: int, fields: Collection[str]) -> list[int]:
    """Returns the trials whose stored JSON has a key with one of these names, or is not stored as plain text."""

    def may_have(column: ColumnElement[str], keys: Collection[str]) -> ColumnElement[bool]:
        return or_(func.substr(column, 1, 1) != "{", *(func.instr(column, f'"{key}": ') > 0 for key in keys))

    query = select(trials.c.position).outerjoin(attempts, COUNTED_ATTEMPT).where(trials.c.run_id == run_id)
    wanted = may_have(attempts.c.outcome, fields)
    if "answer_key" in fields:
        query = query.join(documents, documents.c.hash == trials.c.case_hash)
        wanted |= may_have(documents.c.body, ["answer_key"])
    return list(transaction.sql.execute(query.where(wanted).order_by(trials.c.position)).scalars().all())


def trial_rows(transaction: Transaction, run_id: int) -> Sequence[Row[Any]]:
    """Returns the rows of a run's trials, in order."""
    return transaction.sql.execute(select(trials).filter_by(run_id=run_id).order_by(trials.c.position)).all()


def stored_case(transaction: Transaction, case_hash: str) -> Case:
    body = transaction.sql.execute(select(documents.c.body).where(documents.c.hash == case_hash)).scalar_one()
    return Case.from_json(transaction.unpack(body))


def places_of(transaction: Transaction, run_id: int, positions: Sequence[int]) -> list[TrialPlace]:
    """Returns where each of these trials is stored.

    The positions that follow a run's own trials stand for the trials of its whole-suite record.
    """
    whole = run_row(transaction, run_id).whole
    if whole is None:
        return [TrialPlace(run_id, position) for position in positions]
    own: int = transaction.sql.execute(select(func.count()).where(trials.c.run_id == run_id)).scalar_one()
    return [TrialPlace(run_id, each) if each < own else TrialPlace(whole, each - own) for each in positions]


def get_result(transaction: Transaction, run_id: int, position: int) -> Result:
    """Returns one result with its trace. See `places_of` for the position."""
    (place,) = places_of(transaction, run_id, [position])
    (result,) = get_results(transaction, *place)
    return result if place.run_id == run_id else as_part_of(run_id, result, position)


def as_part_of(run_id: int, result: Result, position: int) -> Result:
    """Returns a trial of a whole-suite record as the run that owns the record shows it."""
    return result.changed(position=position, reused_from=None if result.reused_from == run_id else result.reused_from)


def positions_of(transaction: Transaction, run_id: int, case_id: str) -> list[int]:
    """Returns the positions of a case's trials, one for each repeat."""
    query = select(trials.c.position).where(trials.c.run_id == run_id, trials.c.case_id == case_id)
    return sorted(transaction.sql.execute(query).scalars())


def get_results(transaction: Transaction, run_id: int, position: int | Sequence[int] | None) -> list[Result]:
    """Returns whole results, in the suite's order.

    `position` is one position, several, or None for all. The trace is loaded only when it is one position.
    """
    if isinstance(position, Sequence) and len(position) > _MAX_POSITIONS:
        parts = (position[start : start + _MAX_POSITIONS] for start in range(0, len(position), _MAX_POSITIONS))
        return [result for part in parts for result in get_results(transaction, run_id, part)]
    reader = ResultReader(transaction, run_id, [position] if isinstance(position, int) else position)
    cases = StoredCases(transaction.blobs)
    spill = Spill()
    results = []
    for row in reader.rows():
        outcome = transaction.text_of(row.outcome) if reader.has_outcome(row) else "null"
        case = cases.read(row.case_hash, row.body)
        result = reader.result(row, case, json.loads(outcome))
        if result.case is not case:
            # Shifting the dates has loaded the case.
            result = replace(result, case=kept_small(result.case, case.spilled_size, spill))
        results.append(kept_small(result, len(outcome), spill))
    if isinstance(position, int):
        return [replace(result, trace=_trace(transaction, run_id, position)) for result in results]
    return results


def _trace(transaction: Transaction, run_id: int, position: int) -> tuple[Event, ...]:
    """Returns a trial's trace. For an attempt that has not ended, that is the part written so far."""
    query = select(trials.c.status, trials.c.attempt, attempts.c.trace).outerjoin(attempts, COUNTED_ATTEMPT)
    row = transaction.sql.execute(query.where(trials.c.run_id == run_id, trials.c.position == position)).one()
    stored = codecs.decode_trace(transaction.unpack(row.trace)) if row.trace else ()
    if Status(row.status).finished:
        return stored
    pieces = select(live_traces.c.trace).order_by(live_traces.c.first_event)
    pieces = pieces.filter_by(run_id=run_id, position=position, attempt=row.attempt)
    live = (event for piece in transaction.sql.execute(pieces).scalars() for event in transaction.unpack(piece))
    # While a judge works, a trial has both a live trace and a stored one. The longer is the more recent.
    return max(codecs.decode_trace(live), stored, key=len)


def unfinished_cases(transaction: Transaction, run_id: int) -> tuple[list[Case], bool]:
    """Returns the cases that have an unfinished trial, and whether any such trial still needs the agent."""
    waiting = select(trials.c.case_hash).where(trials.c.run_id == run_id, trials.c.status.in_(UNFINISHED))
    rows = transaction.sql.execute(select(documents.c.hash, documents.c.body).where(documents.c.hash.in_(waiting)))
    stored = StoredCases(transaction.blobs)
    cases = [stored.read(case_hash, body) for case_hash, body in rows]
    return cases, transaction.sql.execute(waiting.where(~IS_ANSWERED).limit(1)).first() is not None


def answer_to_judge(transaction: Transaction, run_id: int, position: int) -> tuple[Answer, tuple[Event, ...]]:
    """Returns the answer and the trace that a trial stored before it was judged."""
    stored = select(attempts).filter_by(run_id=run_id, position=position, to_judge=True)
    row = transaction.sql.execute(stored.limit(1)).one()
    outcome = transaction.unpack(row.outcome)
    return codecs.decode_answer(outcome, outcome.get("seconds")), codecs.decode_trace(transaction.unpack(row.trace))


def results_of_cases(transaction: Transaction, run_id: int, case_ids: Collection[str]) -> list[Result]:
    rows = transaction.sql.execute(select(trials.c.position, trials.c.case_id).where(trials.c.run_id == run_id)).all()
    return get_results(transaction, run_id, sorted(position for position, name in rows if name in case_ids))


def failed_or_flagged(transaction: Transaction, run_id: int) -> list[int]:
    """Returns the positions of the trials that failed, ended in an error, or were flagged by the audit."""
    needs_a_look = trials.c.status.in_([Status.FAILED, Status.ERROR]) | trials.c.signs.is_not(None)
    return sorted(
        transaction.sql.execute(select(trials.c.position).where(trials.c.run_id == run_id, needs_a_look)).scalars()
    )


def breaking_the_schema(transaction: Transaction, run_id: int) -> list[int]:
    """Returns the positions of the trials whose output breaks the agent's schema."""
    query = select(trials.c.position).where(trials.c.run_id == run_id, trials.c.breaks_schema)
    return sorted(transaction.sql.execute(query).scalars())


def answering_models(transaction: Transaction, run_id: int) -> set[str]:
    """Returns the names of the models that the provider said had answered the agent's calls."""
    named = (calls.c.run_id == run_id, calls.c.role == Role.AGENT, calls.c.answered_by.is_not(None))
    return set(transaction.sql.execute(select(calls.c.answered_by).where(*named).distinct()).scalars())


def models_seen(transaction: Transaction, run_id: int) -> dict[str, set[str]]:
    """Returns the models that are known to have answered a run's agent, by stage. The stage "" is the agent itself.

    The ledger has a row under the agent's `model` even if its code reported no call, so only tokens or a cost count.
    """
    payers = {run_id, run_row(transaction, run_id).answers_of}
    for payer in filter(None, list(payers)):
        origins = select(trials.c.reused_from).where(trials.c.run_id == payer).distinct()
        payers.update(transaction.sql.execute(origins).scalars())
    # An embedding has no output tokens, and makes no answer.
    has_answered = (calls.c.output_tokens > 0) | (calls.c.output_tokens.is_(None) & (calls.c.cost_usd > 0))
    query = select(calls.c.stage, calls.c.model, calls.c.answered_by).distinct()
    query = query.where(calls.c.run_id.in_(payers - {None}), calls.c.role == Role.AGENT, has_answered)
    seen: dict[str, set[str]] = {}
    for stage, model, answered_by in transaction.sql.execute(query):
        seen.setdefault(stage, set()).add(model or f":{answered_by or ''}")
    return seen
