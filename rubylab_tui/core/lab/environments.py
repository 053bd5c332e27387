"""Lists and describes a workspace's environments, and takes slices of databases for them."""

import contextlib
import hashlib
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.jsonable import to_jsonable
from rubylab_tui.core.domain.shift import Shift, moment_of
from rubylab_tui.core.domain.templates import fill_text
from rubylab_tui.core.domain.undo import Undo
from rubylab_tui.core.domain.values import to_json
from rubylab_tui.core.environments.contents import SliceStorage, fingerprint_of, require_extra
from rubylab_tui.core.environments.masking.memory import Memory
from rubylab_tui.core.lab.editing.files import FileDraft
from rubylab_tui.core.lab.output_files import write_output
from rubylab_tui.core.lab.recording_files import has_another_key, merge_for, write_recording
from rubylab_tui.core.planning.freezing import contents_of, manifest_of, recording_of
from rubylab_tui.core.planning.key_checks import slice_has_another_key, with_key_check
from rubylab_tui.core.planning.missing_data import NO_DATA, missing_recording, missing_slice
from rubylab_tui.core.reports.text.environments import EnvironmentSummary
from rubylab_tui.core.workspace import keys
from rubylab_tui.core.workspace.consent.asking import require_consent
from rubylab_tui.core.workspace.consent.uses import Use
from rubylab_tui.core.workspace.environments import EnvironmentFiles, environment_names
from rubylab_tui.core.workspace.network import load_network
from rubylab_tui.core.workspace.people_key import ensure_people_key
from rubylab_tui.core.workspace.private_filters import real_filters, separate_filters
from rubylab_tui.core.workspace.recorded_servers import add_recorded_servers
from rubylab_tui.core.workspace.root import Workspace
from rubylab_tui.core.workspace.trash import discard

if TYPE_CHECKING:
    from rubylab_tui.core.environments.slices.extract import SliceRequest

# A slice names each table's file after the start of its hash. Any other Parquet file in its folder is the user's.
_TABLE_FILES = f"*-{'[0-9a-f]' * 12}.parquet"


@immutable
class PendingSlice:
    """A slice that is set up and not yet taken. Call `plan` to preview it, and `take` to write it."""

    files: EnvironmentFiles
    old_settings: str | None
    """The text of environment.toml at set-up, which tells whether somebody has edited it since."""
    new_settings: str
    """The text for environment.toml, which may still have filters that must stay out of git."""
    request: "SliceRequest"

    def plan(self) -> EnvironmentSummary:
        """Describes what the slice would hold. It reads the source database and writes nothing."""
        from rubylab_tui.core.environments.databases.date_shifting import DateShifter
        from rubylab_tui.core.environments.slices.extract import plan_slice

        manifest = plan_slice(self.request)
        # Building a shifter checks the date settings against the tables, so a mistake shows now and not in a run.
        DateShifter(manifest, self.request.config.rules, Shift())
        config = self.files.load_config(separate_filters(self.files, self.new_settings, manifest).text)
        lacks_key = False
        # A damaged manifest must not keep the slice from being replaced.
        with contextlib.suppress(RubyLabError):
            lacks_key = config.pseudonyms and slice_has_another_key(self.files, manifest_of(self.files))
        return EnvironmentSummary(name=self.files.name, config=config, slice=manifest, lacks_slice_key=lacks_key)

    def take(self, report: Callable[[str], None], on_kept: Callable[[Path], None] | None = None) -> EnvironmentSummary:
        """Copies the rows into the environment, and passes the name of each step to `report`.

        An earlier slice stays usable until the new one is complete. If the slice replaces a file of the user's,
        `on_kept` is told where a copy of that is.
        """
        from rubylab_tui.core.environments.slices.extract import take_slice

        files = self.files
        workspace = files.workspace
        place = files.place_of_data(self.request.config)
        storage = SliceStorage(place, keys.variables(workspace), load_network(workspace))
        # A read-only workspace may lack this folder. Creating it fails with the real cause, not with "not found".
        workspace.private.mkdir(exist_ok=True)
        with (
            tempfile.TemporaryDirectory(dir=workspace.private, prefix="slicing-") as scratch,
            contextlib.closing(Memory.load(ensure_people_key(workspace), files.masking_memory)) as memory,
        ):
            manifest = take_slice(self.request, memory, Path(scratch), report)
            manifest = with_key_check(manifest, ensure_people_key(workspace))
            report("Storing it")
            manifest_file = Path(scratch, files.manifest.name)
            manifest_file.write_text(to_json(to_jsonable(manifest), indent=1) + "\n")
            workspace.keep_secrets_out_of_git()
            memory.save(files.masking_memory)
            for table in manifest.tables:
                storage.put(Path(scratch, table.file))
            if storage.place.startswith("s3://"):
                storage.put(manifest_file)
            elif self.request.config.storage:
                # The tables' files are named by their content. Only this name could be that of a file of the user's.
                kept = write_output(workspace, Path(storage.place, manifest_file.name), manifest_file.read_bytes())
                if kept and on_kept:
                    on_kept(kept)
            settings = separate_filters(files, self.new_settings, manifest)
            settings.save_filters()
            workspace.write_all(
                {
                    files.settings: (self.old_settings, settings.text),
                    files.manifest: (workspace.read(files.manifest), manifest_file.read_text()),
                }
            )
        # The earlier slice's local files are deleted last, now that no manifest names them.
        in_use = {table.file for table in manifest.tables} if Path(storage.place) == files.data else set()
        for path in files.data.glob(_TABLE_FILES):
            if path.name not in in_use:
                path.unlink()
        _mask_recording_again(files, report)
        return _describe(files)


