"""Imports a table into a suite: first as a preview, then all at once or not at all."""

import os
from dataclasses import replace

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.names import check_name, name_from
from rubylab_tui.core.domain.source import TableSource, file_stem, is_link
from rubylab_tui.core.domain.suite import Case
from rubylab_tui.core.domain.sync_hashes import Origin, SyncHash
from rubylab_tui.core.domain.undo import Undo
from rubylab_tui.core.domain.values import Json
from rubylab_tui.core.importing import choices
from rubylab_tui.core.importing.answers import fields_with_listed_answers
from rubylab_tui.core.importing.headers import (
    INPUT_ALIASES,
    MESSAGE_COLUMN,
    find_header,
    is_input_alias,
    part_of,
)
from rubylab_tui.core.importing.layout import lay_out
from rubylab_tui.core.importing.layout_checks import check_layout
from rubylab_tui.core.importing.merge import Kind, MergeMode, merge
from rubylab_tui.core.importing.notes import notes_on_cases, notes_on_cells
from rubylab_tui.core.importing.rows import read_cases
from rubylab_tui.core.importing.sources import ignore_progress, read_table
from rubylab_tui.core.importing.table import Advance, Table, simplified
from rubylab_tui.core.importing.traces.recognising import format_of_file
from rubylab_tui.core.lab.editing.case_changes import pieces_for
from rubylab_tui.core.lab.editing.planned_cases import PlannedCases
from rubylab_tui.core.lab.editing.suites import SuiteFiles
from rubylab_tui.core.lab.import_previews import Import, Preview
from rubylab_tui.core.lab.import_sources import (
    absolute,
    as_imported,
    as_remembered,
    from_an_earlier_source,
    hashes_for_kept_source,
    is_same_table,
    note_on_kept_source,
    note_on_listed_answers,
    note_on_new_source,
    still_exists,
    with_exported_settings,
)
from rubylab_tui.core.lab.suites import Suites
from rubylab_tui.core.workspace.case_index import CaseIndex, scan
from rubylab_tui.core.workspace.root import Workspace
from rubylab_tui.core.workspace.suite_source import (
    format_sync_hashes,
    grading_settings,
    parse_source,
    parse_sync_hashes,
    settings_with,
    settings_with_one_of,
)
from rubylab_tui.core.workspace.suites import existing_cases_path, parse_grading
from rubylab_tui.core.workspace.trash import keep_copy

_COMPARING_STEP = "Comparing with the suite"


