"""Stores a git bundle as the tree of a checked-out repository, which each trial then copies like any other folder.

A bundle is git's own format for a repository in one file. Unlike a `.git` folder, it can be committed to another
repository, and no ignore rule or line-ending setting of that repository applies to the files inside it.

The same bundle always gives the same tree, so that runs on different machines can be compared.
"""

import json
import os
import re
import tempfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.files.blobs import Blobs
from rubylab_tui.core.files.git_commands import GitError, format_settings, make_bare_repository, read_objects, run_git
from rubylab_tui.core.files.trees import FILE, FOLDER, LINK, MAX_BYTES, MAX_FILES, PROGRAM, Entry, Tree

_SIGNATURES = (b"# v2 git bundle\n", b"# v3 git bundle\n")
# A submodule is left as an empty folder, as in any fresh clone.
_KIND_OF_MODE = {"100755": PROGRAM, "120000": LINK, "160000": FOLDER}
# Without the sandbox, git also reads the user's own settings. These take precedence over them.
_CHECKOUT_SETTINGS = """\
[core]
\tbare = false
\tfilemode = true
\tsymlinks = true
\tautocrlf = false
\tquotePath = false
\tfsmonitor = false
\thooksPath = .git/hooks
\texcludesFile = .git/info/exclude
[color]
\tui = auto
[diff]
\tautoRefreshIndex = true
\tnoprefix = false
\tmnemonicPrefix = false
[commit]
\tgpgsign = false
[gc]
\tauto = 0
[user]
\tname = Developer
\temail = dev@example.com
"""
# Each file is written exactly as it was committed. Any conversion would make `git status` report it as changed.
_NO_CONVERSIONS = "* -text -filter -ident -working-tree-encoding\n"


@immutable(kw_only=True)
class Bundle:
    """The contents of a bundle file."""

    object_format: str
    refs: dict[str, str]
    """The commit of each ref, such as "HEAD" or "refs/heads/main"."""
    pack: bytes

    def to_bytes(self) -> bytes:
        if self.object_format == "sha1":
            start = _SIGNATURES[0]
        else:
            start = _SIGNATURES[1] + f"@object-format={self.object_format}\n".encode()
        refs = "".join(f"{commit} {name}\n" for name, commit in self.refs.items())
        return start + os.fsencode(refs) + b"\n" + self.pack

    @classmethod
    def from_bytes(cls, content: bytes) -> "Bundle":
        header, _, pack = content.partition(b"\n\n")
        text = os.fsdecode(header)
        refs = {name: commit for commit, name in re.findall(r"^([0-9a-f]+) (\S+)$", text, re.MULTILINE)}
        # A line that starts with "-" names a commit that the bundle needs and does not hold.
        if "HEAD" not in refs or "\n-" in text:
            fix = "Make it with `git bundle create FILE HEAD --branches`."
            raise RubyLabError("this bundle does not hold HEAD with all of its history", fix=fix)
        return cls(object_format="sha256" if "\n@object-format=sha256" in text else "sha1", refs=refs, pack=pack)


class TreeFile(NamedTuple):
    """A file, a link or a submodule in a commit."""

    path: str
    kind: str
    id: str


def is_bundle(path: Path) -> bool:
    """Returns whether the path is a file that starts like a git bundle."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_SIGNATURES[0])) in _SIGNATURES


def list_files(folder: Path, commit: str) -> list[TreeFile]:
    """Lists the files of a commit in a bare repository. Refuses a commit that is too large to be a case's files."""
    files = []
    total_size = 0
    for line in run_git(folder, "ls-tree", "-r", "-l", "-z", commit).split(b"\0")[:-1]:
        details, _, path = line.partition(b"\t")
        mode, _, object_id, size = details.decode().split()
        files.append(TreeFile(os.fsdecode(path), _KIND_OF_MODE.get(mode, FILE), object_id))
        if size == "BAD":
            raise GitError(f"the content of {files[-1].path} is missing")
        if size.isdigit():
            total_size += int(size)
    if len(files) > MAX_FILES or total_size > MAX_BYTES:
        raise RubyLabError(f"the commit {commit[:12]} has over {MAX_FILES:,} files or {MAX_BYTES >> 30} GB")
    return files


