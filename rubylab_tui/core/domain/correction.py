"""A judge's pass rate as corrected by a person's labels."""

from rubylab_tui.core.domain.immutable import immutable


@immutable
class Stratum:
    """The trials to which the judge gave one verdict, and the labels on a random sample of them."""

    trials: int
    labelled: int
    labelled_pass: int


@immutable(kw_only=True)
class Correction:
    """The pass rate that a run would have if the person had judged every output."""

    pass_rate: float | None
    """None until there are enough labels."""
    interval: tuple[float, float] | None
    labels_needed: int
    """How many more dealt outputs need a label before there is a figure."""
    judge_passed: Stratum
    judge_failed: Stratum

    @property
    def labels(self) -> int:
        """The number of labels that count."""
        return self.judge_passed.labelled + self.judge_failed.labelled
