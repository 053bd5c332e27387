"""Finds one known secret in a text, however it was escaped or encoded, and even if it was cut short."""

import base64
import functools
import re
from collections.abc import Iterator
from html.entities import codepoint2name

from rubylab_tui.core.domain.randomness import is_random
from rubylab_tui.core.domain.secret_clues import clue_of
from rubylab_tui.core.domain.secret_shapes import WORD_START
from rubylab_tui.core.domain.secret_values import Certainty, Secret

Span = tuple[int, int]

_SHORTEST_INSIDE_A_WORD = 8
_SHORTEST_INSIDE_BASE64 = 6
_SHORTEST_IN_ANY_CASE = 16
_SHORTEST_FRAGMENT = 10
_WINDOW = 8
_MAX_WINDOWS = 6
_CONTROL_LETTERS = {"\n": "n", "\r": "r", "\t": "t"}
# The ways in which shells, SQL and CSV write a quote inside quotes.
_QUOTED_QUOTES = {"'": [r"'\\+''", r"""'\\*"'\\*"'""", "''", "&apos;"], '"': ['""']}
_BACKSLASHES = r"(?:\\|%(?:25)*5[Cc]){1,8}"
_LINE_BREAK = r"(?:\r?\n)?"
_CALLED_A_PASSWORD = (
    r"(?:(?i:pass(?:word|wd)?|pwd|(?<![a-z])pin|secret|token|api[_-]?key|пароль|пин)"
    r"(?:\\*[\"'])?(?: ?[=:][ \0]?| is )(?:\\*[\"'])?)"
)


_MONTH = (
    r"\b(?:(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
    r"|(?:январ|феврал|март|апрел|ма|июн|июл|август|сентябр|октябр|ноябр|декабр)[аеийья]?)"
)
_NEARBY = 24


def _is_part_of_more(text: str, start: int, end: int) -> bool:
    """Whether a place is only a part of an identifier, an address, a date or a number, as 2026 is of ORD-2026-17."""
    found, before, after = text[start:end], text[max(start - _NEARBY, 0) : start], text[end : end + _NEARBY]
    if after.startswith("@"):
        # It is the password of a login, or else the start of an e-mail address.
        return not before.endswith((":", "/")) and bool(re.match(r"@[\w-]+\.\w", after))
    if re.search(r"(?i)(pass(word)?|pwd|\bpin|secret|token)[-_./]\Z", before):
        return False
    # The letter of an escape such as \n is no part of a word.
    if re.search(r"(?<!\\)[^\W_][-_./]\Z", before) or re.match(r"[-_./][^\W_]", after):
        return True
    if not found.isdigit():
        return False
    is_a_year = re.fullmatch(r"(19|20)\d\d", found) and re.search(rf"(?i){_MONTH}\.?( \d\d?\w{{0,2}})?,? \Z", before)
    return bool(is_a_year or re.search(r"\d:\Z", before) or re.match(r":\d|,\d\d(?![\d,])", after))


def _any_case(digits: str) -> str:
    return f"(?i:{digits})"


@functools.cache
def _spellings(character: str) -> str:
    """Returns a pattern for one character: as it is, or escaped once or more for a URL, JSON, Python or HTML."""
    if character.isascii() and character.isalnum():
        return character
    code = ord(character)
    utf8 = [_any_case(f"{byte:02x}") for byte in character.encode("utf-8", "surrogatepass")]
    utf16 = re.findall("....", character.encode("utf-16-be", "surrogatepass").hex())
    entities = [f"#0*{code}", _any_case(f"#x0*{code:x}"), *filter(None, [codepoint2name.get(code)])]
    forms = [
        *_QUOTED_QUOTES.get(character, []),
        "".join(f"%(?:25)*{byte}" for byte in utf8),
        "".join(f"{_BACKSLASHES}x{byte}" for byte in utf8),
        "".join(f"{_BACKSLASHES}u{_any_case(unit)}" for unit in utf16),
        f"&(?:amp;)*(?:{'|'.join(entities)});",
        re.escape(character),
    ]
    if character == " ":
        forms += [r"\+", r"\s+"]
    if character in _CONTROL_LETTERS:
        forms += [_BACKSLASHES + _CONTROL_LETTERS[character], " "]
    if 0x80 <= code <= 0xFF:
        forms.append(f"{_BACKSLASHES}x{code:02x}")
    return f"(?:{_BACKSLASHES})??(?:{'|'.join(forms)})"


