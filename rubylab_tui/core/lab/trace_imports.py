"""Imports a file of production traces into a suite as ungraded cases: first as a preview, then all at once."""

import contextlib
from collections.abc import Mapping, Sequence
from pathlib import Path

from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.names import check_name
from rubylab_tui.core.domain.production import production_of
from rubylab_tui.core.domain.suite import Case
from rubylab_tui.core.domain.sync_hashes import Origin, SyncHash, sync_hash_of
from rubylab_tui.core.domain.undo import Undo
from rubylab_tui.core.files.atomic import write_atomically
from rubylab_tui.core.importing.merge import Change, Kind, Merge
from rubylab_tui.core.importing.sources import ignore_progress
from rubylab_tui.core.importing.table import Advance
from rubylab_tui.core.importing.traces import notes
from rubylab_tui.core.importing.traces.cases import cases_from
from rubylab_tui.core.importing.traces.exchanges import find_exchanges
from rubylab_tui.core.importing.traces.span_files import read_span_file
from rubylab_tui.core.lab.editing.case_changes import spliced
from rubylab_tui.core.lab.editing.planned_cases import PlannedCases
from rubylab_tui.core.lab.editing.suites import SuiteFiles
from rubylab_tui.core.workspace.agents import load_agent, require_schema
from rubylab_tui.core.workspace.case_writing import check_unchanged
from rubylab_tui.core.workspace.known_secrets import load_secrets
from rubylab_tui.core.workspace.root import Workspace
from rubylab_tui.core.workspace.suite_source import format_sync_hashes, parse_sync_hashes

PERSONAL_DATA = "Production text may hold personal data, such as names and addresses. Only secrets are hidden."
_NOTE_ON_TEMPLATE = (
    "Each input is a message as production sent it, and this agent's `message` template would be put around it."
)


@immutable(kw_only=True)
class Traces:
    """A file of traces that has been read as cases, with their secrets hidden."""

    name: str
    span_count: int
    cases: list[Case]
    attachments: Mapping[str, bytes]
    """The content of each of the cases' attachments, by its path from the suite's folder."""
    notes: list[str]


@immutable(kw_only=True)
class TracePreview:
    """What importing traces into a suite would do."""

    files: SuiteFiles
    traces: Traces
    merge: Merge
    """Its changes are those of the file's cases. Each is added, unchanged, or skipped because someone deleted it."""
    cases: PlannedCases
    writes: dict[Path, tuple[str | None, str]]
    """The text of the file of hashes now, and after the import. It is empty if there is nothing to add."""

    @property
    def added(self) -> list[Case]:
        return [change.case for change in self.merge.of_kind(Kind.ADDED)]

    @property
    def warning(self) -> str | None:
        """What the user has to be told before anything is written, or None if nothing would be."""
        if not self.writes:
            return None
        where = self.files.workspace.label(self.files.cases)
        if any(case.attachments for case in self.added):
            where += " and its attachments"
        return f"{PERSONAL_DATA} Read {where} before you commit to git."


class TraceImports:
    """Imports traces in three steps: `read`, `prepare` and `commit`. It only ever adds cases, and needs no store."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def read(self, agent_name: str, location: str, advance: Advance = ignore_progress) -> Traces:
        """Reads a file of traces as cases for an agent. Raises if it gives none."""
        agent = load_agent(self._workspace, agent_name)
        require_schema(agent)
        path = Path(location)
        file = read_span_file(path, advance)
        found = find_exchanges(file, advance)
        made = cases_from(found.exchanges, load_secrets(self._workspace, agent), advance)
        if not made.cases:
            raise notes.no_cases_error(file, found, made, path.name)
        told = notes.notes_on_losses(file, found, made) + notes.notes_on_cases(found, made)
        if agent.message:
            told.append(_NOTE_ON_TEMPLATE)
        return Traces(name=path.name, span_count=file.span_count, cases=made.cases, attachments=made.files, notes=told)

    def prepare(self, files: SuiteFiles, traces: Traces) -> TracePreview:
        """Works out which of the cases are new to a suite, and writes nothing."""
        check_name(files.name, "a suite")
        workspace = self._workspace
        index, by_id = files.reader.read()
        existing = list(by_id.values())
        old_hashes = workspace.read(files.sync_hashes)
        # Leftover hashes are ignored if the file of cases is missing or empty.
        hashes = parse_sync_hashes(old_hashes if existing else None, workspace.label(files.sync_hashes))
        changes = _changes(traces.cases, existing, hashes)
        added = [change.case for change in changes if change.kind is Kind.ADDED]
        # With this origin, a sync with a table leaves the cases alone, and a table can still label them.
        hashes |= {case.id: sync_hash_of(case)._replace(origin=Origin.EARLIER) for case in added}
        writes = {files.sync_hashes: (old_hashes, format_sync_hashes(hashes))} if added else {}
        cases = PlannedCases(index, spliced(index, {len(index.lines): added}))
        merge = Merge(changes, [*existing, *added], hashes)
        return TracePreview(files=files, traces=traces, merge=merge, cases=cases, writes=writes)

    def commit(self, preview: TracePreview) -> Undo:
        """Writes what was previewed, unless the suite's files have changed since."""
        workspace, files = self._workspace, preview.files
        for path, (seen, _) in preview.writes.items():
            workspace.check_unchanged(path, seen)
        check_unchanged(preview.cases.index)
        # An attachment is named after its content, so one that exists is the same file, and another case may use it.
        saved = []
        for name in {name for case in preview.added for name in case.attachments}:
            if not (path := files.cases.parent / name).exists():
                write_atomically(path, preview.traces.attachments[name])
                saved.append(path)
        undo_writing = preview.cases.save(preview.writes) if preview.added else None

        def undo() -> None:
            if undo_writing:
                undo_writing()
            for path in saved:
                path.unlink(missing_ok=True)
                with contextlib.suppress(OSError):
                    path.parent.rmdir()

        return Undo(f"the suite {files.name} as it was before the import", undo)


def _changes(incoming: Sequence[Case], existing: Sequence[Case], hashes: Mapping[str, SyncHash]) -> list[Change]:
    """Says of each incoming case whether the suite has it, had it, or lacks it."""
    by_id = {case.id: case for case in existing}
    by_input = {sync_hash_of(case).input: case for case in existing}
    # An input and its id are different once another of its words is known to be a secret. Its span is the same.
    by_span = {_span_of(case): case for case in existing if production_of(case).get("span_id")}
    changes = []
    for case in incoming:
        place = f"trace {production_of(case)['trace_id']}"
        if known := by_id.get(case.id) or by_input.get(sync_hash_of(case).input) or by_span.get(_span_of(case)):
            changes.append(Change(Kind.UNCHANGED, known, place))
        else:
            changes.append(Change(Kind.SKIPPED if case.id in hashes else Kind.ADDED, case, place))
    return changes


def _span_of(case: Case) -> str:
    record = production_of(case)
    return f"{record['trace_id']} {record['span_id']}"
