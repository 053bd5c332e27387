"""What pruning frees, and what it leaves in place of a trace."""

import enum
import math
from collections.abc import Sequence
from dataclasses import field

from rubylab_tui.core.domain.attempt import Event, EventKind
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable

PRUNED_TRACE = (Event(kind=EventKind.PRUNED, at=0, title="The trace was pruned", body=""),)
"""What a pruned trace is replaced with. It goes wherever a trace is copied, so a copy never passes for an empty one."""


def is_pruned(trace: Sequence[Event]) -> bool:
    """Tells whether the agent's steps were removed from a trace. A later judge's steps may follow the mark."""
    return bool(trace) and trace[0].kind is EventKind.PRUNED


def needs_pruned_traces(run_name: str, reader: str, fix: str = "Run the suite again.") -> RubyLabError:
    """Returns the error for work that cannot be done without a run's traces."""
    return RubyLabError(f"the traces of {run_name} were pruned, and {reader} needs them", fix=fix)


def check_days(days: float) -> float:
    if not (math.isfinite(days) and days >= 0):
        raise RubyLabError("the age should be a number of days, 0 or more")
    return days


def days_from(typed: str) -> float:
    """Reads the age that a user has typed."""
    try:
        return check_days(float(typed))
    except ValueError:
        raise RubyLabError("type a number of days, such as 30") from None


class Part(enum.StrEnum):
    """The kinds of data that pruning frees."""

    STORE = "store"
    """Traces, and the space in the store's file that holds nothing."""
    FILES = "files"
    TRASH = "trash"
    BACKUPS = "backups"
    LEFTOVERS = "leftovers"
    WORKER_CACHES = "worker_caches"


@immutable(kw_only=True)
class Pruning:
    """What a prune has freed, or would free."""

    days: float
    is_preview: bool
    is_stopped: bool = False
    """Whether the prune was cancelled or failed. The last of its runs may then still have some traces."""
    size: int
    """The bytes in the workspace's .rubylab folder beforehand."""
    freed: dict[Part, int]
    """The bytes of each part. In a preview, the store's figure is an estimate."""
    runs: tuple[int, ...]
    """The listed runs whose traces are removed."""
    kept: dict[int, str] = field(default_factory=dict)
    """The listed runs that are old enough and keep their traces, each with the reason."""
    notes: tuple[str, ...] = ()
    """Sentences about what could not be freed."""

    @property
    def total(self) -> int:
        return sum(self.freed.values())

    @property
    def has_work(self) -> bool:
        """Whether there is anything to remove. A run's traces may be too small to free a whole page of the store."""
        return bool(self.total or self.runs)
