"""Finds and lists runs, and builds each `Run` from its row."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Row, Select, exists, func, select

from rubylab_tui.core.domain.agent import Isolation
from rubylab_tui.core.domain.early_stopping import Dropped
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.gates import Gate, GateResult
from rubylab_tui.core.domain.provider import Call, Role
from rubylab_tui.core.domain.run import Run, RunOptions, RunStatus, Selection, Snapshot
from rubylab_tui.core.domain.totals import Reuse, Spend, WholeFigure
from rubylab_tui.core.domain.unpacked import Unpacked
from rubylab_tui.core.domain.values import Json
from rubylab_tui.core.store import codecs
from rubylab_tui.core.store.database import Transaction
from rubylab_tui.core.store.run_totals import get_totals, has_abandoned_call_in_a_result, retried_error, spend_by_part
from rubylab_tui.core.store.sent_calls import lost_calls
from rubylab_tui.core.store.sqlite import IS_RUNNING, RunLock
from rubylab_tui.core.store.tables import documents, runs

# False for a run whose outputs came in a pack, which says nothing about this workspace's agents.
IS_OWN = runs.c.unpacked.is_(None)
_RECORD = runs.alias()
# True for a run of the whole suite, and for the last part of a retry, whose whole-suite record is complete.
COVERS_SUITE = ~runs.c.partial | exists().where(
    _RECORD.c.id == runs.c.whole, _RECORD.c.status == RunStatus.COMPLETED, ~_RECORD.c.partial
)


def run_row(transaction: Transaction, run_id: int) -> Row[Any]:
    """Returns a run's row. Raises `RubyLabError` if there is no such run."""
    row = transaction.sql.execute(select(runs).where(runs.c.id == run_id)).first()
    if row is None:
        raise RubyLabError(f"there is no run {run_id}", fix="`rubylab runs` lists them.")
    return row


def status_of(transaction: Transaction, row: Any) -> RunStatus:
    """Returns a run's true status, which is "interrupted" if it is stored as running but has no owner.

    A run that ended after this transaction began also looks interrupted, so a caller that cares must read it again.
    """
    status = RunStatus(row.status)
    if status is RunStatus.RUNNING and not RunLock(transaction.folder, row.id).is_held():
        status = RunStatus.INTERRUPTED
    # However a dropped variant stopped, its experiment does not wait for it.
    if status in (RunStatus.CANCELLED, RunStatus.INTERRUPTED) and row.dropped:
        return RunStatus.DROPPED
    return status


def get_run(transaction: Transaction, run_id: int, quiet_since: float) -> Run:
    """Returns a run with its totals. A running trial with no activity after `quiet_since` counts as stuck."""
    return run_from(transaction, run_row(transaction, run_id), quiet_since)


def run_rows(transaction: Transaction, agent: str | None, suite: str | None, *, hidden: bool) -> Sequence[Row[Any]]:
    """Returns the rows of the runs that `newest_first` selects, without those whose outputs came in a pack."""
    return transaction.sql.execute(newest_first(agent, suite, hidden).where(IS_OWN)).all()


def others_suites_run_by(transaction: Transaction, agent: str) -> list[tuple[str, str]]:
    """Returns the owner and name of each suite of another agent that lists runs of this one, the latest first."""
    query = newest_first(None, None, False).with_only_columns(runs.c.suite_agent, runs.c.suite)
    query = query.where(IS_OWN, runs.c.agent == agent, runs.c.suite_agent != agent, runs.c.retired_at.is_(None))
    return list(dict.fromkeys((owner, suite) for owner, suite in transaction.sql.execute(query)))


def unpacked_runs(transaction: Transaction, quiet_since: float) -> list[Run]:
    """Returns the runs whose outputs came in a pack, newest first, including hidden ones."""
    rows = transaction.sql.execute(newest_first(None, None, True).where(~IS_OWN)).all()
    return [run_from(transaction, row, quiet_since) for row in rows]


def unpacked_count(transaction: Transaction) -> int:
    return transaction.sql.execute(select(func.count()).where(runs.c.id > 0, runs.c.uid.is_not(None))).scalar_one()


