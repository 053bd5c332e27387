"""Stores a run whose outputs already exist: a regrade, or the imported outputs of another bot.

All of its outputs are stored in the transaction that creates it, so resuming it can never call the agent.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import bindparam, insert, literal, select, update

from rubylab_tui.core.domain.batches import in_batches
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.result import Result
from rubylab_tui.core.domain.run import RunStatus
from rubylab_tui.core.store import changes, codecs
from rubylab_tui.core.store.database import Transaction
from rubylab_tui.core.store.early_stopping import drop_again_after_regrade
from rubylab_tui.core.store.pruning import mark_if_copied_pruned
from rubylab_tui.core.store.result_columns import regraded_columns
from rubylab_tui.core.store.result_queries import places_of
from rubylab_tui.core.store.run_queries import run_row
from rubylab_tui.core.store.tables import attempts, trials
from rubylab_tui.core.store.trace_compression import OutcomePacker

_ROWS_AT_A_TIME = 1000


@immutable
class Regrade:
    """A run to be stored with its outputs."""

    of_run: int | None
    """The run that the outputs come from, or None for imported outputs."""
    frozen: changes.FrozenPlan
    results: list[Result]
    """The results in the new run's order, each with its position in the old run. Unfinished ones need a judge."""


def create_regrades(transaction: Transaction, regrades: Sequence[Regrade], joining: int | None) -> list[changes.Claim]:
    """Stores the runs, and returns their claims, each with the trials that still wait for a judge.

    `joining` is the number of an experiment to add them to. If no trial needs a judge, the runs are completed at once
    and their locks are released.
    """
    budget = regrades[0].frozen.plan.options.budget
    new_runs = changes.create_runs(transaction, [regrade.frozen for regrade in regrades], budget, calls_agent=False)
    needs_judge = any(not result.status.finished for regrade in regrades for result in regrade.results)
    claims = []
    for claim, regrade in zip(new_runs, regrades, strict=True):
        _store_results(transaction, claim.run_id, regrade)
        to_judge = [
            replace(trial, attempts=1, is_answered=True)
            for trial, result in zip(claim.trials, regrade.results, strict=True)
            if not result.status.finished
        ]
        claims.append(replace(claim, trials=to_judge))
        if len(regrades) > 1 and regrade.of_run and run_row(transaction, regrade.of_run).hidden:
            changes.update_run(transaction, claim.run_id, hidden=True)
        if joining:
            changes.update_run(transaction, claim.run_id, experiment=joining)
        if not needs_judge:
            wall_seconds = run_row(transaction, regrade.of_run).wall_seconds if regrade.of_run else 0
            changes.update_run(transaction, claim.run_id, status=RunStatus.COMPLETED, wall_seconds=wall_seconds)
            claim.lock.release()
    drop_again_after_regrade(transaction, claims[0].run_id)
    return claims


def _store_results(transaction: Transaction, run_id: int, regrade: Regrade) -> None:
    """Writes each trial's result and its one attempt. A regrade's attempt gets a copy of the old run's trace."""
    sql = transaction.sql
    # INSERT ... SELECT copies the traces inside the database. Its columns follow the order of `attempts`.
    first_columns: Any = (literal(run_id), bindparam("new"), literal(1), bindparam("outcome"))
    attempt_rows: Any = select(*first_columns, literal("[]"), bindparam("waits"))
    if regrade.of_run:
        old = run_row(transaction, regrade.of_run)
        attempt_rows = select(*first_columns, attempts.c.trace, bindparam("waits")).where(
            attempts.c.run_id == bindparam("old_run"),
            attempts.c.position == bindparam("old"),
            trials.c.run_id == attempts.c.run_id,
            trials.c.position == attempts.c.position,
            trials.c.attempt == attempts.c.number,
        )
        # A regrade of a regrade points to the first run, which paid for the outputs.
        changes.update_run(
            transaction,
            run_id,
            answers_of=old.answers_of or old.id,
            code=old.code,
            prompt_version=old.prompt_version,
            pruned_at=old.pruned_at,
        )
    packer = OutcomePacker(run_id, transaction.blobs)
    places = places_of(transaction, regrade.of_run or run_id, [result.position for result in regrade.results])
    for batch in in_batches(enumerate(regrade.results), _ROWS_AT_A_TIME, lambda each: each[1].spilled_size):
        rows = [
            regraded_columns(result) | {"at": position, "reused_from": result.reused_from} for position, result in batch
        ]
        sql.execute(update(trials).where(trials.c.run_id == run_id, trials.c.position == bindparam("at")), rows)
        outcomes = [
            {
                "new": position,
                "old": places[position].position,
                "old_run": places[position].run_id,
                "outcome": transaction.blobs.pack(codecs.encode_outcome(result.answer, result.verdict)),
                "waits": not result.status.finished,
            }
            for position, result in batch
        ]
        sql.execute(insert(attempts).from_select(list(attempts.c), attempt_rows), packer.packed(sql, outcomes))
    if regrade.of_run:
        # The whole-suite record of a retry may have pruned traces, although the retry has none.
        mark_if_copied_pruned(transaction, run_id, {place.run_id for place in places})
