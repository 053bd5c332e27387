"""Chooses the runs whose traces can go, removes those traces a batch at a time, and restores them from a pack."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Row, and_, bindparam, delete, exists, func, select, update

from rubylab_tui.core.domain.pruning import PRUNED_TRACE
from rubylab_tui.core.domain.run import RunStatus
from rubylab_tui.core.store import codecs, sqlite
from rubylab_tui.core.store.database import Transaction
from rubylab_tui.core.store.run_queries import run_row
from rubylab_tui.core.store.sqlite import RunLock
from rubylab_tui.core.store.tables import attempts, calls, live_traces, prompt_searches, runs, trials
from rubylab_tui.core.store.trace_compression import TracePacker

PRUNED = codecs.encode_trace(PRUNED_TRACE)
# An imported output never had a trace.
HAS_TRACE = attempts.c.trace.not_in([PRUNED, codecs.encode_trace(())])
# A later judge's steps may follow the mark.
_MARK = PRUNED.removesuffix("]")
_IS_MARKED = attempts.c.trace.startswith(_MARK, autoescape=True)
_REPLACE_ATTEMPT = sqlite.insert_text(attempts, replace=True)
# These keep a batch's hold on the write lock short, and the log small on a disk that is nearly full.
_BATCH_ROWS = 1000
_BATCH_BYTES = 4 * 2**20
_COLUMNS = runs.c[
    "id", "status", "created_at", "experiment", "dropped", "search", "whole", "recheck_of", "findings_from"
]
_AWAITS_GATE = and_(runs.c.gate.is_not(None), runs.c.gate_result.is_(None), runs.c.uid.is_(None))


class Choice(NamedTuple):
    """The runs that are old enough to be pruned, including the unlisted ones."""

    to_prune: list[int]
    kept: dict[int, str]
    """The runs that something still needs, each with the reason."""


class Traces(NamedTuple):
    """How many traces a run has, and how many bytes they have."""

    number: int
    size: int


class Removed(NamedTuple):
    """How many traces a batch removed, and the position at which the run's next batch starts, if there is one."""

    number: int
    next_start: int | None


def choose_runs(transaction: Transaction, cutoff: float) -> Choice:
    """Sorts the runs that were last active before `cutoff` into those that can be pruned and those that cannot."""
    query = select(*_COLUMNS, _AWAITS_GATE.label("awaits_gate")).order_by(runs.c.id)
    rows: Sequence[Any] = transaction.sql.execute(query).all()
    # The first reason for a run is the one that is shown.
    reasons = dict(reversed(list(_reasons_to_keep(transaction, rows))))
    # A run that was resumed is as old as its last call. Its whole-suite record has copies of its traces.
    recent = {row.id for row in rows if row.created_at >= cutoff or _last_call_at(transaction, row.id) >= cutoff}
    recent |= {row.whole for row in rows if row.id in recent}
    old = [row.id for row in rows if row.id not in recent]
    return Choice(
        to_prune=[run_id for run_id in old if run_id not in reasons],
        kept={run_id: reasons[run_id] for run_id in old if run_id in reasons},
    )


def _last_call_at(transaction: Transaction, run_id: int) -> float:
    last = select(func.max(calls.c.id)).where(calls.c.run_id == run_id).scalar_subquery()
    return transaction.sql.execute(select(calls.c.at).where(calls.c.id == last)).scalar() or 0.0


def _reasons_to_keep(transaction: Transaction, rows: Sequence[Row[Any]]) -> Iterator[tuple[int, str]]:
    """Yields each run whose traces are still needed, with the reason. A run may come several times."""
    unfinished = _unfinished(transaction, rows)
    for row in unfinished:
        yield row.id, "unfinished"
    for row in unfinished:
        # When a variant is resumed, the leak watch reads the tool calls of its whole experiment.
        variants = [each.id for each in rows if row.experiment and each.experiment == row.experiment]
        if variants and (not row.dropped or _may_have_called_a_tool(transaction, variants)):
            yield from ((run_id, f"in e{row.experiment}, which has an unfinished variant") for run_id in variants)
        if row.whole:
            yield row.whole, "unfinished"
    for row in rows:
        if row.findings_from and (row.status != RunStatus.COMPLETED or row.awaits_gate):
            yield row.findings_from, "holding the findings of an unfinished run"


def _unfinished(transaction: Transaction, rows: Sequence[Row[Any]]) -> list[Row[Any]]:
    """Returns the runs that are live, or that can be resumed."""
    open_searches = set(
        transaction.sql.scalars(select(prompt_searches.c.id).where(prompt_searches.c.status != RunStatus.COMPLETED))
    )
    records = {row.whole for row in rows}

    def can_go_on(row: Row[Any]) -> bool:
        if row.search:
            return row.search in open_searches
        # Any other unlisted run tried a draft of a prompt, and nothing resumes it.
        return row.status != RunStatus.COMPLETED and bool(row.id > 0 or row.recheck_of or row.id in records)

    return [row for row in rows if can_go_on(row) or RunLock(transaction.folder, row.id).is_held()]


def _may_have_called_a_tool(transaction: Transaction, run_ids: Sequence[int]) -> bool:
    # An outcome that is not inline JSON is in a blob, which is not worth reading for this.
    has_calls = attempts.c.outcome.contains('"tool_calls"') | ~attempts.c.outcome.startswith("{")
    return bool(transaction.sql.scalar(select(exists().where(attempts.c.run_id.in_(run_ids), has_calls))))


