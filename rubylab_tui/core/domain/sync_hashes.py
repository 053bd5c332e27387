"""Short hashes of a case's parts. A suite stores them to record what its source table held at the last import."""

import enum
import json
from typing import NamedTuple

from rubylab_tui.core.domain.suite import Case
from rubylab_tui.core.domain.values import canonical, digest


class Origin(enum.StrEnum):
    """Where a case came from, which decides whether a sync may remove it."""

    SOURCE = "source"
    """The case came from the suite's current table."""
    EARLIER = "earlier"
    """The case came from a table that is no longer the suite's source."""
    HAND = "hand"
    """The case was written by hand, and later found in the table too."""


class SyncHash(NamedTuple):
    """A case's origin, and a hash of each of its parts. SUITE.synced.json stores the fields in this order."""

    origin: Origin
    input: str
    """The hash of the stripped input. It identifies a row even after the row's other cells are edited."""
    content: str
    """The hash of the input, the expected output and the ignored fields."""
    tags: str
    mode: str
    optional_keys: str = ""
    """The hash of `Case.optional_keys()`."""

    def same_as(self, other: "SyncHash") -> bool:
        """Says whether both describe the same version of a case, whatever their origins."""
        return self._replace(origin=other.origin) == other


def sync_hash_of(case: Case) -> SyncHash:
    """Hashes a case. A part that the case does not have gets an empty hash."""
    case = case.in_memory()
    stripped_input = case.input.strip() if isinstance(case.input, str) else case.input
    if case.attachments:
        # Many rows may share one text, such as "What is the total?", and differ only in what is attached.
        stripped_input = [stripped_input, list(case.attachments)]
    whole_input = canonical(case.input)
    content = f"{whole_input} {canonical(case.expected_output)} {json.dumps(sorted(case.ignore))}"
    if case.attachments:
        content += json.dumps(case.attachments)
    optional_keys = case.optional_keys()
    return SyncHash(
        origin=Origin.SOURCE,
        input=digest(whole_input if stripped_input is case.input else canonical(stripped_input))[:12],
        content=digest(content)[:12],
        tags=digest(json.dumps(case.tags))[:8] if case.tags else "",
        mode=case.mode or "",
        optional_keys=digest(canonical(optional_keys))[:12] if optional_keys else "",
    )
