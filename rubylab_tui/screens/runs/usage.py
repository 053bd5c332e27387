"""The screen that shows what has been spent."""

from rich.text import Text
from textual.app import ComposeResult
from textual.widgets import Static

from rubylab_tui.core.domain.totals import Spend
from rubylab_tui.core.domain.usage import Grouping, UsageReport
from rubylab_tui.core.domain.values import to_json
from rubylab_tui.core.reports.json.usage import usage_json
from rubylab_tui.core.reports.text.tables import TextTable
from rubylab_tui.display.palette import FAINT
from rubylab_tui.display.usage import USAGE_HEADERS, usage_cells, usage_total
from rubylab_tui.keys import Scope, bindings
from rubylab_tui.screens.exporting import Excerpt, ExportTarget, report_target, report_text
from rubylab_tui.screens.listing import ListScreen
from rubylab_tui.widgets.row_list import Column, RowList

# A row of the list: the grouping, the group's name (such as a model's) and what the group spent.
_Line = tuple[Grouping, str | None, Spend]
_ALL = "agent, suite, model, day and role"


class UsageScreen(ListScreen[None]):
    """Lists credits and dollars by agent, suite, model, day and role."""

    SCOPES = (Scope.USAGE, Scope.LISTS, Scope.EVERYWHERE)
    BINDINGS = bindings(*SCOPES)
    ABOUT = "Every call counts: hidden runs, tried messages and superseded attempts too. A credit is 0.001 USD."

    def __init__(self) -> None:
        super().__init__(("RubyLab", "Usage"))
        self._report = UsageReport(Spend(), {})
        self._only: Grouping | None = None
        self._total = Static(id="total")
        self._list: RowList[_Line] = RowList(
            columns=[
                Column("By", 6),
                Column("Name", share=1),
                *(Column(title, 9, right=True) for title in USAGE_HEADERS),
            ],
            cells=lambda line: [Text(line[0], FAINT), *usage_cells(*line)],
            identity=lambda line: line[:2],
            words=lambda line: f"{line[0]} {line[1]}",
            orders={"name": lambda line: (list(Grouping).index(line[0]), line[1] or "")},
        )

    def compose_body(self) -> ComposeResult:
        yield self._total
        yield self._list

    async def load(self) -> None:
        self._report = await self.lab.history.usage()
        self._total.update(usage_total(self._report.total))
        self._show_lines()

    def _show_lines(self) -> None:
        lines: list[_Line] = []
        for grouping, groups in self._report.groups.items():
            if self._only is None or grouping is self._only:
                lines += [(grouping, name, spend) for name, spend in groups]
        self._list.title = f"By {self._only or _ALL}"
        self._list.show(lines, empty="No call has been made yet. Press esc, open a suite and press r.")

    def excerpt(self) -> Excerpt:
        return Excerpt("the usage table", report_text(*self._as_report()))

    def export_target(self) -> ExportTarget:
        as_json = {".json": to_json(usage_json(self._report), indent=2)}
        return report_target(self.lab.exports, "the usage", "usage.md", *self._as_report(), as_json)

    def _as_report(self) -> tuple[list[str], list[TextTable]]:
        return usage_total(self._report.total).plain.splitlines(), [self._list.as_table(self._list.shown)]

    def action_open(self) -> None:
        """Shows only the next grouping. After the last one, shows them all again."""
        choices = [None, *Grouping]
        self._only = choices[(choices.index(self._only) + 1) % len(choices)]
        self._show_lines()
