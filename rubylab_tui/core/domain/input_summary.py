"""Shortens a case's input for lists, so that what tells one case from another comes first."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

from rubylab_tui.core.domain.suite import Case
from rubylab_tui.core.domain.values import Json, as_text, encodable, gist, preview

_SHORT_FIELD = 40
"""A field of up to this many characters keeps its place among an object's fields."""
_FIELD_START = 1000
_ALIKE_LENGTH = 24
"""About how much of an input the narrowest list shows."""
_COMPARED_LENGTH = 1000


def summarise(given: Json, attachments: Sequence[str] = ()) -> str:
    """Returns an input as text, after the file names of its attachments. An object's long fields come last."""
    text = _short_fields_first(given) if isinstance(given, dict) and given else gist(given)
    if not attachments:
        return text
    names = ", ".join(path.rpartition("/")[2] for path in attachments)
    return f"[{names}] {text}".rstrip()


def _short_fields_first(given: dict[str, Json]) -> str:
    fields = [(name, gist(value) if isinstance(value, list) else as_text(value)) for name, value in given.items()]
    # The sort is stable, so the short fields stay in the order that they were written in, in every row.
    fields.sort(key=lambda field: max(len(field[1]), _SHORT_FIELD))
    return " · ".join([f"{name}: {text[:_FIELD_START]}" for name, text in fields])


def input_summary(case: Case) -> str:
    """Returns what `summarise` makes of a case's input and attachments."""
    return summarise(case.input, case.attachments)


def input_preview(case: Case) -> str:
    """Returns the start of `input_summary` on one line."""
    return preview(input_summary(case))


class Difference(NamedTuple):
    """An input on one line, and where it stops being like every other input."""

    text: str
    start: int


Alike = Mapping[str, Difference | None]
"""The cases whose input begins like another case's, by id. None stands for an input in which no difference was seen."""


def compared_text(case: Case) -> str:
    """Returns as much of a case's input as is compared with the others', on one line."""
    return encodable(" ".join(input_summary(case)[:_COMPARED_LENGTH].split()))


def find_alike(previews: Iterable[tuple[str, str]]) -> Alike:
    """Finds the cases whose input begins like another case's, given each id with its input on one line."""
    # The repeats of a case count once.
    texts = dict(previews)
    # Only the texts that share their start are sorted. In that order, the text that is most like a text is next to it.
    starts = Counter(text[:_ALIKE_LENGTH] for text in texts.values())
    groups: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
    for case_id, text in texts.items():
        if starts[text[:_ALIKE_LENGTH]] > 1:
            groups[text[:_ALIKE_LENGTH]].append((case_id, text))
    ordered = (sorted(group, key=lambda entry: entry[1]) for group in groups.values())
    alike: dict[str, Difference | None] = {}
    for first, second in chain.from_iterable(map(pairwise, ordered)):
        shared = _shared_length(first[1], second[1])
        for case_id, text in (first, second):
            known = alike.get(case_id, Difference(text, 0))
            is_told_apart = first[1] != second[1]
            alike[case_id] = Difference(text, max(shared, known.start)) if known and is_told_apart else None
    return alike


def _shared_length(one: str, other: str) -> int:
    """Returns how many characters two texts share at their start. Bisecting is far quicker than a loop over them."""
    return bisect_left(range(min(len(one), len(other))), True, key=lambda last: one[: last + 1] != other[: last + 1])
