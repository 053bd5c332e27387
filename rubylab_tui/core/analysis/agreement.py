"""How well a judge agrees with labels."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from rubylab_tui.core.analysis.intervals import wilson


@dataclass(frozen=True, slots=True)
class Agreement:
    """`table` counts pairs of a label and the judge's verdict. `errors` are labelled items that got no verdict."""

    table: Counter[tuple[str, str]]
    errors: int = 0
    swayed: int | None = None
    """Of pairs of outputs: how often their order changed the verdict."""

    @classmethod
    def of(cls, pairs: Iterable[tuple[str, str | None]], swayed: int | None = None) -> "Agreement":
        counted = Counter(pairs)
        table = Counter({(label, verdict): n for (label, verdict), n in counted.items() if verdict is not None})
        return cls(table, counted.total() - table.total(), swayed)

    @property
    def judged(self) -> int:
        return self.table.total()

    @property
    def agreed(self) -> int:
        return sum(count for (label, verdict), count in self.table.items() if label == verdict)

    @property
    def rate(self) -> float | None:
        return self.agreed / self.judged if self.judged else None

    @property
    def interval(self) -> tuple[float, float] | None:
        return wilson(self.agreed, self.judged)

    @property
    def classes(self) -> list[str]:
        return sorted({name for pair in self.table for name in pair})

    @property
    def kappa(self) -> float | None:
        """Cohen's. None where chance alone would give full agreement."""
        labels, verdicts = Counter[str](), Counter[str]()
        for (label, verdict), count in self.table.items():
            labels[label] += count
            verdicts[verdict] += count
        by_chance, whole = sum(count * verdicts[name] for name, count in labels.items()), self.judged**2
        return (self.agreed * self.judged - by_chance) / (whole - by_chance) if whole > by_chance else None
