"""Puts the files and attachments of cases in a pack, and checks those of a pack that is being unpacked."""

import contextlib
import hashlib
import json
import re
from collections import deque
from collections.abc import Iterable
from pathlib import Path

from rubylab_tui.core.domain.attachments import PDF, Attachment
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.secrets import HIDDEN, Secrets
from rubylab_tui.core.domain.values import Json, preview
from rubylab_tui.core.files.blobs import Blobs
from rubylab_tui.core.files.trees import FILE, FOLDER, LINK, PROGRAM, Entry, Tree, read_tree
from rubylab_tui.core.lab.packs.archive import MAX_RECORD_BYTES, PackReader, PackWriter, blob_member, pieces_of
from rubylab_tui.core.lab.packs.file_search import reason_to_withhold

_MAX_LINKS_IN_A_PATH = 40
_HASH = re.compile("[0-9a-f]{64}")


class OutgoingFiles:
    """Collects the blobs that a pack needs. They are written after the runs, since members cannot overlap."""

    def __init__(self, blobs: Blobs) -> None:
        self.notes: list[str] = []
        """Sentences about the files that were changed or left out."""
        self._blobs = blobs
        self._contents: dict[str, Path | bytes] = {}
        # The name in the pack of each blob that has been looked at. It differs if a secret was hidden in it.
        self._packed_as: dict[str, str] = {}

    def add_content(self, content: bytes) -> str:
        name = hashlib.sha256(content).hexdigest()
        self._contents[name] = content
        return name

    def stored(self, name: str) -> Path:
        """Returns the file of one of the workspace's blobs. Raises `RubyLabError` if it is missing."""
        if not self._blobs.has(name):
            fix = "Copy the whole .rubylab folder when you move a workspace."
            raise RubyLabError("a file that this run needs is missing", where=str(self._blobs.path(name)), fix=fix)
        return self._blobs.path(name)

    def add_stored(self, name: str) -> None:
        self._contents[name] = self.stored(name)

    def add_attachments(self, attachments: Iterable[Attachment], secrets: Secrets) -> None:
        for attachment in attachments:
            if attachment.hash in self._packed_as:
                continue
            self._packed_as[attachment.hash] = attachment.hash
            if not self._blobs.has(attachment.hash):
                self.notes.append(f"The attachment {attachment.name} was left out, because it is no longer stored.")
            elif reason := reason_to_withhold(pieces_of(self._blobs.path(attachment.hash)), secrets):
                self.notes.append(f"The attachment {attachment.name} was left out, because {reason}.")
            else:
                self.add_stored(attachment.hash)

    def add_tree(self, name: str, label: str, secrets: Secrets) -> str:
        """Adds a case's folder, without secrets and without links that lead out of it. Returns its hash in the pack."""
        key = f"tree {name}"
        if key not in self._packed_as:
            self.stored(name)
            stored = read_tree(name, self._blobs)
            tree: Tree = {}
            for path, entry in stored.items():
                if entry.kind == LINK and leads_outside(stored, path):
                    self.notes.append(f"The link {label}/{path} was left out, because it leads out of its folder.")
                elif entry.kind in (FILE, PROGRAM):
                    tree[path] = Entry(entry.kind, self._add_file(entry.content, f"{label}/{path}", secrets))
                else:
                    tree[path] = entry
            self._packed_as[key] = self.add_content(json.dumps(secrets.hide_certain(tree)).encode())
        return self._packed_as[key]

    def _add_file(self, name: str, label: str, secrets: Secrets) -> str:
        key = f"file {name}"
        if key not in self._packed_as:
            path = self.stored(name)
            if reason := reason_to_withhold(pieces_of(path), secrets):
                self._packed_as[key] = self.add_content(self._replacement(path, label, reason, secrets))
            else:
                self.add_stored(name)
                self._packed_as[key] = name
        return self._packed_as[key]

    def _replacement(self, path: Path, label: str, reason: str, secrets: Secrets) -> bytes:
        """Returns a text file with its secrets hidden. Any other file is replaced as a whole."""
        label = secrets.hide_certain(label)
        if "/.git/objects/" in label:
            # Without this file, the case would arrive with a broken repository.
            problem = f"the pack was not written, because a case's git history cannot be packed: {reason}"
            raise RubyLabError(problem, where=label, fix="Make the case again without it, and pack a new run.")
        if path.stat().st_size <= MAX_RECORD_BYTES:
            with contextlib.suppress(UnicodeDecodeError):
                content = secrets.hide_certain(path.read_bytes().decode()).encode()
                # A PDF can be valid text and still have compressed streams.
                if not reason_to_withhold([content], secrets):
                    self.notes.append(f"A secret was hidden in {label}.")
                    return content
        self.notes.append(f"The file {label} was replaced by {HIDDEN}, because {reason}.")
        return HIDDEN.encode()

    def write_to(self, writer: PackWriter) -> None:
        for name, content in self._contents.items():
            writer.add(blob_member(name), [content] if isinstance(content, bytes) else pieces_of(content))


