"""Saves a change to some of a suite's cases, keeps the lines that it replaces in the trash, and undoes it."""

import contextlib
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import field
from functools import partial
from itertools import pairwise
from pathlib import Path

from rubylab_tui.core.domain.errors import ChangedMeanwhileError, RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.suite import Case
from rubylab_tui.core.domain.values import parse_json, to_json
from rubylab_tui.core.files.atomic import replacing
from rubylab_tui.core.files.locks import FileLock
from rubylab_tui.core.lab.editing.line_places import Place, places_of, put_back
from rubylab_tui.core.workspace.case_index import CaseIndex, open_lines
from rubylab_tui.core.workspace.case_reader import reader_of
from rubylab_tui.core.workspace.case_writing import OldLine, Piece, content_checksum, dropped_positions, write_lines
from rubylab_tui.core.workspace.root import Workspace
from rubylab_tui.core.workspace.trash import new_trash_folder

_HOW_TO_RESTORE = """\
{kept} holds the lines of {suite} that one change replaced or removed, as they were.
The suite's other lines are not in it, so do not copy it over the suite.

To restore a case, copy its line into the suite. If the case was replaced, delete the suite's line with that id.
The list below has one entry for each kept line, in the same order, with the line's number in the suite at the time.

"""


@contextlib.contextmanager
def taking_turns(path: Path) -> Iterator[None]:
    """Makes the threads and processes that change a suite take turns, so that none overwrites another's change."""
    with contextlib.ExitStack() as held:
        # Some network file systems cannot lock a folder. The write still refuses a file that has changed.
        with contextlib.suppress(OSError):
            held.enter_context(FileLock.open_folder(path.parent.resolve())).acquire()
        yield


def spliced(index: CaseIndex, changes: Mapping[int, Sequence[Piece]]) -> list[Piece]:
    """Returns the file's lines, with the given pieces in place of the line at each position in `changes`.

    The position after the last line stands for the end of the file.
    """
    pieces: list[Piece] = []
    start = 0
    for position in sorted(changes):
        pieces += range(start, position)
        pieces += changes[position]
        start = position + 1
    pieces += range(start, len(index.lines))
    return pieces


def pieces_for(index: CaseIndex, before: Mapping[str, Case], after: Sequence[Case]) -> list[Piece]:
    """Returns the lines of a file that holds `after`. A case that is as in `before` keeps its line."""
    changes: dict[int, list[Piece]] = {position: [] for position in index.positions.values()}
    # The cases that stay share out the places that they had, so the blank lines between them do not move.
    places = iter(sorted(index.positions[case.id] for case in after if case.id in before))
    new: list[Piece] = []
    for case in after:
        if case.id in before:
            changes[next(places)] = [*new, index.positions[case.id] if is_same(case, before[case.id]) else case]
            new = []
        else:
            new.append(case)
    return spliced(index, changes | {len(index.lines): new})


def is_same(case: Case, other: Case) -> bool:
    """Tells whether two cases would be written alike. `==` alone takes `true` for `1`."""
    return case is other or to_json(case.as_json()) == to_json(other.as_json())


@immutable(kw_only=True)
class SavedChange:
    """What it takes to undo a change to a suite's cases. The old lines themselves are in the trash."""

    workspace: Workspace
    path: Path
    made_the_file: bool = False
    written: Mapping[str, int] = field(default_factory=dict)
    """The checksum of each line that the change added or replaced, by the id of its case."""
    dropped: Mapping[Place, OldLine] = field(default_factory=dict)
    """The lines that the change removed or replaced, by the places that they had, in order."""
    old_order: Sequence[str] = ()
    """The ids in their earlier order, if the change moved any case."""

    def undo(self, *, keeps_edited: bool = False) -> None:
        """Takes the change back, and leaves what has been done to other cases since.

        A case that has been put back by hand stays where it is.
        If a case that the change wrote has been edited since, this raises, or with `keeps_edited` leaves that case.
        """
        with taking_turns(self.path):
            index = reader_of(self.workspace, self.path).index()
            back = self._already_back(index)
            old_lines = {line.id: line for line in self.dropped.values() if line.id not in back}
            for case_id in old_lines:
                if case_id in index.positions and case_id not in self.written:
                    raise RubyLabError(f"another case now has the id '{case_id}'", fix="Rename it first.")
            changes = {
                index.positions[key]: old_lines.pop(key, None) for key in self._unedited(index, back, keeps_edited)
            }
            kept = [piece for each in self._in_old_order(index) if (piece := changes.get(each, each)) is not None]
            missing = {place: line for place, line in self.dropped.items() if line.id in old_lines}
            restored = put_back(index, kept, missing)
            write_lines(index, restored)
            if self.made_the_file and not restored:
                self.path.unlink()

    def _already_back(self, index: CaseIndex) -> set[str]:
        """Returns the ids of the dropped cases that the file holds again, as they were."""
        back = set()
        with open_lines(self.workspace, self.path) as file:
            for line in self.dropped.values():
                if line.id in index.positions:
                    now = index.read(file, index.positions[line.id])
                    if content_checksum(now) != self.written.get(line.id) and _say_the_same(now, line.read()):
                        back.add(line.id)
        return back

    def _unedited(self, index: CaseIndex, back: Collection[str], keeps_edited: bool) -> Iterator[str]:
        """Yields the ids of the cases that are still as the change wrote them."""
        with open_lines(self.workspace, self.path) as file:
            for case_id, checksum in self.written.items():
                if case_id not in index.positions or case_id in back:
                    continue
                if content_checksum(index.read(file, index.positions[case_id])) == checksum:
                    yield case_id
                elif not keeps_edited:
                    problem = f"the case '{case_id}' has changed again since, and undoing would lose that change"
                    raise ChangedMeanwhileError(problem, where=index.label, fix="Nothing was changed.")

    def _in_old_order(self, index: CaseIndex) -> list[int]:
        positions = list(range(len(index.lines)))
        moved = [index.positions[key] for key in self.old_order if key in index.positions]
        for place, position in zip(sorted(moved), moved, strict=True):
            positions[place] = position
        return positions


