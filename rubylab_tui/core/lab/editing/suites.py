"""Creates, renames, copies and deletes suites, and edits their cases."""

import contextlib
import shutil
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from rubylab_tui.core.domain.errors import ChangedMeanwhileError, RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.names import check_name
from rubylab_tui.core.domain.suite import Case, CaseIds
from rubylab_tui.core.domain.text import count
from rubylab_tui.core.domain.undo import Undo
from rubylab_tui.core.files.atomic import replacing as replacing_file
from rubylab_tui.core.lab.editing.case_changes import is_same, pieces_for, save_change, spliced, taking_turns
from rubylab_tui.core.workspace.attachment_files import with_attached
from rubylab_tui.core.workspace.case_lines import check_case
from rubylab_tui.core.workspace.case_reader import CaseReader, reader_of
from rubylab_tui.core.workspace.case_writing import Piece
from rubylab_tui.core.workspace.root import Workspace
from rubylab_tui.core.workspace.suites import cases_path, parse_grading, settings_path
from rubylab_tui.core.workspace.trash import discard, move_all


@immutable
class SuiteFiles:
    """The files of one suite. Each method reads them afresh before it changes them.

    A change to the cases copies the whole file, so make it off the screens' thread.
    """

    workspace: Workspace
    agent: str
    name: str

    @property
    def cases(self) -> Path:
        return cases_path(self.workspace, self.agent, self.name)

    @property
    def settings(self) -> Path:
        return settings_path(self.workspace, self.agent, self.name)

    @property
    def sync_hashes(self) -> Path:
        """The file with the hash of each case as it was last imported."""
        return self.cases.with_name(f"{self.name}.synced.json")

    @property
    def labels(self) -> Path:
        """The file with the labels that people gave to judged outputs."""
        return self.cases.with_name(f"{self.name}.labels.json")

    @property
    def reader(self) -> CaseReader:
        return reader_of(self.workspace, self.cases)

    @property
    def _all(self) -> list[Path]:
        return [self.cases, self.settings, self.sync_hashes, self.labels]

    def create(self) -> None:
        check_name(self.name, "a suite")
        self.workspace.write(self.cases, "", seen=None)

    def rename(self, name: str) -> None:
        check_name(name, "a suite")
        new = replace(self, name=name)
        move_all(self.workspace, zip(self._all, new._all, strict=True))

    def check_new_name(self, name: str) -> None:
        """Raises unless a copy of the suite can have this name."""
        check_name(name, "a suite")
        for copy in replace(self, name=name)._all:
            if copy.exists():
                where = self.workspace.label(copy)
                raise RubyLabError("this file already exists", where=where, fix="Use another name.")

    def clone(self, name: str) -> None:
        self.check_new_name(name)
        new = replace(self, name=name)
        with contextlib.ExitStack() as on_failure:
            for path, copy in zip(self._all, new._all, strict=True):
                if path.exists():
                    with replacing_file(copy) as target, path.open("rb") as source:
                        shutil.copyfileobj(source, target)
                    on_failure.callback(copy.unlink)
            on_failure.pop_all()

    def delete(self) -> Undo:
        return discard(self.workspace, self._all, f"the suite {self.name}")

    def save_settings(self, text: str, *, seen: str | None) -> None:
        """Checks and saves the suite's TOML file, provided that it still holds `seen`."""
        parse_grading(self.workspace, text, self.workspace.label(self.settings))
        self.workspace.write(self.settings, text, seen=seen)

    def change_cases(self, change: Callable[[list[Case]], list[Case]]) -> None:
        """Reads all the cases, passes them through `change`, and saves what differs. A new suite is created."""
        with self._taking_turns() as reader:
            index, before = reader.read()
            save_change(index, pieces_for(index, before, change(list(before.values()))))

    def save_case(self, case: Case, *, replacing: Case | None = None) -> tuple[Case, Undo | None]:
        """Adds a case, or puts it in the place of `replacing`, whose line goes to the trash.

        Returns the case, with a new id if it had none, and the undo, which is None if nothing changed.
        """
        with self._taking_turns() as reader:
            index, found = reader.read([replacing.id] if replacing else [])
            taken = set(index.positions)
            position = len(index.lines)
            if replacing is not None:
                if found.get(replacing.id) != replacing:
                    problem = f"the case '{replacing.id}' changed after it was opened here"
                    raise ChangedMeanwhileError(problem, where=index.label, fix="Open it again.")
                position = index.positions[replacing.id]
                taken.remove(replacing.id)
            if case.id in taken:
                raise RubyLabError(f"another case has the id '{case.id}'", fix="Choose a different one.")
            case = replace(case, id=case.id or CaseIds(taken).next_for(with_attached(case, self.cases.parent)))
            check_case(case.as_json(), "this case")
            if replacing and is_same(case, found[replacing.id]):
                return case, None
            saved = save_change(index, spliced(index, {position: [case]}))
        what = (
            f"the case {replacing.id} to before the edit" if replacing else f"{self.name} to before {case.id} was added"
        )
        return case, Undo(what, saved.undo)

    def clone_cases(self, ids: Collection[str]) -> Undo:
        """Puts a copy of each of these cases after it, under a new id. Undoing removes the copies."""
        with self._taking_turns() as reader:
            index, found = reader.read(ids)
            new_ids = CaseIds(set(index.positions))
            changes: dict[int, list[Piece]] = {}
            for position in sorted(index.positions[case_id] for case_id in found):
                case = found[index.ids[position]]
                copy = case.changed(id=new_ids.next_for(with_attached(case, self.cases.parent)))
                changes[position] = [position, copy]
            saved = save_change(index, spliced(index, changes))
        # A copy that has been edited since holds the user's work, so it stays.
        return Undo(f"{self.name} to before the cloning", partial(saved.undo, keeps_edited=True))

    def delete_cases(self, ids: Collection[str]) -> Undo:
        """Moves cases to the trash. Undoing puts each one back where it was."""
        with self._taking_turns() as reader:
            index = reader.index()
            removed = {index.positions[case_id]: () for case_id in ids if case_id in index.positions}
            saved = save_change(index, spliced(index, removed))
        return Undo(f"{count(len(removed), 'case')} of {self.name}", saved.undo)

    @contextlib.contextmanager
    def _taking_turns(self) -> Iterator[CaseReader]:
        if not self.cases.exists():
            check_name(self.name, "a suite")
        with taking_turns(self.cases):
            yield self.reader
