"""Writes stored runs to a pack, with their secrets hidden as they would be on a screen."""

import json
import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from sqlalchemy import Row

from rubylab_tui.core.domain.agent import Agent
from rubylab_tui.core.domain.attachments import Attachment
from rubylab_tui.core.domain.checks import Label
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.gates import Gate
from rubylab_tui.core.domain.jsonable import to_jsonable
from rubylab_tui.core.domain.labels import Labels, output_hash
from rubylab_tui.core.domain.progress import report_progress
from rubylab_tui.core.domain.result import Result, Status
from rubylab_tui.core.domain.run import Run, RunStatus
from rubylab_tui.core.domain.unpacked import ELSEWHERE
from rubylab_tui.core.domain.values import Json
from rubylab_tui.core.lab.packs.addresses import with_addresses_hidden
from rubylab_tui.core.lab.packs.archive import PackWriter
from rubylab_tui.core.lab.packs.case_files import OutgoingFiles
from rubylab_tui.core.lab.stored_secrets import StoredSecrets, hide_in_results, hide_in_snapshot
from rubylab_tui.core.store import codecs, packing, result_queries, run_queries
from rubylab_tui.core.store.database import Transaction
from rubylab_tui.core.workspace.people_key import find_people_key
from rubylab_tui.core.workspace.root import Workspace

_PAGE_SIZE = 200
_TRACE_LENGTH_AT_A_TIME = 4 * 2**20
_RUN_NUMBER = re.compile(r"(?<![Tt]heir )\b([Rr])un (?=[0-9])")


def write_pack(
    transaction: Transaction,
    workspace: Workspace,
    labels_by_run: dict[int, Labels],
    path: Path,
    *,
    with_environment: bool,
) -> list[str]:
    """Writes these runs, with their whole-suite records and rechecks. Returns sentences about what was left out."""
    listed = [run_queries.get_run(transaction, run_id, 0) for run_id in labels_by_run]
    is_experiment = len(listed) > 1
    runs: list[tuple[Run, dict[str, int]]] = [(run, {}) for run in listed]
    for run in listed:
        owned = [(each, "recheck_of") for each in run_queries.recheck_ids(transaction, run.id)]
        owned += [(run.whole.record_id, "whole_of")] if run.whole else []
        runs += [(run_queries.get_run(transaction, each, 0), {role: run.id}) for each, role in owned]
    for run, owner in runs:
        if run.status is RunStatus.RUNNING:
            number = next(iter(owner.values()), run.id)
            raise RubyLabError(f"run {number} is still running", fix="Wait until it ends, or cancel it.")
    uids = packing.run_uids(transaction)
    files = OutgoingFiles(workspace.blobs)
    environment = None
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        writer = PackWriter(archive)
        for index, (run, owner) in enumerate(runs, start=1):
            # Hiding matters to a ranking. A run that travels alone would only seem to be missing.
            packer = _RunPacker(transaction, workspace, replace(run, hidden=run.hidden and is_experiment), uids, files)
            packer.write(writer, f"runs/{index}", owner, labels_by_run.get(run.id, {}))
            if with_environment and run.environment and environment is None:
                from rubylab_tui.core.lab.packs.environments import pack_environment

                environment = pack_environment(workspace, run.environment, files, packer.secrets).model_dump()
        files.write_to(writer)
        writer.finish({"runs": len(runs), "experiment": is_experiment, "environment": environment})
    if with_environment and environment is None:
        return [*files.notes, "The run has no environment, so the pack has none."]
    return files.notes


def attachments_of(agent: Agent) -> list[Attachment]:
    """Returns the attachments of an agent's examples."""
    parts = (agent, *agent.stages.values())
    return [each for part in parts for example in part.examples for each in example.attachments]


def _as_theirs(text: str) -> str:
    """Turns "run 3" into "their run 3" in a stored sentence, since the reader's run 3 is another run."""
    return _RUN_NUMBER.sub(lambda found: "Their run " if found[1] == "R" else "their run ", text)


