"""Keeps keys out of everything that is stored or shown."""

import re
from collections.abc import Iterable

from rubylab_tui.core.domain.values import Json

HIDDEN = "[hidden]"


def _is_placeholder(value: str) -> bool:
    # Local servers take any word as a key. Hiding "anything" would change answers that use the word.
    return len(value) < 6 or (len(value) < 12 and value.isalpha()) or (len(value) < 10 and value.isdigit())


class Secrets:
    def __init__(self, values: Iterable[str] = ()) -> None:
        longest_first = sorted({value for value in values if not _is_placeholder(value)}, key=len)[::-1]
        self._pattern = re.compile("|".join(map(re.escape, longest_first))) if longest_first else None

    def hide(self, value: Json) -> Json:
        """`value` with every secret in its strings replaced."""
        if self._pattern is None:
            return value
        if isinstance(value, str):
            return self._pattern.sub(HIDDEN, value)
        if isinstance(value, dict):
            return {self.hide(key): self.hide(child) for key, child in value.items()}
        if isinstance(value, list):
            return [self.hide(child) for child in value]
        return value
