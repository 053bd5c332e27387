"""Finds where each case is in a suite's file, so that a few can be read or replaced without parsing the others."""

import codecs
import contextlib
import os
import re
import time
from array import array
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import BinaryIO, NamedTuple

from rubylab_tui.core.domain.errors import ChangedMeanwhileError, RubyLabError, at_line
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.suite import Case, CaseIds
from rubylab_tui.core.domain.values import parse_json
from rubylab_tui.core.files.stamps import Stamp, stamp_of
from rubylab_tui.core.workspace.attachment_files import with_attached
from rubylab_tui.core.workspace.case_lines import id_used_twice, parse_case
from rubylab_tui.core.workspace.root import Workspace

_BUFFER_BYTES = 2**20
# RubyLab writes the id first. An id in any other place or form is found by parsing the line.
_LEADING_ID = re.compile(rb'\{"id": ?"([!#-\[\]-~]+)",')
# A file's time moves in steps, so a second write within one step could leave it with the same stamp.
_CLOCK_STEP_NS = 20_000_000


class Line(NamedTuple):
    """What is known of a line from its bytes alone, wherever in the file it stands."""

    checksum: int
    size: int
    written_id: str = ""
    stem: str = ""
    """What the id is made from, if the line has none. A blank line has neither an id nor a stem."""
    depends_on_files: bool = False
    """Whether the stem also comes from attachments, which can change while the line does not."""


@immutable(kw_only=True)
class CaseIndex:
    """The lines of a suite's file at one moment. A line's position counts from 0, and blank lines have one too."""

    workspace: Workspace
    path: Path
    exists: bool
    stamp: Stamp
    """While the file has this stamp, the index is right. With None, only another scan can tell."""
    lines: list[Line]
    ids: list[str]
    """The id of the case on each line, or "" for a blank line."""
    positions: dict[str, int]
    """The position of each case by its id, in the file's order."""
    starts: "array[int]"
    """The offset of each line, followed by the file's size. The first line starts after any byte order mark."""

    @property
    def label(self) -> str:
        return self.workspace.label(self.path)

    def line_of(self, case_id: str) -> Line | None:
        return self.lines[self.positions[case_id]] if case_id in self.positions else None

    def read(self, file: BinaryIO, position: int) -> bytes:
        """Returns a line with its ending. Raises `ChangedMeanwhileError` if the file no longer has it there."""
        line = self.lines[position]
        file.seek(self.starts[position])
        content = file.read(line.size)
        if hash(content) != line.checksum:
            raise self.changed_meanwhile()
        return content

    def changed_meanwhile(self) -> ChangedMeanwhileError:
        fix = "Nothing was saved: open it again."
        return ChangedMeanwhileError("this file changed after it was opened here", where=self.label, fix=fix)


@contextlib.contextmanager
def open_lines(workspace: Workspace, path: Path) -> Iterator[BinaryIO]:
    """Opens a suite's file for reading. One that does not exist reads as empty."""
    try:
        with (path if path.exists() else Path(os.devnull)).open("rb", _BUFFER_BYTES) as file:
            yield file
    except OSError as error:
        raise RubyLabError(f"cannot be read: {error.strerror}", where=workspace.label(path)) from None


def decoded(content: bytes, where: str) -> str:
    """Returns a line as text, without its ending."""
    try:
        return content.decode().rstrip("\r\n")
    except UnicodeDecodeError:
        raise RubyLabError("this is not UTF-8 text", where=where, fix="Save it as UTF-8.") from None


def scan(workspace: Workspace, path: Path, earlier: CaseIndex | None = None, *, is_broken: bool = False) -> CaseIndex:
    """Indexes a suite's file. It looks for an id only in the lines that `earlier` does not have, and checks no case.

    With `is_broken` no line is looked at, and each gets an id that no case can have. Such lines can only be removed.
    """
    known = {line.checksum: line for line in earlier.lines if not line.depends_on_files} if earlier else {}
    label = workspace.label(path)
    stamp = stamp_of(path)
    is_settled = _is_settled(path)
    lines = []
    with open_lines(workspace, path) as file:
        start = len(codecs.BOM_UTF8) if file.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8 else 0
        file.seek(start)
        for number, content in enumerate(_lines_in(file), start=1):
            if is_broken:
                lines.append(Line(hash(content), len(content), f"\n{number}"))
            else:
                lines.append(known.get(hash(content)) or _line(content, label, number, path.parent))
    ids = _ids_of(lines, label)
    return CaseIndex(
        workspace=workspace,
        path=path,
        exists=stamp is not None,
        stamp=stamp if is_settled and not any(line.depends_on_files for line in lines) else None,
        lines=lines,
        ids=ids,
        positions={case_id: position for position, case_id in enumerate(ids) if case_id},
        starts=array("q", accumulate((line.size for line in lines), initial=start)),
    )


def _is_settled(path: Path) -> bool:
    """Tells whether the file was last written long enough ago that another write would change its stamp."""
    try:
        return time.time_ns() - path.stat().st_mtime_ns > _CLOCK_STEP_NS
    except OSError:
        return False


def _lines_in(file: BinaryIO) -> Iterator[bytes]:
    """Yields each line with its ending, which may be any of the three that Python's text files know."""
    for content in file:
        if b"\r" in content:
            yield from content.splitlines(keepends=True)
        else:
            yield content


def _line(content: bytes, label: str, number: int, folder: Path) -> Line:
    checksum, size = hash(content), len(content)
    leading = _LEADING_ID.match(content)
    # Of two fields with one name, JSON takes the last.
    if leading and content.count(b'"id"') == 1:
        return Line(checksum, size, leading[1].decode())
    where = at_line(label, number)
    source = decoded(content, where)
    if not source.strip():
        return Line(checksum, size)
    # Checking a case takes most of the time, so it is done only to explain why a line gives no id.
    with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError, RubyLabError):
        return _line_of_case(checksum, size, Case.from_json({"id": ""} | parse_json(source)), folder)
    return _line_of_case(checksum, size, parse_case(source, where), folder)


def _line_of_case(checksum: int, size: int, case: Case, folder: Path) -> Line:
    if case.id:
        return Line(checksum, size, case.id)
    stem = CaseIds.stem_of(with_attached(case, folder))
    return Line(checksum, size, stem=stem, depends_on_files=bool(case.attachments))


def _ids_of(lines: list[Line], label: str) -> list[str]:
    first_use: dict[str, int] = {}
    for number, line in enumerate(lines, start=1):
        if line.written_id and first_use.setdefault(line.written_id, number) != number:
            raise id_used_twice(line.written_id, first_use[line.written_id], at_line(label, number))
    new_ids = CaseIds(set(first_use))
    return [new_ids.next_from(line.stem) if line.stem else line.written_id for line in lines]
