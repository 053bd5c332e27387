"""Finds the data files that a run's grading functions opened, and that have changed since."""

import functools
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from rubylab_tui.core.domain.case_checks import CheckKind
from rubylab_tui.core.domain.code_marks import data_versions
from rubylab_tui.core.domain.result import Result
from rubylab_tui.core.domain.run import FullRun
from rubylab_tui.core.domain.stored_results import results_with
from rubylab_tui.core.domain.suite import Grading, Suite
from rubylab_tui.core.files.fingerprints import fingerprint_of
from rubylab_tui.core.grading.code_marks import check_fingerprint, code_checks, file_and_name, rules_fingerprint
from rubylab_tui.core.workspace.root import Workspace


def changed_data(workspace: Workspace, record: FullRun) -> str | None:
    """Returns a data file that is not as any of the run's trials found it, if there is one."""
    for _, path, now, seen in _data_files(workspace, record):
        if now not in seen:
            return workspace.label(path)
    return None


def without_marks_of_changed_data(workspace: Workspace, record: FullRun) -> Sequence[Result]:
    """Returns the run's results without the marks of each function whose file has read data that is now different."""
    sources = {source for source, _, now, seen in _data_files(workspace, record) if seen != {now}}
    if not sources:
        return record.results
    return [_without_marks_of(sources, result, record.snapshot.grading) for result in record.results]


def _data_files(workspace: Workspace, record: FullRun) -> Iterator[tuple[str, Path, str, set[str]]]:
    """Yields each function's file with a file that it opened, that file's hash now, and its hashes in the run."""
    suite = Suite(agent=record.run.suite_agent, name=record.run.suite)
    folder = (workspace.root / suite.file).parent.resolve()
    hash_now = functools.cache(functools.partial(fingerprint_of, may_sample=False))
    marks = (mark for result in results_with(record.results, "data") for mark in result.answer.code_marks)
    for (source, file), seen in data_versions(marks).items():
        path = Path(os.path.normpath(folder / file))
        yield source, path, hash_now(path), seen


def _without_marks_of(sources: set[str], result: Result, grading: Grading) -> Result:
    outdated = {rules_fingerprint(result.case, grading)}
    for check in code_checks(result.case, grading):
        if check.kind is CheckKind.FUNCTION and file_and_name(check.value)[0] in sources:
            outdated.add(check_fingerprint(check, result.case, grading))
    marks = tuple(mark for mark in result.answer.code_marks if mark.fingerprint not in outdated)
    return replace(result, answer=replace(result.answer, code_marks=marks))
