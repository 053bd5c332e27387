"""Text helpers that screens, commands and reports share."""

import re

# C0 and C1 controls, line and paragraph separators, text-direction overrides and lone surrogates.
_UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def _picture(found: re.Match[str]) -> str:
    code = ord(found[0])
    if code == 9:
        return "    "
    # Unicode's Control Pictures block has a symbol for each of the first 32 characters.
    return chr(0x2400 + code) if code < 32 else f"\\u{code:04x}"


def visible(text: str) -> str:
    """Replaces each control character except newline with a visible symbol, so a terminal cannot act on it."""
    # No unsafe character is printable, and that test is several times quicker than the search.
    return text if text.isprintable() else _UNSAFE.sub(_picture, text)


def count(number: int, noun: str) -> str:
    """Returns a number with its noun, such as "1 case" or "1,200 cases"."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def clipped(text: str, length: int) -> str:
    """Shortens a text to `length` characters, and says how much was left out."""
    return text if len(text) <= length else f"{text[:length]} … [cut: {len(text) - length:,} more characters]"


def whole_words(text: str, length: int) -> str:
    """Returns the start of a text on one line, or its end if `length` is negative.

    No word is cut in two. The word might be a secret, and `Secrets.hide` would not recognise half of one.
    """
    words = " ".join(text.split())
    if len(words) <= abs(length):
        return words
    if length > 0:
        return words[: length + 1].rpartition(" ")[0] + " …"
    return "… " + words[length - 1 :].partition(" ")[2]
