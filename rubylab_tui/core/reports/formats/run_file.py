"""Exports a run as JSON Lines and reads it back, so that a git clone with no store can use the run as a baseline.

Each line is one result as `result_json` writes it, plus the remaining keys of its case. The first line also has the key
"run", which holds what `run_json` writes, plus the frozen agent and grading.

A run reads back as the same run, with two exceptions. The file has no traces, and none of the tool replies that a
recording run captured, because they are large and can hold real people's data.
"""

import contextlib
import itertools
import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from rubylab_tui.core.domain.attempt import Answer, Fault, Reason
from rubylab_tui.core.domain.batches import encoded, in_batches
from rubylab_tui.core.domain.blame import faults_of
from rubylab_tui.core.domain.code_marks import CodeMark
from rubylab_tui.core.domain.errors import RubyLabError, at_line
from rubylab_tui.core.domain.jsonable import to_jsonable
from rubylab_tui.core.domain.kept_marks import KeptMarks
from rubylab_tui.core.domain.progress import report_progress
from rubylab_tui.core.domain.provider import Role
from rubylab_tui.core.domain.result import Flag, Result, Status, Verdict, problem_named
from rubylab_tui.core.domain.run import FullRun, Run, RunOptions, RunStatus, Snapshot
from rubylab_tui.core.domain.suite import Case
from rubylab_tui.core.domain.totals import Reuse, Spend, Totals, WholeFigure
from rubylab_tui.core.domain.unpacked import Unpacked
from rubylab_tui.core.domain.values import ABSENT, Json, to_json
from rubylab_tui.core.reports.formats.report import Report
from rubylab_tui.core.reports.json.fields import Field, FieldTable, read_fields
from rubylab_tui.core.reports.json.runs import RESULT_FIELDS, RUN_FIELDS, object_field, result_json, run_json
from rubylab_tui.core.store import codecs

# Increase this only when an older RubyLab would misread the file. New keys are safe, since it ignores unknown ones.
_FORMAT = 2
# A case and a result both have keys with these names, so the case's are renamed.
_RENAMED_CASE_KEYS = {"files": "case_files", "checks": "case_checks"}
# A trial counts as stuck if its `active_at` is no later than its run's `quiet_since`. An older export has neither time,
# so both are set to this value to keep a stuck trial stuck.
_QUIET_SINCE = 0.0
_PAGE_LENGTH = 200
_FIX = "Write one with `rubylab export RUN --output FILE.jsonl`."

# These tables hold what `run_json` and `result_json` leave out or round. When a file is read, they take precedence.
_MORE_RUN_FIELDS = FieldTable(
    object_field("reused_trials", "reused", Reuse),
    object_field("whole_figure", "whole", WholeFigure),
    object_field("pack_origin", "options.unpacked", Unpacked),
    Field("is_unpacked", "is_unpacked", optional=True),
    Field("created_at_exact", "created_at", optional=True),
    Field(
        "only",
        "options.only",
        write=lambda ids: None if ids is None else sorted(ids),
        read=lambda ids: None if ids is None else frozenset(ids),
        optional=True,
    ),
    Field("stop_early", "options.stop_early", optional=True),
    Field("limit", "options.limit", optional=True),
    Field("concurrency", "options.concurrency", optional=True),
    Field("cluster", "options.cluster", optional=True),
    Field(
        "faults",
        "totals.faults",
        read=lambda counts: {Fault(name): number for name, number in counts.items()},
        optional=True,
    ),
    Field("waiting", "totals.waiting", optional=True),
    Field("retrying_after", "retrying_after", optional=True),
)
_MORE_RESULT_FIELDS = FieldTable(
    # `result_json` writes null for a run that is in another workspace.
    Field("reused_from_exact", "reused_from", optional=True),
    Field("unset", "answer.unset", read=tuple),
    Field("problem", "answer.problem", read=lambda name: Reason(name) if name else None, optional=True),
    Field("problem_message", "answer.message", optional=True),
    Field(
        "kept_marks",
        "answer.kept_marks",
        write=to_jsonable,
        read=lambda body: None if body is None else codecs.typed(KeptMarks, body),
        optional=True,
    ),
    Field(
        "code_marks",
        "answer.code_marks",
        write=to_jsonable,
        read=lambda bodies: codecs.all_typed(CodeMark, bodies),
        optional=True,
    ),
    Field("checked_cost_usd", "answer.cost_usd", optional=True),
    Field("work_hash", "answer.work_hash", optional=True),
    Field("schema_problem", "verdict.schema_problem", optional=True),
    Field("active_at", "active_at", optional=True),
)