def traces_of(transaction: Transaction, run_id: int) -> Traces:
    """Measures the traces that a run still has."""
    size = sqlite.total(sqlite.byte_length(attempts.c.trace) - len(PRUNED))
    number, stored = transaction.sql.execute(
        select(func.count(), size).where(attempts.c.run_id == run_id, HAS_TRACE)
    ).one()
    live = select(sqlite.total(sqlite.byte_length(live_traces.c.trace))).where(live_traces.c.run_id == run_id)
    return Traces(number, max(0, int(stored + transaction.sql.execute(live).scalar_one())))


def in_groups(traces: Mapping[int, Traces]) -> Iterator[list[int]]:
    """Groups small runs, so that each need not wait for the disk in a transaction of its own."""
    group: list[int] = []
    number = size = 0
    for run_id, each in traces.items():
        number += each.number
        size += each.size
        if group and (number > _BATCH_ROWS or size > _BATCH_BYTES):
            yield group
            group = []
            number, size = each
        group.append(run_id)
    if group:
        yield group


def remove_traces(transaction: Transaction, starts: Mapping[int, int], now: float) -> dict[int, Removed]:
    """Removes a batch of each run's traces, from the trial at the given position on, and marks the run as pruned."""
    return {run_id: _remove_batch(transaction, run_id, start, now) for run_id, start in starts.items()}


def _remove_batch(transaction: Transaction, run_id: int, start: int, now: float) -> Removed:
    sql = transaction.sql
    # A run that reads this one's findings may have started since the runs were chosen.
    if sql.scalar(select(exists().where(runs.c.findings_from == run_id, runs.c.status != RunStatus.COMPLETED))):
        return Removed(0, None)
    rest = select(
        *attempts.c["run_id", "position", "number", "outcome", "to_judge"], sqlite.byte_length(attempts.c.trace)
    )
    rest = rest.where(attempts.c.run_id == run_id, attempts.c.position >= start, HAS_TRACE)
    batch: list[dict[str, Any]] = []
    size = 0
    following = None
    with sql.execute(rest.order_by(attempts.c.position)) as found:
        for *values, trace_size in found:
            row = dict(zip(("run_id", "position", "number", "outcome", "to_judge"), values, strict=True))
            if len(batch) == _BATCH_ROWS or size >= _BATCH_BYTES:
                following = row["position"]
                break
            batch.append(row | {"trace": PRUNED})
            size += trace_size + len(row["outcome"])
    if batch:
        # An UPDATE would leave each shortened row on its own page. New rows are packed together, which empties pages.
        sql.exec_driver_sql(_REPLACE_ATTEMPT, batch)
        sql.execute(update(runs).where(runs.c.id == run_id, runs.c.pruned_at.is_(None)).values(pruned_at=now))
    sql.execute(delete(live_traces).where(live_traces.c.run_id == run_id))
    return Removed(len(batch), following)


def mark_if_copied_pruned(transaction: Transaction, run_id: int, sources: Collection[int]) -> None:
    """Marks a run as pruned if any trace that it has copied from these runs is, with the time of their pruning."""
    sql = transaction.sql
    at = sql.scalar(select(func.max(runs.c.pruned_at)).where(runs.c.id.in_(sources)))
    if at is not None and sql.scalar(select(exists().where(attempts.c.run_id == run_id, _IS_MARKED))):
        sql.execute(update(runs).where(runs.c.id == run_id, runs.c.pruned_at.is_(None)).values(pruned_at=at))


def restore_traces(transaction: Transaction, run_id: int, pages: Iterable[Mapping[tuple[int, int], str]]) -> bool:
    """Puts traces in the place of a run's pruned ones, and returns whether there were any to put back.

    Each page has traces by their trials' positions and their attempts' numbers.
    """
    sql = transaction.sql
    marked = select(*attempts.c["position", "number"]).filter_by(run_id=run_id, trace=PRUNED)
    missing = {(position, number) for position, number in sql.execute(marked)}
    packer = TracePacker(run_id, transaction.blobs)
    this_attempt = update(attempts).filter_by(run_id=run_id, position=bindparam("at"), number=bindparam("attempt"))
    has_restored = False
    for page in pages:
        found = [key for key in page if key in missing and not page[key].startswith(_MARK)]
        missing.difference_update(found)
        rows = [{"position": at, "at": at, "attempt": number, "trace": page[at, number]} for at, number in found]
        if rows:
            sql.execute(this_attempt, packer.packed(sql, rows))
            has_restored = True
    # An earlier pack of a run that was resumed lacks some of its trials, and a reused trace may have come pruned.
    still_marked = select(exists().where(attempts.c.run_id == run_id, _IS_MARKED))
    if has_restored and not sql.scalar(still_marked):
        sql.execute(update(runs).where(runs.c.id == run_id).values(pruned_at=None))
    return has_restored


def pruned_positions(transaction: Transaction, run_id: int) -> set[int]:
    """Returns the positions of the trials whose trace was pruned, in this run or in the one that they are copied from.

    The trials of the run's whole-suite record follow its own, as in `result_queries.places_of`.
    """
    sql = transaction.sql
    run = run_row(transaction, run_id)
    total: int = sql.execute(select(func.count()).where(trials.c.run_id == run_id)).scalar_one()
    # A run that reuses answers is marked as pruned even if only some of its traces are.
    reuses = select(exists().where(trials.c.run_id == run_id, trials.c.reused_from.is_not(None)))
    if run.pruned_at is not None and not sql.scalar(reuses):
        positions = set(range(total))
    elif run.pruned_at is not None or run.reused or run.answers_of or run.uid or run_id < 0:
        positions = set(sql.scalars(select(attempts.c.position).where(attempts.c.run_id == run_id, _IS_MARKED)))
    else:
        positions = set()
    if run.whole is not None:
        positions.update(total + position for position in pruned_positions(transaction, run.whole))
    return positions
