"""Creates, resumes, renames and retires runs. A live run's results are written by `writer.py`."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from sqlalchemy import Update, func, insert, select, update

from rubylab_tui.core.domain.batches import in_batches
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.input_summary import input_summary
from rubylab_tui.core.domain.jsonable import to_jsonable
from rubylab_tui.core.domain.plan import Plan, Trial
from rubylab_tui.core.domain.prompt_versions import Prompt
from rubylab_tui.core.domain.result import Status
from rubylab_tui.core.domain.reuse import ReusedTrial
from rubylab_tui.core.domain.run import RunStatus
from rubylab_tui.core.domain.values import Json, digest, encodable, preview
from rubylab_tui.core.files.blobs import Blobs
from rubylab_tui.core.files.spill import Spill, Spilled, loaded, spilled_size
from rubylab_tui.core.store import codecs, prompt_versions, reusing
from rubylab_tui.core.store.database import Transaction
from rubylab_tui.core.store.outside_calls import record_lost_charges
from rubylab_tui.core.store.result_queries import IS_ANSWERED
from rubylab_tui.core.store.run_queries import IS_OWN, run_row
from rubylab_tui.core.store.sent_calls import CallKind, ledger_counts, lost_calls
from rubylab_tui.core.store.sqlite import RunLock
from rubylab_tui.core.store.stored_cases import StoredCases
from rubylab_tui.core.store.tables import calls, documents, runs, trials
from rubylab_tui.core.store.writer import call_row

# These are plain SQL, because SQLAlchemy would take longer over each row than SQLite does.
_INSERT_DOCUMENT = "INSERT OR IGNORE INTO documents (hash, preview, body) VALUES (?, ?, ?)"
_INSERT_QUEUED_TRIAL = (
    "INSERT INTO trials (run_id, position, case_id, case_hash, repeat, status, attempt, revision)"
    " VALUES (:run_id, :position, :case_id, :case_hash, :repeat, 'queued', 0, 0)"
)
_CHUNK_SIZE = 500


@immutable
class Document:
    """A row of `documents` that is ready to be stored."""

    hash: str
    preview: str
    body: str | Spilled[str]


@dataclass(frozen=True, slots=True)
class FrozenPlan:
    """A plan that is encoded for the store. `documents` holds the agent, then the grading, then each case."""

    plan: Plan
    documents: list[Document]
    trials: list[Trial]
    whole: "FrozenPlan | None" = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Claim:
    """A run that this process now owns, with the trials that are left and what it needs to carry on."""

    run_id: int
    lock: RunLock
    trials: list[Trial]
    code: dict[str, str] = field(default_factory=dict)
    """The hashes of the agent's code files that the run has loaded so far."""
    wall_seconds: float = 0.0
    """How long the run had been running before this claim."""
    has_answers: bool = False
    """True if the agent has already answered a trial of this run."""
    in_ledger: Counter[CallKind] = field(default_factory=Counter)
    """The number of calls of each kind that the ledger has for this run."""


