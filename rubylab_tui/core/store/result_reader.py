"""Builds whole results from their rows in the store."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from pydantic_core import from_json
from sqlalchemy import ColumnElement, and_, func, select, true

from rubylab_tui.core.domain.attempt import Answer
from rubylab_tui.core.domain.batches import BATCH_SIZE
from rubylab_tui.core.domain.provider import Role
from rubylab_tui.core.domain.result import Result, Status, Verdict
from rubylab_tui.core.domain.run import RunStatus
from rubylab_tui.core.domain.suite import Case
from rubylab_tui.core.domain.values import Json
from rubylab_tui.core.store import codecs
from rubylab_tui.core.store.database import Transaction
from rubylab_tui.core.store.run_queries import run_row, status_of
from rubylab_tui.core.store.run_totals import SPEND, spend_from
from rubylab_tui.core.store.tables import attempts, calls, documents, trials

WITH_CASE = trials.join(documents, documents.c.hash == trials.c.case_hash)
# Joins a trial to its latest attempt, which is the one that gives its result.
COUNTED_ATTEMPT = and_(
    attempts.c.run_id == trials.c.run_id,
    attempts.c.position == trials.c.position,
    attempts.c.number == trials.c.attempt,
)
_ROWS = select(
    *trials.c["position", "case_hash"],
    documents.c.body,
    attempts.c.outcome,
    *trials.c["repeat", "status", "reason", "score", "seconds", "reused_from", "active_at"],
).select_from(WITH_CASE.outerjoin(attempts, COUNTED_ATTEMPT))
_AGENTS_CALLS = select(func.max(calls.c.answered_by), *SPEND).where(calls.c.role == Role.AGENT)
_OF_ORIGIN = and_(calls.c.run_id == trials.c.reused_from, calls.c.position == trials.c.reused_position)
# The model and the cost of a trial that made no call.
_NO_CALLS = (None, 0.0)


def shown_status(stored: str, run: RunStatus) -> Status:
    """Returns the status to show for a trial.

    In a stopped run, a trial with no result is shown as cancelled if the run was cancelled or dropped, and otherwise
    as queued. That way, stopping a run does not have to rewrite its trials.
    """
    status = Status(stored)
    if status.finished or run is RunStatus.RUNNING:
        return status
    return Status.CANCELLED if run in (RunStatus.CANCELLED, RunStatus.DROPPED) else Status.QUEUED


def _is_among(column: ColumnElement[int], positions: Sequence[int] | None) -> ColumnElement[bool]:
    if positions is None:
        return true()
    if isinstance(positions, range) and positions.step == 1:
        return column.between(positions.start, positions.stop - 1)
    return column.in_(positions)


class ResultReader:
    """Reads a run's trials at some positions, or all of them for None. The caller decodes the JSON in their rows."""

    def __init__(
        self, transaction: Transaction, run_id: int, positions: Sequence[int] | None, *, with_calls: bool = True
    ) -> None:
        run = run_row(transaction, run_id)
        run_status = status_of(transaction, run)
        self._sql = transaction.sql
        self._chosen = and_(trials.c.run_id == run_id, _is_among(trials.c.position, positions))
        self._statuses = {status.value: shown_status(status, run_status) for status in Status}
        self._finished = {status.value for status in Status if status.finished}
        self._environment = codecs.decode_environment(run.environment)
        self._is_imported = bool(run.imported_from)
        own = _AGENTS_CALLS.where(calls.c.run_id == run_id, _is_among(calls.c.position, positions))
        self._calls = self._by_position(own, calls.c.position) if with_calls else {}
        origins = _AGENTS_CALLS.select_from(trials.join(calls, _OF_ORIGIN)).where(self._chosen)
        self._calls_of_origins = self._by_position(origins, trials.c.position) if run.reused and with_calls else {}

    def _by_position(self, query: Any, position: ColumnElement[int]) -> dict[int, tuple[str | None, float | None]]:
        """Returns the model that answered each trial, and what the trial's calls cost."""
        costs: dict[tuple[Any, ...], float | None] = {}
        found = {}
        for row in self._sql.execute(query.add_columns(position).group_by(position)).all():
            # Many trials cost the same.
            sums = row[1:-1]
            if sums not in costs:
                costs[sums] = spend_from(sums).cost_usd
            found[row[-1]] = row[0], costs[sums]
        return found

    def rows(self) -> Any:
        """Returns the rows in order. Each starts with the position, the case's hash, its body and the outcome."""
        return self._sql.execute(_ROWS.where(self._chosen).order_by(trials.c.position))

    def has_outcome(self, row: Sequence[Any]) -> bool:
        """Says whether the row's outcome is a result. That of an unfinished trial is not."""
        return row[5] in self._finished

    def result(self, row: Sequence[Any], case: Case, outcome: Json) -> Result:
        # A row is unpacked by position, which is many times faster than by name.
        position, _, _, _, repeat, stored_status, reason, score, seconds, reused_from, active_at = row
        status = self._statuses[stored_status]
        answered_by, cost_usd = self._calls.get(position, _NO_CALLS)
        answer = codecs.decode_answer(outcome, seconds) if outcome else Answer()
        if outcome and position in self._calls_of_origins:
            # A reused trial costs nothing in this run, but a `max_credits` check is about what its answer cost.
            answered_by, paid = self._calls_of_origins[position]
            answer = replace(answer, cost_usd=paid)
        return Result(
            position=position,
            case=case.with_shifted_dates(self._environment),
            repeat=repeat,
            verdict=codecs.decode_verdict(outcome, status, reason, score) if outcome else Verdict(status=status),
            answer=answer,
            reused_from=reused_from,
            # An imported output was paid for elsewhere, so its cost is unknown, and not zero.
            cost_usd=cost_usd if outcome and not self._is_imported else None,
            answered_by=answered_by,
            active_at=active_at,
        )


