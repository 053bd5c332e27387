"""Builds the bubblewrap command for an isolated trial.

The sandbox starts empty, and only the paths that are named get mounted. Nothing is mounted and then covered up.
"""

import os
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.sandbox.temp_folders import is_temp_folder
from rubylab_tui.core.sandbox.trial_folders import TrialFolders

SUPERVISOR = Path(__file__).parent / "child" / "supervisor.py"
# The supervisor needs no packages, so it runs on the base interpreter and RubyLab's virtual environment stays hidden.
PYTHON = Path(getattr(sys, "_base_executable", sys.executable)).resolve()
SYSTEM_PATH = ("/usr/local/bin", "/usr/bin", "/bin")
ALTERNATIVE = 'Or run without the sandbox: set isolation = "sequential" with a reset command, or "parallel".'

_SYSTEM_FOLDERS = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store")
# The rest of /etc may hold passwords, and tells a program about the host.
_ETC_PATTERNS = (
    *("alternatives", "ld.so.cache", "localtime", "os-release", "mime.types", "protocols", "services", "fonts"),
    *("ssl/certs", "ssl/openssl.cnf", "ssl/cert.pem", "ca-certificates", "pki/tls/certs", "pki/ca-trust", "java*"),
)
_OPTIONS = (
    *("--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL", "--uid", "1000", "--gid", "1000"),
    *("--die-with-parent", "--new-session", "--as-pid-1", "--hostname", "dev"),
)
_MEMORY_FOLDER = ("--size", str(64 * 2**20), "--tmpfs")
_EMPTY_FOLDER = ("--dir",)
_SHOWING = ("--ro-bind", "--ro-bind-try", "--symlink")
_MAX_MOUNTS = 1000
_TMP = Path("/tmp")


class Mount(NamedTuple):
    """A path in the sandbox, and the bubblewrap options that go before it to put something there."""

    target: Path
    options: tuple[str, ...]


@immutable
class Mounts:
    """What a sandboxed program sees of the host."""

    entries: tuple[Mount, ...]
    filtered_folders: tuple[Path, ...]
    """In-memory folders, each of which mirrors a real folder without its secrets. They become read-only once filled."""

    def shows(self, path: Path) -> bool:
        """Whether a path of the host is in the sandbox with its contents."""
        return any(path.is_relative_to(each.target) and each.options[0] in _SHOWING for each in self.entries)

    def with_folders(self, *folders: Path) -> "Mounts":
        """Adds an empty folder at each of these paths that the sandbox lacks, so that `folder/../file` leads on."""
        targets = {each.target for each in self.entries}
        lacking = [folder for folder in folders if folder.is_dir() and not (folder in targets or self.shows(folder))]
        return Mounts((*self.entries, *(Mount(folder, _EMPTY_FOLDER) for folder in lacking)), self.filtered_folders)


@immutable(kw_only=True)
class Sandbox:
    """The sandbox of one program, with its limits."""

    argv: Sequence[str]
    """The bubblewrap command, which goes before the supervisor's."""
    ports: tuple[int, ...]
    """The ports of the host's loopback that the program can reach."""
    megabytes: int
    processes: int


def find_bubblewrap() -> str:
    """Returns the path of `bwrap`. Raises `RubyLabError` if this is not Linux, or if it is not installed."""
    if sys.platform != "linux":
        fix = f"Use a Linux machine. {ALTERNATIVE}"
        raise RubyLabError("isolated trials need Linux, where bubblewrap runs", fix=fix)
    path = shutil.which("bwrap")
    if not path:
        fix = f"Install it, as with `apt install bubblewrap`. {ALTERNATIVE}"
        raise RubyLabError("isolated trials need bubblewrap", fix=fix)
    return path


def explain_failure(printed: str) -> RubyLabError:
    """Turns what bubblewrap printed when it failed into an error with a fix."""
    if "Unknown option" in printed:
        fix = "Install bubblewrap 0.8 or later."
    elif "setting up uid map" in printed or "RTM_NEWADDR" in printed:
        fix = (
            "On Ubuntu, AppArmor forbids it. Have an administrator add a profile"
            " that grants `userns` to /usr/bin/bwrap,"
            " or run `sysctl kernel.apparmor_restrict_unprivileged_userns=0`."
        )
    else:
        fix = (
            "Let this user create user namespaces. In Docker, that takes --privileged"
            " or a seccomp profile that allows them."
        )
    return RubyLabError(f"the sandbox cannot start: {printed}", fix=f"{fix} {ALTERNATIVE}")