def freeze(plan: Plan, blobs: Blobs) -> FrozenPlan:
    """Encodes a plan's agent, grading and cases. This is slow, so it is done before the transaction begins."""

    spill = Spill()

    def document(body: str, shown: Json = "") -> Document:
        packed = blobs.pack(body)
        return Document(digest(body), preview(shown), spill.keep(packed, len(packed)))

    rows = [
        document(codecs.encode_agent(plan.snapshot.agent)),
        document(codecs.encode_grading(plan.snapshot.grading)),
    ]
    cases = (case.in_memory() for case in plan.cases)
    rows += [document(codecs.encode_case(case), input_summary(case)) for case in cases]
    repeat = plan.options.repeat
    # The repeats of a case have positions next to each other.
    queue = [Trial(position=position, case=plan.cases[position // repeat]) for position in range(plan.trial_count)]
    return FrozenPlan(plan, rows, queue, freeze(plan.whole, blobs) if plan.whole else None)


def create_runs(
    transaction: Transaction, plans: Sequence[FrozenPlan], budget: float | None, *, calls_agent: bool = True
) -> list[Claim]:
    """Stores a new run for each plan, and claims it. Several plans become an experiment, and share the budget."""
    experiment = None
    if len(plans) > 1:
        latest = transaction.sql.execute(select(func.max(runs.c.experiment))).scalar()
        experiment = (latest or 0) + 1
    claims = [_create_run(transaction, frozen, budget, experiment) for frozen in plans]
    if calls_agent:
        for claim, frozen in zip(claims, plans, strict=True):
            _number_prompt(transaction, claim.run_id, frozen)
    return claims


def _number_prompt(transaction: Transaction, run_id: int, frozen: FrozenPlan) -> None:
    agent = frozen.plan.snapshot.agent
    prompt = Prompt.of(agent)
    if run_id < 0:
        # Such a run is in no list, so a number that it used up would look like a gap.
        number = prompt_versions.number_of(transaction, agent.name, prompt)
    else:
        number = prompt_versions.give_number(transaction, agent.name, prompt, frozen.documents[0].hash)
    update_run(transaction, run_id, prompt_version=number)


def _create_run(transaction: Transaction, frozen: FrozenPlan, budget: float | None, experiment: int | None) -> Claim:
    plan = frozen.plan
    is_listed = not (plan.options.recheck_of or plan.is_draft or plan.search)
    run_id = _insert_run(transaction, frozen, budget, experiment, is_listed=is_listed)
    queue = frozen.trials
    code = {}
    if plan.reused:
        reusing.store_reused(transaction, run_id, plan.reused)
        queue = _without_reused(queue, plan.reused)
        # The run has answers from the files as they are now, and has to stop if one of them changes.
        code = plan.snapshot.code
        update_run(transaction, run_id, code=code)
    if frozen.whole:
        whole_id = _insert_run(transaction, frozen.whole, None, None, is_listed=False)
        reusing.start_whole(transaction, whole_id, run_id, frozen.whole.plan.reused)
    # The lock is taken before the commit, so no other process ever sees the run without an owner.
    return Claim(run_id=run_id, lock=_take_lock(transaction, run_id), trials=queue, code=code)


def create_record(transaction: Transaction, frozen: FrozenPlan) -> int:
    """Stores a plan and its reused trials as an unlisted run that is never carried out, and returns its id."""
    run_id = _insert_run(transaction, frozen, None, None, is_listed=False)
    if frozen.plan.reused:
        reusing.store_reused(transaction, run_id, frozen.plan.reused)
    update_run(transaction, run_id, status=RunStatus.INTERRUPTED, code=frozen.plan.snapshot.code)
    return run_id


def _without_reused(queue: Sequence[Trial], reused: Sequence[ReusedTrial]) -> list[Trial]:
    """Returns the trials that need the agent, and the reused ones that still need a judge or the suite's code."""
    is_finished = {each.position: each.is_finished for each in reused}
    return [
        replace(trial, attempts=1, is_answered=True) if trial.position in is_finished else trial
        for trial in queue
        if not is_finished.get(trial.position)
    ]


def _insert_run(
    transaction: Transaction, frozen: FrozenPlan, budget: float | None, experiment: int | None, *, is_listed: bool
) -> int:
    """Stores a run with all of its trials queued, and returns its id."""
    sql = transaction.sql
    plan = frozen.plan
    agent = plan.snapshot.agent
    options = plan.options
    agent_document, grading_document, *case_documents = frozen.documents
    run = insert(runs).values(
        id=None if is_listed else _next_unlisted_id(transaction),
        agent=agent.name,
        suite_agent=plan.suite_agent,
        suite=plan.suite,
        model=agent.label,
        agent_hash=agent_document.hash,
        grading_hash=grading_document.hash,
        code={},
        providers=plan.snapshot.providers,
        overrides=options.overrides,
        repeat=options.repeat,
        concurrency=options.concurrency,
        partial=plan.partial,
        note=encodable(options.note),
        retry_of=options.retry_of,
        by_outcome=options.by_outcome,
        imported_from=options.imported_from and encodable(options.imported_from),
        isolation=None if options.imported_from else plan.snapshot.isolation,
        kin_judge=plan.kin_judge,
        cluster=options.cluster,
        selection=options.selection,
        gate=to_jsonable(options.gate),
        recheck_of=options.recheck_of,
        findings_from=options.findings_from,
        # A retry of a variant inherits its options, but is no part of its experiment.
        shuffle_seed=options.shuffle_seed if experiment else None,
        search=plan.search,
        unpacked=to_jsonable(options.unpacked),
        environment=to_jsonable(plan.snapshot.environment),
        experiment=experiment,
        budget=budget,
        hidden=False,
        status=RunStatus.RUNNING,
        created_at=time.time(),
        wall_seconds=0,
        cancel_requested=False,
    )
    run_id: int = sql.execute(run.returning(runs.c.id)).scalar_one()
    # Rows go in by chunks, so that they are never all in memory.
    for batch in in_batches(frozen.documents, _CHUNK_SIZE, lambda each: spilled_size(each.body)):
        sql.exec_driver_sql(_INSERT_DOCUMENT, [(each.hash, each.preview, loaded(each.body)) for each in batch])
    for start in range(0, len(frozen.trials), _CHUNK_SIZE):
        rows = [
            {
                "run_id": run_id,
                "position": trial.position,
                "case_id": trial.case.id,
                "case_hash": case_documents[trial.position // options.repeat].hash,
                "repeat": trial.position % options.repeat + 1,
            }
            for trial in frozen.trials[start : start + _CHUNK_SIZE]
        ]
        sql.exec_driver_sql(_INSERT_QUEUED_TRIAL, rows)
    return run_id


def _next_unlisted_id(transaction: Transaction) -> int:
    """Returns an id for a run that is in no list. It is negative, so the numbers of the user's runs have no gaps."""
    lowest = transaction.sql.execute(select(func.min(runs.c.id))).scalar() or 0
    return min(lowest, 0) - 1


def reopen_runs(transaction: Transaction, run_ids: Sequence[int], budget: float | None) -> list[Claim]:
    """Claims stopped runs so that they can resume. If two processes try at once, the second is refused."""
    return [_reopen_run(transaction, run_id, budget) for run_id in run_ids]


def _reopen_run(transaction: Transaction, run_id: int, budget: float | None) -> Claim:
    sql = transaction.sql
    lock = _take_lock(transaction, run_id)
    run = run_row(transaction, run_id)
    if run.status == RunStatus.COMPLETED:
        raise RubyLabError(f"run {run_id} is completed: every trial has a result")
    if lost := lost_calls(transaction, run_id):
        sql.execute(insert(calls), [call_row(call, run_id=run_id) for call in lost])
    in_run = trials.c.run_id == run_id
    revision = sql.execute(select(func.max(trials.c.revision)).where(in_run)).scalar_one() + 1
    interrupted = update(trials).where(in_run, trials.c.status == Status.RUNNING)
    sql.execute(interrupted.values(status=Status.QUEUED, active_at=None, revision=revision))
    cleared = {"stop_reason": None, "cancel_requested": False, "requeue_before": None}
    update_run(transaction, run_id, status=RunStatus.RUNNING, budget=budget, **cleared)
    answered = select(trials.c.position).where(in_run, trials.c.status.not_in([Status.QUEUED, Status.ERROR]))
    has_answers = sql.execute(answered.limit(1)).first() is not None
    return Claim(
        run_id=run_id,
        lock=lock,
        trials=_queued_trials(transaction, run_id),
        code=run.code,
        wall_seconds=run.wall_seconds,
        has_answers=has_answers,
        in_ledger=ledger_counts(transaction, run_id),
    )


def _queued_trials(transaction: Transaction, run_id: int) -> list[Trial]:
    query = (
        select(trials.c.position, trials.c.attempt, IS_ANSWERED, trials.c.case_hash, documents.c.body)
        .join(documents, documents.c.hash == trials.c.case_hash)
        .where(trials.c.run_id == run_id, trials.c.status == Status.QUEUED)
        # The least-tried trials come first, so that the trials that stopped the run cannot stop it again at once.
        .order_by(trials.c.attempt, trials.c.position)
    )
    queue = []
    cases = StoredCases(transaction.blobs)
    for position, attempts, is_answered, case_hash, body in transaction.sql.execute(query):
        case = cases.read(case_hash, body)
        queue.append(Trial(position=position, case=case, attempts=attempts, is_answered=is_answered))
    return queue


def _take_lock(transaction: Transaction, run_id: int) -> RunLock:
    """Takes the run's lock, which is released again if the transaction fails."""
    lock = RunLock(transaction.folder, run_id)
    lock.acquire()
    transaction.on_failure.callback(lock.release)
    return lock


def update_run(transaction: Transaction, run_id: int, /, **values: Json) -> None:
    """Changes columns of a run's row. Raises `RubyLabError` if there is no such run."""
    run_row(transaction, run_id)  # This raises if the run does not exist.
    transaction.sql.execute(update(runs).where(runs.c.id == run_id).values(values))


def _update_runs_of(agent: str, suite: str | None) -> Update:
    """Returns an UPDATE of the runs of one suite, or of all the agent's suites if `suite` is None."""
    statement = update(runs).where(runs.c.suite_agent == agent, runs.c.retired_at.is_(None))
    return statement if suite is None else statement.where(runs.c.suite == suite)


def retire(transaction: Transaction, agent: str, suite: str | None) -> float:
    """Detaches the runs of a deleted suite or agent, so that a new one of the same name does not inherit them.

    Returns the time, which `reinstate` takes to undo this.
    """
    now = time.time()
    # An unpacked run goes with whichever suite has its name.
    transaction.sql.execute(_update_runs_of(agent, suite).where(IS_OWN).values(retired_at=now))
    if suite is None:
        prompt_versions.retire(transaction, agent, now)
    return now


def reinstate(transaction: Transaction, retired_at: float) -> None:
    """Undoes the call of `retire` that returned this time."""
    transaction.sql.execute(update(runs).where(runs.c.retired_at == retired_at).values(retired_at=None))
    prompt_versions.reinstate(transaction, retired_at)


def rename_agent(transaction: Transaction, name: str, new: str) -> None:
    """Moves an agent's runs, calls and prompt versions to its new name."""
    # An earlier agent of the new name may have been deleted by hand. Its runs must stay separate.
    retire(transaction, new, None)
    transaction.sql.execute(update(runs).where(runs.c.agent == name, runs.c.retired_at.is_(None)).values(agent=new))
    transaction.sql.execute(_update_runs_of(name, None).values(suite_agent=new))
    # Calls that a crash kept out of the ledger are added first, so that they get the new name too.
    record_lost_charges(transaction)
    transaction.sql.execute(update(calls).where(calls.c.agent == name).values(agent=new))
    prompt_versions.rename_agent(transaction, name, new)


def rename_suite(transaction: Transaction, agent: str, name: str, new: str) -> None:
    """Moves a suite's runs to its new name."""
    retire(transaction, agent, new)
    transaction.sql.execute(_update_runs_of(agent, name).values(suite=new))
