"""Checks every part of a pack before anything is stored, and encodes its runs for the store."""

import contextlib
import pickle
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from typing import IO, TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

from pydantic import ValidationError

from rubylab_tui.core.domain.agent import DEFAULT_HARNESS, Agent
from rubylab_tui.core.domain.checks import Label
from rubylab_tui.core.domain.environment import FrozenEnvironment
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.gates import Baseline, Gate
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.names import check_name
from rubylab_tui.core.domain.prompt_versions import Prompt
from rubylab_tui.core.domain.totals import Reuse, Spend
from rubylab_tui.core.domain.unpacked import Reference, Unpacked
from rubylab_tui.core.domain.values import Json, encodable, preview
from rubylab_tui.core.lab.packs.archive import BadPackError, PackReader, TooLargeError, blob_member, parse
from rubylab_tui.core.lab.packs.case_files import IncomingFiles, check_hash
from rubylab_tui.core.lab.packs.records import MAX_TRIALS, CallRecord, ManifestRecord, RunRecord
from rubylab_tui.core.lab.packs.trials import TrialChecker
from rubylab_tui.core.lab.packs.writing import attachments_of
from rubylab_tui.core.store import codecs
from rubylab_tui.core.store.incoming_runs import IncomingRun
from rubylab_tui.core.workspace.harness_types.registry import is_built_in
from rubylab_tui.core.workspace.root import Workspace

if TYPE_CHECKING:
    from rubylab_tui.core.lab.packs.environments import IncomingEnvironment

# The records of all the runs are in memory together.
MAX_RUN_RECORDS_BYTES = 64 * 2**20
_ROWS_IN_A_PAGE = 500
_BYTES_IN_A_PAGE = 4 * 2**20
_MAX_SHIFT_SECONDS = 10**11
# The fields of a run's record that are columns of the store as they are.
_COLUMNS = {
    "agent",
    "suite_agent",
    "suite",
    "model",
    "code",
    "environment",
    "overrides",
    "repeat",
    "concurrency",
    "isolation",
    "selection",
    "partial",
    "by_outcome",
    "hidden",
    "budget",
    "note",
    "imported_from",
    "kin_judge",
    "status",
    "shuffle_seed",
    "dropped",
    "pruned_at",
    "stop_reason",
    "created_at",
    "wall_seconds",
    "gate_result",
}
# Decoding is written for values that RubyLab stored itself, so a wrong value can raise any of these.
_VALUE_ERRORS = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError, RubyLabError)


@immutable(kw_only=True)
class CheckedPack:
    """The contents of a pack that has no fault."""

    runs: list[IncomingRun]
    is_experiment: bool
    blobs: set[str]
    """The blobs to copy into the store."""
    environment: "IncomingEnvironment | None"


@contextlib.contextmanager
def reading(place: str) -> Iterator[None]:
    """Turns any wrong value that the block comes across into a `BadPackError` that names the place."""
    try:
        yield
    except BadPackError:
        raise
    except _VALUE_ERRORS as error:
        raise _invalid(place, error) from None


def _invalid(place: str, error: Exception) -> BadPackError:
    if isinstance(error, ValidationError):
        first = error.errors(include_input=False)[0]
        problem = f"{'.'.join(map(str, first['loc']))}: {first['msg']}".removeprefix(": ")
    elif isinstance(error, RubyLabError):
        problem = error.problem
    else:
        problem = str(error) if isinstance(error, ValueError) else f"a value has the wrong shape ({error!r})"
    return BadPackError(f"{place} is not valid: {preview(problem)}")


