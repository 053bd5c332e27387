"""Text helpers that screens, commands and reports share."""

import re

# C0 and C1 controls, line and paragraph separators, text-direction overrides and lone surrogates.
_UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def _picture(found: re.Match[str]) -> str:
    code = ord(found[0])
    if code == 9:
        return "    "
    return chr(0x2400 + code) if code < 32 else f"\\u{code:04x}"


def visible(text: str) -> str:
    """With every control character but the newline shown instead of obeyed."""
    return _UNSAFE.sub(_picture, text)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def clipped(text: str, length: int) -> str:
    """With the cut marked."""
    return text if len(text) <= length else f"{text[:length]} … [cut: {len(text) - length:,} more characters]"


def whole_words(text: str, length: int) -> str:
    """The start of a text, or with a negative length its end. No word is cut, since half a secret cannot be hidden."""
    words = " ".join(text.split())
    if len(words) <= abs(length):
        return words
    return words[: length + 1].rpartition(" ")[0] + " …" if length > 0 else "… " + words[length - 1 :].partition(" ")[2]
