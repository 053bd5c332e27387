"""A named part of a run's results, such as those behind one row of its insights."""

from collections.abc import Iterable

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.text import count


@immutable
class ResultGroup:
    """Some results of one run, by their positions, in order and without duplicates."""

    title: str
    positions: tuple[int, ...]
    adjective: str = ""
    """What the results have in common, such as "wrong", if they are only some of those that their row is about."""

    @classmethod
    def of(cls, title: str, positions: Iterable[int], adjective: str = "") -> "ResultGroup":
        return cls(title, tuple(sorted(set(positions))), adjective)

    @property
    def size(self) -> str:
        """The number of results in words, such as "12 results" or "3 wrong"."""
        number = len(self.positions)
        return f"{number:,} {self.adjective}" if self.adjective else count(number, "result")
