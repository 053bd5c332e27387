"""Stores a run of outputs that exist already. It is stored whole, so that resuming it can never call the agent."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import bindparam, insert, literal, select, update

from rubylab_tui.core.domain.result import Result
from rubylab_tui.core.domain.run import RunStatus
from rubylab_tui.core.store import changes, codecs
from rubylab_tui.core.store.database import Transaction
from rubylab_tui.core.store.run_queries import run_row
from rubylab_tui.core.store.tables import attempts, trials
from rubylab_tui.core.store.writer import result_columns


@dataclass(frozen=True, slots=True)
class Regrade:
    """`results` are in the new run's order, and each keeps its position in the old one, if there is one.

    Those that are not finished wait for the judge.
    """

    of_run: int | None
    frozen: changes.FrozenPlan
    results: list[Result]


def create_regrades(transaction: Transaction, regrades: Sequence[Regrade], joining: int | None) -> list[changes.Claim]:
    """`joining` is an experiment. A run that needs no judge is completed at once, and its lock is free."""
    claims = changes.create_runs(
        transaction, [each.frozen for each in regrades], regrades[0].frozen.plan.options.budget
    )
    is_judged = not all(result.status.finished for each in regrades for result in each.results)
    for index, (claim, regrade) in enumerate(zip(claims, regrades, strict=True)):
        _fill(transaction, claim.run_id, regrade)
        waiting = zip(claim.trials, regrade.results, strict=True)
        claims[index] = replace(
            claim,
            trials=[replace(trial, attempts=1, is_answered=True) for trial, r in waiting if not r.status.finished],
        )
        if joining:
            changes.update_run(transaction, claim.run_id, experiment=joining)
        if not is_judged:
            wall_seconds = run_row(transaction, regrade.of_run).wall_seconds if regrade.of_run else 0
            changes.update_run(transaction, claim.run_id, status=RunStatus.COMPLETED, wall_seconds=wall_seconds)
            claim.lock.release()
    return claims


def _fill(transaction: Transaction, run_id: int, regrade: Regrade) -> None:
    sql = transaction.sql
    rows = [
        result_columns(result.answer, result.verdict)
        | {
            "at": position,
            "status": result.status,
            "attempt": 1,
            "seconds": result.seconds if result.status.finished else None,
        }
        for position, result in enumerate(regrade.results)
    ]
    sql.execute(update(trials).where(trials.c.run_id == run_id, trials.c.position == bindparam("at")), rows)
    outcomes = [
        {
            "new": position,
            "old": result.position,
            "graded": transaction.blobs.pack(codecs.encode_outcome(result.answer, result.verdict)),
            "waits": not result.status.finished,
        }
        for position, result in enumerate(regrade.results)
    ]
    given: Any = (literal(run_id), bindparam("new"), literal(1), bindparam("graded"))
    copied: Any = select(*given, literal("[]"), bindparam("waits"))
    if regrade.of_run:
        old = run_row(transaction, regrade.of_run)
        copied = select(*given, attempts.c.trace, bindparam("waits")).where(
            attempts.c.run_id == old.id,
            attempts.c.position == bindparam("old"),
            trials.c.run_id == attempts.c.run_id,
            trials.c.position == attempts.c.position,
            trials.c.attempt == attempts.c.number,
        )
        changes.update_run(transaction, run_id, answers_of=old.answers_of or old.id, code=old.code)
    sql.execute(insert(attempts).from_select(list(attempts.c), copied), outcomes)
