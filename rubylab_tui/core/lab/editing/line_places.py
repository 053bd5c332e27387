"""Remembers which cases a removed line stood between, and puts it back beside them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from rubylab_tui.core.workspace.case_index import CaseIndex
from rubylab_tui.core.workspace.case_writing import OldLine, Piece


class Neighbour(NamedTuple):
    """The nearest case on one side of a line, and the number of blank lines between the two."""

    id: str
    blank_lines: int


class Place(NamedTuple):
    """Where a line was. Its position counts only if neither of its neighbours is left."""

    position: int
    above: Neighbour | None
    below: Neighbour | None


def places_of(index: CaseIndex, dropped: Collection[int], replaced: Collection[str]) -> dict[int, Place]:
    """Returns the place of each dropped line, among the cases that stay or are `replaced` under the same id."""

    def nearest(positions: Iterable[int]) -> dict[int, Neighbour | None]:
        found: dict[int, Neighbour | None] = {}
        last, blank_lines = None, 0
        for position in positions:
            case_id = index.ids[position]
            if position in dropped:
                found[position] = None if last is None else Neighbour(last, blank_lines)
                if case_id not in replaced:
                    continue
            if case_id in index.positions:
                last, blank_lines = case_id, 0
            else:
                blank_lines += 1
        return found

    if not dropped:
        return {}
    every = range(len(index.lines))
    above, below = nearest(every), nearest(reversed(every))
    return {position: Place(position, above[position], below[position]) for position in dropped}


def put_back(index: CaseIndex, kept: Sequence[int | OldLine], lines: Mapping[Place, OldLine]) -> list[Piece]:
    """Returns the kept lines with the others among them, each after the case that was above it or before the next."""
    ids = [index.ids[piece] if isinstance(piece, int) else piece.id for piece in kept]
    rows = {case_id: row for row, case_id in enumerate(ids) if case_id in index.positions}

    def past_blank_lines(neighbour: Neighbour, step: int) -> int:
        row = rows[neighbour.id]
        for _ in range(neighbour.blank_lines):
            if 0 <= row + step < len(ids) and ids[row + step] not in rows:
                row += step
        return row

    before_row: defaultdict[int, list[OldLine]] = defaultdict(list)
    for number, (place, line) in enumerate(lines.items()):
        if place.above and place.above.id in rows:
            row = past_blank_lines(place.above, 1) + 1
        elif place.below and place.below.id in rows:
            row = past_blank_lines(place.below, -1)
        else:
            row = min(place.position - number, len(kept))
        before_row[row].append(line)
    pieces: list[Piece] = []
    for row, piece in enumerate(kept):
        pieces += before_row.get(row, ())
        pieces.append(piece)
    return [*pieces, *before_row[len(kept)]]
