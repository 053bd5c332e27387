"""Writes a live run's results, traces and calls to the store.

A commit waits for the disk, which takes longer than the rest of a fast trial. So changes are gathered in memory for a
moment, and committed together.
"""

import asyncio
import contextlib
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from sqlalchemy import bindparam, delete, func, select, update

from rubylab_tui.core.domain.attempt import Answer, Event
from rubylab_tui.core.domain.batches import in_batches
from rubylab_tui.core.domain.provider import Call
from rubylab_tui.core.domain.result import Status, Verdict
from rubylab_tui.core.domain.run import RunStatus
from rubylab_tui.core.domain.values import Json, encodable
from rubylab_tui.core.files.spill import Spill, Spilled, loaded, spilled_size
from rubylab_tui.core.store import codecs, sqlite
from rubylab_tui.core.store.database import Store, Transaction
from rubylab_tui.core.store.early_stopping import drop_again_after_regrade
from rubylab_tui.core.store.result_columns import result_columns
from rubylab_tui.core.store.reusing import complete_wholes
from rubylab_tui.core.store.sent_calls import SentCalls
from rubylab_tui.core.store.tables import attempts, calls, live_traces, runs, trials
from rubylab_tui.core.store.trace_compression import OutcomePacker, TracePacker

Row = dict[str, Json]
# A trace of this many bytes waits as UTF-8, and perhaps in a file. `TracePacker` compresses every such trace.
_LONG_TRACE = 20_000
_GATHER_SECONDS = 0.06
# One UPDATE statement serves every change of a trial, so each change must set all these columns, even to null.
_NO_RESULT = dict.fromkeys(
    (
        "reason",
        "summary",
        "score",
        "seconds",
        "breaks_schema",
        "active_at",
        "key_items",
        "found",
        "findings",
        "signs",
        "leaked",
    )
)
_TOKEN_COLUMNS = ("input_tokens", "output_tokens", "cached_tokens", "cache_write_tokens", "reasoning_tokens")

# These are plain SQL, because SQLAlchemy's processing of each row would be a tenth of a trial's overhead.
_SET_TRIAL = ", ".join(f"{name} = :{name}" for name in (*_NO_RESULT, "attempt", "status", "revision"))
_UPDATE_TRIAL = f"UPDATE trials SET {_SET_TRIAL} WHERE run_id = :run_id AND position = :at"
# An attempt that waits for its judge is stored twice: with its answer, and again with its verdict.
_INSERT_ATTEMPT = sqlite.insert_text(attempts, replace=True)
_INSERT_LIVE = sqlite.insert_text(live_traces).replace(":trace", "CAST(:trace AS TEXT)")
_INSERT_CALL = sqlite.insert_text(calls, without=("id", "agent"))


@dataclass(slots=True)
class _Batch:
    """The changes that go into one commit."""

    stored: asyncio.Event = field(default_factory=asyncio.Event)
    trials: dict[int, Row] = field(default_factory=dict)
    attempts: list[Row] = field(default_factory=list)
    calls: list[Row] = field(default_factory=list)
    live: list[Row] = field(default_factory=list)
    no_longer_live: list[Row] = field(default_factory=list)
    run: Row = field(default_factory=dict)
    spill: Spill = field(default_factory=Spill)
    """Holds the long traces, since every worker may have one waiting."""


