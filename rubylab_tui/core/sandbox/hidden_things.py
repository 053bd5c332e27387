"""Explains a sandboxed program's complaint about something missing, if the sandbox is why it is missing.

A file, a program or a module is blamed on the sandbox only if it exists outside and is not mounted.
"""

import contextlib
import os
import re
import shutil
import subprocess
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.sandbox.bubblewrap import Mounts

_NOT_FOUND = re.compile(
    "(?i)no such file|not found|cannot find|can't find|ENOENT|does not exist|can't open|cannot open|unable to open"
    "|cannot load such file|can't cd"
)
# The apostrophe in "can't" opens no quotation.
_QUOTED = re.compile(r"""(?<!\w)['"‘`]([^'"‘’`\n]{1,1000})['"’`]""")
_BARE_PATH = re.compile(r"""(?<![\w.'"‘/-])(?:file://)?(/[^\s:'"’,;()]+)""")
_NO_PROGRAM = re.compile(
    r"""['‘]?([\w.+-]+)['’]?: (?:command )?not found|No such file or directory: '([\w.+-]+)'"""
    r"""|spawn(?:Sync)? ([\w.+-]+) ENOENT|env: ['‘]?([\w.+-]+)['’]?: No such file"""
)
_NO_MODULE = re.compile(r"No module named '?([A-Za-z_]\w*)")
_NO_NETWORK = re.compile(
    "Network is unreachable|Temporary failure in name resolution|Could not resolve host|EAI_AGAIN|ENETUNREACH"
)
_REFUSED = re.compile("(?i)connection refused|ECONNREFUSED|connect call failed|(?:couldn't|failed to) connect")
_LOCAL_PORT = re.compile(r"""(?:localhost|127\.0\.0\.1)['")]*(?:[:/]|,? port[ =]|, )(\d{2,5})\b""")
# Finding a top-level module does not run it.
_WHERE_MODULE_IS = """import importlib.util, sys
sys.path[:1] = sys.argv[2:]
spec = importlib.util.find_spec(sys.argv[1])
print(next(iter(spec.submodule_search_locations or [spec.origin])))"""
_MAX_CANDIDATES = 40


@immutable(kw_only=True)
class SandboxView:
    """What one sandboxed program was given, beside what it would have had without the sandbox."""

    mounts: Mounts
    argv: Sequence[str]
    variables: Mapping[str, str]
    outside_variables: Mapping[str, str]
    root: Path
    """The workspace's folder."""
    starts_in_root: bool
    """Whether the program starts in the workspace's folder when there is no sandbox, as a Python agent does."""
    secrets: Collection[Path]
    own_folder: Path
    """The folder with the trial's own files. The agent may have written anything there."""
    agent_file: str


def explain_missing(printed: str, view: SandboxView) -> str | None:
    """Says what the sandbox hid from a program that printed this, and which setting shows it. It may start Python."""
    # The last complaint is the likeliest to have ended the program.
    for line in reversed(printed.splitlines()):
        with contextlib.suppress(OSError, ValueError):
            if explanation := next(_explanations(line, printed, view), None):
                return explanation
    return None


def _explanations(line: str, printed: str, view: SandboxView) -> Iterator[str]:
    if found := _NO_MODULE.search(line):
        yield from _hidden_module(found[1], view)
    elif _NOT_FOUND.search(line):
        yield from _hidden_files(line, view)
        for found in _NO_PROGRAM.finditer(line):
            yield from _hidden_program(found[found.lastindex or 0], view)
    elif _NO_NETWORK.search(line):
        yield (
            f"The sandbox has no network. It reaches only the hosts that allow_hosts lists in {view.agent_file}, and"
            " only through the proxy in HTTPS_PROXY."
        )
    elif _REFUSED.search(line):
        for port in _LOCAL_PORT.findall(printed):
            if _is_listened_on(int(port)):
                yield (
                    f"Port {port} is open on this machine, but the sandbox has a localhost of its own. To reach it, add"
                    f' "localhost:{port}" to allow_hosts in {view.agent_file}.'
                )


def _hidden_files(line: str, view: SandboxView) -> Iterator[str]:
    for name in [*_QUOTED.findall(line), *_BARE_PATH.findall(line)][:_MAX_CANDIDATES]:
        path = Path(name.removeprefix("file://"))
        if path.is_absolute():
            # Node leaves a module's suffix out.
            for each in (path, Path(f"{path}.js")):
                if hidden := _first_hidden(each, view):
                    yield f"{hidden} exists, but the sandbox hides it. {_how_to_show(hidden, view)}"
        elif view.starts_in_root and (view.root / path).is_file():
            full = Path(os.path.normpath(view.root / path))
            fix = f" {_how_to_show(full, view)}" if not view.mounts.shows(full) else ""
            yield (
                f"{name} exists in the workspace, but in the sandbox an agent starts in the trial's folder. Build the"
                f" path from __file__.{fix}"
            )


