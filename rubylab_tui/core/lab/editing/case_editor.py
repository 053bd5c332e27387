"""Follows a suite's cases and grading while they are being labelled, and replaces cases in its file."""

import threading
from collections.abc import Collection, Iterator, Sequence

from rubylab_tui.core.domain.errors import ChangedMeanwhileError
from rubylab_tui.core.domain.suite import Case, Grading
from rubylab_tui.core.lab.editing.case_changes import save_change, spliced, taking_turns
from rubylab_tui.core.lab.editing.suites import SuiteFiles
from rubylab_tui.core.workspace.suites import existing_cases_path, load_grading, suite_stamp


class CaseEditor:
    """A suite's grading and its cases: all of them, or only those with the given `ids`.

    Its methods read and write files, so call them in a thread.
    """

    def __init__(self, files: SuiteFiles, ids: Collection[str] | None = None) -> None:
        self.files = files
        self.cases: dict[str, Case] = {}
        """The cases by id. A change makes a new dictionary, in which the unchanged cases are the same objects."""
        self.grading = Grading()
        self._ids = ids
        self._reader = files.reader
        self._stamp: object = None
        self._busy = threading.RLock()
        self.refresh()

    def refresh(self) -> None:
        """Reads any change that was made to the suite elsewhere."""
        workspace, agent, name = self.files.workspace, self.files.agent, self.files.name
        with self._busy:
            stamp = suite_stamp(workspace, agent, name)
            if stamp == self._stamp:
                return
            existing_cases_path(workspace, agent, name)
            self.grading = load_grading(workspace, agent, name)
            _, self.cases = self._reader.read(self._ids)
            self._stamp = stamp

    def follow(self, ids: Collection[str]) -> None:
        """Makes `cases` hold the cases with these ids, in place of those that it has."""
        with self._busy:
            self._ids, self._stamp = ids, None
            self.refresh()

    def every_case(self) -> Iterator[Case]:
        """Yields all of the suite's cases, and parses each only when it is reached."""
        return self._reader.each()

    def replace(self, changes: Sequence[tuple[Case, Case]], *, to_trash: bool = False) -> None:
        """Saves the second case of each pair in place of the first, all in one step. Other lines stay as they are.

        Raises `ChangedMeanwhileError`, and saves nothing, if the file no longer has one of the first cases.
        """
        if not changes:
            return
        with self._busy, taking_turns(self.files.cases):
            index, found = self._reader.read([before.id for before, _ in changes])
            for before, _ in changes:
                if found.get(before.id) != before:
                    problem = f"the case '{before.id}' was changed elsewhere meanwhile"
                    raise ChangedMeanwhileError(problem, where=index.label, fix="Nothing was saved.")
            pieces = spliced(index, {index.positions[before.id]: [after] for before, after in changes})
            save_change(index, pieces, to_trash=to_trash)
            self.cases = self.cases | {after.id: after for _, after in changes}
