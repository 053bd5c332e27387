"""The quick diff of tokens agrees with the standard library's."""

import random
from difflib import SequenceMatcher

import pytest

from rubylab_tui.core.domain.token_diff import edits_between


@pytest.mark.parametrize(("longest", "pairs"), [(6, 500), (40, 200), (300, 10)])
def test_the_edits_are_those_of_difflib(longest, pairs):
    chance = random.Random(longest)
    tokens = [" "] * 5 + ["a", "the", "счёт"] + [f"word{number}" for number in range(longest // 3)]
    for _ in range(pairs):
        left, right = (chance.choices(tokens, k=chance.randrange(longest)) for _ in range(2))
        assert edits_between(left, right) == SequenceMatcher(None, left, right).get_opcodes()