def _first_hidden(path: Path, view: SandboxView) -> Path | None:
    """Returns the path, or the target of its link, if that exists and the sandbox does not show it."""
    path = Path(os.path.normpath(path))
    if (
        not path.exists()
        or path.parts[1:2] in (("proc",), ("dev",))
        or path == Path("/tmp")
        or path.is_relative_to(view.own_folder)
    ):
        return None
    return next((each for each in (path, path.resolve()) if not view.mounts.shows(each)), None)


def _hidden_program(name: str, view: SandboxView) -> Iterator[str]:
    located = shutil.which(name, path=view.outside_variables.get("PATH"))
    if located is None:
        return
    path = Path(located)
    is_on_path = str(path.parent) in view.variables.get("PATH", "").split(os.pathsep)
    add_to_path = "" if is_on_path else f" Put {path.parent} on the PATH in its env table."
    if hidden := _first_hidden(path, view):
        yield f"{name} is installed at {hidden}, but the sandbox hides it. {_how_to_show(hidden, view)}{add_to_path}"
    elif add_to_path:
        yield f"{name} is installed at {path}, but the sandbox has a PATH of its own.{add_to_path}"


def _hidden_module(name: str, view: SandboxView) -> Iterator[str]:
    scripts = [Path(word) for word in view.argv if word.endswith(".py") and Path(word).is_absolute()]
    folders = [*(script.parent for script in scripts), *([view.root] if view.starts_in_root else [])]
    if path := _find_module(name, folders, view):
        is_inherited = "PYTHONPATH" not in view.variables and str(path.parent) in view.outside_variables.get(
            "PYTHONPATH", ""
        ).split(os.pathsep)
        set_path = " The sandbox does not inherit PYTHONPATH, so set that in its env table." if is_inherited else ""
        if hidden := _first_hidden(path, view):
            yield _about_module(name, hidden, view) + set_path
        elif is_inherited:
            yield f"The module {name} is at {path}.{set_path}"
        return
    # A script may add a folder to its own search path, which only running it would show.
    for script in filter(view.mounts.shows, scripts):
        for line in re.findall(r"sys\.path\.(?:insert|append).*", script.read_text(errors="replace")):
            added = Path(*_QUOTED.findall(line))
            for folder in (parent / added for parent in script.parents[:3]):
                for path in (folder / f"{name}.py", folder / name):
                    if hidden := _first_hidden(path, view):
                        yield _about_module(name, hidden, view)


def _about_module(name: str, path: Path, view: SandboxView) -> str:
    return f"The module {name} is at {path}, but the sandbox hides it. {_how_to_show(path, view)}"


def _find_module(name: str, folders: Sequence[Path], view: SandboxView) -> Path | None:
    """Asks the program's Python where a module is, outside the sandbox."""
    is_python = re.fullmatch(r"(python|pypy)[0-9.]*t?", Path(view.argv[0]).name)
    python = view.argv[0] if is_python else shutil.which("python3", path=view.variables.get("PATH"))
    # An interpreter in the trial's folder may be the agent's own work, which must never run outside the sandbox.
    if python is None or not Path(python).is_absolute() or not view.mounts.shows(Path(python)):
        return None
    variables = dict(view.outside_variables)
    if "PYTHONPATH" in view.variables:
        listed = (Path(folder) for folder in view.variables["PYTHONPATH"].split(os.pathsep))
        folders = [*folders, *filter(Path.is_absolute, listed)]
        variables.pop("PYTHONPATH", None)
    argv = [python, "-c", _WHERE_MODULE_IS, name, *map(str, folders)]
    try:
        done = subprocess.run(argv, env=variables, cwd="/", capture_output=True, text=True, timeout=20, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    return Path(done.stdout.strip())


def _how_to_show(path: Path, view: SandboxView) -> str:
    if any(path.resolve().is_relative_to(secret) for secret in view.secrets):
        return "It holds answers or API keys, so mounts cannot show it."
    is_near = path.is_relative_to(view.root.parent)
    written = os.path.relpath(path, view.root / "agents") if is_near else path
    return f'Add "{written}", or its folder, to mounts in {view.agent_file}.'


def _is_listened_on(port: int) -> bool:
    """Looks a port up in the kernel's list of listening sockets. It connects to nothing."""
    listening = re.compile(rf"^ *\d+: \w+:{port:04X} \w+:0000 0A ", re.MULTILINE)
    tables = (Path("/proc/net/tcp"), Path("/proc/net/tcp6"))
    return any(listening.search(table.read_text()) for table in tables if table.exists())
