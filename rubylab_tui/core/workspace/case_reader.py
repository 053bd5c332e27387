"""Keeps the cases that were read from a suite's file, so that after a change only the changed lines are parsed."""

import contextlib
import threading
import weakref
from collections.abc import Collection, Generator, Iterable, Iterator
from pathlib import Path

from rubylab_tui.core.domain.errors import ChangedMeanwhileError, at_line
from rubylab_tui.core.domain.progress import report_progress
from rubylab_tui.core.domain.suite import Case
from rubylab_tui.core.files.spill import Spill
from rubylab_tui.core.files.spilled_cases import kept_small
from rubylab_tui.core.files.stamps import note_read, stamp_of
from rubylab_tui.core.workspace.case_index import CaseIndex, decoded, open_lines, scan
from rubylab_tui.core.workspace.case_lines import parse_case
from rubylab_tui.core.workspace.root import Workspace


class CaseReader:
    """Reads the cases of one file, as it is at the time of each call. Any thread may use it.

    Get one from `reader_of`. Its methods may read the whole file, so call them off the screens' thread.
    """

    def __init__(self, workspace: Workspace, path: Path) -> None:
        self._workspace = workspace
        self._path = path
        self._index: CaseIndex | None = None
        self._cases: dict[str, Case] = {}
        self._spill = Spill()
        self._busy = threading.RLock()

    def index(self) -> CaseIndex:
        """Returns where each case is in the file."""
        note_read(self._path)
        with self._busy:
            old = self._index
            if old and old.stamp and old.stamp == stamp_of(self._path):
                return old
            new = self._index = scan(self._workspace, self._path, old)
            if old:
                self._cases = {key: case for key, case in self._cases.items() if new.line_of(key) == old.line_of(key)}
            return new

    def read(self, ids: Collection[str] | None = None) -> tuple[CaseIndex, dict[str, Case]]:
        """Returns the index, and by their ids all of its cases in order, or those that it has among `ids`."""
        with self._busy:
            # An editor may save the file between the scan and the parsing.
            with contextlib.suppress(ChangedMeanwhileError):
                return self._read(ids)
            return self._read(ids)

    def each(self) -> Iterator[Case]:
        """Yields the cases in order, for a caller that may stop early. It keeps none that were not kept already."""
        with self._busy:
            index, known = self.index(), self._cases
        unknown = _parsed(index, (key for key in index.positions if key not in known))
        with contextlib.closing(unknown):
            for case_id in index.positions:
                yield known.get(case_id) or next(unknown)

    def _read(self, ids: Collection[str] | None) -> tuple[CaseIndex, dict[str, Case]]:
        index = self.index()
        wanted = index.positions if ids is None else [key for key in ids if key in index.positions]
        if unknown := [key for key in wanted if key not in self._cases]:
            # `each` may be going through the old dictionary.
            self._cases = dict(self._cases)
            for done, case in enumerate(_parsed(index, unknown), start=1):
                self._cases[case.id] = kept_small(case, index.lines[index.positions[case.id]].size, self._spill)
                report_progress(done, len(unknown))
        return index, {key: self._cases[key] for key in wanted}


def _parsed(index: CaseIndex, ids: Iterable[str]) -> Generator[Case, None, None]:
    label = index.label
    with open_lines(index.workspace, index.path) as file:
        for case_id in ids:
            position = index.positions[case_id]
            where = at_line(label, position + 1)
            case = parse_case(decoded(index.read(file, position), where), where)
            yield case if case.id == case_id else case.changed(id=case_id)


_readers: weakref.WeakValueDictionary[Path, CaseReader] = weakref.WeakValueDictionary()


def reader_of(workspace: Workspace, path: Path) -> CaseReader:
    """Returns the reader of a suite's file. All callers share it, and its cases are freed when none holds it."""
    return _readers.setdefault(path, CaseReader(workspace, path))


def reader_in_use(path: Path) -> CaseReader | None:
    """Returns the reader of a suite's file if anything in this process holds one."""
    return _readers.get(path)