class Environments:
    """Works on the files of a workspace's environments. Operations that need the store are in `Recordings`."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def files(self, name: str) -> EnvironmentFiles:
        """Returns the files of an environment, which need not exist yet."""
        return EnvironmentFiles(self._workspace, name)

    def describe(self, name: str, *, verify: bool = False) -> EnvironmentSummary:
        """Summarises an environment without contacting S3. With `verify`, a damaged table counts as missing."""
        return _describe(self.files(name), verify=verify)

    def describe_all(self) -> list[EnvironmentSummary]:
        """Summarises every environment. One that cannot be read is listed with its problem."""
        summaries = []
        for name in environment_names(self._workspace):
            try:
                summaries.append(self.describe(name))
            except RubyLabError as error:
                summaries.append(EnvironmentSummary(name=name, problem=str(error)))
        return summaries

    def settings_draft(self, name: str) -> FileDraft:
        """Opens the environment's settings for editing."""
        files = self.files(name)

        def without_private_filters(text: str) -> str:
            settings = separate_filters(files, text, None)
            settings.save_filters()
            return settings.text

        return FileDraft(self._workspace, files.settings, files.text(), files.load_config, without_private_filters)

    def delete(self, name: str) -> Undo:
        """Moves the environment to the trash."""
        return discard(self._workspace, [self.files(name).folder], f"the environment {name}")

    def set_up_slice(self, name: str, url: str, as_of: str | None, settings: str, folder: Path) -> PendingSlice:
        """Checks the settings for a slice of the database at `url`, without connecting to it.

        `settings` is the text that environment.toml will hold. A relative path in `url` starts from `folder`.
        """
        files = self.files(name)
        require_extra("slices", "a slice")
        from rubylab_tui.core.environments.slices.extract import SliceRequest

        config = files.load_config(settings)
        as_of = as_of or config.as_of
        moment = moment_of(as_of, config.rules.zone) if as_of and as_of != "now" else int(time.time())
        if moment is None:
            raise RubyLabError(f"'{as_of}' is not a time", fix="Write it like 2026-03-01 or 2026-03-01T12:00:00Z.")
        require_consent(self._workspace, Use(slice_source=url, storage=config.storage))
        request = SliceRequest(
            url=self._with_variables(url),
            folder=folder,
            config=replace(config, where=real_filters(files, config.where)),
            as_of=datetime.fromtimestamp(moment, UTC),
            network=load_network(self._workspace),
        )
        return PendingSlice(files, files.text(), settings, request)

    def _with_variables(self, url: str) -> str:
        """Fills in each ${NAME}, which lets a password stay in .env."""
        if "${" not in url:
            return url
        try:
            return fill_text(url, {}, keys.variables(self._workspace))
        except KeyError as missing:
            fix = "Add it to the workspace's .env."
            raise RubyLabError(f"the variable {missing.args[0]} is not set", fix=fix) from None


def _describe(files: EnvironmentFiles, *, verify: bool = False) -> EnvironmentSummary:
    files.require()
    manifest = manifest_of(files)
    recording, content = recording_of(files) or (None, b"")
    recording_hash = hashlib.sha256(content).hexdigest() if recording else None
    config = files.load_config()
    fingerprint = fingerprint_of(contents_of(config, manifest, recording_hash))
    missing = [*missing_slice(files, config, manifest, verify=verify), *missing_recording(files, recording)]
    if not (missing or manifest or config.storage or recording):
        missing = [NO_DATA]
    return EnvironmentSummary(
        name=files.name,
        config=config,
        slice=manifest,
        recording=recording,
        fingerprint=fingerprint,
        missing=tuple(missing),
        lacks_slice_key=slice_has_another_key(files, manifest),
        lacks_key=recording is not None and has_another_key(files.workspace, recording),
    )


def _mask_recording_again(files: EnvironmentFiles, report: Callable[[str], None]) -> None:
    """Masks the people of a new slice in the recording beside it, whose text may mention them."""
    recording, _ = recording_of(files) or (None, b"")
    if recording is None:
        return
    add_recorded_servers(files, recording.tools)
    if files.load_config().pseudonyms and not has_another_key(files.workspace, recording):
        report("Masking the recording")
        write_recording(files, merge_for(files, [recording]))