def trend(transaction: Transaction, agent: str, suite: str, limit: int) -> list[Run]:
    """Returns the agent's latest full runs (completed, on the whole suite, with no overrides), newest first.

    A regrade takes the place of the run whose outputs it grades, since it measures the agent as it was then. A retry
    and its rest are listed once, with the whole suite's figures.
    """
    is_plain = (runs.c.status == RunStatus.COMPLETED, runs.c.overrides == {}, runs.c.agent == agent, IS_OWN)
    latest: dict[int, int] = {}
    query = newest_first(agent, suite, False).where(*is_plain, runs.c.findings_from.is_(None), COVERS_SUITE)
    for run_id, answers_of in transaction.sql.execute(query.with_only_columns(runs.c.id, runs.c.answers_of)).all():
        latest.setdefault(answers_of or run_id, run_id)
    listed: list[Run] = []
    parts_of_later: set[int] = set()
    for original in sorted(latest, reverse=True):
        if len(listed) == limit:
            break
        run = get_run(transaction, latest[original], 0)
        # A later retry may have filled in the cases that ended in a provider error.
        if not (run.whole and run.id in parts_of_later):
            listed.append(run.as_whole())
        parts_of_later.update(run.whole.parts.runs if run.whole else ())
    return listed


def experiment_run_ids(transaction: Transaction, experiment: int) -> list[int]:
    return sorted(transaction.sql.execute(select(runs.c.id).where(runs.c.experiment == experiment)).scalars())


def recheck_ids(transaction: Transaction, run_id: int) -> list[int]:
    """Returns the ids of the rechecks that a run's gate has made, oldest first."""
    query = select(runs.c.id).where(runs.c.id < 0, runs.c.recheck_of == run_id).order_by(runs.c.id.desc())
    return list(transaction.sql.execute(query).scalars())


def last_run_id(transaction: Transaction) -> int | None:
    return transaction.sql.execute(select(func.max(runs.c.id)).where(runs.c.id > 0)).scalar()


def running_count(transaction: Transaction) -> int:
    """Counts the live runs. The batches of a search are left out, since the search is counted as one."""
    query = select(*runs.c["id", "status", "dropped"]).where(IS_RUNNING)
    rows = transaction.sql.execute(query.where(runs.c.search.is_(None)))
    return sum(status_of(transaction, row) is RunStatus.RUNNING for row in rows.all())


def calls_lost_in_crashes(transaction: Transaction) -> list[tuple[Row[Any], Call]]:
    """Returns the calls that were under way when their run's process died, each with the run's row.

    They are added to the ledger only when the run is resumed.
    """
    rows = transaction.sql.execute(select(runs).where(runs.c.status == RunStatus.RUNNING)).all()
    return [(row, call) for row in rows for call in _lost_calls(transaction, row, status_of(transaction, row))]


def _lost_calls(transaction: Transaction, row: Row[Any], status: RunStatus) -> list[Call]:
    has_died = row.status == RunStatus.RUNNING and status is not RunStatus.RUNNING
    return lost_calls(transaction, row.id) if has_died else []


def get_snapshot(transaction: Transaction, run_id: int) -> Snapshot:
    """Returns the agent, the grading and the environment as the run froze them."""

    def document(name: str) -> Json:
        body = transaction.sql.execute(select(documents.c.body).where(documents.c.hash == name)).scalar_one()
        return transaction.unpack(body)

    row = run_row(transaction, run_id)
    agent = codecs.decode_agent(row.agent, document(row.agent_hash))
    return Snapshot(
        agent=agent,
        grading=codecs.decode_grading(document(row.grading_hash)),
        code=row.code,
        providers=row.providers or {},
        environment=codecs.decode_environment(row.environment),
    )


def requests_to_owner(transaction: Transaction, run_id: int) -> tuple[bool, float | None]:
    """Returns what other processes have asked of the run's owner.

    The result is `(cancel_requested, requeue_before)`. Trials with no activity since `requeue_before` are requeued.
    """
    row = run_row(transaction, run_id)
    return row.cancel_requested, row.requeue_before


def newest_first(agent: str | None, suite: str | None, hidden: bool) -> Select[Any]:
    """Selects the listed runs, of one agent or suite if given. Hidden runs are included only if `hidden` is true."""
    # The extra trials of gates and the workbench's drafts have negative ids.
    query = select(runs).where(runs.c.id > 0).order_by(runs.c.id.desc())
    if not hidden:
        query = query.where(~runs.c.hidden)
    if agent is not None:
        query = query.where(runs.c.suite_agent == agent, runs.c.retired_at.is_(None))
    return query if suite is None else query.where(runs.c.suite == suite)


