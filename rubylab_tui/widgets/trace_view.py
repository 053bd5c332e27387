"""A view of a trace whose steps fold and unfold."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.display import wrapping
from rubylab_tui.display.json_colours import highlighted
from rubylab_tui.display.palette import FAINT
from rubylab_tui.display.text import PANE_LENGTH, one_line, safe
from rubylab_tui.display.trace import Step
from rubylab_tui.widgets.row_list import Column, RowList

_INDENT = "    "
_MIN_WIDTH_FOR_ALL_FIGURES = 60


@immutable
class _Line:
    """One line on the screen, and the index of the step that it belongs to."""

    step: int
    number: int
    """The line's number within its step. The heading is line 0."""
    text: Text


class TraceView(RowList[_Line]):
    """Shows the steps of a trace.

    Each row of the list is one line of text, not one step, so that a step taller than the screen can scroll.
    """

    def __init__(self) -> None:
        super().__init__(
            columns=[Column("", share=1)],
            cells=lambda line: [line.text],
            identity=lambda line: (line.step, line.number),
            # TraceView filters whole steps itself. Returning the search text makes every line pass RowList's own
            # search.
            words=lambda line: self.search,
        )
        self.steps: Sequence[Step] = ()
        # The steps that the user or a search has folded or unfolded. The others keep their default.
        self._unfolded: dict[int, bool] = {}
        # Wrapping is slow, so its result is cached by step and width.
        self._wrapped_bodies: dict[tuple[int, int], list[Text]] = {}

    @property
    def step(self) -> Step | None:
        return self.steps[self.current.step] if self.current else None

    def show_steps(self, steps: Sequence[Step]) -> None:
        """Shows the steps. If the user has put the cursor on the last line, it follows new steps as they arrive."""
        follows = self.cursor > 0 and self.cursor == len(self.shown) - 1
        old_and_new = enumerate(zip(self.steps, steps, strict=False))
        unchanged = {index for index, (old, new) in old_and_new if old.body == new.body}
        self._wrapped_bodies = {
            (index, width): lines for (index, width), lines in self._wrapped_bodies.items() if index in unchanged
        }
        self.steps = steps
        self._lay_out()
        if follows:
            self.action_jump(-1)

    def find(self, search: str) -> None:
        """Shows only the steps that contain the text, unfolds them, and goes to the first matching line."""
        self.search = search
        found = [index for index, step in enumerate(self.steps) if self._matches(step)] if search else []
        # Raw requests and replies, which have no preview, repeat the other steps. They unfold only if no other step
        # has the text.
        not_raw = [index for index in found if self.steps[index].has_preview]
        self._unfolded = dict.fromkeys(not_raw or found, True)
        self._lay_out()
        matches = (index for index, line in enumerate(self.shown) if search.casefold() in line.text.plain.casefold())
        self.move_to(next(matches, 0))

    def fold(self) -> None:
        """Folds or unfolds the step under the cursor."""
        if line := self.current:
            self._unfolded[line.step] = not self._is_open(line.step)
            self.select((line.step, 0))
            self._lay_out()

    def fold_all(self) -> None:
        """Unfolds every step, or folds them all if they are all unfolded already."""
        if line := self.current:
            self.select((line.step, 0))
        unfold = not all(map(self._is_open, range(len(self.steps))))
        self._unfolded = dict.fromkeys(range(len(self.steps)), unfold)
        self._lay_out()

    def go_to_step(self, direction: int) -> None:
        """Moves the cursor to the next heading (direction 1) or the previous one (direction -1)."""
        ahead = range(self.cursor + direction, len(self.shown) if direction > 0 else -1, direction)
        self.move_to(next((index for index in ahead if self.shown[index].number == 0), self.cursor))

    def on_resize(self) -> None:
        self._lay_out()

    def _matches(self, step: Step) -> bool:
        return self.search.casefold() in f"{step.title.plain}\n{step.body}".casefold()

    def _is_open(self, index: int) -> bool:
        return self._unfolded.get(index, self.steps[index].starts_open)

    def _lay_out(self) -> None:
        width = self.size.width - 3
        if width > 0:
            empty = (
                f"No step has '{self.search}'. Press esc to see all."
                if self.search
                else "No steps yet. They appear as the trial runs. Press esc to go back."
            )
            self.show(list(self._lines(width)), empty=empty)

    def _update_border(self) -> None:
        self.border_title = one_line(self.title)
        self.border_subtitle = one_line(f"/{self.search}") if self.search else None

    def _lines(self, width: int) -> Iterator[_Line]:
        for index, step in enumerate(self.steps):
            if self.search and not self._matches(step):
                continue
            is_open = self._is_open(index) and bool(step.body)
            lines = [_heading(step, is_open, width)]
            if is_open:
                lines += self._body(index, width)
            for number, line in enumerate(lines):
                if self.search:
                    line = line.copy()
                    line.highlight_words([self.search], "reverse", case_sensitive=False)
                yield _Line(index, number, line)

    def _body(self, index: int, width: int) -> list[Text]:
        if (index, width) not in self._wrapped_bodies:
            body = self.steps[index].body
            text = safe(body.rstrip("\n"))
            if self.steps[index].is_json:
                highlighted(text)
            if len(body) > PANE_LENGTH:
                text += Text(" (o shows all)", FAINT)
            wrapped = wrapping.wrapped(text, width - len(_INDENT))
            self._wrapped_bodies[index, width] = [Text(_INDENT) + line for line in wrapped]
        return self._wrapped_bodies[index, width]


def _heading(step: Step, is_open: bool, width: int) -> Text:
    """Returns a step's first line: a fold marker and the title on the left, and its figures on the right."""
    if is_open:
        marker = "▾ "
    elif step.body:
        marker = "▸ "
    else:
        marker = "  "
    left = Text.assemble(marker, step.title)
    if step.has_preview and not is_open:
        left += Text("  ") + one_line(step.body, FAINT)

    if width >= _MIN_WIDTH_FOR_ALL_FIGURES:
        started = "" if step.at is None else f"+{step.at:.1f}"
        right = Text(f" {step.measures} {started:>6}", FAINT)
    else:
        # Two traces side by side leave room for only the first figure.
        first_figure = step.measures.replace(" tokens", "").partition(", ")[0]
        right = Text(f" {first_figure}", FAINT)
    left.truncate(max(1, width - right.cell_len), overflow="ellipsis", pad=True)
    return left + right