def check_pack(workspace: Workspace, reader: PackReader, file_name: str, spool: IO[bytes] | None) -> CheckedPack:
    """Reads the whole pack, and raises `BadPackError` at its first fault. It changes nothing.

    The trials and calls are kept in the temporary file `spool`, so that they are never all in memory. Without one, the
    pack is only checked.
    """
    with reading("its manifest"):
        manifest = ManifestRecord.model_validate(reader.manifest)
    folders = [f"runs/{index}" for index in range(1, manifest.runs + 1)]
    records = _read_records(reader, folders)
    with reading("its list of runs"):
        _check_references(records, is_experiment=manifest.experiment)
    files = IncomingFiles(reader)
    runs = []
    for folder, record in zip(folders, records, strict=True):
        with reading(f"its {folder}/run.json"):
            runs.append(_check_run(reader, folder, record, file_name, files, spool))
    environment = None
    blobs = set(files.names)
    data: set[str] = set()
    if manifest.environment:
        from rubylab_tui.core.lab.packs.environments import check_environment

        with reading("its environment"):
            environment = check_environment(workspace, reader, manifest.environment)
        blobs.add(manifest.environment.contents)
        data.update(environment.data_files.values())
    members = {f"{folder}/{name}" for folder in folders for name in ("run.json", "trials.jsonl", "calls.jsonl")}
    if unused := reader.members - members - set(map(blob_member, blobs | data)):
        raise BadPackError(f"it has {min(unused)}, which none of its runs uses")
    for name in blobs | data:
        # Reading a member to its end checks its hash.
        for _ in reader.pieces(blob_member(name)):
            pass
    return CheckedPack(runs=runs, is_experiment=manifest.experiment, blobs=blobs, environment=environment)


def _read_records(reader: PackReader, folders: list[str]) -> list[RunRecord]:
    records = []
    size = 0
    for folder in folders:
        content = reader.content(f"{folder}/run.json")
        size += len(content)
        if size > MAX_RUN_RECORDS_BYTES:
            raise TooLargeError(f"the agents and settings of its runs have more than {MAX_RUN_RECORDS_BYTES >> 20} MB")
        with reading(f"its {folder}/run.json"):
            records.append(RunRecord.model_validate(parse(content)))
    if sum(record.trials for record in records) > MAX_TRIALS:
        raise TooLargeError(f"it has more than {MAX_TRIALS:,} trials")
    return records


def _check_references(records: list[RunRecord], *, is_experiment: bool) -> None:
    """Makes sure that a run refers only to listed runs before it, so that no chain of references has a circle."""
    later = {record.uid for record in records}
    if len(later) < len(records):
        raise ValueError("it has the same run twice")
    listed: dict[str, RunRecord] = {}
    has_whole = set()
    for record in records:
        if any(reference.uid in later for reference in record.references.values()):
            raise ValueError("a run refers to itself or to a later run")
        later.remove(record.uid)
        if owner := record.whole_of or record.recheck_of:
            if owner not in listed or (record.whole_of and (record.recheck_of or owner in has_whole)):
                raise ValueError("a whole-suite record or a recheck belongs to no run")
            if record.whole_of and ("answers_of" in record.references or record.status != "completed"):
                raise ValueError("a whole-suite record is a regrade, or is not complete")
            has_whole.add(record.whole_of)
        else:
            listed[record.uid] = record
    if is_experiment != (len(listed) > 1) or len({(run.suite_agent, run.suite) for run in listed.values()}) > 1:
        raise ValueError("they are neither one run nor one experiment")


def _check_run(
    reader: PackReader, folder: str, record: RunRecord, file_name: str, files: IncomingFiles, spool: IO[bytes] | None
) -> IncomingRun:
    agent = _checked_agent(record.agent, record.frozen_agent)
    files.check_attachments(attachments_of(agent))
    grading = codecs.encode_grading(codecs.decode_grading(record.frozen_grading))
    checker = TrialChecker(record, _checked_environment(record.environment), files)
    trials = _spooled(_pages(reader, f"{folder}/trials.jsonl", checker.row), spool)
    checker.check_complete()

    def call_row(line: Json) -> dict[str, Json]:
        call = CallRecord.model_validate(line)
        if (call.position or 0) >= record.trials:
            raise ValueError("the run has no such trial")
        return call.model_dump()

    calls = _spooled(_pages(reader, f"{folder}/calls.jsonl", call_row), spool)
    gate, reused = record.gate, record.reused
    return IncomingRun(
        uid=record.uid,
        columns=record.model_dump(include=_COLUMNS - {"overrides"}) | {"overrides": record.overrides},
        origin=_origin(record, file_name),
        agent=codecs.encode_agent(agent),
        grading=grading,
        trial_count=record.trials,
        finished=checker.finished,
        trials=trials,
        calls=calls,
        labels=codecs.all_typed(Label, [label.model_dump() for label in record.labels]),
        gate=_gate(record),
        baseline=gate.baseline if gate else None,
        reused=Reuse(trials=reused.trials, spend=Spend(**reused.spend.model_dump())) if reused else None,
        reused_runs=reused.runs if reused else (),
        whole_of=record.whole_of,
        recheck_of=record.recheck_of,
    )


