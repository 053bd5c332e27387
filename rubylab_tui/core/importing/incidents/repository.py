"""Reads commits and ranges of commits from the user's git repository, without changing it."""

import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path

from rubylab_tui.core.domain.errors import RubyLabError, located
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.files.git_commands import GitError, make_bare_repository, run_git

UNSHALLOW = "Run `git fetch --unshallow` there first."
_COMMIT_LINK = re.compile(r"https?://\S+/commits?/([0-9a-f]{7,64})\b\S*")


@immutable(kw_only=True)
class Commit:
    """One commit of the user's repository."""

    id: str
    parents: tuple[str, ...]
    message: str
    time: int
    """When it was committed, as a Unix time."""

    @property
    def title(self) -> str:
        """The start of the id, and the first line of the message."""
        subject = self.message.partition("\n")[0]
        return f"{self.id[:12]} {subject}".rstrip()


@immutable(kw_only=True)
class Change:
    """A commit or a range of commits, taken as one change."""

    base: str | None
    """The commit that the change applies to. The first commit of a repository has none."""
    commits: tuple[Commit, ...]
    """Its commits, oldest first. For a merge, these are the merged commits and then the merge itself."""

    @property
    def last(self) -> Commit:
        return self.commits[-1]

    @property
    def is_range(self) -> bool:
        return bool(self.last.parents) and self.base != self.last.parents[0]

    @property
    def name(self) -> str:
        """The change as git names it, with whole ids. Every way of naming the same change gives the same text."""
        return f"{self.base}..{self.last.id}" if self.is_range else self.last.id

    @property
    def title(self) -> str:
        if self.is_range and self.base:
            return f"{self.base[:12]}..{self.last.id[:12]} ({len(self.commits)} commits)"
        return self.last.title

    @property
    def message(self) -> str:
        if not self.is_range:
            return self.last.message
        return "\n\n".join(commit.message for commit in self.commits if len(commit.parents) < 2 and commit.message)