def store_bundle(path: Path, blobs: Blobs, check: Callable[[str, bytes], None] | None = None) -> str:
    """Stores a checkout of a bundle's HEAD, with its `.git` folder, and returns the hash of that tree.

    Before anything is stored, `check` gets the name and content of every version of every file, and of every commit.
    """
    bundle = Bundle.from_bytes(path.read_bytes())
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        try:
            git_files = _git_files(bundle, folder)
            files = list_files(folder, bundle.refs["HEAD"])
            names = _object_names(bundle, folder) if check else {}
            contents = read_objects(folder, [*names, *(file.id for file in files if file.kind != FOLDER)])
        except GitError as error:
            fix = "Restore the file. Or delete it and its case, and add the incident again."
            raise RubyLabError(f"this bundle is damaged: {error.problem}", fix=fix) from None
    if check:
        for object_id, name in names.items():
            check(name or f"commit {object_id[:12]}", contents[object_id])
    tree = {f".git/{name}": Entry(FILE, blobs.add(content)) for name, content in git_files.items()}
    tree[".git/refs/heads"] = Entry(FOLDER, "")
    for file in files:
        if file.kind == FOLDER:
            tree[file.path] = Entry(FOLDER, "")
        elif file.kind == LINK:
            tree[file.path] = Entry(LINK, os.fsdecode(contents[file.id]))
        else:
            tree[file.path] = Entry(file.kind, blobs.add(contents[file.id]))
    return blobs.add(json.dumps(_with_folders(tree)).encode())


def _git_files(bundle: Bundle, folder: Path) -> dict[str, bytes]:
    """Unpacks a bundle into an empty folder, and returns the files of a checkout's `.git`, by their paths."""
    head = bundle.refs["HEAD"]
    make_bare_repository(folder, bundle.object_format)
    run_git(folder, "index-pack", "--stdin", stdin=bundle.pack)
    # This refuses a path such as `../x` or `.git/config`. The index that it writes has no file times in it.
    run_git(folder, "read-tree", head)
    refs = {name: commit for name, commit in sorted(bundle.refs.items()) if name.startswith("refs/")}
    branches = [name for name, commit in refs.items() if commit == head and name.startswith("refs/heads/")]
    texts = {
        "HEAD": f"ref: {branches[0]}\n" if branches else f"{head}\n",
        "packed-refs": "".join(f"{commit} {name}\n" for name, commit in refs.items()),
        "config": format_settings(bundle.object_format) + _CHECKOUT_SETTINGS,
        "info/attributes": _NO_CONVERSIONS,
    }
    written = [folder / "index", *folder.glob("objects/pack/*")]
    from_git = {path.relative_to(folder).as_posix(): path.read_bytes() for path in written}
    return from_git | {name: os.fsencode(text) for name, text in texts.items()}


def _object_names(bundle: Bundle, folder: Path) -> dict[str, str]:
    """Returns the path of each object in the bundle, by its id. A commit's path is empty."""
    listing = run_git(folder, "rev-list", "--objects", *bundle.refs.values()).decode("utf-8", "replace")
    return {line.partition(" ")[0]: line.partition(" ")[2] for line in listing.split("\n") if line}


def _with_folders(tree: Tree) -> Tree:
    """Adds the folders that the entries are in, and sorts the entries into an order in which they can be written."""
    parents = {name.rpartition("/")[0] for name in tree}
    folders = {str(each) for parent in parents for each in (PurePosixPath(parent), *PurePosixPath(parent).parents)}
    whole = tree | dict.fromkeys(folders - {"."}, Entry(FOLDER, ""))
    # Links come last, so that no file is written through one on a disk that ignores the case of names.
    return dict(sorted(whole.items(), key=lambda item: (item[1].kind == LINK, item[0])))
