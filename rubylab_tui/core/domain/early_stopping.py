"""The values of an experiment that stops its losing variants early."""

import hashlib
from collections.abc import Iterable

from rubylab_tui.core.domain.immutable import immutable


@immutable(kw_only=True)
class Dropped:
    """The decision that a variant has clearly lost. It stands even if the variant later runs the rest of its cases."""

    by: str
    """The letter of the variant that it lost to."""
    cases: int
    """How many cases of the shuffled order the decision rests on."""
    precision: float | None = None
    """The variant's precision on those cases, if they have an answer key."""


def shuffled(case_ids: Iterable[str], seed: int) -> list[str]:
    """Returns the ids, each once, in the random order that the seed stands for.

    A hash gives the same order in every process and version of Python. It also keeps the other cases in their order
    when a regrade leaves some out.
    """

    def place(case_id: str) -> bytes:
        return hashlib.sha256(f"{seed}:{case_id}".encode(errors="surrogatepass")).digest()

    return sorted(set(case_ids), key=place)
