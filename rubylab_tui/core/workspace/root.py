"""Finds and creates workspaces, and reads and writes their files safely."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from rubylab_tui.core.domain.errors import ChangedMeanwhileError, RubyLabError, at_line
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.values import encodable
from rubylab_tui.core.files.atomic import NOT_ALLOWED, write_atomically
from rubylab_tui.core.files.blobs import Blobs
from rubylab_tui.core.files.git_ignoring import keep_env_out_of_git
from rubylab_tui.core.files.stamps import note_read

SETTINGS_FILE = "rubylab.toml"
_GITIGNORE_PATTERNS = (
    ".env",
    ".env.*",
    "!.env*.example",
    "!.env*.sample",
    "!.env*.template",
    "!.env*.dist",
    "environments/*/data/",
    "__pycache__/",
)
_NEW_SETTINGS = """\
# A model is written PROVIDER:MODEL. Built in: openai, anthropic, gemini, openrouter,
# groq, mistral, deepseek, xai, ollama, llamacpp and vllm.
# API keys go in the environment or in .env beside this file, never here.
#
# Any other server that speaks OpenAI Chat Completions:
#
# [providers.local]
# base_url = "http://127.0.0.1:8080/v1"
# api_key_env = "LOCAL_KEY"
#
# [models."local:small"]
# price = { input = 0.25, output = 2.0 }   # USD per million tokens
"""


@immutable
class Workspace:
    """A folder with a rubylab.toml, which holds agents, suites, environments and the store."""

    root: Path

    @property
    def private(self) -> Path:
        """The folder of the store, made on first use. A read-only workspace may not have it."""
        folder = self.root / ".rubylab"
        try:
            if not (folder / ".gitignore").exists():
                folder.mkdir(mode=0o700, exist_ok=True)
                (folder / ".gitignore").write_text("*\n")
        except OSError as error:
            if error.errno not in NOT_ALLOWED:
                raise RubyLabError(
                    f"cannot be written: {error.strerror}", where=str(folder), fix="Runs are stored there."
                ) from None
        return folder

    @property
    def blobs(self) -> Blobs:
        return Blobs(self.private / "blobs")

    @property
    def locks(self) -> Path:
        """The folder of the lock files that this workspace's processes share."""
        return self.private / "locks"

    def label(self, path: Path) -> str:
        """Returns a path as messages and runs show it: from the workspace's root, if it is inside."""
        path = Path(os.path.normpath(path))
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)

    def read(self, path: Path) -> str | None:
        """Returns a file's text, or None if there is no such file."""
        note_read(path)
        try:
            # "utf-8-sig" drops the byte order mark that some editors add.
            return path.read_text(encoding="utf-8-sig")
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (UnicodeDecodeError, OSError) as error:
            raise self._unreadable(path, error) from None

    def lines(self, path: Path) -> Iterator[str]:
        """Yields a file's lines without their endings, for a file that may be too large to hold at once."""
        try:
            with path.open(encoding="utf-8-sig") as file:
                for line in file:
                    yield line.removesuffix("\n")
        except (UnicodeDecodeError, OSError) as error:
            raise self._unreadable(path, error) from None

    def _unreadable(self, path: Path, error: UnicodeDecodeError | OSError) -> RubyLabError:
        if isinstance(error, OSError):
            return RubyLabError(f"cannot be read: {error.strerror}", where=self.label(path))
        where = at_line(self.label(path), _first_line_not_in_utf8(path))
        return RubyLabError("this is not UTF-8 text", where=where, fix="Save it as UTF-8.")

    def check_unchanged(self, path: Path, seen: str | None) -> None:
        """Raises `RubyLabError` unless the file still holds `seen`. None means that it should not exist."""
        if self.read(path) == seen:
            return
        if seen is None:
            raise RubyLabError("this file already exists", where=self.label(path), fix="Use another name.")
        fix = "Nothing was saved: open it again."
        raise ChangedMeanwhileError("this file changed after it was opened here", where=self.label(path), fix=fix)

    def write(self, path: Path, text: str, *, seen: str | None) -> None:
        """Replaces a file in one step, provided that it still holds `seen`. None means that it should not exist."""
        self.write_all({path: (seen, text)})

    def write_all(self, writes: Mapping[Path, tuple[str | None, str | None]]) -> None:
        """Changes several files together, or leaves them all as they were.

        Each path maps to a pair: the text that the file is expected to hold, and its new text. None means no file.
        """
        for path, (seen, _) in writes.items():
            self.check_unchanged(path, seen)
        with ExitStack() as undo:
            for path, (seen, text) in writes.items():
                if text != seen:
                    _write_or_delete(path, text)
                    undo.callback(_write_or_delete, path, seen)
            undo.pop_all()

    def keep_env_out_of_git(self) -> str | None:
        """Makes git ignore .env and the files like it. Returns what the user should be told about it, if anything."""
        return keep_env_out_of_git(self.root)

    def keep_secrets_out_of_git(self) -> None:
        """Adds the .env files and the environments' data to .gitignore, if they are not listed yet."""
        path = self.root / ".gitignore"
        seen = self.read(path)
        lines = (seen or "").splitlines()
        if missing := [pattern for pattern in _GITIGNORE_PATTERNS if pattern not in lines]:
            self.write(path, "\n".join([*lines, *missing, ""]), seen=seen)


def _first_line_not_in_utf8(path: Path) -> int:
    with suppress(OSError), path.open("rb") as file:
        for number, line in enumerate(file, start=1):
            try:
                line.decode()
            except UnicodeDecodeError:
                return number
    return 1


def _write_or_delete(path: Path, text: str | None) -> None:
    if text is None:
        path.unlink()
    else:
        write_atomically(path, encodable(text).encode())


def find_workspace(start: Path) -> Workspace | None:
    """Returns the nearest workspace at or above a folder, or None."""
    start = start.resolve()
    for folder in (start, *start.parents):
        if (folder / SETTINGS_FILE).is_file():
            return Workspace(folder)
    return None


def open_workspace(folder: Path | None) -> Workspace:
    """Returns the workspace at `folder`. If that is None, returns the nearest one at or above the current folder."""
    if folder is None:
        if workspace := find_workspace(Path.cwd()):
            return workspace
    elif (folder / SETTINGS_FILE).is_file():
        return Workspace(folder.resolve())
    raise RubyLabError(
        f"there is no {SETTINGS_FILE} in {folder or 'this folder or above it'}",
        fix="Run `rubylab init` to create a workspace, or `rubylab demo` for a sample one.",
    )


def create_workspace(folder: Path) -> Workspace:
    """Makes the folder a workspace by adding what is missing. Existing settings are left as they are."""
    workspace = Workspace(folder.resolve())
    settings = workspace.root / SETTINGS_FILE
    if not settings.exists():
        workspace.write(settings, _NEW_SETTINGS, seen=None)
    workspace.keep_secrets_out_of_git()
    for name in ("agents", "suites"):
        (workspace.root / name).mkdir(exist_ok=True)
    return workspace