def _say_the_same(line: bytes, other: bytes) -> bool:
    """Tells whether two lines for one id differ only in their spacing, or in whether that id is written."""
    try:
        first, second = (to_json({"id": None} | parse_json(each.decode()) | {"id": None}) for each in (line, other))
    except (ValueError, TypeError):
        return False
    return first == second


def save_change(index: CaseIndex, pieces: Sequence[Piece], *, to_trash: bool = True) -> SavedChange:
    """Writes the file from these pieces, unless that would change nothing. Call it inside `taking_turns`.

    Without `to_trash` the lines that are dropped are not kept, and the change cannot be undone.
    """
    if index.exists and len(pieces) == len(index.lines) and pieces == list(range(len(pieces))):
        return SavedChange(workspace=index.workspace, path=index.path)
    dropped: dict[int, OldLine] = {}
    with contextlib.ExitStack() as on_failure:
        if to_trash and (positions := dropped_positions(index, pieces)):
            folder = new_trash_folder(index.workspace)
            on_failure.callback(shutil.rmtree, folder, ignore_errors=True)
            dropped = _keep_lines(index, positions, folder, {piece.id for piece in pieces if isinstance(piece, Case)})
        written = write_lines(index, pieces)
        on_failure.pop_all()
    old_positions = (piece if isinstance(piece, int) else index.positions.get(piece.id) for piece in pieces)
    has_moved = any(first > second for first, second in pairwise(each for each in old_positions if each is not None))
    places = places_of(index, dropped, written)
    return SavedChange(
        workspace=index.workspace,
        path=index.path,
        made_the_file=not index.exists,
        written=written,
        dropped={places[position]: line for position, line in dropped.items()},
        old_order=list(index.positions) if has_moved else (),
    )


def _keep_lines(index: CaseIndex, positions: Sequence[int], folder: Path, replaced: set[str]) -> dict[int, OldLine]:
    """Copies lines of the suite to a folder in the trash, with a note on how to restore them by hand."""
    workspace = index.workspace
    path = folder / f"{index.path.stem}.old-lines.jsonl"
    note = [_HOW_TO_RESTORE.format(kept=path.name, suite=index.label)]
    old_lines = {}
    with open_lines(workspace, index.path) as suite, replacing(path) as kept:
        for position in positions:
            case_id, line = index.ids[position], index.lines[position]
            read = partial(_kept_line, workspace, path, kept.tell(), line.size, line.checksum)
            old_lines[position] = OldLine(case_id, not line.stem, read)
            kept.write(index.read(suite, position))
            what = "replaced" if case_id in replaced else "removed"
            # The lines of a suite that could not be read have no ids of their own.
            name = f", id {case_id}" if case_id.isprintable() else ""
            note.append(f"line {position + 1}{name}: {what}\n")
    workspace.write(folder / "README.txt", "".join(note), seen=None)
    return old_lines


def _kept_line(workspace: Workspace, path: Path, start: int, size: int, checksum: int) -> bytes:
    with contextlib.suppress(OSError), path.open("rb") as file:
        file.seek(start)
        if hash(content := file.read(size)) == checksum:
            return content
    raise RubyLabError(
        "the old cases are no longer in the trash, so this cannot be undone", where=workspace.label(path)
    )
