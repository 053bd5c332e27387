"""The lists of names and streets that pseudonyms are made of, which are drawn from Faker."""

import functools
from collections.abc import Callable
from typing import NamedTuple

from rubylab_tui.core.domain.immutable import immutable

# How many times Faker is sampled to build each list.
_DRAWS = 3000


class WordList(NamedTuple):
    """Words of one kind, in each of the two alphabets."""

    latin: list[str]
    cyrillic: list[str]


@immutable
class FakeNames:
    """The words that pseudonyms are made of."""

    first_names: WordList
    last_names: WordList
    streets: WordList


@functools.cache
def fake_names() -> FakeNames:
    """Returns the lists, which are drawn on first use."""
    from faker import Faker

    english = Faker("en_US", use_weighting=False)
    russian = Faker("ru_RU", use_weighting=False)
    # The seed is fixed so that the same secret gives the same pseudonyms in the next slice.
    english.seed_instance(0)
    russian.seed_instance(0)

    def word_list(draw: Callable[[Faker], str]) -> WordList:
        latin = {draw(english) for _ in range(_DRAWS)}
        cyrillic = {draw(russian) for _ in range(_DRAWS)}
        return WordList(sorted(latin), sorted(cyrillic))

    first_names = word_list(lambda faker: faker.first_name())
    last_names = word_list(lambda faker: faker.last_name())
    streets = word_list(lambda faker: faker.street_name())
    return FakeNames(first_names, last_names, streets)
