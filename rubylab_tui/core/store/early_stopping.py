"""Reads the outcomes that early stopping decides on, and stores its decisions."""

from collections.abc import Mapping

from sqlalchemy import select, update

from rubylab_tui.core.analysis.verdicts.dropping import NEVER_RUN, Contest, TrialOutcome
from rubylab_tui.core.domain.attempt import Answer
from rubylab_tui.core.domain.early_stopping import Dropped, shuffled
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.jsonable import to_jsonable
from rubylab_tui.core.domain.result import Status, Verdict
from rubylab_tui.core.domain.run import RunStatus
from rubylab_tui.core.store.database import Transaction
from rubylab_tui.core.store.result_columns import result_columns
from rubylab_tui.core.store.result_queries import get_results
from rubylab_tui.core.store.run_queries import run_row
from rubylab_tui.core.store.tables import runs, trials


@immutable(kw_only=True)
class StoredContest:
    """An experiment that stops early, as the store has it. The lists are in the order of the variants' letters."""

    run_ids: list[int]
    repeat: int
    order: list[str]
    """The ids of the cases, shuffled."""
    dropped: list[int]
    """The indexes of the variants that have been dropped."""
    outcomes: list[dict[str, list[TrialOutcome]]]
    """Each variant's finished trials, by case id."""


def outcome_of(answer: Answer, verdict: Verdict) -> TrialOutcome:
    """Returns a new result's outcome, just as it will be read once the result is stored."""
    columns = result_columns(answer, verdict)
    found, findings = columns["found"] or 0, columns["findings"] or 0
    return TrialOutcome(verdict.status, verdict.score, columns["leaked"], _misses(answer), found, findings)


def _misses(answer: Answer) -> frozenset[str]:
    return frozenset(answer.visit.misses) if answer.visit else frozenset()


def contest_to_run(transaction: Transaction, run_id: int) -> StoredContest | None:
    """Reads a run's experiment, if it drops variants while they run. A regrade drops them only at its end."""
    run = run_row(transaction, run_id)
    return None if run.shuffle_seed is None or run.answers_of else _read_contest(transaction, run_id)


def _read_contest(transaction: Transaction, run_id: int) -> StoredContest:
    """Reads the experiment that a run with a shuffle seed is part of."""
    run = run_row(transaction, run_id)
    # Imported outputs that joined the experiment later have no seed, and take no part.
    query = select(runs).where(runs.c.experiment == run.experiment, runs.c.shuffle_seed.is_not(None))
    variants = transaction.sql.execute(query.order_by(runs.c.id)).all()
    run_ids = [variant.id for variant in variants]
    case_ids = select(trials.c.case_id).where(trials.c.run_id.in_(run_ids)).distinct()
    return StoredContest(
        run_ids=run_ids,
        repeat=run.repeat,
        order=shuffled(transaction.sql.execute(case_ids).scalars(), run.shuffle_seed),
        dropped=[index for index, variant in enumerate(variants) if variant.dropped],
        outcomes=[{} if variant.dropped else _outcomes(transaction, variant.id) for variant in variants],
    )


def _outcomes(transaction: Transaction, run_id: int) -> dict[str, list[TrialOutcome]]:
    finished = [status for status in Status if status.finished]
    rows = transaction.sql.execute(select(trials).where(trials.c.run_id == run_id, trials.c.status.in_(finished))).all()
    # The audit flags every trial with a miss, so only the flagged results have to be read whole.
    flagged = [row.position for row in rows if row.signs]
    misses = {each.position: _misses(each.answer) for each in get_results(transaction, run_id, flagged)}
    outcomes: dict[str, list[TrialOutcome]] = {}
    for row in rows:
        missed = misses.get(row.position, frozenset())
        outcome = TrialOutcome(Status(row.status), row.score, row.leaked, missed, row.found or 0, row.findings or 0)
        outcomes.setdefault(row.case_id, []).append(outcome)
    return outcomes


def store_drops(transaction: Transaction, drops: Mapping[int, Dropped]) -> None:
    """Stores the decisions to drop variants, which are given by run number."""
    for run_id, dropped in drops.items():
        transaction.sql.execute(update(runs).where(runs.c.id == run_id).values(dropped=to_jsonable(dropped)))


def drop_again_after_regrade(transaction: Transaction, run_id: int) -> None:
    """Makes the decisions of early stopping afresh, if this run's end completes the regrade of such an experiment.

    The old decisions rest on the old marks. The new ones come from the new marks, in the same order of cases.
    """
    run = run_row(transaction, run_id)
    if run.shuffle_seed is None or run.answers_of is None:
        return
    in_contest = (runs.c.experiment == run.experiment, runs.c.shuffle_seed.is_not(None))
    if transaction.sql.execute(select(runs.c.id).where(*in_contest, runs.c.status != RunStatus.COMPLETED)).first():
        return
    stored = _read_contest(transaction, run_id)
    contest = Contest(len(stored.run_ids), stored.dropped)
    never_run = [NEVER_RUN] * stored.repeat
    for case_id in stored.order:
        if contest.is_decided:
            break
        drops = contest.add_case({each: stored.outcomes[each].get(case_id, never_run) for each in contest.remaining})
        store_drops(transaction, {stored.run_ids[variant]: dropped for variant, dropped in drops.items()})
