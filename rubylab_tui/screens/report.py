"""The screen that shows a report of sentences and tables."""

import asyncio
from collections.abc import Iterator, Sequence
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult

from rubylab_tui.core.reports.text.tables import TextTable
from rubylab_tui.display.tables import titled_table_lines
from rubylab_tui.display.text import one_line, safe
from rubylab_tui.display.wrapping import wrapped
from rubylab_tui.keys import Scope, bindings
from rubylab_tui.screens.base import LabScreen
from rubylab_tui.screens.exporting import Excerpt, ExportTarget, report_target
from rubylab_tui.widgets.lines_view import LinesView

Report = tuple[Sequence[str], Sequence[TextTable]]
"""Lines of text, the first of which is the headline, and the tables that follow them."""

# The width at which the report is laid out for the clipboard or a file.
_COPIED_WIDTH = 160


class ReportScreen(LabScreen[None]):
    """Shows some lines of text followed by tables, in a view that scrolls."""

    SCOPES: ClassVar[tuple[Scope, ...]] = (Scope.PAGER, Scope.EVERYWHERE)
    BINDINGS = bindings(*SCOPES)

    def __init__(self, crumbs: Sequence[str], lines: Sequence[str] = (), tables: Sequence[TextTable] = ()) -> None:
        super().__init__(crumbs)
        self._report: Report = lines, tables
        self._view = LinesView()
        self._view.border_title = one_line(crumbs[-1])

    def compose_body(self) -> ComposeResult:
        yield self._view

    def on_mount(self) -> None:
        self._draw()

    def _draw(self) -> None:
        self._view.show(lambda width: (Text(" ") + line for line in self._lines(width - 2)))

    def _lines(self, width: int) -> Iterator[Text]:
        lines, tables = self._report
        for number, line in enumerate(lines):
            yield from wrapped(safe(line, "bold" if number == 0 else ""), width)
        yield from titled_table_lines(tables, width)

    def action_turn(self, step: int) -> None:
        # A report has no parts, so the shortcuts for the next and previous part scroll by a page instead. `offers`
        # keeps them out of the footer.
        self._view.action_page(step)

    def offers(self, action: str) -> bool:
        return not action.startswith("turn")

    def excerpt(self) -> Excerpt:
        return Excerpt("the report", "\n".join(line.plain for line in self._lines(_COPIED_WIDTH)), "report.txt")

    async def excerpt_to_copy(self) -> Excerpt:
        return await asyncio.to_thread(self.excerpt)

    def export_target(self) -> ExportTarget:
        lines, tables = self._report
        if not (lines or tables):
            # A subclass draws lines of its own, which exist only as text.
            return super().export_target()
        return report_target(self.lab.exports, "the report", "report.md", lines, tables)
