"""Keeps one attempt's trace to a bounded size. Whatever is left out is replaced by a note that says so."""

import re

from rubylab_tui.core.domain.attempt import EventKind
from rubylab_tui.core.domain.prompts import FILLED_MESSAGE_TITLE, FILLED_PROMPT_TITLE
from rubylab_tui.core.domain.secrets import Secrets
from rubylab_tui.core.domain.values import Json, as_text

MAX_STEPS = 1000
"""Once a trace has this many events, further `STEP` events are left out."""
MAX_EVENTS = 20_000
"""Once a trace has this many events, only the turns of the conversation are added."""
BODY_LENGTH = 100_000
TITLE_LENGTH = 500
# Overrides are looked for in the requests and in the filled prompt, so those may be longer.
_REQUEST_LENGTH = 4_000_000
# Once the bodies add up to this many characters, each later one keeps only a little.
_TOTAL_LENGTH = 8_000_000
_LATE_BODY_LENGTH = 500

# A secret that crosses a cut is recognised if it is no longer than this.
_LONGEST_SECRET = 10_000
_LONGEST_WORD = 200
_NOTE = re.compile(r" … \[cut: ([\d,]{1,20}) more characters\](?: … )?")
_NOTE_LENGTH = 60


def is_turn(kind: EventKind, title: str) -> bool:
    """Whether an event is a turn of the conversation, which a suite's own functions are given to grade."""
    return kind is EventKind.USER or (kind is EventKind.MESSAGE and title == "Agent")


class TraceRoom:
    """Shortens the bodies of one attempt's events, and counts how much they hold."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._used = 0

    def fitted(self, kind: EventKind, title: str, body: Json, size: int) -> Json:
        """Returns the body itself if it fits, and otherwise its shortened text. `size` is its rough length."""
        # A verdict may rest on the turns, on a tool's arguments, and on what a stage passed on.
        if is_turn(kind, title) or kind in (EventKind.TOOL_CALL, EventKind.STAGE):
            return body
        if self._used > _TOTAL_LENGTH:
            length = _LATE_BODY_LENGTH
        elif kind is EventKind.REQUEST or title in (FILLED_PROMPT_TITLE, FILLED_MESSAGE_TITLE):
            length = _REQUEST_LENGTH
        else:
            length = BODY_LENGTH
        self._used += min(size, length)
        if size <= length:
            return body
        # A model is given only the start of a long result, so the trace shows that part too.
        return shortened(as_text(body), length, self._secrets, keep_end=kind is not EventKind.TOOL_RESULT)


def shortened(text: str, length: int, secrets: Secrets, *, keep_end: bool = True) -> str:
    """Returns at most `length` characters: the text's start, a note of how much was cut, and the text's end.

    No secret is cut in two, because its parts might then not be recognised.
    """
    if len(text) <= length:
        return text
    room = length - _NOTE_LENGTH
    start = _safe_cut(text, room // 2 if keep_end else room, secrets, -1)
    end = _safe_cut(text, len(text) - room // 2, secrets, 1) if keep_end else len(text)
    left_out = end - start
    # The agent's own process may have cut the text already.
    for earlier in _NOTE.finditer(text, start, end):
        left_out += int(earlier[1].replace(",", "") or 0) - len(earlier[0])
    return f"{text[:start]} … [cut: {left_out:,} more characters]{' … ' if keep_end else ''}{text[end:]}"


def _safe_cut(text: str, place: int, secrets: Secrets, direction: int) -> int:
    """Moves a cut until it is in no secret. `direction` is -1 to keep the text before it, and 1 for the rest."""
    # A cut between words is also safe for most secrets that become known only later.
    nearby = range(place, min(max(place + direction * _LONGEST_WORD, 0), len(text)), direction)
    place = next((each for each in nearby if text[each].isspace()), place)
    step = 16
    while 0 < place < len(text):
        before, after = text[max(place - _LONGEST_SECRET, 0) : place], text[place : place + _LONGEST_SECRET]
        # The part that is kept must show nothing that would be hidden in the uncut text.
        uncut = secrets.hide(before + after)
        if uncut.startswith(secrets.hide(before)) if direction < 0 else uncut.endswith(secrets.hide(after)):
            return place
        place += direction * step
        step *= 2
    return min(max(place, 0), len(text))
