"""Merges a table's cases into a suite, keeping ids stable, avoiding duplicates and preserving edits by hand.

This is a three-way merge. Its base is each case's `SyncHash`, which was saved at the last import.
Comparing both sides with the base tells a change in the table from a change that was made by hand.
"""

import enum
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.suite import OPTIONAL_KEYS, Case, CaseIds
from rubylab_tui.core.domain.sync_hashes import Origin, SyncHash, sync_hash_of

# Each part of a SyncHash is merged separately, and covers these fields of a case.
_FIELDS_BY_PART = {
    "content": ("input", "expected_output", "ignore", "attachments", "attached"),
    "tags": ("tags",),
    "mode": ("mode",),
    "optional_keys": OPTIONAL_KEYS,
}


class MergeMode(enum.Enum):
    """How far an import may change the suite."""

    ADD = enum.auto()
    """Adds and updates cases."""
    SYNC = enum.auto()
    """Also removes the cases that the table no longer has. A case that was deleted by hand stays deleted."""
    MIRROR = enum.auto()
    """Works like SYNC, but brings back a case that was deleted by hand."""
    REPLACE = enum.auto()
    """Replaces all of the suite's cases with the table's."""


class Prefer(enum.StrEnum):
    """The side that wins when a case has changed both in the table and in the suite."""

    TABLE = enum.auto()
    SUITE = enum.auto()


class Kind(enum.StrEnum):
    """What a merge does to one case. The members are in order of importance."""

    CONFLICT = "conflict"
    REMOVED = "removed"
    CHANGED = "changed"
    ADDED = "added"
    KEPT = "kept"
    """The suite's version stays, because it was added or edited by hand, or came from another table."""
    MISSING = "missing"
    """The case is no longer in the table, and stays in the suite."""
    SKIPPED = "skipped"
    """The case is in the table, and stays out of the suite because it was deleted by hand."""
    UNCHANGED = "unchanged"


@immutable
class Change:
    """One case, and what the merge does to it."""

    kind: Kind
    case: Case
    place: str | None = None
    """The case's row, if it is in the table."""
    before: Case | None = None
    """The suite's version, if the merge changes it."""


@immutable
class Merge:
    """The outcome of a merge: the changes to show, and the cases and hashes to save."""

    changes: list[Change]
    cases: list[Case]
    sync_hashes: dict[str, SyncHash]

    def of_kind(self, kind: Kind) -> list[Change]:
        return [change for change in self.changes if change.kind is kind]


def merge(
    incoming: Sequence[Case],
    places: Sequence[str],
    existing: Sequence[Case],
    base: Mapping[str, SyncHash],
    mode: MergeMode,
    prefer: Prefer | None,
) -> Merge:
    """Merges the table's cases (`incoming`, at the rows in `places`) with the suite's (`existing`).

    An incoming case with an empty id gets the id of the case that it matches, or else a new one.
    """
    suite_cases = {case.id: case for case in existing}
    suite_hashes = {case.id: sync_hash_of(case) for case in _to_compare(existing, incoming, base)}
    table_hashes = [sync_hash_of(case) for case in incoming]
    ids = _assign_ids(incoming, table_hashes, suite_hashes, base, suite_cases.keys())
    changes = []
    new_base = {}

    for case, case_id, table_hash, place in zip(incoming, ids, table_hashes, places, strict=True):
        table_case = case if case.id == case_id else replace(case, id=case_id)
        base_hash = base.get(case_id)
        new_base[case_id] = table_hash
        if case_id not in suite_cases:
            stays_deleted = mode is MergeMode.SYNC and base_hash is not None and base_hash.same_as(table_hash)
            changes.append(Change(Kind.SKIPPED if stays_deleted else Kind.ADDED, table_case, place))
            continue
        suite_case, suite_hash = suite_cases[case_id], suite_hashes[case_id]
        if mode is MergeMode.REPLACE:
            # With the suite as the base, every difference counts as a change in the table.
            base_hash = suite_hash
        elif _was_written_by_hand(suite_hash, base_hash):
            new_base[case_id] = table_hash._replace(origin=Origin.HAND)
        kind, merged = _merge_case(table_case, table_hash, suite_case, suite_hash, base_hash, prefer)
        changes.append(Change(kind, merged, place, suite_case if kind in (Kind.CHANGED, Kind.CONFLICT) else None))

    added_inputs = {table_hash.input for case_id, table_hash in new_base.items() if case_id not in suite_cases}
    for case_id, suite_case in suite_cases.items():
        if case_id in new_base:
            continue
        own_hash = suite_hashes.get(case_id)
        # When a table gains an id column, the same inputs arrive under new ids. The cases with the old ids would be
        # duplicates, so they are removed even in ADD mode.
        has_new_id = mode is MergeMode.ADD and own_hash is not None and own_hash.input in added_inputs
        kind = _kind_when_not_in_table(own_hash, base.get(case_id), MergeMode.SYNC if has_new_id else mode)
        changes.append(Change(kind, suite_case))
        if case_id in base and kind is not Kind.REMOVED:
            new_base[case_id] = base[case_id]

    cases = {change.case.id: change.case for change in changes if change.kind not in (Kind.REMOVED, Kind.SKIPPED)}
    if mode is MergeMode.ADD:
        # Adding keeps the suite's order and appends the new cases. The other modes follow the table's order.
        cases = {case_id: cases[case_id] for case_id in suite_cases if case_id in cases} | cases
    return Merge(changes, list(cases.values()), new_base)