def _base64_cores(content: bytes) -> Iterator[tuple[str, bool, bool]]:
    """Yields the base64 characters that depend on `content` alone, for each of the three positions it can start at.

    The two flags say whether the character before, and the one after, hold some of its bits too.
    """
    for offset in range(3):
        encoded = base64.b64encode(bytes(offset) + content).decode()
        bits = (offset + len(content)) * 8
        yield encoded[(0, 2, 3)[offset] : bits // 6], offset > 0, bits % 6 > 0


def _base64_pattern(core: str, shares_first: bool, shares_last: bool) -> str:
    either = {"+": f"(?:{_spellings('+')}|-)", "/": f"(?:{_spellings('/')}|_)"}
    body = _LINE_BREAK.join(either.get(character, character) for character in core)
    shared = r"[\w+/-]?"
    return f"{shared if shares_first else ''}{body}{shared if shares_last else ''}(?:=|%3[Dd]){{0,2}}"


def _hex_pattern(content: bytes) -> str:
    return _any_case("".join(f"%?{byte:02x}" for byte in content))


def _whole_word(pattern: str) -> str:
    return rf"{WORD_START}{pattern}(?![^\W_])"


class SecretSearch:
    """The searches for one secret.

    `clues` are words of which a text has at least one if it holds the secret. Looking for them is far quicker than
    matching a pattern, so the patterns are compiled and used only for a text that has a clue.
    """

    def __init__(self, secret: Secret) -> None:
        self.secret = secret
        value = secret.value
        content = value.encode("utf-8", "surrogatepass")
        self._sources: dict[bytes, list[functools.partial[str]]] = {}
        self._compiled: dict[bytes, list[re.Pattern[str]]] = {}
        self._plain_clue = clue_of(value)
        is_short = len(value) < (_SHORTEST_IN_ANY_CASE if value.isdigit() else _SHORTEST_INSIDE_A_WORD)
        # Such a secret turns up in other text by chance, and hiding it there would show what it is.
        self._must_stand_alone = is_short or secret.certainty is Certainty.WORD
        if secret.certainty is not Certainty.DEFAULT:
            self._add(self._plain_clue, functools.partial(self._escaped_pattern))
            self._add(content.hex()[:32].encode(), functools.partial(_hex_pattern, content))
            if len(content) >= _SHORTEST_INSIDE_BASE64:
                for core, *shared in _base64_cores(content):
                    self._add(clue_of(core), functools.partial(_base64_pattern, core, *shared))
            else:
                # A few characters of base64 turn up by chance, so only the secret's own encoding counts.
                encoded = base64.b64encode(content).decode().rstrip("=")
                self._add(clue_of(encoded), functools.partial(_whole_word, re.escape(encoded) + "=*"))
        self._windows = self._fragment_windows() if secret.certainty >= Certainty.LIKELY else []
        self.clues = {self._plain_clue, *self._sources, *(clue_of(window) for _, window in self._windows)}

    def _add(self, clue: bytes, make_pattern: functools.partial[str]) -> None:
        self._sources.setdefault(clue, []).append(make_pattern)

    def _escaped_pattern(self) -> str:
        value = self.secret.value
        if len(value) >= _SHORTEST_IN_ANY_CASE:
            # A long secret may also have been wrapped over several lines.
            return _any_case(_LINE_BREAK.join(map(_spellings, value)))
        pattern = "".join(map(_spellings, value))
        return _whole_word(pattern) if self._must_stand_alone else pattern

    def _fragment_windows(self) -> list[tuple[int, str]]:
        """Returns some short parts of the secret with their positions, by which a longer fragment can be found."""
        value = self.secret.value
        if len(value) <= _SHORTEST_FRAGMENT:
            return []
        last = len(value) - _WINDOW
        starts = [*range(0, last, _WINDOW)[:_MAX_WINDOWS], last]
        windows = [(start, value[start : start + _WINDOW]) for start in starts]
        return [(start, window) for start, window in windows if len(clue_of(window)) >= 4]

    def whole(self, text: str, clues: set[bytes]) -> Iterator[Span]:
        """Yields the places that hold the whole secret. `clues` are those that the text has."""
        for clue in clues.intersection(self._sources):
            if clue not in self._compiled:
                self._compiled[clue] = [re.compile(make()) for make in self._sources[clue]]
            for pattern in self._compiled[clue]:
                for found in pattern.finditer(text):
                    is_plain = self._must_stand_alone and found[0] == self.secret.value
                    if not (is_plain and _is_part_of_more(text, *found.span())):
                        yield found.span()

    @property
    def _parameter(self) -> str:
        return "".join(map(_spellings, f"{self.secret.parameter}="))

    @functools.cached_property
    def _labelled(self) -> re.Pattern[str]:
        value = "".join(map(_spellings, self.secret.value))
        label = _CALLED_A_PASSWORD
        if self.secret.parameter:
            label = rf"(?:{label}|{_spellings('?')}{self._parameter}|{_spellings('&')}{self._parameter})"
        return re.compile(rf"{label}({value})(?![^\W_])|://[^\s:/@]*:({value})@")

    def as_password(self, text: str) -> Iterator[Span]:
        """Yields the places where the text calls the secret a password, as in `password=VALUE` or in a login."""
        if self.secret.certainty < Certainty.CERTAIN:
            yield from (found.span(found.lastindex or 0) for found in self._labelled.finditer(text))

    def fragments(self, text: str) -> Iterator[Span]:
        """Yields the places that hold a random part of the secret, as a message that was cut short may."""
        value = self.secret.value
        for offset, window in self._windows:
            end = 0
            while (start := text.find(window, end)) >= 0:
                shift, end = start - offset, start + _WINDOW
                while start > max(shift, 0) and text[start - 1] == value[start - 1 - shift]:
                    start -= 1
                while end < min(len(text), shift + len(value)) and text[end] == value[end - shift]:
                    end += 1
                # If letters or digits go on where the secret stops matching, this is another value that begins alike.
                goes_on = (start > max(shift, 0) and text[start - 1].isalnum()) or (
                    end < shift + len(value) and text[end : end + 1].isalnum()
                )
                if not goes_on and _SHORTEST_FRAGMENT <= end - start < len(value) and is_random(text[start:end], 8):
                    yield start, end