class Writer:
    """The only writer of one run's rows.

    Its synchronous methods add to the current batch and return at once. The task `keep_writing` commits the batches.
    """

    def __init__(self, store: Store, run_id: int, sent_calls: SentCalls) -> None:
        self.sent_calls = sent_calls
        self._store = store
        self._run_id = run_id
        self._traces = TracePacker(run_id, store.blobs)
        self._outcomes = OutcomePacker(run_id, store.blobs)
        self._batch = _Batch()
        self._uncommitted: list[_Batch] = []
        self._has_changes = asyncio.Event()
        self._commit_now = asyncio.Event()
        self._committing = asyncio.Lock()
        # Each commit gives the trials that it changes a new revision, so that screens reload only those.
        self._revision: int | None = None
        self._watched: set[int] = set()
        """The positions of the trials that have a live trace."""

    def running(self, position: int, attempt: int, active_at: float | None) -> None:
        """Marks a trial as running. `active_at` is when it last showed activity, or None while it waits."""
        self._set_trial(position, attempt, Status.RUNNING, active_at=active_at)

    def requeued(self, position: int, attempt: int) -> None:
        """Puts a trial back in the queue."""
        self._set_trial(position, attempt, Status.QUEUED)

    def spent(self, position: int, attempt: int, call: Call) -> None:
        """Adds a paid call to the ledger."""
        self.sent_calls.add(call)
        self._batch.calls.append(call_row(call, run_id=self._run_id, position=position, attempt=attempt))
        self._has_changes.set()

    def live(self, position: int, attempt: int, first_event: int, events: list[Event]) -> None:
        """Adds events to the live trace of an attempt that is still running."""
        self._watched.add(position)
        row = {"run_id": self._run_id, "position": position, "attempt": attempt, "first_event": first_event}
        self._batch.live.append(row | {"trace": self._encoded(events)})
        self._has_changes.set()

    def answered(self, position: int, attempt: int, answer: Answer, trace: list[Event]) -> None:
        """Stores an answer before it is judged, so that a resumed run does not pay for it again."""
        self.attempt_ended(position, attempt, answer, Verdict(status=Status.RUNNING), trace)

    def attempt_ended(self, position: int, attempt: int, answer: Answer, verdict: Verdict, trace: list[Event]) -> None:
        """Stores an attempt's outcome and its whole trace."""
        # An earlier attempt may have left a live trace too, even in another process.
        if verdict.status.finished and (attempt > 1 or position in self._watched):
            self._watched.discard(position)
            self._batch.no_longer_live.append({"at": position, "number": attempt})
        self._batch.attempts.append(
            {
                "run_id": self._run_id,
                "position": position,
                "number": attempt,
                "outcome": self._store.blobs.pack(codecs.encode_outcome(answer, verdict)),
                "trace": self._encoded(trace),
                "to_judge": not verdict.status.finished,
            }
        )
        self._has_changes.set()

    def _encoded(self, trace: list[Event]) -> str | bytes | Spilled[bytes]:
        content = codecs.encode_trace_as_utf8(trace)
        return content.decode() if len(content) < _LONG_TRACE else self._batch.spill.keep(content, len(content))

    def result(self, position: int, attempt: int, answer: Answer, verdict: Verdict) -> asyncio.Event:
        """Makes an ended attempt the trial's result. Returns an event that is set once the result is on disk."""
        self._set_trial(position, attempt, verdict.status, **result_columns(answer, verdict))
        return self._batch.stored

    def set_run(self, **values: Json) -> None:
        """Changes columns of the run's own row."""
        self._batch.run |= values
        self._has_changes.set()

    def _set_trial(self, position: int, attempt: int, status: Status, **values: Json) -> None:
        self._batch.trials[position] = _NO_RESULT | values | {"at": position, "attempt": attempt, "status": status}
        self._has_changes.set()

    async def wait_for(self, stored: asyncio.Event) -> None:
        """Waits for an event that `result` returned, and has its batch committed without further delay."""
        if not stored.is_set():
            self._commit_now.set()
            await stored.wait()

    async def keep_writing(self) -> None:
        """Commits each batch shortly after its first change, until it is cancelled or the store fails."""
        while True:
            await self._has_changes.wait()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_GATHER_SECONDS):
                    await self._commit_now.wait()
            await self.flush()

    async def flush(self) -> None:
        """Commits everything that has been gathered.

        A batch that fails stays first in line, so that nothing later is ever stored without it.
        """
        flushing = asyncio.create_task(self._flush())
        # Reading the exception stops asyncio from logging it if the caller was cancelled. The next flush raises it.
        flushing.add_done_callback(lambda task: task.cancelled() or task.exception())
        await asyncio.shield(flushing)

    async def _flush(self) -> None:
        async with self._committing:
            self._uncommitted.append(self._batch)
            self._batch = _Batch()
            self._has_changes.clear()
            self._commit_now.clear()
            while self._uncommitted:
                await self._store.write(self._commit, self._uncommitted[0])
                self._uncommitted.pop(0).stored.set()

    def _commit(self, transaction: Transaction, batch: _Batch) -> None:
        sql = transaction.sql
        if self._revision is None:
            latest = select(func.max(trials.c.revision)).where(trials.c.run_id == self._run_id)
            self._revision = sql.execute(latest).scalar_one()
        self._revision += 1
        if batch.trials:
            shared = {"revision": self._revision, "run_id": self._run_id}
            sql.exec_driver_sql(_UPDATE_TRIAL, [row | shared for row in batch.trials.values()])
        for rows in _with_traces_loaded(batch.attempts):
            sql.exec_driver_sql(_INSERT_ATTEMPT, self._outcomes.packed(sql, self._traces.packed(sql, rows)))
        for rows in _with_traces_loaded(batch.live):
            sql.exec_driver_sql(_INSERT_LIVE, rows)
        if batch.no_longer_live:
            ended = (live_traces.c.position == bindparam("at"), live_traces.c.attempt <= bindparam("number"))
            sql.execute(delete(live_traces).where(live_traces.c.run_id == self._run_id, *ended), batch.no_longer_live)
        if batch.calls:
            sql.exec_driver_sql(_INSERT_CALL, batch.calls)
        if batch.run:
            sql.execute(update(runs).where(runs.c.id == self._run_id).values(batch.run))
        if batch.run.get("status") is RunStatus.COMPLETED:
            complete_wholes(transaction, self._run_id)
            drop_again_after_regrade(transaction, self._run_id)

    async def end_run(self, status: RunStatus, stop_reason: str | None, wall_seconds: float) -> None:
        """Stores how the run ended, with everything that is still waiting to be committed."""
        self.set_run(status=status, stop_reason=stop_reason and encodable(stop_reason), wall_seconds=wall_seconds)
        await self.flush()


def _with_traces_loaded(rows: list[Row]) -> Iterator[list[Row]]:
    """Yields the rows in parts whose traces fit in memory together."""
    for part in in_batches(rows, len(rows), lambda row: spilled_size(row["trace"])):
        yield [row | {"trace": loaded(row["trace"])} for row in part]


def call_row(call: Call, **owner: Json) -> Row:
    """Returns a call's row of the ledger. `owner` has the columns that say whose call it was."""
    return (
        owner
        | {name: getattr(call.usage, name, None) for name in _TOKEN_COLUMNS}
        | {
            "role": call.role,
            "stage": call.stage,
            "model": call.model and encodable(call.model),
            "answered_by": call.answered_by and encodable(call.answered_by),
            "cost_usd": call.cost_usd,
            "abandoned": call.abandoned,
            "at": time.time(),
        }
    )
