"""Decides whether a judge that compared two runs' outputs, case by case, prefers one of the runs."""

from rubylab_tui.core.analysis.paired import ALPHA, paired_p
from rubylab_tui.core.analysis.verdicts.fitness import MAX_UNSCORED_SHARE
from rubylab_tui.core.domain.checks import PairVerdict, Preferred
from rubylab_tui.core.domain.immutable import immutable


@immutable(kw_only=True)
class HeadToHead:
    """A judge's preference between two runs on each case."""

    names: tuple[str, str]
    verdicts: dict[str, PairVerdict]
    """The judge's verdict, by case id."""
    errors: dict[str, str]
    """The judge's error, by case id, where it gave no verdict."""
    left_out: int
    """The number of cases that one run did not answer, or whose input, files or user differed between the runs."""
    shared_family: str | None
    """The model family that the judge shares with one of the agents, if it does."""

    def wins(self, side: Preferred) -> int:
        return sum(verdict.preferred is side for verdict in self.verdicts.values())

    @property
    def p_value(self) -> float | None:
        """The p-value of the sign test, or None if too many verdicts are missing.

        The judge says which output is better but not by how much, so only the wins are counted. Ties are left out.
        """
        if len(self.errors) > MAX_UNSCORED_SHARE * (len(self.verdicts) + len(self.errors)):
            return None
        return paired_p([1.0] * self.wins(Preferred.FIRST) + [-1.0] * self.wins(Preferred.SECOND))

    @property
    def winner(self) -> str | None:
        """The name of the run that won significantly more often, if one did."""
        if self.p_value is None or self.p_value >= ALPHA:
            return None
        first, second = self.names
        return second if self.wins(Preferred.SECOND) > self.wins(Preferred.FIRST) else first