class Page(NamedTuple):
    """As many results as are worth holding at once."""

    results: list[Result]
    stored_cases: list[Json]
    """The JSON that their cases were built from. It has the same texts, and is quicker to look through."""
    stored_outcomes: list[Json]
    """The JSON of all their other parts."""
    size: int
    """The length of that JSON, in characters."""


def read_page(transaction: Transaction, run_id: int, positions: Sequence[int], *, brief: bool = False) -> Page:
    """Returns the results at the first of these positions, in their order, and stops once they are large.

    For `brief`, see `StoredResults.briefly`.
    """
    reader = ResultReader(transaction, run_id, positions, with_calls=not brief)
    rows = {row[0]: row for row in reader.rows().all()}
    results, stored_cases, stored_outcomes, size = [], [], [], 0
    cases: dict[str, Case] = {}
    for position in positions:
        row = rows[position]
        case_hash, body, packed = row[1:4]
        if case_hash not in cases:
            body = transaction.blobs.unpack(body)
            stored_cases.append(line := _parsed(body))
            if brief:
                line["input"] = None
            cases[case_hash] = Case.from_json(line)
            size += len(body)
        outcome = None
        if reader.has_outcome(row):
            packed = transaction.text_of(packed)
            stored_outcomes.append(outcome := _parsed(packed))
            size += len(packed)
            if brief:
                outcome["raw"] = None
                if "output" in outcome:
                    outcome["output"] = None
        results.append(reader.result(row, cases[case_hash], outcome))
        if size > 2 * BATCH_SIZE:
            break
    stored_outcomes += {result.answered_by for result in results} | {result.verdict.reason for result in results}
    return Page(results, stored_cases, stored_outcomes, size)


def _parsed(text: str) -> Json:
    """Does what `json.loads` does, in half the time."""
    try:
        # Keys recur and most values do not, so only the keys are worth looking up among earlier texts.
        return from_json(text, cache_strings="keys")
    except ValueError:
        # The standard parser also takes lone surrogates and very deep nesting.
        return json.loads(text)
