"""Measures how well a judge's verdicts agree with people's labels."""

from collections import Counter
from collections.abc import Iterable

from rubylab_tui.core.analysis.intervals import wilson
from rubylab_tui.core.domain.immutable import immutable


@immutable
class Agreement:
    """The confusion matrix of labels against a judge's verdicts, and the figures that follow from it."""

    table: Counter[tuple[str, str]]
    """The count of each pair of a label and a verdict."""
    errors: int = 0
    """The number of labelled items on which the judge gave no verdict."""
    swayed: int | None = None
    """How often the order of two outputs changed the verdict. None unless the judge compared pairs."""

    @classmethod
    def of(cls, pairs: Iterable[tuple[str, str | None]], swayed: int | None = None) -> "Agreement":
        """Counts pairs of a label and a verdict. A verdict of None is a judge's error."""
        counts = Counter(pairs)
        table = Counter({(label, verdict): n for (label, verdict), n in counts.items() if verdict is not None})
        return cls(table, counts.total() - table.total(), swayed)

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
        """Every value that occurs as a label or as a verdict."""
        return sorted({name for pair in self.table for name in pair})

    @property
    def kappa(self) -> float | None:
        """Cohen's kappa, or None where chance alone would give full agreement.

        The plain rate flatters a judge when most labels are the same: always saying "pass" may agree 90% of the time.
        Kappa discounts the agreement that chance would give, so that such a judge gets 0.
        """
        labels: Counter[str] = Counter()
        verdicts: Counter[str] = Counter()
        for (label, verdict), count in self.table.items():
            labels[label] += count
            verdicts[verdict] += count
        # Both agreements are scaled by the square of the count, which keeps them whole numbers.
        scale = self.judged**2
        observed = self.agreed * self.judged
        by_chance = sum(count * verdicts[name] for name, count in labels.items())
        return (observed - by_chance) / (scale - by_chance) if scale > by_chance else None