def write(report: Report) -> Iterator[bytes]:
    lines = (line for variant, record in report.records.items() for line in _lines(record, variant))
    return encoded(to_json(line) + "\n" for line in lines)


def _lines(record: FullRun, variant: str) -> Iterator[dict[str, Json]]:
    for number, result in enumerate(record.results):
        line: dict[str, Json] = {"variant": variant} if variant else {}
        line |= result_json(record.run, result) | _rest_of_case(result.case)
        # `result_json` writes null both for a null output and for no output at all.
        outputs = {"expected_output": result.case.expected_output, "actual_output": result.answer.output}
        line["absent"] = [key for key, value in outputs.items() if value is ABSENT]
        line |= _MORE_RESULT_FIELDS.write(result)
        if number == 0:
            line["run"] = _header(record)
        yield line


def _rest_of_case(case: Case) -> dict[str, Json]:
    """Returns the keys of the case that `result_json` does not write."""
    rest = {
        _RENAMED_CASE_KEYS.get(key, key): value
        for key, value in case.as_json().items()
        if key not in ("id", "input", "expected_output")
    }
    rest |= case.frozen_keys()
    if case.original:
        rest["original"] = json.loads(codecs.encode_case(case.original))
    return rest


def _header(record: FullRun) -> dict[str, Json]:
    run, snapshot = record.run, record.snapshot
    return {
        **run_json(run),
        **_MORE_RUN_FIELDS.write(run),
        # This time moves with the clock. Leaving it out of a stopped run keeps two exports of that run identical.
        "quiet_since": run.quiet_since if run.status is RunStatus.RUNNING else _QUIET_SINCE,
        "format": _FORMAT,
        "frozen_agent": json.loads(codecs.encode_agent(snapshot.agent)),
        "frozen_grading": json.loads(codecs.encode_grading(snapshot.grading)),
        "code": snapshot.code,
        "spending": {
            "agent": asdict(run.spend),
            "roles": {role.value: asdict(spend) for role, spend in run.other_spend.items()},
            "stages": {stage: asdict(spend) for stage, spend in run.stage_spend.items()},
        },
    }


def _all_in_memory(_: Snapshot, pages: Iterable[list[Result]]) -> list[Result]:
    return [result for page in pages for result in page]


def read_run_file(
    path: Path, collect: Callable[[Snapshot, Iterable[list[Result]]], Sequence[Result]] = _all_in_memory
) -> FullRun:
    """Reads an exported run. Raises `RubyLabError` unless the file holds exactly one whole run.

    `collect` gets the results a page at a time, and returns the sequence that holds them.
    """
    lines = _numbered_lines(path)
    first = next(lines, (1, ""))
    with _reading(path, first[0]):
        header = json.loads(first[1])["run"]
        if header["format"] > _FORMAT:
            raise RubyLabError("a newer RubyLab wrote this file", where=str(path), fix="Upgrade RubyLab.")
        run = _read_run(header)
        snapshot = _read_snapshot(header, run)
    error_reasons: Counter[str | None] = Counter()

    def pages() -> Iterator[list[Result]]:
        positions = itertools.count()
        for batch in in_batches(itertools.chain([first], lines), _PAGE_LENGTH, lambda line: len(line[1])):
            page = [_result_in_line(path, next(positions), *line) for line in batch]
            error_reasons.update(result.verdict.reason for result in page if result.status is Status.ERROR)
            report_progress(page[-1].position + 1, run.totals.total)
            yield page

    results = collect(snapshot, pages())
    if len(results) != run.totals.total:
        problem = f"this file has {len(results):,} of its run's {run.totals.total:,} results"
        raise RubyLabError(problem, where=str(path), fix=_FIX)
    if run.totals.unscored and not run.totals.faults:
        # An export by RubyLab 0.2.0 does not add up whose its errors were.
        run = replace(run, totals=replace(run.totals, faults=faults_of(error_reasons.items())))
    return FullRun(path.name, run, snapshot, results)


