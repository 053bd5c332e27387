"""Puts a run's frozen environment in a pack, and makes an environment of its own from a pack's."""

import contextlib
import json
import re
import shutil
from dataclasses import dataclass, replace
from datetime import datetime

import tomlkit

from rubylab_tui.core.domain.environment import FrozenEnvironment, Manifest, RestoreRules, StoredEnvironment
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.jsonable import to_jsonable
from rubylab_tui.core.domain.secrets import Secrets
from rubylab_tui.core.domain.shift import span_seconds
from rubylab_tui.core.domain.values import preview, to_json
from rubylab_tui.core.environments.contents import fingerprint_of, read_contents, read_manifest
from rubylab_tui.core.environments.recordings.recording import Recording, read_recording
from rubylab_tui.core.files.blobs import hash_of
from rubylab_tui.core.files.locks import FileLock
from rubylab_tui.core.lab.packs.archive import PackReader, blob_member, pieces_of
from rubylab_tui.core.lab.packs.case_files import OutgoingFiles, check_hash, is_file_name
from rubylab_tui.core.lab.packs.file_search import reason_to_withhold
from rubylab_tui.core.lab.packs.records import EnvironmentRecord
from rubylab_tui.core.lab.stored_people import mask_known_people_in
from rubylab_tui.core.planning.freezing import contents_of, manifest_of
from rubylab_tui.core.planning.missing_data import missing_slice
from rubylab_tui.core.store import codecs
from rubylab_tui.core.workspace.environments import EnvironmentFiles
from rubylab_tui.core.workspace.recorded_servers import add_recorded_servers
from rubylab_tui.core.workspace.root import Workspace

MAX_RECORDING_BYTES = 256 * 2**20
# Any other statement, such as ATTACH, could reach a file outside the trial's database.
_SCHEMA_STATEMENT = re.compile(r"\s*CREATE\s", re.IGNORECASE)


def pack_environment(
    workspace: Workspace, frozen: FrozenEnvironment, files: OutgoingFiles, secrets: Secrets
) -> EnvironmentRecord:
    """Adds the slice and the recording that a run used. The secret behind the pseudonyms is in neither."""
    files.stored(frozen.fingerprint)
    contents = read_contents(frozen.fingerprint, workspace.blobs)
    contents = replace(contents, rules=replace(contents.rules, server=None))
    if not (contents.slice or contents.recording):
        raise RubyLabError(
            f"this run recorded {frozen.name}, and had no frozen data itself",
            fix="Pack a run that replayed the recording, or leave out the environment.",
        )
    for table in contents.slice.tables if contents.slice else ():
        if reason := reason_to_withhold(pieces_of(files.stored(table.content)), secrets):
            raise RubyLabError(
                f"the pack was not written, because the table {table.name} of {frozen.name} cannot be packed: {reason}",
                where=table.file,
                fix="Leave out the environment. Or take the slice again without those rows, and pack a new run.",
            )
        files.add_stored(table.content)
    if contents.recording:
        contents = replace(contents, recording=_add_recording(workspace, frozen, contents.recording, files, secrets))
    description = to_json(to_jsonable(secrets.hide_certain(contents))).encode()
    return EnvironmentRecord(name=frozen.name, contents=files.add_content(description))


def _add_recording(
    workspace: Workspace, frozen: FrozenEnvironment, name: str, files: OutgoingFiles, secrets: Secrets
) -> str:
    stored = read_recording(files.stored(name).read_bytes(), frozen.name)
    if stored.replacements is None and EnvironmentFiles(workspace, frozen.name).load_config().pseudonyms:
        raise RubyLabError(
            f"the recording of {frozen.name} that this run used has no pseudonyms, so it may name real people",
            fix="Record it again and make a new run, or leave out the environment.",
        )
    trajectories = mask_known_people_in(workspace, frozen, stored.trajectories)
    recording = secrets.hide_certain(replace(stored, trajectories=trajectories))
    if recording != stored:
        return files.add_content(to_json(to_jsonable(recording)).encode())
    files.add_stored(name)
    return name


@dataclass(frozen=True, slots=True)
class IncomingEnvironment:
    """A pack's environment, once it has been checked."""

    record: EnvironmentRecord
    contents: StoredEnvironment
    settings: str
    """The text of its environment.toml."""
    servers: tuple[str, ...]

    @property
    def data_files(self) -> dict[str, str]:
        """The hash of each file of the data folder, by its name."""
        tables = self.contents.slice.tables if self.contents.slice else ()
        recording = {"recording.json": self.contents.recording} if self.contents.recording else {}
        return {table.file: table.content for table in tables} | recording


