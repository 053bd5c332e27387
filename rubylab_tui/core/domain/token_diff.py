"""Finds how two lists of tokens differ, exactly as `difflib` does, and several times as quickly for prose."""

import functools
from collections.abc import Sequence
from difflib import Match, SequenceMatcher

Edit = tuple[str, int, int, int, int]
"""A kind such as "equal" or "replace", with its start and its end in the left list and then in the right one."""


def edits_between(left: Sequence[str], right: Sequence[str]) -> Sequence[Edit]:
    """Returns what `SequenceMatcher.get_opcodes` does."""
    # A diff depends only on which tokens are equal. Many outputs are alike in that, and so can share one diff.
    letters = {token: chr(number) for number, token in enumerate(dict.fromkeys([*left, *right]))}
    return _edits("".join([letters[token] for token in left]), "".join([letters[token] for token in right]))


@functools.lru_cache(maxsize=256)
def _edits(left: str, right: str) -> Sequence[Edit]:
    return _TextMatcher(None, left, right).get_opcodes()


class _TextMatcher(SequenceMatcher[str]):
    """Searches with `str.find`. The standard search tries every pair of equal tokens, and half of prose is spaces."""

    a: str
    b: str
    bpopular: set[str]

    def find_longest_match(self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None) -> Match:
        if self.bpopular or ahi is None:
            # In a long text, the standard search leaves out the commonest tokens, and that changes what it finds.
            return super().find_longest_match(alo, ahi, blo, bhi)
        left, right = self.a, self.b
        in_left, in_right, size = alo, blo, 0
        start = alo
        while start + size < ahi:
            found = right.find(left[start : start + size + 1], blo, bhi)
            if found < 0:
                start += 1
            else:
                in_left, in_right, size = start, found, size + 1
        return Match(in_left, in_right, size)
