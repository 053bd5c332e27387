"""Foreign text made safe for a terminal. Everything a user or an agent wrote passes through here."""

import re

from rich.text import Text

from rubylab_tui.core.domain.values import PREVIEW_LENGTH

PANE_LENGTH = 20_000
# C0 and C1 controls, line and paragraph separators, text-direction overrides and lone surrogates.
_UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def _picture(found: re.Match[str]) -> str:
    code = ord(found[0])
    if code == 9:
        return "    "
    return chr(0x2400 + code) if code < 32 else f"\\u{code:04x}"


def visible(text: str) -> str:
    """With every control character but the newline shown instead of obeyed."""
    return _UNSAFE.sub(_picture, text)


def safe(text: str, style: str = "", *, limit: int = PANE_LENGTH) -> Text:
    shown = Text(visible(text[:limit].replace("\r\n", "\n")), style)
    if len(text) > limit:
        shown.append(f" … {len(text) - limit:,} more characters", "dim italic")
    return shown


def one_line(text: str, style: str = "") -> Text:
    line = " ".join(text[: PREVIEW_LENGTH * 2].split())
    return Text(visible(line[:PREVIEW_LENGTH]) + ("…" if len(line) > PREVIEW_LENGTH else ""), style, no_wrap=True)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"
