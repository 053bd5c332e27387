"""The paths that give answers or keys away, and that no sandbox shows."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import platformdirs

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.workspace.root import Workspace
from rubylab_tui.core.workspace.suite_source import parse_source


def secret_paths(workspace: Workspace) -> tuple[Path, ...]:
    """Both where each is and where it leads, if it is a link."""
    found = list(_secrets(workspace))
    return tuple(
        {*(Path(os.path.realpath(path.parent), path.name) for path in found), *map(Path, map(os.path.realpath, found))}
    )


def _secrets(workspace: Workspace) -> Iterator[Path]:
    root = workspace.root
    yield from (root / name for name in ("suites", "rubrics", "environments", ".rubylab", ".env"))
    for parent, folders, files in os.walk(root):
        is_installed = "pyvenv.cfg" in files or Path(parent) in (root / "suites", root / "environments")
        folders[:] = () if is_installed else (name for name in folders if name[0] != "." and name != "node_modules")
        yield from (Path(parent, name) for name in files if name == ".env" or name.startswith(".env."))
    yield platformdirs.user_config_path("rubylab")
    for folder in (root, *root.parents):
        if (history := folder / ".git").exists() or folder == root:
            yield history
        if history.is_file():
            # A worktree or a submodule keeps its history elsewhere.
            elsewhere = folder / history.read_text(errors="replace").removeprefix("gitdir:").strip()
            yield elsewhere.parent.parent if elsewhere.parent.name == "worktrees" else elsewhere
    for path in (*root.glob("suites/*"), *root.glob("suites/*/*")):
        if path.is_symlink():
            yield path
        if path.suffix == ".toml":
            with contextlib.suppress(RubyLabError):
                if (source := parse_source(workspace.read(path) or "", path, "")) and not source.is_link:
                    yield Path(source.location)