def check_environment(workspace: Workspace, reader: PackReader, record: EnvironmentRecord) -> IncomingEnvironment:
    """Raises `ValueError` or `RubyLabError` unless the pack's environment is safe to write."""
    contents = codecs.typed(StoredEnvironment, reader.value(blob_member(record.contents)))
    if contents.rules.server is not None:
        raise ValueError("its environment names a database server")
    if contents.slice:
        _check_slice(contents.slice)
    recording: Recording | None = None
    if contents.recording:
        check_hash(contents.recording)
        recording = read_recording(reader.content(blob_member(contents.recording), MAX_RECORDING_BYTES), "")
    settings = _settings(contents.rules, is_unmasked=recording is not None and recording.replacements is None)
    EnvironmentFiles(workspace, record.name).load_config(settings)
    return IncomingEnvironment(record, contents, settings, tuple(recording.tools) if recording else ())


def _check_slice(manifest: Manifest) -> None:
    read_manifest(to_json(to_jsonable(manifest)), "")
    datetime.fromisoformat(manifest.as_of)
    for table in manifest.tables:
        check_hash(table.content)
        if not (is_file_name(table.file) and table.file.endswith(".parquet") and len(table.file.encode()) < 256):
            raise ValueError(f"'{preview(table.file)}' is not the name of a table's file")
    if len({table.file for table in manifest.tables}) < len(manifest.tables):
        raise ValueError("two tables of its slice have the same file")
    for statement in (*manifest.before, *manifest.after):
        if not _SCHEMA_STATEMENT.match(statement):
            raise ValueError(f"its slice has the statement '{preview(statement)}', which does not create a table")


def _settings(rules: RestoreRules, *, is_unmasked: bool) -> str:
    settings = to_jsonable(rules)
    if pads := settings.pop("pads", None):
        settings["pad"] = {tool: {"by": _span(pad.pop("seconds"))} | pad for tool, pad in pads.items()}
    if is_unmasked:
        settings["pseudonyms"] = False
    # The values of enums become plain text.
    return tomlkit.dumps(json.loads(to_json(settings)))


def _span(seconds: int) -> str:
    """Writes a length of time in its largest whole unit, since a setting takes at most five digits."""
    unit = next(unit for unit in "wdhms" if seconds % span_seconds(f"1{unit}") == 0)
    return f"{seconds // span_seconds(f'1{unit}')}{unit}"


def install_environment(workspace: Workspace, reader: PackReader, incoming: IncomingEnvironment) -> str:
    """Writes the environment unless the workspace has the same one, and returns its name here.

    The name ends in its fingerprint. So it never replaces an environment, and no suite uses it by accident.
    """
    name, fingerprint = incoming.record.name, incoming.record.contents
    if _fingerprint_now(EnvironmentFiles(workspace, name)) == fingerprint:
        return name
    suffix = f"-{fingerprint[:8]}"
    files = EnvironmentFiles(workspace, name.removesuffix(suffix)[: 64 - len(suffix)] + suffix)
    # The folder is made aside and then moved, so that it is never seen half written.
    aside = EnvironmentFiles(Workspace(workspace.private / "unpacking"), files.name)
    workspace.locks.mkdir(exist_ok=True)
    with FileLock.create(workspace.locks / "unpacking", 0o644) as lock:
        lock.acquire()
        if files.folder.exists():
            return files.name
        shutil.rmtree(aside.workspace.root, ignore_errors=True)
        try:
            _write(aside, reader, incoming)
            workspace.keep_secrets_out_of_git()
            files.folder.parent.mkdir(exist_ok=True)
            shutil.move(aside.folder, files.folder)
        finally:
            shutil.rmtree(aside.workspace.root, ignore_errors=True)
    return files.name


def _write(files: EnvironmentFiles, reader: PackReader, incoming: IncomingEnvironment) -> None:
    files.data.mkdir(parents=True)
    files.settings.write_text(incoming.settings, encoding="utf-8")
    if incoming.contents.slice:
        files.manifest.write_text(to_json(to_jsonable(incoming.contents.slice), indent=2) + "\n", encoding="utf-8")
    add_recorded_servers(files, incoming.servers)
    for name, content in incoming.data_files.items():
        with (files.data / name).open("wb") as file:
            file.writelines(reader.pieces(blob_member(content)))


def _fingerprint_now(files: EnvironmentFiles) -> str | None:
    """Returns the fingerprint of a local environment, or None if it lacks its data or cannot be read."""
    with contextlib.suppress(RubyLabError, OSError):
        config, manifest = files.load_config(), manifest_of(files)
        if files.folder.is_dir() and not missing_slice(files, config, manifest):
            recording = hash_of(files.recording) if files.recording.exists() else None
            return fingerprint_of(contents_of(config, manifest, recording))
    return None
