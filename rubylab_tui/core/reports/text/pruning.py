"""Puts into words what a prune would free, or has freed."""

from collections import defaultdict
from collections.abc import Sequence

from rubylab_tui.core.domain.attachments import size_text
from rubylab_tui.core.domain.pruning import Part, Pruning
from rubylab_tui.core.domain.text import count

WHAT_STAYS = "Runs, outputs, verdicts and usage stay. A pruned trace cannot be brought back."
_MOST_NUMBERS = 8
_NAMES = {
    Part.FILES: "Files that nothing refers to",
    Part.TRASH: "The trash",
    Part.BACKUPS: "Backups from before an upgrade",
    Part.LEFTOVERS: "Folders that a crash left",
    Part.WORKER_CACHES: "Workers' caches",
}


def age(days: float) -> str:
    return "1 day" if days == 1 else f"{days:g} days"


def pruning_lines(pruning: Pruning) -> list[str]:
    """Returns a headline, a line for each kind of data that has anything to free, and then what is kept."""
    if pruning.is_stopped:
        done = f"after it had freed {size_text(pruning.total)}" if pruning.has_work else "before it had freed anything"
        headline = f"Pruning stopped {done}. The next prune does the rest."
    elif not pruning.has_work:
        headline = f"There is nothing older than {age(pruning.days)} to free."
    elif pruning.is_preview:
        headline = f"Pruning what is older than {age(pruning.days)} would free about {size_text(pruning.total)}."
    else:
        headline = f"Freed {size_text(pruning.total)}."
    lines = [f"The .rubylab folder holds {size_text(pruning.size)}."] if pruning.is_preview else []
    lines.append(headline)
    in_store = f"The traces of {_runs(pruning.runs)}" if pruning.runs else "Unused space in the store"
    for part, size in pruning.freed.items():
        if size or (part is Part.STORE and pruning.runs):
            lines.append(f"{size_text(size):>12}  {_NAMES.get(part, in_store)}")
    by_reason: defaultdict[str, list[int]] = defaultdict(list)
    for run_id, reason in pruning.kept.items():
        by_reason[reason].append(run_id)
    lines += [f"Kept as {reason}: {_runs(run_ids)}." for reason, run_ids in by_reason.items()]
    return [*lines, *pruning.notes]


def _runs(run_ids: Sequence[int]) -> str:
    if len(run_ids) > _MOST_NUMBERS:
        return count(len(run_ids), "run")
    return f"{'run' if len(run_ids) == 1 else 'runs'} {', '.join(map(str, run_ids))}"
