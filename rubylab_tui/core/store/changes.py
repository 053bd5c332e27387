"""Changes to runs as a whole. Their results go through `writer`."""

import time
from dataclasses import dataclass

from sqlalchemy import insert, update

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.result import Status
from rubylab_tui.core.domain.run import Plan, RunStatus, Trial
from rubylab_tui.core.domain.values import Json, digest, encodable, preview, to_json
from rubylab_tui.core.store import codecs
from rubylab_tui.core.store.blobs import Blobs
from rubylab_tui.core.store.database import Transaction
from rubylab_tui.core.store.ownership import RunLock
from rubylab_tui.core.store.tables import calls, documents, runs, trials

_CHUNK = 500


@dataclass(frozen=True, slots=True)
class FrozenPlan:
    """A plan as rows: the agent's document, the grading's, then each case's."""

    plan: Plan
    documents: list[dict[str, str]]
    trials: list[Trial]


def freeze(plan: Plan, blobs: Blobs) -> FrozenPlan:
    """The slow part of creating a run, which needs no transaction."""

    def document(body: str, shown: Json = "") -> dict[str, str]:
        return {"hash": digest(body), "preview": preview(shown), "body": blobs.pack(body)}

    rows = [
        document(codecs.encode_agent(plan.snapshot.agent)),
        document(codecs.encode_grading(plan.snapshot.grading)),
    ]
    rows += [document(to_json(case.as_json()), case.input) for case in plan.cases]
    repeat = plan.options.repeat
    queue = [Trial(position=position, case=plan.cases[position // repeat]) for position in range(plan.trial_count)]
    return FrozenPlan(plan, rows, queue)


def create_run(transaction: Transaction, frozen: FrozenPlan) -> tuple[int, RunLock]:
    """The lock is taken before the run can be seen, so that nobody finds it ownerless."""
    sql, plan = transaction.sql, frozen.plan
    agent, options = plan.snapshot.agent, plan.options
    agent_document, grading_document, *case_documents = frozen.documents
    run = insert(runs).values(
        agent=agent.name,
        suite_agent=agent.name,
        suite=plan.suite,
        harness=agent.harness,
        model=agent.model,
        agent_hash=agent_document["hash"],
        grading_hash=grading_document["hash"],
        code={},
        overrides=options.overrides,
        repeat=options.repeat,
        concurrency=options.concurrency,
        partial=plan.partial,
        note=encodable(options.note),
        status=RunStatus.RUNNING,
        created_at=time.time(),
        wall_seconds=0,
        cancel_requested=False,
    )
    run_id: int = sql.execute(run.returning(runs.c.id)).scalar_one()
    # In chunks, each of which gives the event loop back to the runs that are being timed on it.
    for start in range(0, len(frozen.documents), _CHUNK):
        sql.execute(insert(documents).prefix_with("OR IGNORE"), frozen.documents[start : start + _CHUNK])
    queued = insert(trials).values(run_id=run_id, status=Status.QUEUED, attempt=0, revision=0)
    for start in range(0, len(frozen.trials), _CHUNK):
        rows = [
            {
                "position": trial.position,
                "case_id": trial.case.id,
                "case_hash": case_documents[trial.position // options.repeat]["hash"],
                "repeat": trial.position % options.repeat + 1,
            }
            for trial in frozen.trials[start : start + _CHUNK]
        ]
        sql.execute(queued, rows)
    lock = RunLock(transaction.folder, run_id)
    lock.acquire()
    return run_id, lock


def update_run(transaction: Transaction, run_id: int, /, **values: Json) -> None:
    if not transaction.sql.execute(update(runs).where(runs.c.id == run_id).values(values)).rowcount:
        raise RubyLabError(f"there is no run {run_id}", fix="`rubylab runs` lists them.")


def rename_agent(transaction: Transaction, name: str, new: str) -> None:
    for column in (runs.c.agent, runs.c.suite_agent, calls.c.agent):
        transaction.sql.execute(update(column.table).where(column == name).values({column: new}))


def rename_suite(transaction: Transaction, agent: str, name: str, new: str) -> None:
    transaction.sql.execute(update(runs).where(runs.c.suite_agent == agent, runs.c.suite == name).values(suite=new))
