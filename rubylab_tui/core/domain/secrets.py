"""Hides API keys and other secrets. Whatever is stored, shown or sent to a judge passes through `Secrets.hide`."""

import copy
import functools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.nested_texts import joined_texts, with_texts
from rubylab_tui.core.domain.searched_text import SearchedText
from rubylab_tui.core.domain.secret_clues import Clues, words_of
from rubylab_tui.core.domain.secret_names import NameKind
from rubylab_tui.core.domain.secret_search import SecretSearch, Span
from rubylab_tui.core.domain.secret_shapes import issued_secrets, labelled_secrets
from rubylab_tui.core.domain.secret_values import Certainty, Secret, secrets_in

T = TypeVar("T")

HIDDEN = "[hidden]"
_FEW_LITERALS = 100

_search_for = functools.lru_cache(maxsize=2048)(SecretSearch)


def _strength(secret: Secret) -> tuple[Certainty, bool]:
    return secret.certainty, secret.is_evident


class _Known:
    """The known secrets, with their searches by clue."""

    def __init__(self) -> None:
        self.secrets: dict[str, Secret] = {}
        self.searched = SearchedText()
        self._clues = Clues()
        self._searches: dict[bytes, list[SecretSearch]] = {}

    def add(self, secrets: Iterable[Secret]) -> None:
        for secret in secrets:
            known = self.secrets.get(secret.value)
            if secret.value and (known is None or _strength(known) < _strength(secret)):
                self.secrets[secret.value] = secret
                search = _search_for(secret)
                for clue in search.clues:
                    if clue not in self._searches:
                        self._clues.add(clue)
                    self._searches.setdefault(clue, []).append(search)
                self.searched = SearchedText()

    def suspected(self, text: str) -> dict[SecretSearch, set[bytes]]:
        """Returns the searches that a text needs, each with its clues that the text has."""
        suspected: dict[SecretSearch, set[bytes]] = {}
        if self.secrets:
            for clue in self._clues.found_in(words_of(text)):
                for search in self._searches[clue]:
                    suspected.setdefault(search, set()).add(clue)
        return suspected


class Secrets:
    """The known secrets, and the means to replace them by `[hidden]`, along with text that is shaped like a secret."""

    def __init__(self, known: Iterable[Secret] = ()) -> None:
        self._known = _Known()
        self._known.add(known)
        self._test_data: tuple[object, ...] = ()

    @property
    def known(self) -> list[Secret]:
        return list(self._known.secrets.values())

    def add(self, secrets: Iterable[Secret]) -> None:
        """Adds secrets to hide from now on, here and in every copy that `sparing` made."""
        self._known.add(secrets)

    def add_key(self, key: str) -> None:
        """Adds an API key. A stand-in, such as "none", is ignored."""
        self.add(secrets_in("api_key_command", key, NameKind.CREDENTIAL))

    def sparing(self, *test_data: object) -> "Secrets":
        """Returns a copy that leaves a doubtful match alone if the test data, such as a case, has the same text.

        A made-up token in a case's input is part of the test, and so is a word that happens to be a password too.
        """
        spared = copy.copy(self)
        spared._test_data = (*self._test_data, *test_data)
        return spared

    def hide(self, value: T, text: str | None = None, *, may_recur: bool = True) -> T:
        """Returns the value with the secrets in all its texts replaced. If it has none, the same object is returned.

        The value may be JSON, a dataclass, or any nesting of these. A caller that has its `joined_texts` passes `text`.
        Without `may_recur`, no time is spent on remembering the parts that hold no secret.
        """
        if text is None:
            text = joined_texts(value)
        searched = self._known.searched
        new_text, new_parts = searched.what_is_new(text) if may_recur else (text, [])
        suspected = self._known.suspected(new_text)
        shaped = {*issued_secrets(new_text), *labelled_secrets(new_text)}
        if not (suspected or shaped):
            if new_parts:
                searched.remember(new_parts)
            return value
        test_data = functools.cache(lambda: joined_texts(self._test_data))
        tokens = _Literals({token for token in shaped if token not in test_data()})
        spared = {
            search
            for search in suspected
            if search.secret.certainty < Certainty.CERTAIN and any(search.whole(test_data(), search.clues))
        }

        def spans(part: str, is_recorded: bool) -> Iterator[Span]:
            # A recording is replayed as data for good, so a word or a number in it is not hidden on a guess.
            too_doubtful = Certainty.WORD if is_recorded else Certainty.DEFAULT
            yield from tokens.places_in(part)
            for search, clues in suspected.items():
                if search in spared or search.secret.certainty <= too_doubtful:
                    yield from search.as_password(part)
                else:
                    yield from search.whole(part, clues)
                    yield from search.fragments(part)
                    yield from search.as_password(part)

        return _with_spans_hidden(value, text, spans)

    def hide_certain(self, value: T, at_least: Certainty = Certainty.CERTAIN) -> T:
        """Hides only what `first_in` would find. This is for an agent or a case, which a wrong guess would change."""
        if not self._known.secrets:
            return value
        text = joined_texts(value)
        suspected = self._known.suspected(text)
        if not suspected:
            return value
        return _with_spans_hidden(
            value, text, lambda part, _: (span for _, span in _sure_places(suspected, part, at_least))
        )

    def hide_in_error(self, error: RubyLabError) -> None:
        """Hides the secrets in an error that is about to be raised again."""
        error.problem, error.where, error.fix = self.hide((error.problem, error.where, error.fix))
        error.args = (error.problem,)

    def first_in(self, value: object, at_least: Certainty = Certainty.CERTAIN) -> Secret | None:
        """Returns a known secret that the value holds. A less certain one counts only where it is called a password."""
        if not self._known.secrets:
            return None
        text = joined_texts(value)
        return next((secret for secret, _ in _sure_places(self._known.suspected(text), text, at_least)), None)

    def known_in(self, value: object) -> list[Secret]:
        """Returns the parts of a value's texts that are known secrets, each as it is spelt there."""
        text = joined_texts(value)
        return [
            search.secret._replace(value=text[start:end])
            for search, clues in self._known.suspected(text).items()
            for start, end in {*search.whole(text, clues), *search.as_password(text), *search.fragments(text)}
        ]