def _result_in_line(path: Path, position: int, line_number: int, source: str) -> Result:
    with _reading(path, line_number):
        line = json.loads(source)
        if position and "run" in line:
            raise RubyLabError("this file holds several runs", where=str(path), fix=_FIX)
        return _read_result(position, line)


@contextlib.contextmanager
def _reading(path: Path, line_number: int) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise RubyLabError("this is not an exported run", where=at_line(str(path), line_number), fix=_FIX) from None


def _numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yields each line that is not blank, with its number."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield from (line for line in enumerate(file, start=1) if not line[1].isspace())
    except OSError as error:
        raise RubyLabError(f"cannot be read: {error.strerror}", where=str(path), fix=_FIX) from None
    except UnicodeError:
        raise RubyLabError("this is not UTF-8 text", where=str(path), fix=_FIX) from None


def _read_run(header: Json) -> Run:
    parts = read_fields((RUN_FIELDS, _MORE_RUN_FIELDS), header)
    spending = header.get("spending") or _spending_from_costs(header)
    return Run(
        **parts[""],
        options=RunOptions(**parts["options"]),
        totals=Totals(**parts["totals"]),
        quiet_since=header.get("quiet_since", _QUIET_SINCE),
        spend=codecs.typed(Spend, spending["agent"]),
        other_spend={Role(role): codecs.typed(Spend, sums) for role, sums in spending["roles"].items()},
        stage_spend={stage: codecs.typed(Spend, sums) for stage, sums in spending["stages"].items()},
    )


def _spending_from_costs(header: Json) -> dict[str, Json]:
    """Rebuilds "spending" for an export by RubyLab 0.1.0 or 0.2.0, which has costs but no count of priced calls.

    The counts of calls are made up: they are the smallest that keep a known cost known and an unknown one unknown.
    """
    cost, unpriced = header["cost_usd"], header["unpriced_calls"]
    agent = {
        "priced_usd": cost or 0.0,
        "calls": unpriced if cost is None else 1,
        "unpriced_calls": unpriced,
        "abandoned_calls": header["abandoned_calls"],
    }
    roles = {}
    for role, key in ((Role.JUDGE, "judge_cost_usd"), (Role.USER, "user_cost_usd")):
        role_cost = header.get(key, 0.0)
        if role_cost is None:
            roles[role] = {"calls": 1, "unpriced_calls": 1}
        elif role_cost:
            roles[role] = {"calls": 1, "priced_usd": role_cost}
    return {"agent": agent, "roles": roles, "stages": {}}


def _read_snapshot(header: Json, run: Run) -> Snapshot:
    return Snapshot(
        agent=codecs.decode_agent(run.agent, header["frozen_agent"]),
        grading=codecs.decode_grading(header["frozen_grading"]),
        code=header["code"],
        environment=run.environment,
    )


def _read_result(position: int, line: Json) -> Result:
    # "absent" names the outputs that were written as null but were really missing.
    line = line | dict.fromkeys(line["absent"], ABSENT)
    parts = read_fields((RESULT_FIELDS, _MORE_RESULT_FIELDS), _keys_of_older_exports(line) | line)
    return Result(
        **parts[""],
        position=position,
        case=_read_case(line),
        verdict=Verdict(**parts["verdict"]),
        answer=Answer(**parts["answer"]),
    )


def _keys_of_older_exports(line: Json) -> dict[str, Json]:
    """Works out the keys that an export by RubyLab 0.1.0 or 0.2.0 lacks from those that it has."""
    # "message" holds the error that ended the attempt, or else how the output breaks the schema.
    message = line["message"] or ""
    problem = problem_named(line["reason"])
    return {
        "problem": problem,
        "problem_message": message if problem else "",
        "schema_problem": message if Flag.SCHEMA in line["flags"] else None,
        "active_at": _QUIET_SINCE if Flag.STUCK in line["flags"] else None,
    }


def _read_case(line: Json) -> Case:
    body = {key: value for key, value in line.items() if key not in _RENAMED_CASE_KEYS}
    body |= {key: line[renamed] for key, renamed in _RENAMED_CASE_KEYS.items() if renamed in line}
    return Case.from_json(body | {"id": line["case"]})
