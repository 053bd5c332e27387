"""Stores a regraded run whole, in one transaction: a half-stored one could be resumed, and would call the agent."""

from collections.abc import Sequence
from dataclasses import dataclass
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
    """`results` are in the new run's order, and each keeps its position in the old one."""

    of_run: int
    frozen: changes.FrozenPlan
    results: list[Result]


def create_regrades(transaction: Transaction, regrades: Sequence[Regrade]) -> list[int]:
    claims = changes.create_runs(transaction, [regrade.frozen for regrade in regrades], None)
    for claim, regrade in zip(claims, regrades, strict=True):
        _fill(transaction, claim.run_id, regrade)
        claim.lock.release()
    return [claim.run_id for claim in claims]


def _fill(transaction: Transaction, run_id: int, regrade: Regrade) -> None:
    sql, old = transaction.sql, run_row(transaction, regrade.of_run)
    rows = [
        result_columns(result.answer, result.verdict) | {"at": position, "status": result.status, "attempt": 1}
        for position, result in enumerate(regrade.results)
    ]
    sql.execute(update(trials).where(trials.c.run_id == run_id, trials.c.position == bindparam("at")), rows)
    counted = (trials.c.run_id == attempts.c.run_id) & (trials.c.position == attempts.c.position)
    copied: Any = select(literal(run_id), bindparam("new"), literal(1), bindparam("graded"), attempts.c.trace).where(
        attempts.c.run_id == old.id,
        attempts.c.position == bindparam("old"),
        counted,
        trials.c.attempt == attempts.c.number,
    )
    outcomes = [
        {
            "new": position,
            "old": result.position,
            "graded": transaction.blobs.pack(codecs.encode_outcome(result.answer, result.verdict)),
        }
        for position, result in enumerate(regrade.results)
    ]
    sql.execute(insert(attempts).from_select(list(attempts.c), copied), outcomes)
    answers_of = old.answers_of or old.id
    changes.update_run(
        transaction,
        run_id,
        status=RunStatus.COMPLETED,
        answers_of=answers_of,
        code=old.code,
        wall_seconds=old.wall_seconds,
    )
