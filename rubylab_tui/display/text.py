"""Foreign text made safe for a terminal. Everything a user or an agent wrote passes through here."""

from rich.text import Text

from rubylab_tui.core.domain.text import visible
from rubylab_tui.core.domain.values import PREVIEW_LENGTH

PANE_LENGTH = 20_000


def safe(text: str, style: str = "", *, limit: int = PANE_LENGTH) -> Text:
    shown = Text(visible(text[:limit].replace("\r\n", "\n")), style)
    if len(text) > limit:
        shown.append(f" … {len(text) - limit:,} more characters", "dim italic")
    return shown


def one_line(text: str, style: str = "") -> Text:
    line = " ".join(text[: PREVIEW_LENGTH * 2].split())
    return Text(visible(line[:PREVIEW_LENGTH]) + ("…" if len(line) > PREVIEW_LENGTH else ""), style, no_wrap=True)
