"""Form fields that show control characters instead of passing them to the terminal."""

from collections.abc import Iterable

from rich.segment import Segment
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.strip import Strip
from textual.widget import Widget
from textual.widgets import Input, Label, Select, TextArea

from rubylab_tui.core.domain.text import visible
from rubylab_tui.display.text import PANE_LENGTH, one_line

_EDITABLE_LENGTH = 300_000


def _defused(strip: Strip) -> Strip:
    if strip.text.isprintable():
        return strip
    shown = Strip([Segment(visible(segment.text), segment.style) for segment in strip])
    return shown.adjust_cell_length(strip.cell_length)


class LineField(Input):
    def __init__(self, value: str = "", *, id: str | None = None, hint: str = "", secret: bool = False) -> None:
        super().__init__(value, placeholder=hint, password=secret, compact=True, select_on_focus=False, id=id)
        self.cursor_blink = False

    def render_line(self, y: int) -> Strip:
        return _defused(super().render_line(y))


class TextField(TextArea):
    def __init__(self, content: str, *, title: str, id: str, hint: str = "", suffix: str = ".txt") -> None:
        """`suffix` names the kind of file that an outside editor is given."""
        super().__init__(id=id, placeholder=hint, highlight_cursor_line=False)
        self.border_title = Text(title)
        self.cursor_blink = False
        self.suffix = suffix
        self.content = content

    @property
    def content(self) -> str:
        """The widget evens out line ends, so text that nobody edited is returned as it was given."""
        return self._given if self.text == self._shown else self.text

    @content.setter
    def content(self, content: str) -> None:
        self.read_only = len(content) > _EDITABLE_LENGTH or any(len(line) > PANE_LENGTH for line in content.split("\n"))
        notice = f"{len(content):,} characters are too many to edit here. Press F4 to use your editor."
        self.load_text(notice if self.read_only else content)
        self._given, self._shown = content, self.text

    def add_toml(self, passage: str) -> None:
        """A table goes last. Other keys go before the first table, since after it they would be that table's."""
        lines = self.document.lines
        tables = (number for number, line in enumerate(lines) if line.startswith("[") and not passage.startswith("["))
        first = next(tables, None)
        where = self.document.end if first is None else (first, 0)
        self.move_cursor(
            self.insert("\n" * bool(where[1]) + f"\n{passage}\n" + "\n" * (first is not None), where).end_location
        )

    def render_line(self, y: int) -> Strip:
        return _defused(super().render_line(y))


def choice_field(id: str, options: Iterable[str], value: str | None = None) -> Select[str]:
    """It starts on `value`, which is added to the options if it is none of them, or else on the first."""
    labels = list(dict.fromkeys([*options, *filter(None, [value])]))
    return Select(
        [(one_line(label), label) for label in labels], value=value or labels[0], allow_blank=False, compact=True, id=id
    )


class FieldRow(Horizontal):
    """Labelled fields on one line."""

    def __init__(self, fields: dict[str, Widget], *, classes: str = "") -> None:
        super().__init__(classes=classes)
        self._fields = fields

    def compose(self) -> ComposeResult:
        for label, field in self._fields.items():
            yield Label(Text(label))
            yield field
