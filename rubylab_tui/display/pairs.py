"""The unit that diffs are built from: a left side and a right side."""

from rich.text import Text

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.grading.match_tree import Outcome
from rubylab_tui.display.text import safe


@immutable
class Pair:
    """One line of a diff. A side is None where it has no text, and `note` is a remark for the right edge.

    An `outcome` of DIFFERENT puts - and + before the sides. Headings and other lines that compare nothing use SAME.
    """

    left: Text | None
    right: Text | None
    outcome: Outcome
    note: str = ""


def heading(left: str, right: str = "") -> Pair:
    """Returns the line that starts a section of a diff."""
    return Pair(safe(left, "bold underline"), safe(right, "bold"), Outcome.SAME)
