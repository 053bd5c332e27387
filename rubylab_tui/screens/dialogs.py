"""Dialogs that ask the user one question."""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import ClassVar, TypeVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Button, Input, Static

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.display.palette import BAD, FAINT
from rubylab_tui.display.text import one_line, safe
from rubylab_tui.widgets.fields import LineField
from rubylab_tui.widgets.row_list import Column, RowList

T = TypeVar("T")


class Dialog(ModalScreen[T | None]):
    """A framed box over the current screen. It closes with the answer, or with None if the user presses escape."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss(None)")]

    def __init__(self, title: str, hint: str = "") -> None:
        super().__init__()
        self._title = title
        self._hint = hint

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as frame:
            frame.border_title = one_line(self._title)
            frame.border_subtitle = Text(self._hint) if self._hint else None
            yield from self.compose_body()

    def compose_body(self) -> ComposeResult:
        raise NotImplementedError

    def answer(self, value: T) -> None:
        """Closes the dialog with this answer."""
        # A key that is held down can answer twice, which would also close the screen below.
        if self.is_active:
            self.dismiss(value)


class Choose(Dialog[str]):
    """Shows a message and a row of buttons, and closes with the label of the one that was pressed.

    The first button has the focus, so it should be the choice that changes nothing.
    """

    AUTO_FOCUS = "Button"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right,down", "app.focus_next"),
        Binding("left,up", "app.focus_previous"),
    ]

    def __init__(self, title: str, message: str, choices: Sequence[str]) -> None:
        super().__init__(title)
        self.message = message
        self._choices = choices

    def compose_body(self) -> ComposeResult:
        with VerticalScroll(classes="message", can_focus=False):
            yield Static(safe(self.message))
        with Horizontal(classes="buttons"):
            for choice in self._choices:
                yield Button(Text(choice), name=choice, compact=True)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.answer(event.button.name or "")


class Ask(Dialog[str]):
    """Asks for one line of text.

    `accept` is called with the text. If it raises a RubyLabError, the dialog shows the error and stays open.
    """

    def __init__(self, title: str, value: str = "", *, about: str = "", accept: Callable[[str], object] = str) -> None:
        super().__init__(title, "enter OK  esc Cancel")
        self._value = value
        self._about = about
        self._accept = accept

    def compose_body(self) -> ComposeResult:
        field = LineField(self._value)
        field.select_on_focus = True
        yield field
        yield Static(safe(self._about, FAINT), classes="about")

    def on_input_submitted(self, event: Input.Submitted) -> None:
        try:
            self._accept(event.value.strip())
        except RubyLabError as error:
            self.query_one(".about", Static).update(safe(str(error), BAD))
        else:
            self.answer(event.value.strip())


class Pick(Dialog[str]):
    """Asks the user to pick from a list, which narrows as they type.

    `typed` is text that they typed before the dialog opened, and `start` is the option that the cursor starts on.
    `folded` is the `casefold` of each option, for a caller that prepares a long list on another thread.
    """

    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down", "move(1)"),
        Binding("up", "move(-1)"),
        Binding("pagedown", "move(10)"),
        Binding("pageup", "move(-10)"),
    ]

    def __init__(
        self,
        title: str,
        options: Sequence[str],
        *,
        hint: str = "Type to narrow the list",
        typed: str = "",
        start: str = "",
        folded: Sequence[str] | None = None,
    ) -> None:
        super().__init__(title, "↑↓ Move  enter Choose  esc Cancel")
        self._options = options
        self._folded = folded or [option.casefold() for option in options]
        self._start = start
        self.field = LineField(typed, hint=hint)
        self.rows: RowList[str] = RowList(
            columns=[Column("", share=1)], cells=lambda option: [one_line(option)], identity=str, words=str
        )
        # The focus stays in the text field, and the dialog passes the arrow keys on to the list.
        self.rows.can_focus = False

    def compose_body(self) -> ComposeResult:
        yield self.field
        yield self.rows

    def on_mount(self) -> None:
        self.rows.styles.height = max(2, min(12, len(self._options) or 12))
        self.narrow(self.field.value)
        self.rows.select(self._start)

    def narrow(self, typed: str) -> None:
        """Shows the options that contain the typed text."""
        found = self._options
        if wanted := typed.casefold():
            # A list can have every case of a suite, so each option is folded only once.
            found = list(compress(found, [wanted in option for option in self._folded]))
        self.rows.show(found, empty="Nothing matches. Change the text, or press esc.")

    def choose(self) -> None:
        """Answers with the option under the cursor."""
        if self.rows.current is not None:
            self.answer(self.rows.current)

    def action_move(self, step: int) -> None:
        self.rows.action_move(step)

    def on_input_changed(self, event: Input.Changed) -> None:
        self.narrow(event.value)
        self.rows.move_to(0)

    def on_input_submitted(self) -> None:
        self.choose()

    def on_row_list_opened(self) -> None:
        self.choose()
