"""The list that shows a run's insights as tables, with a cursor on their rows."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass

from rich.cells import cell_len
from rich.text import Text

from rubylab_tui.core.domain.result_groups import ResultGroup
from rubylab_tui.core.domain.search import Search, SearchIndex, searchable
from rubylab_tui.core.domain.text import visible
from rubylab_tui.core.domain.values import PREVIEW_LENGTH
from rubylab_tui.core.reports.text.tables import TextTable
from rubylab_tui.display.palette import FAINT
from rubylab_tui.display.tables import shrunk, table_line
from rubylab_tui.display.text import one_line
from rubylab_tui.widgets.row_list import Column, RowList

_OPENS = "Opens"


class _Kind(enum.Enum):
    GAP = enum.auto()
    TITLE = enum.auto()
    HEADERS = enum.auto()
    ROW = enum.auto()


@dataclass(frozen=True, slots=True, eq=False)
class InsightLine:
    """One line of the list. Only the rows of a table have a `group`, and only they take the cursor."""

    kind: _Kind
    table: int
    widths: Sequence[int]
    """The width that each column of the table would like."""
    cells: Sequence[str] = ()
    group: ResultGroup | None = None


def insight_lines(tables: Sequence[TextTable]) -> list[InsightLine]:
    """Returns the lines of the tables. Each row ends with the number of results that it opens."""
    lines = []
    for number, table in enumerate(tables):
        headers = [*table.headers, _OPENS]
        rows = [[*row, group.size] for row, group in zip(table.rows, table.groups, strict=True)]
        columns = zip(headers, *rows, strict=True)
        widths = [max(cell_len(visible(cell[:PREVIEW_LENGTH])) for cell in column) for column in columns]
        if number:
            lines.append(InsightLine(_Kind.GAP, number, widths))
        lines.append(InsightLine(_Kind.TITLE, number, widths, [table.title]))
        lines.append(InsightLine(_Kind.HEADERS, number, widths, headers))
        lines += [
            InsightLine(_Kind.ROW, number, widths, row, group) for row, group in zip(rows, table.groups, strict=True)
        ]
    return lines


class InsightList(RowList[InsightLine]):
    """Lists tables one after another. The cursor passes over their titles and headers."""

    def __init__(self, title: str) -> None:
        super().__init__(
            title=title,
            columns=[Column("", share=1)],
            cells=lambda line: [self._text(line)],
            identity=id,
            finder=self._find,
            id="insights",
        )
        self.search_fields = ()
        self._index = SearchIndex[InsightLine](lambda line: searchable(line.cells[:-1]))

    async def _find(self, lines: Sequence[InsightLine], search: Search) -> list[InsightLine]:
        """Returns the rows that match, under their tables' titles and headers."""
        rows = await self._index.find([line for line in lines if line.group], search)
        tables = {row.table for row in rows}
        headings = [line for line in lines if line.group is None and line.table in tables]
        # The first table that is shown needs no gap above it.
        return [*(headings[1:] if headings and headings[0].kind is _Kind.GAP else headings), *rows]

    def _text(self, line: InsightLine) -> Text:
        if line.kind is _Kind.GAP:
            return Text()
        if line.kind is _Kind.TITLE:
            return Text.assemble(one_line(line.cells[0], "bold"))
        # The last column is the count, which is never cut.
        widths = shrunk(line.widths, range(len(line.widths) - 1), self.column_widths()[0])
        style = FAINT if line.kind is _Kind.HEADERS else ""
        return table_line([one_line(cell, style) for cell in line.cells], widths)

    def _nearest_row(self, index: int, step: int) -> int:
        """Returns the first row from `index` in the direction of `step`, or else in the other direction."""
        index = max(0, min(index, len(self.shown) - 1))
        for direction in (step, -step):
            candidates = range(index, len(self.shown) if direction > 0 else -1, direction)
            found = next((each for each in candidates if self.shown and self.shown[each].group), None)
            if found is not None:
                return found
        return 0

    def move_to(self, index: int) -> None:
        super().move_to(self._nearest_row(index, -1 if index < self.cursor else 1))

    def _filter(self) -> None:
        super()._filter()
        self.cursor = self._nearest_row(self.cursor, 1)

    def _reveal_cursor(self) -> None:
        super()._reveal_cursor()
        # The first row of a table is shown together with the title and the headers above it.
        is_first_row = self.cursor >= 2 and self.shown[self.cursor - 1].kind is _Kind.HEADERS
        if is_first_row and self.scroll_offset.y > self.cursor - 2:
            self._scroll(self.cursor - 2)

    def _update_border(self) -> None:
        super()._update_border()
        # A count of lines would include the titles.
        self.border_title = Text(self.title)

    def move_to_table(self, step: int) -> None:
        """Moves to the first row of the next table (step 1) or the previous one (step -1), wrapping around."""
        starts = [index + 1 for index, line in enumerate(self.shown) if line.kind is _Kind.HEADERS]
        if starts:
            current = sum(start <= self.cursor for start in starts) - 1
            self.move_to(starts[(current + step) % len(starts)])
