"""Writes a suite's file anew from lines that it has and lines that are new, without holding the file in memory."""

import codecs
from collections.abc import Callable, Sequence
from typing import BinaryIO

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.suite import STEM_LENGTH, Case, CaseIds
from rubylab_tui.core.domain.values import to_json
from rubylab_tui.core.files.atomic import replacing
from rubylab_tui.core.files.stamps import stamp_of
from rubylab_tui.core.workspace.case_index import CaseIndex, open_lines

_ENDINGS = (b"\n", b"\r")


@immutable
class OldLine:
    """A line that was taken out of the file, and goes back as it was."""

    id: str
    has_written_id: bool
    read: Callable[[], bytes]


Piece = int | Case | OldLine
"""A line of the new file. A number is the position of a line in the present file, which is copied byte for byte."""


def write_lines(index: CaseIndex, pieces: Sequence[Piece]) -> dict[str, int]:
    """Replaces the file in one step, and returns the `content_checksum` of each new case's line by its id.

    Raises `ChangedMeanwhileError`, and changes nothing, unless the file still holds what was indexed.
    """
    stamp = stamp_of(index.path)
    _check_size(index)

    def check_stamp() -> None:
        if stamp_of(index.path) != stamp:
            raise index.changed_meanwhile()

    ids_to_write = _ids_to_write(index, pieces)
    checksums = {}
    with open_lines(index.workspace, index.path) as old, replacing(index.path, check=check_stamp) as new:
        # Reading a line checks it, so an edit to a line that is dropped is not lost either.
        for position in dropped_positions(index, pieces):
            index.read(old, position)
        if index.starts[0]:
            new.write(codecs.BOM_UTF8)
        ending = _line_ending(index, old)
        last = len(pieces) - 1
        for number, piece in enumerate(pieces):
            if isinstance(piece, int):
                content = index.read(old, piece)
            elif isinstance(piece, OldLine):
                content = piece.read()
            else:
                content = to_json(piece.as_json()).encode() + ending
                checksums[piece.id] = content_checksum(content)
            if number in ids_to_write:
                content = content.replace(b"{", f'{{"id": {to_json(ids_to_write[number])}, '.encode(), 1)
            new.write(content if number == last or content.endswith(_ENDINGS) else content + ending)
    return checksums


def check_unchanged(index: CaseIndex) -> None:
    """Raises `ChangedMeanwhileError` unless the file still holds what was indexed."""
    if index.stamp is None or index.stamp != stamp_of(index.path):
        _check_size(index)
        with open_lines(index.workspace, index.path) as file:
            for position in range(len(index.lines)):
                index.read(file, position)


def _check_size(index: CaseIndex) -> None:
    if index.path.exists() != index.exists or (index.exists and index.path.stat().st_size != index.starts[-1]):
        raise index.changed_meanwhile()


def content_checksum(content: bytes) -> int:
    """Returns a number that tells whether a line has changed, whatever its ending."""
    return hash(content.rstrip(b"\r\n"))


def dropped_positions(index: CaseIndex, pieces: Sequence[Piece]) -> list[int]:
    """Returns the positions of the lines that the new file removes or replaces."""
    copied = {piece for piece in pieces if isinstance(piece, int)}
    return [position for position in range(len(index.lines)) if position not in copied]


def _line_ending(index: CaseIndex, file: BinaryIO) -> bytes:
    return b"\r\n" if index.lines and index.read(file, 0).endswith(b"\r\n") else b"\n"


def _ids_to_write(index: CaseIndex, pieces: Sequence[Piece]) -> dict[int, str]:
    """Finds the lines without an id that would be given another one in the new file. The keys are places in `pieces`.

    Cases with the same input are numbered in order. So if the first of two is deleted, the second needs its id written.
    """
    generated: dict[int, str] = {}
    written = set()
    for number, piece in enumerate(pieces):
        if isinstance(piece, int):
            case_id, is_written = index.ids[piece], not index.lines[piece].stem
        else:
            case_id, is_written = piece.id, not isinstance(piece, OldLine) or piece.has_written_id
        if is_written:
            written.add(case_id)
        else:
            generated[number] = case_id
    repeated = {case_id[:STEM_LENGTH] for case_id in generated.values() if len(case_id) > STEM_LENGTH}
    new_ids = CaseIds(written)
    out_of_step = set()
    to_write = {}
    for number, case_id in generated.items():
        stem = case_id[:STEM_LENGTH]
        if stem in repeated and (stem in out_of_step or new_ids.next_from(stem) != case_id):
            out_of_step.add(stem)
            to_write[number] = case_id
    return to_write
