"""Runs a `command` check in the folder of a trial whose agent has finished."""

import asyncio
import contextlib
import os
import secrets
import stat
from collections.abc import Sequence
from dataclasses import field, replace
from pathlib import Path

from rubylab_tui.core.domain.code_marks import CodeResult
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.files.blobs import Blobs
from rubylab_tui.core.files.trees import FOLDER, LINK, PROGRAM, Tree, restore_tree
from rubylab_tui.core.sandbox.bubblewrap import SYSTEM_PATH, Mounts, Sandbox, sandbox_argv
from rubylab_tui.core.sandbox.processes import Launch, Process, StartError
from rubylab_tui.core.sandbox.proxy import SandboxProxy, loopback_ports
from rubylab_tui.core.sandbox.temp_folders import remove
from rubylab_tui.core.sandbox.trial_folders import TrialFolders
from rubylab_tui.core.trial.command_faults import FailedCommand
from rubylab_tui.core.trial.scope import TrialScope

_KEPT_BYTES = 64 * 2**10
_LAST_READ_SECONDS = 1.0


@immutable(kw_only=True)
class CheckCommand:
    """A command that is ready to run."""

    argv: Sequence[str]
    stdin: str
    timeout: float
    path_folders: Sequence[str]
    """The folders that go first on its PATH."""
    mounts: Mounts | None
    """What its sandbox shows of the host, or None to run it without one."""
    suite_folder: Path
    follows_other_code: bool
    """Whether another of the case's checks runs code first, which may write to the trial's folder."""
    hidden_files: Tree = field(default_factory=dict)
    script_at: int | None = None
    """The position in `argv` of the suite's script, whose word is then a path in `script_files`."""
    script_files: Tree = field(default_factory=dict)

    @property
    def search_path(self) -> str:
        return os.pathsep.join(dict.fromkeys([*self.path_folders, *SYSTEM_PATH]))


@immutable
class _CheckFolders(TrialFolders):
    """The trial's working folder and database, with a new home and /tmp, which the agent has never written to."""

    trial: TrialFolders

    @property
    def work(self) -> Path:
        return self.trial.work

    @property
    def data(self) -> Path:
        return self.trial.data


async def run_check_command(scope: TrialScope, command: CheckCommand) -> CodeResult:
    """Copies the hidden files and runs the command. Raises `RubyLabError` for a fault that is not the agent's."""
    trial = await scope.make_folders()
    if trial.work.is_symlink() or not trial.work.is_dir():
        return CodeResult(passed=False, never_passes=True, note="The agent removed or replaced its folder.")
    folders = _CheckFolders(trial.root / secrets.token_hex(6), trial)
    argv = list(command.argv)
    if command.script_at is not None:
        argv[command.script_at] = str(folders.given / argv[command.script_at])
    try:
        await asyncio.to_thread(_lay_out, folders, command, scope.setup.blobs)
    except OSError as error:
        raise RubyLabError(f"the files of the command cannot be copied: {error}") from None
    try:
        return await _run(scope, command, folders, _launch(scope, command, folders, argv))
    except StartError as error:
        problem = _with_relative_paths(f"{command.argv[0]} cannot be started: {error}", folders)
        is_in_the_folder = os.sep in argv[0] and not argv[0].startswith(os.sep)
        if is_in_the_folder and os.path.normpath(argv[0]) not in command.hidden_files:
            await asyncio.to_thread(_failed(scope, command, argv, folders.work, None, problem).tested_nothing)
            # Making this program was the agent's job.
            return CodeResult(passed=False, never_passes=True, note=problem)
        raise RubyLabError(problem) from None


def _lay_out(folders: _CheckFolders, command: CheckCommand, blobs: Blobs) -> None:
    # The trial's working folder exists already, so the new folders are made as those of a trial of their own.
    TrialFolders(folders.root).create(for_sandbox=True)
    restore_tree(command.script_files, blobs, folders.given)
    _make_writable(folders.work)
    # A folder comes before its contents, so each link on the way to a file is gone before that file is written.
    for name, entry in command.hidden_files.items():
        path = folders.work / name
        if path.is_symlink() or not path.is_dir():
            path.unlink(missing_ok=True)
        elif entry.kind == FOLDER:
            _make_writable(path)
            continue
        else:
            remove(path)
        restore_tree({name: entry}, blobs, folders.work)


def _make_writable(folder: Path) -> None:
    folder.chmod(folder.stat().st_mode | stat.S_IRWXU)


