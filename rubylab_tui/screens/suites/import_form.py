"""The screen that previews a table as cases, and imports it only when asked."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.widgets import Input, Select, Static

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.source import TableSource
from rubylab_tui.core.domain.text import count
from rubylab_tui.core.importing.columns import ColumnRole
from rubylab_tui.core.importing.merge import Kind, MergeMode
from rubylab_tui.core.importing.table import Table
from rubylab_tui.core.lab.import_previews import Import, Preview
from rubylab_tui.display.imports import how_read, tally
from rubylab_tui.display.palette import BAD, FAINT
from rubylab_tui.display.text import one_line, safe
from rubylab_tui.keys import Scope, bindings
from rubylab_tui.screens.dialogs import Choose, Pick
from rubylab_tui.screens.file_picker import FilePicker
from rubylab_tui.screens.form import FormScreen
from rubylab_tui.screens.pager import PagerScreen
from rubylab_tui.screens.shell import job
from rubylab_tui.screens.suites.google_sign_in import sign_in_to_google
from rubylab_tui.screens.suites.import_choices import (
    CONFLICT_CHOICES,
    DATE_ORDERS,
    MERGE_MODES,
    MODES,
    PICKER_TITLE,
    ROLES,
    TYPES,
    in_screen_terms,
)
from rubylab_tui.screens.suites.import_progress import REDRAW_SECONDS, Reading, SupersededError
from rubylab_tui.screens.suites.trace_import_form import TraceImportForm
from rubylab_tui.widgets.fields import ChoiceField, FieldRow, LineField, choice_field
from rubylab_tui.widgets.import_lists import ColumnList, PreviewList, line_sections

# What the Sheet field shows for a table that has no sheets, such as a CSV file.
_ONLY_SHEET = "-"


class ImportForm(FormScreen[str]):
    """Shows what an import would store, lets the user adjust it, and closes with the suite's name."""

    SCOPES = (Scope.IMPORT, Scope.FORMS)
    BINDINGS = bindings(Scope.IMPORT)
    AUTO_FOCUS = "#columns"
    ABOUT = (
        "The agent's schema gives each cell its type. An empty cell is a field that is not checked; write <null> for"
        " null and <empty> for the empty string. To make the input an object of several columns, press enter on each"
        " and choose Part of the input. Nothing is written until you import, and u undoes an import."
    )

    EXPLANATIONS: ClassVar[Mapping[str, str]] = {
        "joining": "What to do with the cases that the suite has. Only sync and replace remove any.",
        "encoding": "Change this if the letters look wrong. Examples are utf-8 and cp1251.",
        "mode": "In subset mode only the expected fields count. In exact mode others fail too.",
        "dates": "Whether 03/04/2026 means 3 April (day first) or March 4 (month first).",
    }

    def __init__(self, request: Import) -> None:
        super().__init__((request.files.agent, "sync" if request.merge_mode is MergeMode.SYNC else "import"))
        self._request = request
        self._table: Table | None = None
        self._preview: Preview | None = None
        self._reading: Reading | None = None
        self._failure: RubyLabError | None = None
        self._status = Static(id="status")
        self._columns = ColumnList()
        self._lines = PreviewList()

    def compose_fields(self) -> ComposeResult:
        request = self._request
        merge_mode = next(label for label, value in MERGE_MODES.items() if value is request.merge_mode)
        order = next(label for label, value in DATE_ORDERS.items() if value == request.source.date_order)
        yield FieldRow(
            {
                "Suite": LineField(request.files.name, id="suite"),
                "Action": choice_field("joining", MERGE_MODES, merge_mode),
            }
        )
        encoding = LineField(request.source.encoding or "", id="encoding", hint="detected")
        yield FieldRow({"Sheet": choice_field("sheet", [_ONLY_SHEET]), "Encoding": encoding})
        yield FieldRow({"Mode": choice_field("mode", MODES), "Dates": choice_field("dates", DATE_ORDERS, order)})
        yield self._columns
        yield self._status
        yield self._lines

    @property
    def edited(self) -> bool:
        return False

    def offers(self, action: str) -> bool:
        is_link = self._request.source.is_link
        return {
            "edit_outside": False,
            "sign_in": is_link,
            "pick_source": not is_link,
            "toggle_column": self.focused is self._columns,
        }.get(action, True)

    def on_mount(self) -> None:
        self._apply(self._request, reread=True)

    def on_unmount(self) -> None:
        if self._reading:
            self._reading.wanted = False

    def _apply(self, request: Import, *, reread: bool = False) -> None:
        """Starts preparing a preview for the request, and abandons any preview that is still being prepared."""
        if self._reading:
            self._reading.wanted = False
        # The message column is used to find the header row and the table, so changing it means reading the source
        # again.
        new, old = request.source, self._request.source
        if reread or (new.message_column, new.input_columns[:1]) != (old.message_column, old.input_columns[:1]):
            self._table = None
        self._request = request
        self._preview = None
        self._reading = Reading()
        self.show_problem("")
        self.run_worker(self._read(request, self._table, self._reading), group="reading")
        self.poll_now()

    async def _read(self, request: Import, table: Table | None, reading: Reading) -> None:
        imports = self.lab.imports
        preview = None
        failure = None
        try:
            if table is None:
                table = await asyncio.to_thread(imports.read, request, reading.advance)
            proposed = await asyncio.to_thread(imports.with_proposed_roles, request, table)
            column = proposed.source.message_column
            if column != request.source.message_column:
                self.shell.tell(
                    f"'{column}' is used as the message. Press enter on a column to choose another, or to add it."
                )
                table = await asyncio.to_thread(imports.read, proposed, reading.advance)
            request = proposed
            preview = await asyncio.to_thread(imports.prepare, request, table, reading.advance)
        except RubyLabError as error:
            failure = error
        except SupersededError:
            return
        if reading.wanted:
            self._request = request
            self._table = table
            self._preview = preview
            self._failure = failure
            self._reading = None
            self._show_preview()

    def _show_preview(self) -> None:
        table = self._table
        preview = self._preview
        self._columns.show_layout(preview.layout if preview else None)
        self._lines.show_preview(preview)
        sheet: Select[str] = self.query_one("#sheet", Select)
        if table:
            with sheet.prevent(Select.Changed):
                sheet.set_options([(one_line(name), name) for name in table.sheets or [_ONLY_SHEET]])
                sheet.value = table.sheet or _ONLY_SHEET
            self.query_one("#encoding", Input).placeholder = f"detected: {table.encoding}" if table.encoding else "-"
        self.poll_now()

    async def load(self) -> None:
        self.poll_seconds = REDRAW_SECONDS if self._reading else None
        self._status.update(self._status_text())

    def _status_text(self) -> Text:
        if reading := self._reading:
            return reading.progress
        preview = self._preview
        if preview is None or preview.refusal:
            return safe(in_screen_terms(preview.refusal if preview else self._failure), BAD, limit=400)
        if preview.problems:
            more = " or more" if preview.may_have_more_problems else ""
            return Text(f"{count(len(preview.problems), 'problem')}{more} to fix in the table; then press F5.", BAD)
        source = self._request.source
        location = "Google" if source.is_link else source.location.rpartition("/")[2]
        read_as = one_line(", ".join(filter(None, (location, how_read(preview.table)))), FAINT)
        return Text.assemble((tally(preview.merge), "bold"), "  ", read_as)

    def _change_source(self, *, reread: bool = False, **values: object) -> None:
        source = replace(self._request.source, **values)  # type: ignore[arg-type]
        if source != self._request.source:
            self._apply(replace(self._request, source=source), reread=reread)

    def on_select_changed(self, event: Select.Changed) -> None:
        if event.select.id == "sheet":
            if self._table and event.value not in (_ONLY_SHEET, self._table.sheet):
                # Another sheet has other columns, so the choices about columns are dropped.
                source = TableSource(location=self._request.source.location, sheet=str(event.value))
                self._apply(replace(self._request, source=source), reread=True)
            return
        self._change_source(date_order=DATE_ORDERS[self.choice("dates")])
        request = replace(
            self._request, merge_mode=MERGE_MODES[self.choice("joining")], mode=MODES[self.choice("mode")]
        )
        if request != self._request:
            self._apply(request)

    def field_chosen(self, field: ChoiceField) -> None:
        self.set_focus(self._columns)

    def on_input_blurred(self) -> None:
        self._take_typed_choices()

    def _take_typed_choices(self) -> None:
        """Applies what is typed in the Encoding and Suite fields."""
        self._change_source(encoding=self.line("encoding") or None, reread=True)
        if self.line("suite") != self._request.files.name:
            self._apply(replace(self._request, files=replace(self._request.files, name=self.line("suite"))))

    def _assign(self, role: ColumnRole, field: str | None = None) -> None:
        """Gives the column under the cursor a role. `field` names the output field that the column holds."""
        if column := self._columns.current:
            self._apply(self._request.with_role(column, role, field, self._columns.inputs))

    def action_toggle_column(self) -> None:
        column = self._columns.current
        if self.focused is not self._columns or column is None:
            return
        if column.role is ColumnRole.LEFT_OUT and column.path is not None:
            # The header names a field of the schema, so there is nothing to ask.
            self._assign(ColumnRole.FIELD)
        elif column.role in (ColumnRole.LEFT_OUT, ColumnRole.MESSAGE):
            self.action_open()
        else:
            self._assign(ColumnRole.LEFT_OUT)

    def on_row_list_opened(self) -> None:
        self.action_open()

    @job
    async def action_open(self) -> None:
        if self.focused is self._lines and self._lines.current is not None:
            self.app.push_screen(PagerScreen((*self.crumbs, "preview"), line_sections(self._lines.current)))
        elif self.focused is self._columns and (column := self._columns.current):
            names = self.lab.imports.field_names(self._request.files.agent)
            fields = {f"Expected {name}": name for name in names} or {"Expected output": ""}
            types = TYPES if column.role is ColumnRole.INPUT_PART else {}
            options = [*ROLES, *types, *fields]
            chosen = await self.app.push_screen_wait(Pick(f"The column '{column.header}' is", options))
            if chosen in types:
                self._apply(self._request.with_type(column, types[chosen], self._columns.inputs))
            elif chosen:
                self._assign(ROLES.get(chosen, ColumnRole.FIELD), fields.get(chosen))

    def action_reread(self) -> None:
        self._apply(self._request, reread=True)

    @job
    async def action_pick_source(self) -> None:
        location = await self.app.push_screen_wait(FilePicker(PICKER_TITLE, self.lab.workspace.root, with_traces=True))
        if location and self.lab.imports.holds_traces(location):
            if name := await self.app.push_screen_wait(TraceImportForm(self._request.files, location)):
                self.dismiss(name)
        elif location:
            self.query_one("#encoding", Input).value = ""
            self._apply(replace(self._request, source=TableSource(location=location)), reread=True)

    @job
    async def action_sign_in(self) -> None:
        if await sign_in_to_google(self):
            self.action_reread()

    async def edit_file(self) -> None:
        self.shell.tell("Fix the table in your spreadsheet, then press F5.")

    async def _finished_preview(self) -> Preview:
        """Waits for the preview, and raises an error if it cannot be imported."""
        while self._reading:
            await asyncio.sleep(0.02)
        if self._preview is None or self._preview.refusal or self._preview.problems:
            raise RubyLabError("nothing was imported, because of the problem shown above")
        return self._preview

    async def save(self) -> str:
        self._take_typed_choices()
        preview = await self._finished_preview()
        if conflicts := preview.merge.of_kind(Kind.CONFLICT):
            message = f"The table disagrees with {count(len(conflicts), 'case')} written or edited by hand."
            choice = await self.app.push_screen_wait(
                Choose("Which version should be kept?", message, ["Cancel", *CONFLICT_CHOICES])
            )
            if choice not in CONFLICT_CHOICES:
                raise RubyLabError("nothing was imported", fix="Press enter on a conflict to see both versions.")
            self._apply(replace(self._request, prefer=CONFLICT_CHOICES[choice]))
            preview = await self._finished_preview()
        self.shell.undos.append(await asyncio.to_thread(self.lab.imports.commit, preview))
        self.shell.tell(f"{self._request.files.name}: {tally(preview.merge)}. Press r to run, or u to undo.")
        return self._request.files.name