def _checked_agent(name: str, body: Json) -> Agent:
    stages = body.get("stages", {})
    if any("stages" in stage for stage in stages.values()):
        raise ValueError("a stage has stages of its own")
    for table in (body, *stages.values()):
        # A plugin's harness is stored with its traits. Without them, reading the agent would import the plugin.
        if is_built_in(table.get("harness", DEFAULT_HARNESS)) == ("traits" in table):
            raise ValueError("its agent's traits do not fit its harness")
    agent = codecs.decode_agent(name, body)
    Prompt.of(agent)
    if agent.schema is not None:
        from jsonschema import Draft202012Validator, SchemaError
        from jsonschema.validators import validator_for

        try:
            dialect: Any = validator_for(agent.schema, Draft202012Validator)
            dialect.check_schema(agent.schema, format_checker=None)
        except SchemaError as error:
            raise ValueError(f"its agent's schema is wrong: {error.message}") from None
    return agent


def _checked_environment(body: Json) -> FrozenEnvironment | None:
    frozen = codecs.decode_environment(body)
    if frozen:
        check_name(frozen.name, "an environment")
        check_hash(frozen.fingerprint)
        if frozen.shift.zone != "UTC":
            ZoneInfo(frozen.shift.zone)
        if frozen.now is not None:
            datetime.fromisoformat(frozen.now)
        if abs(frozen.shift.seconds) > _MAX_SHIFT_SECONDS:
            raise ValueError("its dates are shifted too far")
    return frozen


def _gate(record: RunRecord) -> Gate | None:
    if record.gate is None:
        return None
    gate = Gate(**record.gate.model_dump(include={"min_pass_rate", "allow_drop", "left_out"}))
    name = record.gate.baseline_name
    return gate if name is None else replace(gate, baseline=Baseline(name=name))


def _origin(record: RunRecord, file_name: str) -> Unpacked:
    origin = Unpacked(
        workspace=record.workspace,
        file=encodable(file_name),
        number=record.number,
        prompt_version=record.prompt_version,
        sample_seed=record.sample_seed,
        elsewhere={name: Reference(**other.model_dump()) for name, other in record.references.items()},
    )
    if "answers_of" not in record.references:
        return origin
    return replace(origin, **record.model_dump(include={"cost_per_trial", "least_cost_per_trial", "stage_spend"}))


def _pages(reader: PackReader, member: str, make_row: Callable[[Json], Any]) -> Iterator[list[Any]]:
    """Yields the checked rows of a member's lines, a few at a time."""
    page: list[Any] = []
    size = 0
    for number, line in enumerate(reader.lines(member), start=1):
        try:
            page.append(make_row(parse(line)))
        except BadPackError:
            raise
        except _VALUE_ERRORS as error:
            raise _invalid(f"line {number} of its {member}", error) from None
        size += len(line)
        if len(page) == _ROWS_IN_A_PAGE or size > _BYTES_IN_A_PAGE:
            yield page
            page, size = [], 0
    if page:
        yield page


def _spooled(pages: Iterable[list[Any]], spool: IO[bytes] | None) -> Callable[[], Iterator[list[Any]]]:
    """Writes the pages to the temporary file, and returns a function that reads them back."""
    offsets = []
    for page in pages:
        if spool:
            offsets.append(spool.tell())
            pickle.dump(page, spool)

    def read_back() -> Iterator[list[Any]]:
        assert spool is not None
        for offset in offsets:
            spool.seek(offset)
            # Only this process wrote the file, which has no name. Nothing of the pack itself is ever unpickled.
            yield pickle.load(spool)

    return read_back
