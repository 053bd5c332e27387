"""The keys of the current screen."""

from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from rubylab_tui.keys import KEYS, Scope, keys_of
from rubylab_tui.screens.dialogs import Dialog
from rubylab_tui.widgets.lines_view import LinesView


class HelpDialog(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("question_mark,comma,q,й,f1", "dismiss(None)")]

    def __init__(self, about: str, scopes: Sequence[Scope]) -> None:
        super().__init__("Help", "↑↓ Scroll  esc Close")
        self._about = about
        self._scopes = scopes

    def compose_body(self) -> ComposeResult:
        yield LinesView()

    def on_mount(self) -> None:
        text = Text(self._about)
        remaining = keys_of(*self._scopes)
        for scope in self._scopes:
            text.append(f"\n\n{scope}", "bold")
            for key in [key for key in KEYS[scope] if key in remaining]:
                remaining.remove(key)
                text.append(f"\n{key.keys:>10}  ", f"bold {self.app.current_theme.accent}").append(key.help)
        self.query_one(LinesView).show_text(text)
