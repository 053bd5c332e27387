"""Stores the runs of a pack that has been checked, all in one transaction."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from string import ascii_uppercase
from typing import Any

from sqlalchemy import Row, bindparam, func, insert, select, update

from rubylab_tui.core.domain.checks import Label
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.gates import Baseline
from rubylab_tui.core.domain.jsonable import to_jsonable
from rubylab_tui.core.domain.result import UNFINISHED, Status
from rubylab_tui.core.domain.run import RunStatus
from rubylab_tui.core.domain.unpacked import ELSEWHERE, Unpacked
from rubylab_tui.core.domain.values import Json, digest, to_json
from rubylab_tui.core.files.blobs import Blobs
from rubylab_tui.core.store import codecs, sqlite
from rubylab_tui.core.store.changes import update_run
from rubylab_tui.core.store.database import Transaction
from rubylab_tui.core.store.incoming_runs import IncomingRun, TrialRow
from rubylab_tui.core.store.packing import run_uids
from rubylab_tui.core.store.pruning import restore_traces
from rubylab_tui.core.store.run_queries import run_row
from rubylab_tui.core.store.tables import attempts, calls, documents, runs, trials
from rubylab_tui.core.store.trace_compression import OutcomePacker, TracePacker

# These columns say how far a run has got, so a later pack of the same run may change them.
_PROGRESS_COLUMNS = ("status", "stop_reason", "wall_seconds", "code", "budget")


@dataclass(slots=True)
class Stored:
    """The numbers that a pack's listed runs have here."""

    runs: list[int] = field(default_factory=list)
    added: list[int] = field(default_factory=list)
    updated: list[int] = field(default_factory=list)
    """The runs that were here already, and that gained results, labels or a gate's result."""
    restored: list[int] = field(default_factory=list)
    """The unpacked runs that had been pruned here, and that got traces back."""
    still_pruned: list[int] = field(default_factory=list)
    """The workspace's own runs that have been pruned since the pack was made."""
    experiment: int | None = None


def are_all_own(transaction: Transaction, incoming: Sequence[IncomingRun]) -> bool:
    """Tells whether this workspace itself made all the listed runs of a pack."""
    numbers = {uid: number for number, uid in run_uids(transaction).items()}
    listed = [run.uid for run in incoming if run.owner is None]
    return all(uid in numbers and run_row(transaction, numbers[uid]).uid is None for uid in listed)


def stored_labels(blobs: Blobs, origin: Unpacked) -> tuple[Label, ...]:
    """Returns the labels that came in the pack."""
    if origin.labels is None or not blobs.has(origin.labels):
        return ()
    return codecs.all_typed(Label, json.loads(blobs.read(origin.labels)))


def store_unpacked(transaction: Transaction, incoming: Sequence[IncomingRun], is_experiment: bool) -> Stored:
    """Adds the runs that are not here yet, and brings earlier copies up to date. It never changes a local run."""
    stored = Stored()
    numbers = {uid: number for number, uid in run_uids(transaction).items()}
    copies = []
    for run in incoming:
        # A workspace has the whole-suite record and the rechecks of its own run already.
        if run.owner and numbers[run.owner] not in copies:
            continue
        if run.uid not in numbers:
            numbers[run.uid] = _add(transaction, run, numbers)
            changed = stored.added
        elif (row := run_row(transaction, numbers[run.uid])).uid and _bring_up_to_date(transaction, row, run, numbers):
            changed = stored.updated
        else:
            changed = []
        _offer_traces(transaction, run_row(transaction, numbers[run.uid]), run, stored)
        if run.owner is None:
            number = numbers[run.uid]
            changed.append(number)
            stored.runs.append(number)
            if run_row(transaction, number).uid:
                copies.append(number)
    if is_experiment:
        stored.experiment = _group(transaction, copies) if copies else run_row(transaction, stored.runs[0]).experiment
        _rename_letters(transaction, [run for run in incoming if run.owner is None], stored.runs, copies)
    return stored


def _offer_traces(transaction: Transaction, row: Row[Any], run: IncomingRun, stored: Stored) -> None:
    """Gives a pruned copy the traces that the pack has."""
    if row.pruned_at is None:
        return
    pages = ({(each.position, each.attempt): each.trace for each in page if each.result} for page in run.trials())
    if row.uid is None:
        # A pack is not signed, and its traces may have been masked. So they never become those of a local run.
        if run.columns["pruned_at"] is None:
            stored.still_pruned.append(row.id)
    elif restore_traces(transaction, row.id, pages) and run.owner is None:
        stored.restored.append(row.id)


