"""A trial's conversation id is also its marker: it can be told from any other hex, by any run, with no list to keep."""

import os
import re
from collections.abc import Iterator

from rubylab_tui.core.domain.values import digest

_CANDIDATE = re.compile(r"(?<![0-9a-f])[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}(?![0-9a-f])")


def _sealed(start: str) -> str:
    return start + digest(f"marker {start}")[:10]


def new_marker() -> str:
    return _sealed(os.urandom(11).hex())


def markers_in(text: str) -> Iterator[tuple[str, re.Match[str]]]:
    """Also where one has been written as a UUID."""
    for found in _CANDIDATE.finditer(text):
        if (marker := found[0].replace("-", "")) == _sealed(marker[:22]):
            yield marker, found