def mounts_of(program_paths: Collection[Path], user_mounts: Collection[Path], hidden: Collection[Path]) -> Mounts:
    """Returns read-only mounts of the system and the given paths, at the same paths as on the host.

    Anything in `hidden` is left out. A symlink to a file in `program_paths` stays a symlink, because a program may find
    its other files through it. A symlink in `user_mounts` is followed.
    """
    system = [Path(folder) for folder in _SYSTEM_FOLDERS]
    system += [path for pattern in _ETC_PATTERNS for path in Path("/etc").glob(pattern)]
    for_supervisor = [SUPERVISOR, Path(sys.base_prefix).resolve(), PYTHON]
    entries: list[Mount] = []
    filtered_folders: list[Path] = []
    shown: set[Path] = set()
    for path in sorted({*system, *for_supervisor, *program_paths, *user_mounts}, key=_depth):
        real = Path(os.path.realpath(path))
        is_hidden = any(real.is_relative_to(secret) for secret in hidden)
        if is_hidden or shown.intersection(path.parents) or not real.exists():
            continue
        shown.add(path)
        # A link in /etc is followed, since it may lead to a place that is not mounted.
        stays_a_link = (
            path.is_symlink()
            and path not in user_mounts
            and (real.is_file() or path in system)
            and path.parts[1] != "etc"
        )
        if stays_a_link:
            entries.append(Mount(path, ("--symlink", str(path.readlink()))))
        elif _holds_secrets(real, hidden):
            filtered_folders.append(path)
            entries += [Mount(path, _MEMORY_FOLDER), *_mounts_without_secrets(path, real, hidden)]
        else:
            entries.append(Mount(path, ("--ro-bind", str(real))))
        if len(entries) > _MAX_MOUNTS:
            fix = "Mount the folders in it that the agent needs."
            raise RubyLabError(f"{path} holds secrets, and has too many other entries to mount one by one", fix=fix)
    return Mounts(tuple(entries), tuple(filtered_folders))


def _depth(path: Path) -> int:
    return len(path.parts)


def _holds_secrets(folder: Path, hidden: Collection[Path]) -> bool:
    # The system's temporary folder counts as a secret, because other trials' folders are in it.
    return any(path.is_relative_to(folder) for path in (*hidden, Path(tempfile.gettempdir()).resolve()))


def _mounts_without_secrets(target: Path, folder: Path, hidden: Collection[Path]) -> Iterator[Mount]:
    """Mounts a folder entry by entry, so that a secret which is written or replaced later does not appear either."""
    for path in folder.iterdir():
        if path in hidden or is_temp_folder(path) or str(path) in ("/proc", "/dev", "/etc"):
            continue
        inner_target = target / path.name
        if path.is_symlink():
            yield Mount(inner_target, ("--symlink", str(path.readlink())))
        elif _holds_secrets(path, hidden):
            yield Mount(inner_target, _EMPTY_FOLDER)
            yield from _mounts_without_secrets(inner_target, path, hidden)
        else:
            yield Mount(inner_target, ("--ro-bind-try", str(path)))


def sandbox_argv(mounts: Mounts, folders: TrialFolders) -> list[str]:
    """Returns the bubblewrap command for a sandbox with these mounts and a trial's own folders."""
    options_at = dict([*mounts.entries, *_trial_mounts(folders)])
    _protect_mount_points_in_tmp(options_at, folders)
    argv = [find_bubblewrap(), *_OPTIONS]
    # A folder has to be mounted before anything inside it.
    for target in sorted(options_at, key=_depth):
        argv += [*options_at[target], str(target)]
    for target in (*mounts.filtered_folders, Path("/")):
        if target != _TMP:
            argv += ["--remount-ro", str(target)]
    return [*argv, "--"]


def _trial_mounts(folders: TrialFolders) -> Iterator[Mount]:
    yield Mount(Path("/proc"), ("--proc",))
    yield Mount(Path("/dev"), ("--dev",))
    yield Mount(_TMP, ("--bind", str(folders.tmp)))
    for writable in (folders.work, folders.home, folders.data):
        if writable.exists():
            yield Mount(writable, ("--bind", str(writable)))
    yield Mount(folders.given, ("--ro-bind", str(folders.given)))
    for name in ("passwd", "group", "hosts"):
        yield Mount(Path("/etc", name), ("--ro-bind", str(folders.etc / name)))


def _protect_mount_points_in_tmp(options_at: dict[Path, tuple[str, ...]], folders: TrialFolders) -> None:
    """Puts a folder in memory at each /tmp/NAME that has mounts below it.

    The trial can write to its /tmp. If mount points were made there, one of its programs could swap one for a link
    before the next program starts.
    """
    top_folders = {Path(*target.parts[:3]) for target in options_at if _TMP in target.parents}
    for top in top_folders:
        if options_at.get(top, _EMPTY_FOLDER) == _EMPTY_FOLDER:
            options_at[top] = _MEMORY_FOLDER
        on_host = folders.tmp / top.name
        if on_host.is_symlink():
            on_host.unlink()
