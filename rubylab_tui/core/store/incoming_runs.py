"""The runs and trials of a checked pack, in the form that `unpacking.py` stores."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from rubylab_tui.core.domain.checks import Label
from rubylab_tui.core.domain.gates import Gate
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.totals import Reuse
from rubylab_tui.core.domain.unpacked import Unpacked
from rubylab_tui.core.domain.values import Json


class TrialRow(NamedTuple):
    """One trial, encoded for the store."""

    position: int
    case_id: str
    case: str
    preview: str
    attempt: int
    reused_from: str | None
    """The uid of the run that gave the answer. It is empty if that is not known."""
    reused_position: int | None
    result: dict[str, Json] | None
    """The values for `trials`, or None if the trial is unfinished."""
    outcome: str
    trace: str


@immutable(kw_only=True)
class IncomingRun:
    """One run of a pack. It names other runs by their uids."""

    uid: str
    columns: dict[str, Json]
    """The values for `runs` that do not depend on this workspace."""
    origin: Unpacked
    """Its `elsewhere` has all the runs that this one refers to, whether or not they are here."""
    agent: str
    grading: str
    trial_count: int
    finished: int
    trials: Callable[[], Iterable[list[TrialRow]]]
    calls: Callable[[], Iterable[list[dict[str, Json]]]]
    """These two read the rows a page at a time."""
    labels: Sequence[Label] = ()
    gate: Gate | None = None
    baseline: str | None = None
    reused: Reuse | None = None
    reused_runs: Sequence[str] = ()
    whole_of: str | None = None
    recheck_of: str | None = None

    @property
    def owner(self) -> str | None:
        """For a whole-suite record or a recheck, the listed run that it belongs to."""
        return self.whole_of or self.recheck_of