def _to_compare(existing: Sequence[Case], incoming: Sequence[Case], base: Mapping[str, SyncHash]) -> Iterator[Case]:
    """Yields the suite's cases, apart from those that cannot have anything to do with the table.

    Hashing takes most of a merge's time, so this makes adding a few rows to a large suite quick.
    """
    ids = {case.id for case in incoming}
    texts = {case.input.strip() for case in incoming if isinstance(case.input, str)}
    for case in existing:
        if case.id in ids or case.id in base or not isinstance(given := case.input, str) or given.strip() in texts:
            yield case


def _was_written_by_hand(suite_hash: SyncHash, base_hash: SyncHash | None) -> bool:
    """Says whether a case belongs to the user, so that a later sync must not remove it.

    A case stays the user's even if a new table happens to agree with it, as an export of the suite would.
    """
    if base_hash is None or base_hash.origin is Origin.HAND:
        return True
    return base_hash.origin is Origin.EARLIER and not base_hash.same_as(suite_hash)


def _assign_ids(
    incoming: Sequence[Case],
    table_hashes: Sequence[SyncHash],
    suite_hashes: Mapping[str, SyncHash],
    base: Mapping[str, SyncHash],
    suite_ids: Iterable[str],
) -> list[str]:
    """Returns an id for each incoming case: its own, that of a matching case in the suite, or a new one."""
    ids = [case.id for case in incoming]
    if all(ids):
        return ids
    claimed = set(ids)
    known = {**suite_hashes, **base}
    # Rows are matched on their whole content first, and then on their input alone. That way, reordering rows that
    # share an input does not swap their ids.
    passes = ((known, "content"), (suite_hashes, "content"), (known, "input"), (suite_hashes, "input"))
    for candidates, part in passes:
        free_ids: defaultdict[str, deque[str]] = defaultdict(deque)
        for case_id, candidate in candidates.items():
            if case_id not in claimed:
                free_ids[getattr(candidate, part)].append(case_id)
        if not free_ids:
            continue
        for index, table_hash in enumerate(table_hashes):
            matches = free_ids.get(getattr(table_hash, part))
            if matches and not ids[index]:
                ids[index] = matches.popleft()
                claimed.add(ids[index])
    new_ids = CaseIds(claimed.union(known, suite_ids))
    return [case_id or new_ids.next_for(case) for case_id, case in zip(ids, incoming, strict=True)]


def _merge_case(
    table_case: Case,
    table_hash: SyncHash,
    suite_case: Case,
    suite_hash: SyncHash,
    base_hash: SyncHash | None,
    prefer: Prefer | None,
) -> tuple[Kind, Case]:
    """Merges two versions of a case part by part, so that changes to different parts do not conflict."""
    kinds = set()
    merged = suite_case
    for part, fields in _FIELDS_BY_PART.items():
        in_table = getattr(table_hash, part)
        in_suite = getattr(suite_hash, part)
        in_base = getattr(base_hash, part) if base_hash else ""
        if in_table == in_suite:
            continue
        both_changed = in_base not in (in_table, in_suite)
        if in_table == in_base or (both_changed and prefer is Prefer.SUITE):
            kinds.add(Kind.KEPT)
        else:
            kinds.add(Kind.CONFLICT if both_changed and prefer is None else Kind.CHANGED)
            merged = replace(merged, **{field: getattr(table_case, field) for field in fields})
    most_important = next((kind for kind in Kind if kind in kinds), Kind.UNCHANGED)
    return most_important, merged


def _kind_when_not_in_table(suite_hash: SyncHash | None, base_hash: SyncHash | None, mode: MergeMode) -> Kind:
    """Decides what happens to a case that is in the suite and not in the table."""
    if mode is MergeMode.REPLACE:
        return Kind.REMOVED
    # A case is removed only if it came from this table, and nobody has edited it since.
    if not (base_hash and suite_hash and base_hash.origin is Origin.SOURCE and base_hash.same_as(suite_hash)):
        return Kind.KEPT
    return Kind.MISSING if mode is MergeMode.ADD else Kind.REMOVED