class _RunPacker:
    """Writes the three members of one run."""

    def __init__(
        self, transaction: Transaction, workspace: Workspace, run: Run, uids: dict[int, str], files: OutgoingFiles
    ) -> None:
        self._transaction = transaction
        self._workspace = workspace
        self._uids = uids
        self._files = files
        stored_secrets = StoredSecrets(workspace)
        snapshot = run_queries.get_snapshot(transaction, run.id)
        self.secrets = stored_secrets.load(snapshot)
        if people_key := find_people_key(workspace):
            self.secrets.add_key(people_key.decode(errors="replace"))
        self._run = stored_secrets.hide_in_run(run)
        self._snapshot = hide_in_snapshot(snapshot, self.secrets)
        # A regrade has paid for no answer. Its trials carry their first costs, for a later `max_credits` check.
        self._costs = packing.trial_costs(transaction, run.answers_of) if run.answers_of else {}
        self._labelled_cases: set[str] = set()
        self._labelled_outputs: set[tuple[str, str]] = set()

    def write(self, writer: PackWriter, folder: str, owner: dict[str, int], labels: Labels) -> None:
        self._labelled_cases = {label.case for label in labels.values()}
        self._files.add_attachments(attachments_of(self._snapshot.agent), self.secrets)
        writer.add_pages(f"{folder}/trials.jsonl", self._trial_pages())
        calls = packing.call_pages(self._transaction, self._run.id)
        writer.add_pages(f"{folder}/calls.jsonl", map(self.secrets.hide, calls))
        if labels and self._run.whole:
            # A regrade of this run has the whole suite's outputs, and needs their labels too.
            record_id = self._run.whole.record_id
            self._note_outputs(result_queries.results_of_cases(self._transaction, record_id, self._labelled_cases))
        # The suite's other labels are about outputs that are not in the pack.
        own = [label for label in labels.values() if (label.case, label.output) in self._labelled_outputs]
        writer.add_pages(f"{folder}/run.json", [[self._record(owner, own)]])

    def _note_outputs(self, results: Sequence[Result]) -> None:
        labelled = [result for result in results if result.case.id in self._labelled_cases]
        self._labelled_outputs.update((result.case.id, output_hash(result)) for result in labelled)

    def _trial_pages(self) -> Iterator[list[Json]]:
        transaction, run_id = self._transaction, self._run.id
        for start in range(0, self._run.totals.total, _PAGE_SIZE):
            report_progress(start, self._run.totals.total)
            positions = range(start, start + _PAGE_SIZE)
            results = result_queries.get_results(transaction, run_id, positions)
            batch: list[tuple[Result, Row[Any]]] = []
            length = 0
            for result, row in zip(results, packing.attempt_rows(transaction, run_id, positions), strict=True):
                trace = transaction.text_of(row.trace) if row.trace and result.status.finished else "[]"
                batch.append((replace(result, trace=codecs.decode_trace(json.loads(trace))), row))
                length += len(trace)
                if length > _TRACE_LENGTH_AT_A_TIME:
                    yield self._lines(batch)
                    batch, length = [], 0
            yield self._lines(batch)

    def _lines(self, batch: Sequence[tuple[Result, Row[Any]]]) -> list[Json]:
        results = hide_in_results([result for result, _ in batch], self.secrets)
        if (frozen := self._run.environment) and frozen.replayed:
            from rubylab_tui.core.lab.stored_people import mask_known_people

            results = mask_known_people(self._workspace, frozen, results)
        self._note_outputs(results)
        return [self._line(result, row) for result, (_, row) in zip(results, batch, strict=True)]

    def _line(self, result: Result, row: Row[Any]) -> Json:
        case = result.case.unshifted
        self._files.add_attachments(case.attached, self.secrets)
        if case.tree:
            case = replace(case, tree=self._files.add_tree(case.tree, case.files or case.id, self.secrets))
        line: dict[str, Json] = {"case": case.as_json() | case.frozen_keys()}
        if result.reused_from is not None:
            line |= {"reused_from": self._uids.get(result.reused_from, ""), "reused_position": row.reused_position}
        if not result.status.finished:
            return line | {"status": Status.QUEUED}
        answer = result.answer
        if answer.visit and answer.visit.tape is not None:
            # A trial's own recording is never shown, and an early release stored it without pseudonyms.
            answer = replace(answer, visit=replace(answer.visit, tape=None))
        if any(stage.from_run for stage in answer.stages):
            stages = tuple(replace(each, from_run=ELSEWHERE) if each.from_run else each for each in answer.stages)
            answer = replace(answer, stages=stages, message=_as_theirs(answer.message))
        if self._costs and answer.cost_usd is None:
            answer = replace(answer, cost_usd=self._costs.get((case.id, result.repeat)))
        return line | {
            "status": result.status,
            "reason": result.verdict.reason,
            "score": result.score,
            "seconds": result.seconds,
            "attempt": row.attempt,
            "outcome": codecs.outcome_json(answer, result.verdict),
            "trace": codecs.trace_json(result.trace),
        }

    def _record(self, owner: dict[str, int], labels: Sequence[Label]) -> Json:
        run, options, hide = self._run, self._run.options, self.secrets.hide
        # A run that is passed on still says where it was first made.
        origin = options.unpacked if run.is_unpacked else None
        stop_reason = run.stop_reason
        if run.status is RunStatus.INTERRUPTED and stop_reason is None:
            stop_reason = "The process that ran it ended."
        gate_result = to_jsonable(hide(run.gate_result))
        for name in ("reasons", "notes") if gate_result else ():
            gate_result[name] = list(map(_as_theirs, gate_result.get(name, ())))
        reused = asdict(run.reused) | {"runs": [self._uids[each] for each in run.reused.runs if each in self._uids]}
        return {
            "uid": self._uids[run.id],
            **{role: self._uids.get(owner.get(role, 0)) for role in ("whole_of", "recheck_of")},
            "workspace": origin.workspace if origin else self._workspace.root.name,
            "number": origin.number if origin else run.id,
            "agent": run.agent,
            "suite_agent": run.suite_agent,
            "suite": run.suite,
            "model": hide(run.model),
            "prompt_version": origin.prompt_version if origin else run.prompt_version,
            "frozen_agent": with_addresses_hidden(json.loads(codecs.encode_agent(self._snapshot.agent))),
            "frozen_grading": to_jsonable(self._snapshot.grading),
            "code": self.secrets.hide_certain(self._snapshot.code),
            "environment": to_jsonable(run.environment),
            "overrides": with_addresses_hidden(hide(options.overrides)),
            "trials": run.totals.total,
            "repeat": options.repeat,
            "concurrency": options.concurrency,
            "isolation": run.isolation,
            "selection": options.selection,
            "partial": run.partial,
            "by_outcome": options.by_outcome,
            "hidden": run.hidden,
            "budget": options.budget,
            "note": hide(options.note),
            "imported_from": hide(options.imported_from),
            "kin_judge": run.kin_judge,
            "status": run.status,
            "shuffle_seed": options.shuffle_seed,
            "dropped": to_jsonable(run.dropped),
            "pruned_at": run.pruned_at,
            "stop_reason": stop_reason and _as_theirs(hide(stop_reason)),
            "created_at": run.created_at,
            "wall_seconds": run.wall_seconds,
            "gate": options.gate and self._gate(options.gate),
            "gate_result": gate_result,
            "references": self._references(),
            "reused": reused if run.reused.trials else None,
            "cost_per_trial": run.cost_per_trial,
            "least_cost_per_trial": run.least_cost_per_trial,
            "stage_spend": to_jsonable(run.stage_spend),
            "sample_seed": run.sample_seed,
            "labels": [asdict(self.secrets.hide_certain(label)) for label in labels],
        }

    def _gate(self, gate: Gate) -> Json:
        baseline = gate.baseline
        return {
            "min_pass_rate": gate.min_pass_rate,
            "allow_drop": gate.allow_drop,
            "left_out": gate.left_out,
            "baseline_name": baseline and _as_theirs(self.secrets.hide(baseline.name)),
            "baseline": self._uids.get(baseline.run_id or 0) if baseline else None,
        }

    def _references(self) -> Json:
        run, options = self._run, self._run.options
        references = to_jsonable(options.unpacked.elsewhere) if options.unpacked and run.is_unpacked else {}
        here = {"retry_of": options.retry_of, "answers_of": run.answers_of, "findings_from": options.findings_from}
        for name, run_id in here.items():
            if run_id:
                other = run_queries.run_row(self._transaction, run_id)
                number = other.unpacked["number"] if run.is_unpacked and other.uid else run_id
                references[name] = {"uid": self._uids[run_id], "number": number}
        return references