def _rename_letters(
    transaction: Transaction, variants: Sequence[IncomingRun], run_ids: Sequence[int], copies: Sequence[int]
) -> None:
    """Makes each dropped variant name the one that beat it by the letter that this one has here.

    Letters follow the runs' numbers, so they differ from the pack's if a variant was unpacked before its experiment.
    """
    letters_here = dict(zip(sorted(run_ids), ascii_uppercase, strict=False))
    renamed = {
        letter: letters_here.get(run_id, letter) for letter, run_id in zip(ascii_uppercase, run_ids, strict=False)
    }
    for variant, run_id in zip(variants, run_ids, strict=True):
        if (dropped := variant.columns["dropped"]) and run_id in copies:
            update_run(transaction, run_id, dropped=dropped | {"by": renamed.get(dropped["by"], dropped["by"])})


def _group(transaction: Transaction, run_ids: Sequence[int]) -> int:
    """Puts unpacked runs in one experiment. If an earlier pack has put some of them in one, the others join it."""
    sql = transaction.sql
    experiment: int | None = sql.execute(select(func.min(runs.c.experiment)).where(runs.c.id.in_(run_ids))).scalar()
    if experiment is None:
        experiment = (sql.execute(select(func.max(runs.c.experiment))).scalar() or 0) + 1
    sql.execute(update(runs).where(runs.c.id.in_(run_ids), runs.c.experiment.is_(None)).values(experiment=experiment))
    return experiment


def _listed(numbers: dict[str, int], uid: str | None) -> int | None:
    """Returns the number here of a run that another refers to, or None if it is not here."""
    number = numbers.get(uid or "", 0)
    return number if number > 0 else None


def _add(transaction: Transaction, run: IncomingRun, numbers: dict[str, int]) -> int:
    sql = transaction.sql
    references = {name: _listed(numbers, other.uid) for name, other in run.origin.elsewhere.items()}
    elsewhere = {name: other for name, other in run.origin.elsewhere.items() if references[name] is None}
    origin = replace(run.origin, elsewhere=elsewhere, labels=_keep_labels(transaction.blobs, run.labels))
    frozen = [_document(transaction, run.agent), _document(transaction, run.grading)]
    sql.execute(sqlite.insert_if_absent(documents), frozen)
    row = insert(runs).values(
        **run.columns,
        **references,
        # A run that belongs to another is in no list, and so has a negative id.
        id=min(0, *numbers.values()) - 1 if run.owner else None,
        uid=run.uid,
        unpacked=to_jsonable(origin),
        agent_hash=frozen[0]["hash"],
        grading_hash=frozen[1]["hash"],
        gate=_gate(run, numbers),
        recheck_of=_listed(numbers, run.recheck_of),
        cancel_requested=False,
    )
    run_id: int = sql.execute(row.returning(runs.c.id)).scalar_one()
    if run.whole_of:
        update_run(transaction, numbers[run.whole_of], whole=run_id)
    if run.reused:
        here = sorted(filter(None, (_listed(numbers, uid) for uid in run.reused_runs)))
        update_run(transaction, run_id, reused=to_jsonable(replace(run.reused, runs=tuple(here))))
    packer = TracePacker(run_id, transaction.blobs)
    for page in run.trials():
        _add_trials(transaction, run_id, run.columns["repeat"], page, numbers)
        _add_results(transaction, packer, page, references.get("findings_from"), revision=0)
    _add_calls(transaction, run_id, run)
    return run_id


def _gate(run: IncomingRun, numbers: dict[str, int]) -> Json:
    if run.gate and (baseline := _listed(numbers, run.baseline)):
        return to_jsonable(replace(run.gate, baseline=Baseline(name=f"run {baseline}", run_id=baseline)))
    return to_jsonable(run.gate)


def _document(transaction: Transaction, body: str, preview: str = "") -> dict[str, str]:
    return {"hash": digest(body), "preview": preview, "body": transaction.blobs.pack(body)}


def _keep_labels(blobs: Blobs, labels: Iterable[Label]) -> str | None:
    """Stores labels as a blob. Of two for the same mark, the later one is kept."""
    by_key = {(label.case, label.output, label.text): label for label in labels}
    return blobs.add(to_json([to_jsonable(by_key[key]) for key in sorted(by_key)]).encode()) if by_key else None