class Repository:
    """The user's repository, which `open_repository` opens.

    Only names are looked up in the repository itself. Every other command runs in `scratch`, an empty repository that
    borrows the objects. So none of the user's settings, hooks, filters or attributes can run or change a result.
    """

    def __init__(self, root: Path, objects: Path, scratch: Path, object_format: str, hidden: Collection[str]) -> None:
        self.root = root
        self._objects = objects
        self.scratch = scratch
        self.object_format = object_format
        self.hidden = hidden
        """The paths in the repository that hold the workspace's expected answers."""
        self._commits: dict[str, Commit] = {}

    def git(self, *arguments: str, stdin: bytes = b"") -> str:
        """Runs a command in the scratch repository, and returns what it printed. Bytes that are not UTF-8 are kept."""
        return os.fsdecode(run_git(self.scratch, *arguments, stdin=stdin))

    def find(self, name: str) -> str | None:
        """Returns the id of the commit that a hash, branch, tag or link to a commit names, if there is one."""
        if link := _COMMIT_LINK.fullmatch(name):
            name = link[1]
        if not name.isprintable() or name.startswith("^"):
            return None
        try:
            return _ask(self.root, "--verify", "--end-of-options", f"{name}^{{commit}}")
        except GitError:
            return None

    def commit(self, commit_id: str) -> Commit:
        if commit_id not in self._commits:
            headers, _, body = run_git(self.scratch, "cat-file", "commit", commit_id).partition(b"\n\n")
            text = headers.decode("utf-8", "replace")
            encoding = re.search(r"^encoding (\S+)$", text, re.MULTILINE)
            time = re.search(r"^committer .*> (\d+) ", text, re.MULTILINE)
            self._commits[commit_id] = Commit(
                id=commit_id,
                parents=tuple(re.findall(r"^parent (\w+)$", text, re.MULTILINE)),
                message=_decoded(body, encoding[1] if encoding else "utf-8").strip(),
                time=int(time[1]) if time else 0,
            )
        return self._commits[commit_id]

    def change(self, name: str) -> Change:
        """Reads a commit, or a range in git's form `A..B`. A merge is compared with its first parent."""
        if "..." in name:
            raise RubyLabError(
                f"'{name}' has three dots", fix="Write a range as A..B, for the commits after A up to B."
            )
        first, dots, second = name.partition("..")
        if not dots:
            return self.change_of(self._required(name))
        start, last = self._required(first or "HEAD"), self._required(second or "HEAD")
        if self.descends(start, last):
            raise RubyLabError(f"the range '{name}' has no commits", fix="A..B means the commits after A, up to B.")
        try:
            # As in a pull request, the change starts where its branch left the other one.
            base = self.git("merge-base", start, last).strip()
        except GitError:
            problem = f"the two ends of '{name}' have no history in common"
            raise RubyLabError(problem, fix=self._shallow_fix) from None
        return self._between(base, last)

    def change_of(self, commit_id: str) -> Change:
        """Returns the change that one commit made."""
        commit = self.commit(commit_id)
        if not commit.parents:
            return Change(base=None, commits=(commit,))
        if self.is_cut_off(commit) and not self.find(commit.parents[0]):
            raise RubyLabError(f"this shallow clone lacks the commit before {commit_id[:12]}", fix=UNSHALLOW)
        return self._between(commit.parents[0], commit_id)

    def _between(self, base: str, last: str) -> Change:
        ids = self.git("rev-list", "--reverse", "--topo-order", last, f"^{base}").split()
        return Change(base=base, commits=tuple(map(self.commit, ids)))

    def _required(self, name: str) -> str:
        if commit_id := self.find(name):
            return commit_id
        raise RubyLabError(f"there is no commit '{name}'", where=str(self.root), fix=self._shallow_fix)

    @property
    def _shallow_fix(self) -> str:
        return f"This is a shallow clone. {UNSHALLOW}" if (self.scratch / "shallow").exists() else ""

    @contextlib.contextmanager
    def explaining_failures(self) -> Iterator[None]:
        """Says what to do about a git command that fails in the block because this is a partial clone."""
        try:
            yield
        except GitError as error:
            if not any(self._objects.glob("pack/*.promisor")):
                raise
            fix = "This is a partial clone, and RubyLab downloads nothing. Use a clone that was made without --filter."
            raise RubyLabError(error.problem, where=str(self.root), fix=fix) from None

    def is_cut_off(self, commit: Commit) -> bool:
        """Returns whether the history of a shallow clone ends at this commit, although it has parents."""
        ends = self.scratch / "shallow"
        return bool(commit.parents) and ends.exists() and commit.id in ends.read_text().split()

    def descends(self, later: str, earlier: str) -> bool:
        """Returns whether `earlier` is `later` or is in its history."""
        return not self.git("rev-list", "-1", earlier, f"^{later}")

    def compare(self, change: Change, *options: str, left_out: Collection[str] = ()) -> str:
        """Returns what `git diff-tree` prints for a change, without the hidden paths and those in `left_out`."""
        excluded = [f":(exclude,literal){path}" for path in (*self.hidden, *left_out)]
        ends = (change.base or "--root", change.last.id)
        return self.git("diff-tree", "--no-commit-id", "-r", *options, *ends, "--", *excluded)

    def diff(self, change: Change, left_out: Collection[str] = ()) -> str:
        """Returns a change's diff as text. A renamed file is shown as a rename."""
        return readable(self.compare(change, "-p", "-M", left_out=left_out))

    def changed_files(self, change: Change) -> list[str]:
        return self.compare(change, "--name-only", "-z", "-M").split("\0")[:-1]


def readable(text: str) -> str:
    """Replaces the bytes in git's output that are not UTF-8, so that the text can be shown and saved."""
    return os.fsencode(text).decode("utf-8", "replace")


def _decoded(message: bytes, encoding: str) -> str:
    try:
        return message.decode(encoding, "replace")
    except LookupError:
        return message.decode("utf-8", "replace")


def _ask(folder: Path, *question: str) -> str:
    """Asks `git rev-parse` about the user's repository. Their settings apply, since `safe.directory` is one."""
    return os.fsdecode(run_git(folder, "rev-parse", *question, with_user_settings=True)).removesuffix("\n")


@contextlib.contextmanager
def open_repository(folder: Path, hidden: Collection[Path] = ()) -> Iterator[Repository]:
    """Opens the repository that contains `folder`. Any of the `hidden` paths in it are left out of trees and diffs."""
    with located(str(folder)):
        root = (folder / _ask(folder, "--show-cdup")).resolve()
        history = (root / _ask(root, "--git-common-dir")).resolve()
        object_format = "sha256" if _ask(root, "--show-object-format") == "sha256" else "sha1"
    with located(str(folder)), tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        make_bare_repository(scratch, object_format)
        (scratch / "objects/info/alternates").write_bytes(os.fsencode(history / "objects") + b"\n")
        if (history / "shallow").exists():
            shutil.copyfile(history / "shallow", scratch / "shallow")
        inside = sorted(path.relative_to(root).as_posix() for path in hidden if root in path.parents)
        yield Repository(root, history / "objects", scratch, object_format, inside)
