"""Finds the commits that last wrote the lines which a fix touched."""

import contextlib
import functools
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.files.git_commands import GitError
from rubylab_tui.core.importing.incidents.diffs import Clue, Line, is_supporting, lines_of, unquoted
from rubylab_tui.core.importing.incidents.repository import Change, Commit, Repository

_IGNORED_COMMITS_FILE = ".git-blame-ignore-revs"
_MAX_FILES = 50
_MAX_REFORMATTINGS = 5
_BLAMED_LINE = re.compile(r"^([0-9a-f]{40,64}) (\d+) (\d+).*?^filename ([^\n]*)\n\t", re.MULTILINE | re.DOTALL)
_LAYOUT = re.compile(r"\s+|,(?=\s*[)\]}])")


@immutable
class Suspect:
    """A commit, with those of the lines that it wrote."""

    commit: Commit
    lines: list[Line]


def suspects_of(repository: Repository, fix: Change) -> list[Suspect]:
    """Returns the commits that wrote the lines which say most about a fix's cause, the likeliest first."""
    if fix.base is None:
        return []
    lines = lines_of(repository, fix, ignore_space=True)
    ignore_space = True
    if _rank_of(lines) > (False, Clue.BESIDE_ADDITION):
        # The fix may be one of white space alone, such as the indentation of a line of Python.
        exact_lines = lines_of(repository, fix, ignore_space=False)
        if _rank_of(exact_lines) < _rank_of(lines):
            lines, ignore_space = exact_lines, False
    best_rank = _rank_of(lines)
    numbers_by_path: dict[str, dict[int, Line]] = defaultdict(dict)
    for line in lines:
        if _rank_of([line]) == best_rank:
            numbers_by_path[line.path][line.number] = line
    blame = _Blame(repository, fix.base, ignore_space=ignore_space)
    written: dict[str, list[Line]] = defaultdict(list)
    for path, by_number in list(numbers_by_path.items())[:_MAX_FILES]:
        for number, commit_id in blame.authors(path, sorted(by_number)).items():
            written[commit_id].append(by_number[number])
    suspects = [Suspect(repository.commit(commit_id), its_lines) for commit_id, its_lines in written.items()]
    return sorted(suspects, key=lambda each: (len(each.lines), _age_order(repository, each.commit)), reverse=True)


def _age_order(repository: Repository, commit: Commit) -> tuple[int, int]:
    """Returns a key that is greater for a later commit. Commits that were rebased together have the same time."""
    return commit.time, int(repository.git("rev-list", "--count", commit.id))


def _rank_of(lines: Sequence[Line]) -> tuple[bool, int]:
    """Ranks the strongest of these lines. A lower rank is stronger, and tests and documents come after all else."""
    return min(((is_supporting(line.path), int(line.clue)) for line in lines), default=(True, len(Clue) + 1))


class _Place(NamedTuple):
    """A line of a file in a commit."""

    commit: str
    path: str
    number: int


class _Blame:
    """Runs `git blame` on the code before a fix, looking past commits that only moved or reformatted it."""

    def __init__(self, repository: Repository, base: str, *, ignore_space: bool) -> None:
        self._repository = repository
        self._base = base
        self._ignore_space = ignore_space
        self._origins = functools.cache(self._run)
        self._is_skipped = functools.cache(self._only_reformats)
        self._listed: list[str] = []
        with contextlib.suppress(GitError):
            listing = repository.git("cat-file", "blob", f"{base}:{_IGNORED_COMMITS_FILE}")
            self._listed = re.findall(rf"^[0-9a-f]{{{len(base)}}}\b", listing, re.MULTILINE)

    def authors(self, path: str, numbers: Sequence[int]) -> dict[int, str]:
        """Returns the id of the commit that wrote each of these lines of a file."""
        authors = {}
        for number in numbers:
            place = self._origin(_Place(self._base, path, number))
            for _ in range(_MAX_REFORMATTINGS):
                if not self._is_skipped(place.commit, place.path):
                    break
                # While git skips a commit it misses moved code, so the line is blamed afresh from where that ends.
                place = self._origin(self._origin(place, skip=True))
            authors[number] = place.commit
        return authors

    def _origin(self, place: _Place, *, skip: bool = False) -> _Place:
        """Returns where a line was first written. With `skip`, what `place.commit` itself changed does not count."""
        return self._origins(place.commit, place.path, skip).get(place.number, place)

    def _run(self, commit_id: str, path: str, skip: bool) -> dict[int, _Place]:
        options = ["--line-porcelain", "-M", "-C"]
        if self._ignore_space:
            options.append("-w")
        if skip:
            options += ["--ignore-rev", commit_id]
        # The whole file is blamed. Git recognises moved code by its length, so it would miss a short line by itself.
        printed = self._repository.git("blame", *options, commit_id, "--", path)
        return {
            int(number): _Place(author, unquoted(old_path), int(old_number))
            for author, old_number, number, old_path in _BLAMED_LINE.findall(printed)
        }

    def _only_reformats(self, commit_id: str, path: str) -> bool:
        """Returns whether a commit changed only a file's layout and quotes, or the project lists it as such."""
        if commit_id in self._listed:
            return True
        if not self._ignore_space:
            return False
        try:
            versions = [
                self._repository.git("cat-file", "blob", f"{commit}:{path}") for commit in (f"{commit_id}^", commit_id)
            ]
        except GitError:
            return False
        before, after = (_LAYOUT.sub("", text).replace("'", '"') for text in versions)
        return before == after