def _launch(scope: TrialScope, command: CheckCommand, folders: _CheckFolders, argv: list[str]) -> Launch:
    # The command runs what the agent wrote, so it gets none of RubyLab's variables, which hold API keys.
    variables = {
        "PATH": command.search_path,
        "HOME": str(folders.home),
        "PWD": str(folders.work),
        "TMPDIR": "/tmp" if command.mounts else str(folders.tmp),
        "LANG": "C.UTF-8",
    }
    if _has_bytecode(folders.work, command):
        # Python then ignores bytecode that the agent left, which could stand in for a hidden file's source.
        variables["PYTHONPYCACHEPREFIX"] = str(folders.home / "bytecode")
    if command.script_at is not None:
        # The script is not in the working folder, and has to be able to import what the agent wrote there.
        variables["PYTHONPATH"] = str(folders.work)
    if scope.database_url:
        variables["DATABASE_URL"] = scope.database_url
    launch = Launch(argv=argv, folder=folders.work, variables=variables)
    if command.mounts is None:
        return launch
    agent = scope.setup.agent
    sandbox = Sandbox(
        argv=sandbox_argv(command.mounts, folders),
        ports=loopback_ports(_own_addresses(scope)),
        megabytes=agent.memory_mb,
        processes=agent.max_processes,
    )
    return replace(launch, sandbox=sandbox)


def _has_bytecode(work: Path, command: CheckCommand) -> bool:
    return any((work / name).with_name("__pycache__").exists() for name in command.hidden_files)


def _own_addresses(scope: TrialScope) -> list[str]:
    """Returns the addresses of the trial's own database and server, which are all that a command can reach."""
    return [f"localhost:{port}" for port in scope.ports]


async def _run(scope: TrialScope, command: CheckCommand, folders: _CheckFolders, launch: Launch) -> CodeResult:
    stdout = bytearray()
    async with contextlib.AsyncExitStack() as cleanup:
        process = await Process.start(launch)
        cleanup.push_async_callback(process.end)
        if launch.sandbox and scope.ports:
            proxy = SandboxProxy(
                _own_addresses(scope),
                scope.setup.connections.network,
                on_blocked=lambda address: f"A command check cannot reach {address}.",
                on_failed=lambda address, error: None,
            )
            cleanup.push_async_callback(proxy.close)
            await proxy.serve(process.listeners)
        else:
            for listener in process.listeners:
                listener.close()
        reading = asyncio.create_task(_keep_the_end(process.stdout, stdout))
        cleanup.callback(reading.cancel)
        process.write(command.stdin.encode("utf-8", "backslashreplace"))
        process.close_stdin()
        await asyncio.wait([process.exited], timeout=command.timeout)
        has_ended = process.exited.done()
        await process.end()
        await asyncio.wait([reading], timeout=_LAST_READ_SECONDS)
    printed = f"{stdout.decode('utf-8', 'replace').strip()}\n{process.take_prints().strip()}".strip()
    printed = _with_relative_paths(printed, folders)
    if not has_ended:
        note = f"{printed}\nIt did not end within {command.timeout:g} s."
        return CodeResult(passed=False, never_passes=True, note=note.strip())
    if process.exited.result() == 0:
        return CodeResult(passed=True, note=printed)
    note = f"{printed}\nIt {process.how_it_ended}."
    failed = _failed(scope, command, launch.argv, folders.work, process.exited.result(), printed)
    never_passes = bool(process.exceeded_limit) or await asyncio.to_thread(failed.tested_nothing)
    return CodeResult(passed=False, never_passes=never_passes, note=note.strip())


def _failed(
    scope: TrialScope, command: CheckCommand, argv: Sequence[str], work: Path, status: int | None, printed: str
) -> FailedCommand:
    agent, own = scope.setup.agent, command.hidden_files | command.script_files
    can_write = agent.setup or any(part.tools or not part.traits.is_only_a_model for part in agent.stages_or_self)
    return FailedCommand(
        words=argv,
        status=status,
        printed=printed,
        work=work,
        suite_folder=command.suite_folder,
        own_files={
            name: scope.setup.blobs.path(entry.content)
            for name, entry in own.items()
            if entry.kind not in (FOLDER, LINK)
        },
        own_programs={name for name, entry in own.items() if entry.kind == PROGRAM},
        search_path=command.search_path,
        may_have_new_files=bool(can_write) or command.follows_other_code,
    )


def _with_relative_paths(text: str, folders: _CheckFolders) -> str:
    """Removes the trial's temporary folders from the paths in a text, since they are gone when it is read."""
    for folder, name in ((folders.given, "."), (folders.work, "."), (folders.home, "~"), (folders.tmp, "/tmp")):
        for path in (str(folder.resolve()), str(folder)):
            text = text.replace(f"{path}/./", f"{path}/")
            text = text.replace(f"{path}/", f"{name}/".removeprefix("./")).replace(path, name)
    return text


async def _keep_the_end(stream: asyncio.StreamReader, kept: bytearray) -> None:
    while chunk := await stream.read(_KEPT_BYTES):
        kept += chunk
        del kept[:-_KEPT_BYTES]