def run_from(transaction: Transaction, row: Row[Any], quiet_since: float) -> Run:
    """Builds a run from its row, and reads its totals."""
    status = status_of(transaction, row)
    totals = get_totals(transaction, row.id, row.repeat, quiet_since if status is RunStatus.RUNNING else 0)
    by_role, by_stage = spend_by_part(transaction, row.id, _lost_calls(transaction, row, status))
    spend = by_role.pop(Role.AGENT, Spend())
    # A regrade calls no agent, so its cost per trial is that of the run which paid for the outputs.
    original = get_run(transaction, row.answers_of, 0) if row.answers_of else None
    if original and not row.partial:
        original = original.as_whole()
    reused = Reuse() if row.reused is None else codecs.typed(Reuse, row.reused)
    # The cost per trial describes the agent, so it includes what the reused trials cost when they were made.
    cost_usd = None if row.imported_from else (spend + reused.spend).cost_usd
    cost_per_trial = cost_usd / totals.finished if cost_usd is not None and totals.finished else None
    least_cost_per_trial = None
    if reused.spend.abandoned_calls or (spend.abandoned_calls and has_abandoned_call_in_a_result(transaction, row.id)):
        # An abandoned call is probably billed. A mean that left it out would make timeouts look like savings.
        least_cost_per_trial = cost_per_trial
        cost_per_trial = None
    unpacked = None if row.unpacked is None else codecs.typed(Unpacked, row.unpacked)
    if unpacked and "answers_of" in unpacked.elsewhere:
        cost_per_trial, least_cost_per_trial = unpacked.cost_per_trial, unpacked.least_cost_per_trial
        by_stage = {stage: codecs.typed(Spend, sums) for stage, sums in unpacked.stage_spend.items()}
    return Run(
        id=row.id,
        agent=row.agent,
        suite_agent=row.suite_agent,
        suite=row.suite,
        model=row.model,
        prompt_version=row.prompt_version,
        status=status,
        stop_reason=row.stop_reason,
        created_at=row.created_at,
        wall_seconds=row.wall_seconds,
        options=RunOptions(
            repeat=row.repeat,
            concurrency=row.concurrency,
            overrides=row.overrides,
            note=row.note,
            budget=row.budget,
            retry_of=row.retry_of,
            by_outcome=row.by_outcome,
            imported_from=row.imported_from,
            cluster=row.cluster,
            selection=row.selection and Selection(row.selection),
            gate=None if row.gate is None else codecs.typed(Gate, row.gate),
            recheck_of=row.recheck_of,
            findings_from=row.findings_from,
            shuffle_seed=row.shuffle_seed,
            unpacked=unpacked,
        ),
        partial=row.partial,
        hidden=row.hidden,
        quiet_since=quiet_since,
        totals=totals,
        retrying_after=retried_error(transaction, row.id) if totals.waiting else None,
        spend=spend,
        other_spend=by_role,
        stage_spend=original.stage_spend if original else by_stage,
        cost_per_trial=original.cost_per_trial if original else cost_per_trial,
        least_cost_per_trial=original.least_cost_per_trial if original else least_cost_per_trial,
        experiment=row.experiment,
        answers_of=row.answers_of,
        isolation=row.isolation and Isolation(row.isolation),
        kin_judge=row.kin_judge,
        gate_result=None if row.gate_result is None else codecs.typed(GateResult, row.gate_result),
        environment=codecs.decode_environment(row.environment),
        reused=reused,
        dropped=None if row.dropped is None else codecs.typed(Dropped, row.dropped),
        pruned_at=row.pruned_at,
        is_unpacked=row.uid is not None,
        whole=None if row.whole is None else _whole_figure(transaction, row.whole),
    )


def _whole_figure(transaction: Transaction, record_id: int) -> WholeFigure | None:
    """Returns the figures of a whole-suite record, or None while some case has no result."""
    record = get_run(transaction, record_id, 0)
    if record.status is not RunStatus.COMPLETED:
        return None
    return WholeFigure(
        record_id=record_id,
        totals=record.totals,
        parts=record.reused,
        cost_per_trial=record.cost_per_trial,
        least_cost_per_trial=record.least_cost_per_trial,
        is_new=not record.partial,
    )