def leads_outside(tree: Tree, path: str) -> bool:
    """Follows a path through the tree's links, as the system would, and tells whether it ever leaves the tree."""
    ahead = deque(path.split("/"))
    here: list[str] = []
    links = 0
    while ahead:
        step = ahead.popleft()
        if step == "..":
            if not here:
                return True
            here.pop()
        elif step not in ("", "."):
            entry = tree.get("/".join([*here, step]))
            if entry is None or entry.kind != LINK:
                here.append(step)
                continue
            links += 1
            if entry.content.startswith("/") or links > _MAX_LINKS_IN_A_PATH:
                return True
            ahead.extendleft(reversed(entry.content.split("/")))
    return False


def is_file_name(name: Json) -> bool:
    return isinstance(name, str) and name not in ("", ".", "..") and "/" not in name and "\0" not in name


def check_hash(name: Json) -> None:
    if not (isinstance(name, str) and _HASH.fullmatch(name)):
        raise ValueError(f"'{preview(name)}' is not the hash of a file")


class IncomingFiles:
    """Checks the files and attachments that a pack's cases name, and collects the blobs to copy."""

    def __init__(self, reader: PackReader) -> None:
        self.names: set[str] = set()
        self._reader = reader
        self._trees: set[str] = set()

    def check_attachments(self, attachments: Iterable[Attachment]) -> None:
        for attachment in attachments:
            check_hash(attachment.hash)
            if not is_file_name(attachment.name):
                raise ValueError(f"the attachment '{preview(attachment.name)}' has a path for a name")
            is_known_type = attachment.media_type == PDF or re.fullmatch("image/[a-z]+", attachment.media_type)
            if not (is_known_type and type(attachment.size) is int and 0 <= attachment.size < 2**40):
                raise ValueError(f"the attachment '{preview(attachment.name)}' has a wrong type or size")
            # An attachment that held a secret is left out of the pack.
            if self._reader.has(blob_member(attachment.hash)):
                self.names.add(attachment.hash)

    def check_tree(self, name: str) -> None:
        check_hash(name)
        if name in self._trees:
            return
        tree = {path: Entry(*entry) for path, entry in self._reader.value(blob_member(name)).items()}
        folders = {""}
        for path, entry in tree.items():
            parent, _, _ = path.rpartition("/")
            # Only a folder that is listed earlier can hold anything, so nothing is ever written through a link.
            if parent not in folders or not all(map(is_file_name, path.split("/"))):
                raise ValueError(f"a case has the file '{preview(path)}', which is outside its folder")
            if entry.kind == FOLDER:
                folders.add(path)
            elif entry.kind in (FILE, PROGRAM):
                check_hash(entry.content)
                self.names.add(entry.content)
            elif entry.kind != LINK or len(entry.content) > 4096 or leads_outside(tree, path):
                raise ValueError(f"a case has the link '{preview(path)}', which leads out of its folder")
        self._trees.add(name)
        self.names.add(name)
