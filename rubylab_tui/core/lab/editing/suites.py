"""Creates, renames, copies and deletes suites, and edits their cases."""

from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

from rubylab_tui.core.domain.errors import ChangedMeanwhileError, RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.names import check_name
from rubylab_tui.core.domain.suite import Case, CaseIds
from rubylab_tui.core.domain.undo import Undo
from rubylab_tui.core.workspace.attachment_files import with_attached
from rubylab_tui.core.workspace.case_lines import check_case, format_cases, parse_cases
from rubylab_tui.core.workspace.root import Workspace
from rubylab_tui.core.workspace.suites import cases_path, parse_grading, settings_path
from rubylab_tui.core.workspace.trash import discard, move_all


@immutable
class SuiteFiles:
    """The files of one suite. Each method reads them afresh before it changes them."""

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
    def _all(self) -> list[Path]:
        return [self.cases, self.settings, self.sync_hashes, self.labels]

    def create(self) -> None:
        check_name(self.name, "a suite")
        self.workspace.write(self.cases, "", seen=None)

    def rename(self, name: str) -> None:
        check_name(name, "a suite")
        new = replace(self, name=name)
        move_all(self.workspace, zip(self._all, new._all, strict=True))

    def clone(self, name: str) -> None:
        check_name(name, "a suite")
        new = replace(self, name=name)
        pairs = zip(self._all, new._all, strict=True)
        self.workspace.write_all({copy: (None, self.workspace.read(path)) for path, copy in pairs})

    def delete(self) -> Undo:
        return discard(self.workspace, self._all, f"the suite {self.name}")

    def save_settings(self, text: str, *, seen: str | None) -> None:
        """Checks and saves the suite's TOML file, provided that it still holds `seen`."""
        parse_grading(self.workspace, text, self.workspace.label(self.settings))
        self.workspace.write(self.settings, text, seen=seen)

    def change_cases(self, change: Callable[[list[Case]], list[Case]]) -> None:
        """Reads the cases, passes them through `change`, and saves the result. A new suite is created."""
        seen = self.workspace.read(self.cases)
        if seen is None:
            check_name(self.name, "a suite")
        before = parse_cases(seen or "", self.workspace.label(self.cases), self.cases.parent)
        after = format_cases(change(list(before)))
        # Formatted texts are compared, so that a file with its own spacing is not rewritten when nothing changed.
        if seen is None or after != format_cases(before):
            self.workspace.write(self.cases, after, seen=seen)

    def save_case(self, case: Case, *, replacing: Case | None = None) -> Case:
        """Adds a case, or puts it in the place of `replacing`. Returns it, with a new id if it had none."""

        def change(cases: list[Case]) -> list[Case]:
            nonlocal case
            index = len(cases)
            if replacing is not None:
                if replacing not in cases:
                    problem = f"the case '{replacing.id}' changed after it was opened here"
                    raise ChangedMeanwhileError(problem, where=self.workspace.label(self.cases), fix="Open it again.")
                index = cases.index(replacing)
                del cases[index]
            taken = {other.id for other in cases}
            if case.id in taken:
                raise RubyLabError(f"another case has the id '{case.id}'", fix="Choose a different one.")
            case = replace(case, id=case.id or CaseIds(taken).next_for(with_attached(case, self.cases.parent)))
            check_case(case.as_json(), "this case")
            return [*cases[:index], case, *cases[index:]]

        self.change_cases(change)
        return case

    def clone_cases(self, ids: Collection[str]) -> Undo:
        """Puts a copy of each of these cases after it, under a new id. Undoing removes the copies."""
        copies: list[Case] = []

        def clone(cases: list[Case]) -> list[Case]:
            new_ids = CaseIds({case.id for case in cases})
            cloned = []
            for case in cases:
                cloned.append(case)
                if case.id in ids:
                    copies.append(replace(case, id=new_ids.next_for(with_attached(case, self.cases.parent))))
                    cloned.append(copies[-1])
            return cloned

        def remove(cases: list[Case]) -> list[Case]:
            # A copy that has been edited since holds the user's work, so it stays.
            by_id = {copy.id: copy for copy in copies}
            return [case for case in cases if by_id.get(case.id) != case]

        self.change_cases(clone)
        return Undo(f"{self.name} to before the cloning", lambda: self.change_cases(remove))

    def delete_cases(self, ids: Collection[str]) -> Undo:
        """Removes cases. Undoing puts each one back where it was."""
        removed: list[tuple[int, Case]] = []

        def remove(cases: list[Case]) -> list[Case]:
            removed.extend((index, case) for index, case in enumerate(cases) if case.id in ids)
            return [case for case in cases if case.id not in ids]

        def restore(cases: list[Case]) -> list[Case]:
            taken = {case.id for case in cases}
            for index, case in removed:
                if case.id in taken:
                    raise RubyLabError(f"another case now has the id '{case.id}'", fix="Rename it first.")
                cases.insert(index, case)
            return cases

        self.change_cases(remove)
        what = "1 case" if len(removed) == 1 else f"{len(removed)} cases"
        return Undo(f"{what} of {self.name}", lambda: self.change_cases(restore))