def has_hidden(value: object) -> bool:
    """Whether something was hidden in any of a value's texts."""
    return HIDDEN in joined_texts(value)


def issued_in(value: object) -> list[str]:
    """Returns the vendors' tokens and the private keys in a value's texts."""
    return list(issued_secrets(joined_texts(value), with_jwts=False))


def _sure_places(
    suspected: dict[SecretSearch, set[bytes]], text: str, at_least: Certainty
) -> Iterator[tuple[Secret, Span]]:
    for search, clues in suspected.items():
        if search.secret.certainty >= at_least:
            yield from ((search.secret, span) for span in search.whole(text, clues))
        elif search.secret.certainty is not Certainty.DEFAULT:
            yield from ((search.secret, span) for span in search.as_password(text))


class _Literals:
    """Some exact texts to look for."""

    def __init__(self, texts: set[str]) -> None:
        self._texts = texts
        self._lengths = {len(text) for text in texts}
        self._start_length = min(self._lengths, default=0)
        self._starts = {text[: self._start_length] for text in texts}

    def places_in(self, text: str) -> Iterator[Span]:
        if len(self._texts) <= _FEW_LITERALS:
            for literal in self._texts:
                end = 0
                while (start := text.find(literal, end)) >= 0:
                    end = start + len(literal)
                    yield start, end
            return
        # A list of thousands of tokens must not take a search of the whole text for each one.
        for start in self._possible_starts(text):
            if text[start : start + self._start_length] in self._starts:
                ends = [start + length for length in self._lengths]
                yield from ((start, end) for end in ends if text[start:end] in self._texts)

    def _possible_starts(self, text: str) -> Iterable[int]:
        if len(self._prefixes) > _FEW_LITERALS:
            return range(len(text))
        return (found.start() for each in self._prefixes for found in re.finditer(each, text))

    @functools.cached_property
    def _prefixes(self) -> list[str]:
        """Patterns for the texts' first characters, which a vendor's tokens share. Their matches may overlap."""
        return [f"{re.escape(each[0])}(?={re.escape(each[1:])})" for each in {start[:3] for start in self._starts}]


def _with_spans_hidden(value: T, all_text: str, spans: Callable[[str, bool], Iterable[Span]]) -> T:
    """Replaces what `spans` finds in the value's texts. One search of `all_text` shows which texts need a look."""
    places = list(spans(all_text, False))
    if not places:
        return value
    found = _Literals({all_text[start:end] for start, end in places})

    def hide_text(text: str, label: str, is_recorded: bool) -> str:
        if not any(found.places_in(text)):
            return text
        parts, done = [], 0
        here = places if text is value else spans(label + text, is_recorded)
        for start, end in sorted((start - len(label), end - len(label)) for start, end in here if start >= len(label)):
            # Secrets that overlap become one placeholder.
            if start >= done:
                parts += [text[done:start], HIDDEN]
            done = max(done, end)
        return "".join([*parts, text[done:]]) if parts else text

    hidden: T = with_texts(value, hide_text)
    return hidden