class Imports:
    """Imports tables into suites in two steps, `prepare` and `commit`. It needs no store."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._suites = Suites(workspace)

    def request_for(self, agent: str, suite: str | None, location: str) -> Import:
        """Returns a request to import a file or a link. With no `suite`, the suite is named after the file.

        If the suite was last imported from the same place, the request keeps the choices that were made then.
        """
        if not suite:
            suite = "sheet" if is_link(location) else name_from(file_stem(location))
        files = self._suites.files(agent, suite)
        source = self._suites.remembered_source(files)
        if source is None or source.location != location:
            source = TableSource(location=location)
        return Import(files=files, source=source)

    @staticmethod
    def holds_traces(location: str) -> bool:
        """Says whether a file holds OpenTelemetry traces, which `TraceImports` imports, and not a table."""
        return format_of_file(location) is not None

    def request_to_mirror(self, files: SuiteFiles, location: str) -> Import:
        """Returns a request to import a file that is about to be run.

        If the suite was last imported from that file, the request keeps the choices that were made then.
        """
        source = TableSource(location=location)
        remembered = self._suites.remembered_source(files)
        if remembered and absolute(remembered).location == absolute(source).location:
            source = remembered
        return Import(files=files, source=source, merge_mode=MergeMode.MIRROR)

    def sync_request(self, files: SuiteFiles) -> Import:
        """Returns a request to sync a suite with the table that it was last imported from."""
        return Import(files=files, source=self.source_to_sync(files), merge_mode=MergeMode.SYNC)

    def read(self, request: Import, advance: Advance = ignore_progress) -> Table:
        """Reads the request's table, so that several previews can share it."""
        return self.read_source(request.source, advance)

    def read_source(self, source: TableSource, advance: Advance = ignore_progress) -> Table:
        """Reads a table, whether or not there is an agent to import it for."""
        if source.input_columns:
            # The readers find the sheet and the header by the name of one column.
            # A name that states a type is not used if another will do, because its header may not state the type.
            names = sorted(source.input_columns, key=lambda name: bool(part_of(name).type))
            first = MESSAGE_COLUMN if MESSAGE_COLUMN in names else names[0]
            return read_table(replace(source, message_column=first), advance, self._workspace)
        table = read_table(source, advance, self._workspace)
        if not table.sheets or source.message_column != MESSAGE_COLUMN:
            return table
        header = table.rows[find_header(table.rows, source)].cells if table.rows else []
        if MESSAGE_COLUMN in map(simplified, header) or any(cell.startswith(("#", "__")) for cell in header):
            return table
        # No sheet has a message column, so the workbook is searched again for another tool's name for it.
        alias = next(filter(is_input_alias, header), INPUT_ALIASES[0])
        return read_table(replace(source, message_column=alias), advance, self._workspace)

    def with_proposed_roles(self, request: Import, table: Table) -> Import:
        """Leaves out the columns that match no field of the schema, and proposes a message column if there is none."""
        schema = self._suites.schema(request.files.agent)
        return replace(request, source=choices.first_choices(table, request.source, schema))

    def field_names(self, agent: str) -> list[str]:
        """Returns the fields of the agent's output that a column can fill."""
        return choices.field_names(self._suites.schema(agent))

    def source_to_sync(self, files: SuiteFiles) -> TableSource:
        """Returns the table that the suite was last imported from. Raises if there is none."""
        # This raises if there is no such suite, which is the more useful message.
        existing_cases_path(self._workspace, files.agent, files.name)
        if source := self._suites.remembered_source(files):
            return source
        raise RubyLabError(f"the suite '{files.name}' has no source to read again", fix="Import a table into it first.")

    def prepare(self, request: Import, table: Table | None = None, advance: Advance = ignore_progress) -> Preview:
        """Works out what the import would do, and writes nothing. Pass `table` if the source is already read."""
        schema = self._suites.schema(request.files.agent)
        check_name(request.files.name, "a suite")
        table = table or self.read(request, advance)
        preview = Preview(request=request, table=table, layout=lay_out(table, request.source, schema))
        try:
            check_layout(preview.layout, request.source, schema, table.name)
        except RubyLabError as error:
            if others := [sheet for sheet in table.sheets if sheet != table.sheet]:
                error.fix += f" Or choose another sheet with --sheet: {', '.join(others)}."
            return replace(preview, refusal=error)
        return self._merged(preview, schema, advance)

    def run(self, request: Import) -> Preview:
        """Prepares and commits an import in one step, and returns what it did."""
        preview = self.prepare(request)
        self.commit(preview)
        return preview

    def preview_of_a_new_suite(self, request: Import) -> Preview | None:
        """Returns the preview of an import that needs no review, because its suite is new and every row can be read."""
        if request.files.cases.exists():
            return None
        try:
            preview = self.prepare(request)
            preview.check()
        except RubyLabError:
            return None
        return preview

    def commit(self, preview: Preview) -> Undo:
        """Writes what was previewed, unless the suite's files have changed since."""
        preview.check()
        workspace = self._workspace
        files = preview.request.files
        where = workspace.label(files.cases)
        if preview.merge.of_kind(Kind.CONFLICT):
            raise RubyLabError("some cases changed both in the table and in the suite", where=where)
        if os.path.realpath(files.cases) == absolute(preview.request.source).location:
            raise RubyLabError("a suite cannot be imported from its own file", where=where)
        assert preview.cases is not None
        old_settings, new_settings = preview.writes[files.settings]
        if old_settings and grading_settings(old_settings) not in ({}, grading_settings(new_settings)):
            keep_copy(workspace, files.settings.name, old_settings)
        return Undo(f"the suite {files.name} as it was before the import", preview.cases.save(preview.writes))

    def _merged(self, preview: Preview, schema: Json, advance: Advance) -> Preview:
        """Completes the preview, by reading the table's rows as cases and merging them with the suite's."""
        request, table = preview.request, preview.table
        files = request.files
        is_replacing = request.merge_mode is MergeMode.REPLACE
        old_texts = {path: self._workspace.read(path) for path in (files.sync_hashes, files.settings)}
        settings = old_texts[files.settings] or ""
        label = self._workspace.label(files.settings)
        # A mistake in the settings is reported before anything else reads them.
        parse_grading(self._workspace, settings, label)
        index, by_id, hashes = self._existing_cases(request, old_texts[files.sync_hashes])
        existing = list(by_id.values())
        source = as_remembered(request.source, table)
        old_source = parse_source(settings, files.settings, "")
        notes = list(table.notes)
        old_hashes = hashes
        kept_source = None
        if old_source is None or not is_same_table(absolute(old_source), source):
            hashes = from_an_earlier_source(hashes)
            if old_source and existing and request.merge_mode is MergeMode.MIRROR and still_exists(old_source):
                kept_source = old_source
                notes.append(note_on_kept_source(old_source, files))
            elif old_source and existing and not is_replacing:
                notes.append(note_on_new_source(old_source))
        has_other_cases = any(case.id not in hashes or hashes[case.id].origin is not Origin.SOURCE for case in existing)

        is_only_the_table = request.merge_mode is MergeMode.MIRROR and not has_other_cases
        may_change = is_replacing or is_only_the_table or not (existing or grading_settings(settings))
        settings = with_exported_settings(self._workspace, settings, source, notes, may_change=may_change)
        grading = parse_grading(self._workspace, settings, label)
        if listed := fields_with_listed_answers(preview.layout, schema, grading):
            settings = settings_with_one_of(settings, listed)
            grading = parse_grading(self._workspace, settings, label)
            notes += map(note_on_listed_answers, listed)
        parsed = read_cases(table, preview.layout, request.source, schema, grading, advance)
        if not parsed.cases and not parsed.problems:
            return replace(preview, refusal=RubyLabError("this table has a header and no rows", where=table.name))

        advance(_COMPARING_STEP, 0)
        # Changing the suite's mode would also affect cases that are not from this table. If there are any, the new
        # mode is set on each imported case instead.
        suite_mode = request.mode
        if suite_mode and suite_mode is not grading.mode and has_other_cases and not is_replacing:
            source = replace(source, mode=suite_mode)
            suite_mode = None
        cases = [as_imported(case, source, files) for case in parsed.cases]
        # An export states the suite's mode on every case. Read back into that suite, it must change none of them.
        follow_the_suite = {case.id for case in existing if case.mode is None}
        own_mode = suite_mode or grading.mode
        cases = [
            replace(case, mode=None) if case.mode is own_mode and case.id in follow_the_suite else case
            for case in cases
        ]

        advance(_COMPARING_STEP, 0.3)
        merged = merge(cases, parsed.places, existing, hashes, request.merge_mode, request.prefer)
        if kept_source:
            merged = replace(merged, sync_hashes=hashes_for_kept_source(merged, old_hashes))
        advance(_COMPARING_STEP, 0.7)
        notes += [
            *parsed.notes,
            *notes_on_cases(merged.changes, grading, schema, files.cases.parent),
            *notes_on_cells(preview.layout, source, schema, table),
        ]
        new_texts = {
            files.sync_hashes: format_sync_hashes(merged.sync_hashes),
            files.settings: settings_with(settings, files.settings, kept_source or source, suite_mode),
        }
        writes = {path: (old_texts[path], text) for path, text in new_texts.items()}
        planned = PlannedCases(index, pieces_for(index, by_id, merged.cases))
        return replace(preview, problems=parsed.problems, merge=merged, notes=notes, cases=planned, writes=writes)

    def _existing_cases(
        self, request: Import, saved_hashes: str | None
    ) -> tuple[CaseIndex, dict[str, Case], dict[str, SyncHash]]:
        """Returns the suite's index, its cases by id, and the hashes that the last import saved for them."""
        files = request.files
        try:
            index, cases = files.reader.read()
            # Leftover hashes are ignored if the file of cases is missing or empty.
            label = self._workspace.label(files.sync_hashes)
            return index, cases, parse_sync_hashes(saved_hashes if index.lines else None, label)
        except RubyLabError:
            # Replacing must work on a suite whose files are broken, since it is how the user repairs one.
            if request.merge_mode is not MergeMode.REPLACE:
                raise
            return scan(self._workspace, files.cases, is_broken=True), {}, {}
