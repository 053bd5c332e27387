"""Counts what a prune has done so far, so that one which is stopped can say so too."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from rubylab_tui.core.domain.pruning import Part, Pruning
from rubylab_tui.core.store import shrinking

_AWAITS_REWRITE = "An earlier release made the store, so its file shrinks only at the end of a prune."


@dataclass
class Tally:
    """The figures of a `Pruning`, while they are still growing."""

    days: float
    size: int = 0
    store_size: int = 0
    """The size of the store's files beforehand."""
    freed: dict[Part, int] = field(default_factory=lambda: dict.fromkeys(Part, 0))
    traces: int = 0
    runs: set[int] = field(default_factory=set)
    kept: dict[int, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    awaits_rewrite: bool = False

    def measure_store(self, folder: Path) -> None:
        # A live run may have added more to the store than was taken out.
        self.freed[Part.STORE] = max(0, self.store_size - shrinking.size_on_disk(folder))

    def as_pruning(self, *, is_preview: bool) -> Pruning:
        return Pruning(
            days=self.days,
            is_preview=is_preview,
            size=self.size,
            freed=dict(self.freed),
            runs=tuple(sorted(run_id for run_id in self.runs if run_id > 0)),
            kept={run_id: reason for run_id, reason in self.kept.items() if run_id > 0},
            notes=tuple(self.notes),
        )

    def as_stopped(self) -> Pruning:
        notes = (*self.notes, _AWAITS_REWRITE) if self.awaits_rewrite else tuple(self.notes)
        return replace(self.as_pruning(is_preview=False), is_stopped=True, notes=notes)
