"""A list whose items are framed cards."""

from typing import TypeVar

from rich.text import Text
from textual.strip import Strip

from rubylab_tui.widgets.row_list import RowList
from rubylab_tui.widgets.strips import strip_of

T = TypeVar("T")


class CardList(RowList[T]):
    """An item's cells are its title, then its lines."""

    ITEM_HEIGHT = 6

    def render_item(self, item: T, part: int, at_cursor: bool) -> Strip:
        width = self.scrollable_content_region.width
        frame = str(self.app.current_theme.primary) if at_cursor else "dim"
        corners, across, down = ("┏┓┗┛", "━", "┃") if at_cursor else ("╭╮╰╯", "─", "│")
        cells = self._cells(item)
        inner = (cells[part] if part < len(cells) else Text()).copy()
        if part == 0:
            inner.truncate(width - 6, overflow="ellipsis")
            rest = across * (width - 5 - inner.cell_len)
            line = Text.assemble((f"{corners[0]}{across} ", frame), inner, (f" {rest}{corners[1]}", frame))
        elif part == self.ITEM_HEIGHT - 1:
            line = Text(corners[2] + across * (width - 2) + corners[3], frame)
        else:
            inner.truncate(width - 4, overflow="ellipsis", pad=True)
            line = Text.assemble((down, frame), " ", inner, " ", (down, frame))
        return strip_of(self, line, self.rich_style)
