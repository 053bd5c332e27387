"""A trace whose steps fold. Its rows are lines, so that a long step scrolls."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich.text import Text

from rubylab_tui.display.palette import FAINT
from rubylab_tui.display.text import PANE_LENGTH, one_line, safe
from rubylab_tui.display.trace import Step
from rubylab_tui.widgets.row_list import Column, RowList

_INDENT = "    "
_WIDE = 60


@dataclass(frozen=True, slots=True)
class _Line:
    step: int
    number: int
    """0 for the step's heading."""
    text: Text


class TraceView(RowList[_Line]):
    def __init__(self) -> None:
        super().__init__(
            columns=[Column("", share=1)],
            cells=lambda line: [line.text],
            identity=lambda line: (line.step, line.number),
            words=lambda line: self.search,
        )
        self.steps: Sequence[Step] = ()
        self._turned: dict[int, bool] = {}
        self._bodies: dict[tuple[int, int], list[Text]] = {}

    @property
    def step(self) -> Step | None:
        return self.steps[self.current.step] if self.current else None

    def show_steps(self, steps: Sequence[Step]) -> None:
        """A cursor that has been put on the last line follows the steps as they come."""
        follows = 0 < self.cursor == len(self.shown) - 1
        same = {index for index, (old, new) in enumerate(zip(self.steps, steps, strict=False)) if old.body == new.body}
        self._bodies = {key: lines for key, lines in self._bodies.items() if key[0] in same}
        self.steps = steps
        self._lay_out()
        if follows:
            self.action_jump(-1)

    def find(self, search: str) -> None:
        """Keeps the steps that hold the text, unfolded, and goes to the first line that has it."""
        self.search = search
        found = [index for index, step in enumerate(self.steps) if self._has(step)] if search else []
        # Requests and replies repeat the other steps, so they unfold only where nothing else has the text.
        self._turned = dict.fromkeys([index for index in found if self.steps[index].has_preview] or found, True)
        self._lay_out()
        self.move_to(
            next((n for n, line in enumerate(self.shown) if search.casefold() in line.text.plain.casefold()), 0)
        )

    def fold(self) -> None:
        if line := self.current:
            self._turned[line.step] = not self._is_open(line.step)
            self.select((line.step, 0))
            self._lay_out()

    def fold_all(self) -> None:
        if line := self.current:
            self.select((line.step, 0))
        unfold = not all(map(self._is_open, range(len(self.steps))))
        self._turned = dict.fromkeys(range(len(self.steps)), unfold)
        self._lay_out()

    def go_to_step(self, direction: int) -> None:
        ahead = range(self.cursor + direction, len(self.shown) if direction > 0 else -1, direction)
        self.move_to(next((index for index in ahead if self.shown[index].number == 0), self.cursor))

    def on_resize(self) -> None:
        self._lay_out()

    def _has(self, step: Step) -> bool:
        return self.search.casefold() in f"{step.title.plain}\n{step.body}".casefold()

    def _is_open(self, index: int) -> bool:
        return self._turned.get(index, self.steps[index].starts_open)

    def _lay_out(self) -> None:
        if (width := self.size.width - 3) > 0:
            empty = f"No step has '{self.search}'. Press esc to see all." if self.search else "No steps yet."
            self.show(list(self._lines(width)), empty=empty)

    def _describe(self) -> None:
        self.border_title = one_line(self.title)
        self.border_subtitle = one_line(f"/{self.search}") if self.search else None

    def _lines(self, width: int) -> Iterator[_Line]:
        for index, step in enumerate(self.steps):
            if self.search and not self._has(step):
                continue
            is_open = self._is_open(index) and bool(step.body)
            lines = [_heading(step, is_open, width), *(self._body(index, width) if is_open else ())]
            for number, line in enumerate(lines):
                if self.search:
                    line = line.copy()
                    line.highlight_words([self.search], "reverse", case_sensitive=False)
                yield _Line(index, number, line)

    def _body(self, index: int, width: int) -> list[Text]:
        if (index, width) not in self._bodies:
            body = self.steps[index].body
            text = safe(body.rstrip("\n")) + Text(" (o shows all)" * (len(body) > PANE_LENGTH), FAINT)
            wrapped = text.wrap(self.app.console, max(1, width - len(_INDENT)), overflow="fold")
            self._bodies[index, width] = [Text(_INDENT) + line for line in wrapped]
        return self._bodies[index, width]


def _heading(step: Step, is_open: bool, width: int) -> Text:
    at = "" if step.at is None else f"+{step.at:.1f}"
    measures = step.measures if width >= _WIDE else step.measures.replace(" tokens", "").partition(", ")[0]
    line = Text.assemble("▾ " if is_open else "▸ " if step.body else "  ", step.title)
    if step.has_preview and not is_open:
        line += Text("  ") + one_line(step.body, FAINT)
    right = Text(f" {measures}" + (f" {at:>6}" if width >= _WIDE else ""), FAINT)
    line.truncate(max(1, width - right.cell_len), overflow="ellipsis", pad=True)
    return line + right
