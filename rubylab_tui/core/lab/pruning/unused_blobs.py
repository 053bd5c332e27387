"""Finds the blobs that nothing refers to, directly or through another blob."""

import asyncio
import contextlib
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from rubylab_tui.core.domain.progress import report_progress
from rubylab_tui.core.store import references
from rubylab_tui.core.store.database import Store
from rubylab_tui.core.workspace.root import Workspace

_QUOTED_HASH = re.compile(references.QUOTED_HASH.encode())
_QUOTED_LENGTH = 66
_PIECE_BYTES = 2**20


async def find_unused(workspace: Workspace, store: Store, before: float, pruned: Collection[int]) -> dict[str, int]:
    """Returns the size of each unused blob that was last used before this time, once these runs have no traces."""
    listed = await asyncio.to_thread(store.blobs.listing)
    old = {name: status.st_size for name, status in listed.items() if status.st_mtime < before}
    if not old:
        return {}
    named = await store.read(references.named_blobs, listed, pruned)
    unused = await asyncio.to_thread(_unreached, workspace, set(listed), named, set(old))
    return {name: old[name] for name in unused}


def _unreached(workspace: Workspace, existing: set[str], named: set[str], candidates: set[str]) -> set[str]:
    """Follows the references from the named blobs, and returns the candidates that they never reach."""
    # A slice that no run has used yet may have its only copy here.
    for manifest in workspace.root.glob("environments/*/manifest.json"):
        named |= existing.intersection(_names_in(manifest))
    unreached = candidates - named
    to_read = list(named)
    while to_read and unreached:
        report_progress(len(named) - len(to_read), len(named))
        found = existing.intersection(_names_in(workspace.blobs.path(to_read.pop()))) - named
        named |= found
        unreached -= found
        to_read += found
    return unreached


def _names_in(path: Path) -> Iterator[str]:
    """Yields the hashes in a file, if it is a JSON object, as a case, a tree and an environment's description are."""
    # During a preview, another prune may delete a trace that was named a moment ago.
    with contextlib.suppress(FileNotFoundError), path.open("rb") as file:
        piece = file.read(_PIECE_BYTES)
        if not piece.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{"):
            return
        while len(piece) > _QUOTED_LENGTH:
            yield from (name.decode() for name in _QUOTED_HASH.findall(piece))
            # A hash may lie across two pieces.
            piece = piece[-_QUOTED_LENGTH:] + file.read(_PIECE_BYTES)
