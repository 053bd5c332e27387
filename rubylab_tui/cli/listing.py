"""Plain tables for stdout: one line a row, quick for any number of rows."""

from collections.abc import Collection, Sequence

from rich.text import Text

from rubylab_tui.cli.common import console

_GAP = "  "


def print_table(
    headers: Sequence[str], rows: Sequence[Sequence[Text | str]], *, shrinking: Collection[str] = ()
) -> None:
    """On a terminal, the `shrinking` columns give way until the table fits."""
    out = console()
    lines = [[Text(header, "bold") for header in headers]]
    lines += [[Text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows]
    widths = [max(cell.cell_len for cell in column) for column in zip(*lines, strict=True)]
    flexible = [index for index, header in enumerate(headers) if header in shrinking]
    while out.is_terminal and flexible and sum(widths) + len(_GAP) * (len(widths) - 1) > out.width:
        widest = max(flexible, key=widths.__getitem__)
        if widths[widest] <= 4:
            break
        widths[widest] -= 1
    for line in lines:
        for cell, width in zip(line, widths, strict=True):
            cell.truncate(width, overflow="ellipsis", pad=True)
        text = Text(_GAP).join(line)
        text.rstrip()
        if out.is_terminal:
            out.print(text, soft_wrap=True)
        else:
            print(text.plain)
