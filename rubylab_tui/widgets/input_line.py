"""The input of the case under the cursor."""

from rich.text import Text
from textual.widgets import Static

from rubylab_tui.core.domain.suite import Case
from rubylab_tui.core.domain.values import gist
from rubylab_tui.display.palette import FAINT
from rubylab_tui.display.text import safe

_LENGTH = 600


class InputLine(Static):
    """It keeps its height, so that moving the cursor lays nothing out."""

    def show(self, case: Case | None) -> None:
        text = gist(case.input) if case else ""
        shown = safe(" ".join(text[:_LENGTH].split()) + "…" * (len(text) > _LENGTH))
        self.update(
            Text.assemble(("Input  ", FAINT), shown) if case else Text(), layout=self.screen.has_class("zoomed")
        )