def _add_trials(
    transaction: Transaction, run_id: int, repeat: int, page: Sequence[TrialRow], numbers: dict[str, int]
) -> None:
    """Stores trials as queued. The triggers that keep a run's totals see only a later change to a trial."""
    cases = [_document(transaction, trial.case, trial.preview) for trial in page]
    transaction.sql.execute(sqlite.insert_if_absent(documents), cases)
    rows = [
        {
            "position": trial.position,
            "case_id": trial.case_id,
            "case_hash": case["hash"],
            "repeat": trial.position % repeat + 1,
            "reused_from": None if trial.reused_from is None else _listed(numbers, trial.reused_from) or ELSEWHERE,
            "reused_position": trial.reused_position,
        }
        for trial, case in zip(page, cases, strict=True)
    ]
    transaction.sql.execute(insert(trials).values(run_id=run_id, status=Status.QUEUED, attempt=0, revision=0), rows)


def _add_results(
    transaction: Transaction, packer: TracePacker, page: Sequence[TrialRow], findings_from: int | None, revision: int
) -> None:
    run_id = packer.run_id
    finished = [(trial, trial.result) for trial in page if trial.result]
    if not finished:
        return
    rows = [result | {"at": trial.position, "attempt": trial.attempt} for trial, result in finished]
    this_trial = update(trials).filter_by(run_id=run_id, position=bindparam("at"))
    transaction.sql.execute(this_trial.values(revision=revision), rows)
    attempt_rows = [
        {
            "position": trial.position,
            "number": trial.attempt,
            "outcome": transaction.blobs.pack(_with_source(trial.outcome, findings_from)),
            "trace": trial.trace,
        }
        for trial, _ in finished
    ]
    attempt_rows = packer.packed(transaction.sql, attempt_rows)
    attempt_rows = OutcomePacker(run_id, transaction.blobs).packed(transaction.sql, attempt_rows)
    transaction.sql.execute(insert(attempts).values(run_id=run_id, to_judge=False), attempt_rows)


def _with_source(outcome: str, findings_from: int | None) -> str:
    """Gives the stages that were taken from a stored run the number that this run has here."""
    if findings_from is None:
        return outcome
    body = json.loads(outcome)
    for stage in body.get("stages", ()):
        if "from_run" in stage:
            stage["from_run"] = findings_from
    return to_json(body)


def _add_calls(transaction: Transaction, run_id: int, run: IncomingRun) -> None:
    """Adds the calls that the ledger lacks. A run's ledger only grows, so they are the last ones in the pack."""
    known: int = transaction.sql.execute(select(func.count()).where(calls.c.run_id == run_id)).scalar_one()
    for page in run.calls():
        if new := page[known:]:
            transaction.sql.execute(insert(calls).values(run_id=run_id), new)
        known = max(0, known - len(page))


def _bring_up_to_date(transaction: Transaction, row: Row[Any], run: IncomingRun, numbers: dict[str, int]) -> bool:
    """Adds to an earlier copy what the run has gained since, and returns whether there was anything."""
    changes: dict[str, Json] = {}
    if row.status != RunStatus.COMPLETED and _add_new_results(transaction, row, run):
        changes |= {name: run.columns[name] for name in _PROGRESS_COLUMNS}
    if row.dropped is None and run.columns["dropped"] is not None:
        changes["dropped"] = run.columns["dropped"]
    if row.gate_result is None and run.columns["gate_result"] is not None:
        changes |= {"gate": _gate(run, numbers), "gate_result": run.columns["gate_result"]}
    origin = codecs.typed(Unpacked, row.unpacked)
    labels = _keep_labels(transaction.blobs, [*stored_labels(transaction.blobs, origin), *run.labels])
    if labels != origin.labels:
        changes["unpacked"] = to_jsonable(replace(origin, labels=labels))
    if changes:
        update_run(transaction, row.id, **changes)
    return bool(changes)


def _add_new_results(transaction: Transaction, row: Row[Any], run: IncomingRun) -> bool:
    """Fills in the unfinished trials of a copy, if the run was resumed after it was last packed."""
    sql = transaction.sql
    in_run = trials.c.run_id == row.id
    counts = select(func.count(), func.count().filter(trials.c.status.not_in(UNFINISHED)), func.max(trials.c.revision))
    total, finished, revision = sql.execute(counts.where(in_run)).one()
    if run.finished <= finished and run.columns["status"] != RunStatus.COMPLETED:
        return False
    if total != run.trial_count:
        raise RubyLabError(f"this pack has a run that claims to be run {row.id}, and has other cases")
    packer = TracePacker(row.id, transaction.blobs)
    for page in run.trials():
        in_page = trials.c.position.between(page[0].position, page[-1].position)
        waiting = set(sql.scalars(select(trials.c.position).where(in_run, in_page, trials.c.status.in_(UNFINISHED))))
        new = [trial for trial in page if trial.position in waiting]
        _add_results(transaction, packer, new, row.findings_from, revision + 1)
    _add_calls(transaction, row.id, run)
    return True
