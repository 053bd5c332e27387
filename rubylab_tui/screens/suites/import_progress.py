"""Follows a file that a thread is reading for an import screen."""

from dataclasses import dataclass

from rich.text import Text

from rubylab_tui.display import indicators

REDRAW_SECONDS = 0.1
"""How often a screen draws the progress of a reading."""


class SupersededError(Exception):
    """Stops a reading whose result is no longer wanted, because the user has changed a choice or left."""


@dataclass(slots=True)
class Reading:
    """The progress of one pass over a file. A thread updates it, and the screen polls it."""

    stage: str = "Reading"
    share: float = 0.0
    """The fraction that is done, from 0 to 1."""
    wanted: bool = True
    """The screen sets this to False to stop the thread at its next report of progress."""

    def advance(self, stage: str, share: float) -> None:
        if not self.wanted:
            raise SupersededError
        self.stage = stage
        self.share = share

    @property
    def progress(self) -> Text:
        """A bar, and the name of the stage."""
        return Text.assemble(indicators.bar(self.share, 24), f" {self.stage}…")
