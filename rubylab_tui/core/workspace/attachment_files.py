"""Reads the files that a case's `attachments` name."""

import contextlib
import functools
import os
import shutil
import stat
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import platformdirs

from rubylab_tui.core.domain.attachments import HEAD_BYTES, Attachment, media_type_of, size_text
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.suite import Case, Suite
from rubylab_tui.core.files.blobs import WrongHashError, hash_of
from rubylab_tui.core.workspace.root import Workspace

MAX_ATTACHMENT_BYTES = 50 * 2**20
_SUPPORTED = "Attach a PNG, JPEG, GIF or WebP image, or a PDF. Put text in the input, and other files in `files`."


def read_attachments(paths: Sequence[str], folder: Path, taken: Collection[str] = ()) -> tuple[Attachment, ...]:
    """Describes the files at these paths from `folder`. Raises `RubyLabError` if one cannot be attached.

    Each gets a name that differs from the others' and is not in `taken`. The name leaves out the file's folders,
    because a data set's folders are often named after the right answers.
    """
    used = {name.casefold() for name in taken}
    attachments = []
    for written in paths:
        path = folder / written
        name, number = path.name, 1
        while name.casefold() in used:
            number += 1
            name = f"{path.stem}-{number}{path.suffix}"
        used.add(name.casefold())
        attachments.append(_read(path, written, name))
    return tuple(attachments)


def with_attached(case: Case, folder: Path) -> Case:
    """Returns the case with `attached` filled in from the files as they are now. `folder` is the suite's.

    If a file cannot be attached, `attached` is left empty. Such a case can be listed and edited, and a run refuses it.
    """
    if not case.attachments:
        return case
    with contextlib.suppress(RubyLabError):
        return case.changed(attached=read_attachments(case.attachments, folder))
    return case.changed(attached=())


def with_all_attached(workspace: Workspace, suite: Suite) -> Suite:
    """Returns the suite with `with_attached` applied to each case, so that its cases can be compared with a run's."""
    folder = (workspace.root / suite.file).parent
    return replace(suite, cases=tuple(with_attached(case, folder) for case in suite.cases))


def store_attachments(
    paths: Sequence[str], folder: Path, workspace: Workspace, taken: Collection[str] = ()
) -> tuple[Attachment, ...]:
    """Does what `read_attachments` does, and keeps a copy of each file among the workspace's blobs."""
    _check_not_private(paths, folder, workspace.root)
    attachments = read_attachments(paths, folder, taken)
    blobs = workspace.blobs
    for written, each in zip(paths, attachments, strict=True):
        if not (blobs.has(each.hash) and blobs.size(each.hash) == each.size):
            try:
                blobs.add_download(each.hash, functools.partial(shutil.copyfile, folder / written))
            except WrongHashError:
                raise RubyLabError(f"the attachment {written} changed while it was read", fix="Try again.") from None
    return attachments


def _check_not_private(paths: Sequence[str], folder: Path, root: Path) -> None:
    """Refuses a path that leads, also through links, to where the workspace `root` keeps secrets or answers."""
    private = [root / name for name in (".rubylab", "environments", "rubrics")]
    private = [Path(os.path.realpath(each)) for each in (*private, platformdirs.user_config_path("rubylab"))]
    for written in paths:
        path = Path(os.path.realpath(folder / written))
        is_env_file = path.name == ".env" or path.name.startswith(".env.")
        if is_env_file or ".git" in path.parts or any(map(path.is_relative_to, private)):
            raise RubyLabError(
                f"the attachment {written} leads to a place that holds secrets or expected answers",
                fix="Keep attachments in a folder of their own, such as one beside the suite.",
            )


def _read(path: Path, written: str, name: str) -> Attachment:
    try:
        status = path.stat()
        # Opening anything else, such as a named pipe, could wait for ever.
        if not stat.S_ISREG(status.st_mode):
            raise RubyLabError(f"the attachment {written} is not a file", fix="List each image or PDF by itself.")
        if not status.st_size:
            raise RubyLabError(f"the attachment {written} is empty", fix=_SUPPORTED)
        if status.st_size > MAX_ATTACHMENT_BYTES:
            sizes = f"{size_text(status.st_size)}, and the limit is {size_text(MAX_ATTACHMENT_BYTES)}"
            raise RubyLabError(f"the attachment {written} is {sizes}", fix="Make it smaller.")
        found = _identify(path, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    except (FileNotFoundError, NotADirectoryError):
        fix = "Its path starts from the folder of the file that holds the case."
        raise RubyLabError(f"the attachment {written} does not exist", fix=fix) from None
    except OSError as error:
        raise RubyLabError(f"the attachment {written} cannot be read: {error.strerror}") from None
    if found is None:
        raise RubyLabError(f"the attachment {written} is not a supported image or a PDF", fix=_SUPPORTED)
    return Attachment(name=name, media_type=found[0], hash=found[1], size=status.st_size)


@functools.lru_cache(maxsize=100_000)
def _identify(path: Path, version: tuple[int, ...]) -> tuple[str, str] | None:
    """Returns a file's media type and hash. `version` changes when the file does, so that it is read only once."""
    with path.open("rb") as file:
        media_type = media_type_of(file.read(HEAD_BYTES))
    return (media_type, hash_of(path)) if media_type else None
