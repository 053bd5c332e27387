"""A change to a suite's cases that is worked out first and saved later, as an import's is."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.lab.editing.case_changes import save_change, taking_turns
from rubylab_tui.core.workspace.case_index import CaseIndex
from rubylab_tui.core.workspace.case_writing import Piece, check_unchanged


@immutable
class PlannedCases:
    """The lines that a suite's file is to have, with the file as it was when they were chosen."""

    index: CaseIndex
    pieces: Sequence[Piece]

    def save(self, writes: Mapping[Path, tuple[str | None, str]]) -> Callable[[], None]:
        """Saves the cases and the suite's other files, all or none, and returns the function that undoes it.

        `writes` has the old and the new text of each other file. Nothing is saved if any file has changed meanwhile.
        """
        workspace = self.index.workspace
        for path, (seen, _) in writes.items():
            workspace.check_unchanged(path, seen)
        # The cases are written first. If the process then died, the only effect would be that they count as edited by
        # hand.
        with taking_turns(self.index.path):
            check_unchanged(self.index)
            saved = save_change(self.index, self.pieces)
        try:
            workspace.write_all(writes)
        except BaseException:
            saved.undo()
            raise
        reverse = {path: (after, before) for path, (before, after) in writes.items() if after != before}

        def undo() -> None:
            for path, (seen, _) in reverse.items():
                workspace.check_unchanged(path, seen)
            saved.undo()
            workspace.write_all(reverse)

        return undo
