"""Makes invisible differences between two texts visible, such as a zero-width space or a Cyrillic letter."""

import functools
import re
import unicodedata
from typing import NamedTuple

from rubylab_tui.core.domain.token_diff import edits_between

_MAX_WORDS = 1500
_WORDS = re.compile(r"\w+|\s+|.", re.DOTALL)
# Characters that draw nothing, and that Unicode does not class as spaces or as formatting.
_BLANK = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]")
# Cyrillic, Greek, Armenian and other letters and marks, by the ASCII character that they are drawn like.
_DRAWN_LIKE = {
    "A": "АΑ", "B": "ВΒ", "C": "СϹ", "E": "ЕΕ", "H": "НΗ", "I": "ІΙӀ", "J": "Ј", "K": "КΚ", "M": "МΜ", "N": "Ν",
    "O": "ОΟՕ", "P": "РΡ", "Q": "Ԛ", "S": "ЅՏ", "T": "ТΤ", "W": "Ԝ", "X": "ХΧ", "Y": "УҮΥ", "Z": "Ζ", "3": "З",
    "a": "аαɑ", "c": "сϲ", "d": "ԁ", "e": "е", "g": "ɡց", "h": "һհ", "i": "іιı", "j": "јϳ", "k": "кκ", "l": "ӏ",
    "n": "ո", "o": "оοօ", "p": "рρ", "q": "ԛ", "s": "ѕ", "u": "υս", "v": "νѵ", "w": "ԝ", "x": "хχ×", "y": "уү",
    "-": "‐‒–—―−", "'": "‘’‛ʼʹ′", '"': "“”‟", ",": "‚", "/": "⁄∕", ":": "∶꞉", "*": "∗", "|": "∣", "~": "∼",
}  # fmt: skip
_AS_ASCII = {ord(each): plain for plain, others in _DRAWN_LIKE.items() for each in others}
_WHITE_SPACE = {" ": "␣", "\n": "↵\n", "\t": "⟨tab⟩", "\r": "⟨carriage return⟩"}


class Stretch(NamedTuple):
    """A part of two aligned texts. `was_hidden` is true if characters in it had to be spelled out."""

    is_same: bool
    left: str
    right: str
    was_hidden: bool = False


def appearance(text: str) -> str:
    """Reduces a text to how it looks, ignoring white space and letter case. Look-alikes give equal results."""
    if text.isascii():
        return "".join(text.lower().split())
    # Decomposing turns some look-alikes into other letters and uncovers new ones, so they are mapped twice.
    letters = unicodedata.normalize("NFKD", text.translate(_AS_ASCII)).translate(_AS_ASCII)
    unseen = {ord(each): None for each in set(letters) if each.isspace() or _is_invisible(each)}
    return letters.translate(unseen).casefold()


# The same words come up in every output of a run.
_word_appearance = functools.lru_cache(maxsize=2048)(appearance)


def stretches(left: str, right: str) -> list[Stretch]:
    """Aligns two texts word by word. In the parts that differ, invisible and look-alike characters are named."""
    words = [_WORDS.findall(unicodedata.normalize("NFC", text)) for text in (left, right)]
    # Aligning can take quadratic time, so the common prefix and suffix are skipped.
    # If what is left is still too long, it is treated as one difference.
    start = _common_prefix_length(*words)
    end = _common_prefix_length(words[0][start:][::-1], words[1][start:][::-1])
    lefts, rights = (side[start : len(side) - end] for side in words)
    if max(len(lefts), len(rights)) > _MAX_WORDS:
        middle = [_differing(lefts, rights)]
    else:
        middle = [
            _same(lefts[a:b]) if tag == "equal" else _differing(lefts[a:b], rights[c:d])
            for tag, a, b, c, d in edits_between(lefts, rights)
        ]
    return [_same(words[0][:start]), *middle, _same(words[0][len(words[0]) - end :])]


def revealed(left: str, right: str) -> tuple[str, str]:
    """Returns both texts in full, with their hidden differences spelled out as in `stretches`."""
    parts = stretches(left, right)
    return "".join(part.left for part in parts), "".join(part.right for part in parts)


def lookalike_among(texts: list[object], prose: str) -> str | None:
    """Returns the first of `texts` that `prose` contains only in a look-alike form."""
    look = appearance(prose)
    missing = (text for text in texts if isinstance(text, str) and text not in prose)
    return next((text for text in missing if appearance(text) in look), None)


def _common_prefix_length(left: list[str], right: list[str]) -> int:
    pairs = enumerate(zip(left, right, strict=False))
    return next((index for index, (one, other) in pairs if one != other), min(len(left), len(right)))


def _same(words: list[str]) -> Stretch:
    text = "".join(words)
    return Stretch(True, text, text)


def _differing(left: list[str], right: list[str]) -> Stretch:
    texts = "".join(left), "".join(right)
    looks_the_same = appearance(texts[0]) == appearance(texts[1])
    # All that can hide in ASCII is white space, and that is marked only where nothing else differs.
    if not looks_the_same and texts[0].isascii() and texts[1].isascii():
        return Stretch(False, *texts)
    shown = _spelled(left, right, looks_the_same), _spelled(right, left, looks_the_same)
    return Stretch(False, *shown, was_hidden=shown != texts)


def _spelled(words: list[str], others: list[str], looks_the_same: bool) -> str:
    """Joins one side of a differing stretch, spelling out whatever a reader could not tell from the other side."""
    other_words = set(others)
    lookalikes = {_word_appearance(word): word for word in others}
    shown = {}
    for word in set(words) - other_words:
        look = _word_appearance(word)
        if not look:
            shown[word] = _spelled_blank(word, looks_the_same)
        elif look in lookalikes and lookalikes[look].casefold() != word.casefold():
            shown[word] = _spelled_letters(word, lookalikes[look])
        else:
            shown[word] = _spelled_blank(word, with_white_space=False)
    if looks_the_same:
        shown |= {word: _spelled_blank(word, with_white_space=True) for word in words if not _word_appearance(word)}
    return "".join(shown.get(word, word) for word in words)


def _spelled_blank(text: str, with_white_space: bool) -> str:
    """Names the invisible characters. Ordinary white space is marked too if `with_white_space` is true."""
    usual = _WHITE_SPACE if with_white_space else {each: each for each in _WHITE_SPACE}
    return "".join(usual.get(each) or (_named(each) if _is_invisible(each) else each) for each in text)


def _spelled_letters(word: str, lookalike: str) -> str:
    """Names the characters in which a word differs from one that looks like it."""
    if len(word) != len(lookalike):
        return "".join(each if each in lookalike or each.isascii() else _named(each) for each in word)
    return "".join(
        each if each.casefold() == other.casefold() or (each.isascii() and lookalike.isascii()) else _named(each)
        for each, other in zip(word, lookalike, strict=True)
    )


@functools.lru_cache(maxsize=4096)
def _is_invisible(character: str) -> bool:
    return unicodedata.category(character) in ("Cf", "Zs", "Zl", "Zp") or _BLANK.match(character) is not None


def _named(character: str) -> str:
    """Returns a visible name for a character, such as ⟨zero width space U+200B⟩."""
    name = unicodedata.name(character, "").lower()
    code = f"U+{ord(character):04X}"
    if character.isalpha() and not _is_invisible(character):
        # The first word of a letter's name is its script.
        name = f"{name.partition(' ')[0].capitalize()} {character}"
    return f"⟨{name} {code}⟩"
