"""The columns of a list, and how they share its width."""

from collections.abc import Sequence

from rich.text import Text

from rubylab_tui.core.domain.immutable import immutable


@immutable
class Column:
    """A column of a list.

    It is `width` cells wide, plus its `share` of the space that is left over. `right` aligns it to the right.
    """

    title: str
    width: int = 0
    share: int = 0
    right: bool = False


def widths_within(columns: Sequence[Column], width: int) -> list[int]:
    """Returns the number of cells that each column gets in a list of this width."""
    spare = max(0, width - 1 - sum(column.width + 1 for column in columns))
    shares = sum(column.share for column in columns) or 1
    return [column.width + spare * column.share // shares for column in columns]


def row_line(columns: Sequence[Column], cells: Sequence[Text], gutter: str, width: int) -> Text:
    """Joins cells into one line. `gutter` is its first character, which shows the cursor or a mark."""
    line = Text(gutter)
    for column, cell, room in zip(columns, cells, widths_within(columns, width), strict=True):
        # Truncating and aligning change the text in place, and the caller may reuse it.
        cell = cell.copy()
        cell.truncate(max(1, room), overflow="ellipsis")
        cell.align("right" if column.right else "left", room)
        line.append_text(cell)
        line.append(" ")
    return line
