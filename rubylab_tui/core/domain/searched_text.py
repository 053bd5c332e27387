"""Remembers the parts of long texts that hold no secret, so that a prompt is not searched again in every trial."""

# A text is split only where no clue, token or label can go on, so each part is searched just as it would be in the
# whole. The earlier separators make larger parts, and only the new ones among those are split further.
_SEPARATORS = ("\0", "\n\n", ".\n", ". ", ", ")
# A shorter text is searched faster than it is split. A longer one is seldom repeated.
_SHORTEST, _LONGEST = 2000, 500_000
_MOST_REMEMBERED = 4_000_000

Parts = list[tuple[str, list[str]]]
"""For each separator, the new parts that it gave."""


class SearchedText:
    """The parts in which a search has found nothing. It holds only while the known secrets stay the same."""

    def __init__(self) -> None:
        self._clean: dict[str, set[str]] = {separator: set() for separator in _SEPARATORS}
        self._length = 0

    def what_is_new(self, text: str) -> tuple[str, Parts]:
        """Returns the text without its known parts, and the parts to pass to `remember` if that has nothing either."""
        # Whether a private key's lines, or the value of PWD, are secret depends on text that may be far from them.
        if not _SHORTEST <= len(text) <= _LONGEST or "PRIVATE KEY" in text or "pwd" in text.lower():
            return text, []
        # A field's name stays with its value.
        text = text.replace(":\0", ": ").replace("=\0", "= ")
        parts = []
        for separator, clean in self._clean.items():
            new = [part for part in text.split(separator) if part not in clean]
            parts.append((separator, new))
            text = separator.join([*new, ""])
        return text, parts

    def remember(self, parts: Parts) -> None:
        for separator, new in parts:
            self._clean[separator].update(new)
            self._length += sum(map(len, new))
        if self._length > _MOST_REMEMBERED:
            self._clean = {separator: set() for separator in _SEPARATORS}
            self._length = 0
