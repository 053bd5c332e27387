"""Finds a recording's real values in a text, from keyed hashes of them, and gives their pseudonyms.

This is all that a replay needs in order to mask an agent's arguments. It does not depend on how personal data is
detected, so a recording answers the same calls in every later release and on every machine.
"""

import hashlib
import itertools
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import field

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.values import Json, to_json

# A value may start or end anywhere but between two letters or digits. Those of an escape, as in %20, do not count.
_BOUNDARY = re.compile(r"(?<![^\W_])|(?![^\W_])|(?<=\\[nrt])|(?<=%[\dA-F]{2})")
# A call that mentions many people has too many combinations of masked and unmasked values to try them all.
_MOST_VARIANTS = 64


def replay_key(people_key: bytes) -> bytes:
    """Derives the key of a recording's hashes. It cannot make pseudonyms, and the people key cannot be got from it."""
    return hashlib.blake2b(people_key, digest_size=32, person=b"replay").digest()


def _hash(key: bytes, text: str) -> str:
    return hashlib.blake2b(text.encode("utf-8", "surrogatepass"), key=key, digest_size=8).hexdigest()


@immutable(kw_only=True)
class Replacements:
    """What masking replaced in a recording. It holds no real value."""

    key_check: str
    """The hash of an empty text, which tells whether a key is the right one."""
    pseudonyms: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The pseudonyms by the hash of their real value. A value has two if it was masked as two kinds of data."""
    lengths: tuple[int, ...] = ()
    """The lengths that occur among the real values."""
    in_arguments_of: tuple[str, ...] = ()
    """Each SERVER.TOOL whose recorded arguments were changed."""

    @classmethod
    def of(cls, key: bytes, pairs: Collection[tuple[str, str]], tools: Collection[str] = ()) -> "Replacements":
        """Hashes pairs of a real value and its pseudonym. `key` is from `replay_key`."""
        pseudonyms: dict[str, tuple[str, ...]] = {}
        for real, pseudonym in sorted(pairs):
            hashed = _hash(key, real)
            pseudonyms[hashed] = (*pseudonyms.get(hashed, ()), pseudonym)
        return cls(
            key_check=_hash(key, ""),
            # In the order of the real values, the entries would say something about them.
            pseudonyms=dict(sorted(pseudonyms.items())),
            lengths=tuple(sorted({len(real) for real, _ in pairs})),
            in_arguments_of=tuple(sorted(tools)),
        )

    def fits(self, key: bytes | None) -> bool:
        """Says whether the hashes were made with this key."""
        return key is not None and _hash(key, "") == self.key_check

    def substitution(self, key: bytes | None) -> "Substitution | None":
        """Returns the means to replace the real values, or None if the key is missing or wrong."""
        if key is None or not self.fits(key):
            return None
        return Substitution(lambda text: self.pseudonyms.get(_hash(key, text)), self.lengths)

    def merged(self, *others: "Replacements") -> "Replacements":
        """Returns these replacements together with others that were made with the same key."""
        parts = (self, *others)
        pseudonyms: dict[str, tuple[str, ...]] = {}
        for part in parts:
            for hashed, given in part.pseudonyms.items():
                pseudonyms[hashed] = tuple(dict.fromkeys((*pseudonyms.get(hashed, ()), *given)))
        return Replacements(
            key_check=self.key_check,
            pseudonyms=dict(sorted(pseudonyms.items())),
            lengths=tuple(sorted({length for part in parts for length in part.lengths})),
            in_arguments_of=tuple(sorted({tool for part in parts for tool in part.in_arguments_of})),
        )


class Substitution:
    """Puts pseudonyms in place of real values.

    `pseudonyms_of` returns None for a text that is not a real value. `lengths` are those that a real value can have.
    """

    def __init__(self, pseudonyms_of: Callable[[str], tuple[str, ...] | None], lengths: Iterable[int]) -> None:
        self._pseudonyms_of = pseudonyms_of
        self._longest_first = sorted(set(lengths), reverse=True)

    @classmethod
    def of(cls, pairs: Iterable[tuple[str, str]]) -> "Substitution":
        """Builds one from pairs of a real value and its pseudonym."""
        by_real = {real: (pseudonym,) for real, pseudonym in sorted(pairs)}
        return cls(by_real.get, map(len, by_real))

    def found_in(self, value: Json) -> dict[str, tuple[str, ...]]:
        """Returns the real values that a JSON value mentions, each with its pseudonyms."""
        found = {}
        for leaf in leaves(value):
            if isinstance(leaf, str):
                mentioned = [leaf[start:end] for start, end in self._spans(leaf)]
            else:
                mentioned = [to_json(leaf)]
            for real in mentioned:
                if pseudonyms := self._pseudonyms_of(real):
                    found[real] = pseudonyms
        return found

    def masked(self, value: Json) -> Json:
        """Returns a JSON value with all the real values in it replaced."""
        return self._with(value, {real: pseudonyms[0] for real, pseudonyms in self.found_in(value).items()})

    def variants(self, value: Json) -> Iterator[Json]:
        """Yields the ways in which a value may have been masked in the recording, starting with the fullest.

        There are several, because the same text may be masked in one field and kept in another, and because one
        person's real first name may be the pseudonym of another.
        """
        found = self.found_in(value)
        if found:
            options = [(*pseudonyms, real) for real, pseudonyms in found.items()]
            for chosen in itertools.islice(itertools.product(*options), _MOST_VARIANTS):
                yield self._with(value, dict(zip(found, chosen, strict=True)))

    def _with(self, value: Json, chosen: Mapping[str, str]) -> Json:
        if isinstance(value, dict):
            return {self._with(name, chosen): self._with(child, chosen) for name, child in value.items()}
        if isinstance(value, list):
            return [self._with(item, chosen) for item in value]
        if not isinstance(value, str):
            try:
                return type(value)(chosen[to_json(value)])
            except (KeyError, ValueError):
                return value
        pieces = []
        position = 0
        for start, end in self._spans(value):
            pieces += [value[position:start], chosen[value[start:end]]]
            position = end
        return "".join([*pieces, value[position:]])

    def _spans(self, text: str) -> Iterator[tuple[int, int]]:
        """Yields where the real values are in a text. Of two that overlap, the earlier and then the longer wins."""
        starts = [match.start() for match in _BOUNDARY.finditer(text)]
        ends = set(starts)
        position = 0
        for start in starts:
            if start < position:
                continue
            for length in self._longest_first:
                if start + length in ends and self._pseudonyms_of(text[start : start + length]):
                    position = start + length
                    yield start, position
                    break


def is_distinctive(real: str) -> bool:
    """Says whether a value can be recognised outside the field that held it. A house number, for example, cannot."""
    return len(real) >= 4 or (len(real) == 3 and real.istitle())


def leaves(value: Json) -> Iterator[Json]:
    """Yields the field names, strings and numbers of a JSON value."""
    if isinstance(value, dict):
        for name, child in value.items():
            yield name
            yield from leaves(child)
    elif isinstance(value, list):
        for item in value:
            yield from leaves(item)
    elif type(value) in (str, int, float):
        yield value
