"""The export formats, by file extension. A format's module is imported only when the format is used.

To add a format, write a file in this folder with a `write(report)` function that yields the file in pieces of bytes,
and add a line to `RUN_FORMATS`.
"""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.plugins import Registry

if TYPE_CHECKING:
    from rubylab_tui.core.reports.formats.report import Report

RUN_FORMATS: Registry[Callable[["Report"], Iterable[bytes]]] = Registry(
    "export format",
    {
        ".html": "rubylab_tui.core.reports.formats.html:write",
        ".md": "rubylab_tui.core.reports.formats.markdown:write",
        ".csv": "rubylab_tui.core.reports.formats.csv:write",
        ".xlsx": "rubylab_tui.core.reports.formats.xlsx:write",
        ".jsonl": "rubylab_tui.core.reports.formats.run_file:write",
        ".xml": "rubylab_tui.core.reports.formats.junit:write",
    },
)
"""The formats that a run or an experiment can be exported in."""

CASE_EXTENSIONS = (".csv", ".tsv", ".xlsx", ".jsonl")
"""The formats that are offered for a suite's cases. `case_tables.py` writes them."""

CONTENT_EXTENSIONS = (".md", ".html")
"""The formats that any report of sentences and tables can be written in."""

COMPARISON_EXTENSIONS = (*CONTENT_EXTENSIONS, ".json")
"""The formats that a comparison of two runs can be written in."""


def check_format(path: Path, extensions: Sequence[str], what: str) -> None:
    """Refuses a file name that does not end in one of the extensions, since the file would not be what it says."""
    if path.suffix.lower() not in extensions:
        fix = f"Use {', '.join(extensions)}."
        raise RubyLabError(f"{what} cannot be written in this format", where=path.name, fix=fix)
