"""Reads the version that a program prints for `--version`."""

import re

from rubylab_tui.core.domain.immutable import immutable

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_VERSION = re.compile(r"(?<![\w./-])v?(\d{1,9})\.(\d{1,9})\.(\d{1,9})(-[\w.-]+)?(?:\+[\w.-]+)?(?![\w/]|\.\d)")


@immutable
class Version:
    """A version such as 1.7.0 or 1.7.0-beta.2."""

    numbers: tuple[int, int, int]
    pre_release: str = ""

    def __str__(self) -> str:
        return ".".join(map(str, self.numbers)) + self.pre_release


def read_version(printed: str, name: str) -> Version | None:
    """Finds the version of the program `name` in its output. Returns None if there is none, or it is not clear."""
    lines = [line.strip() for line in _COLOUR.sub("", printed).splitlines() if _VERSION.search(line)]
    # A warning or a launcher may print other versions, such as Node's. The program's own line is short.
    own_line = re.compile(rf"(?i)(?:{re.escape(name)}[\w -]*[ :]+)?{_VERSION.pattern}(?: \(.*\))?")
    found = next(filter(None, map(own_line.fullmatch, lines)), None)
    if found is None:
        return None
    version = Version((int(found[1]), int(found[2]), int(found[3])), found[4] or "")
    # A build from source has no number of its own.
    return version if any(version.numbers) else None
