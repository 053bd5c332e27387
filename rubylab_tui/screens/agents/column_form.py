"""The form in which the user ticks the columns of a table that are an agent's expected outputs."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from rich.text import Text
from textual.app import ComposeResult
from textual.widgets import Input, Select, Static

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.source import TableSource
from rubylab_tui.core.domain.text import count
from rubylab_tui.core.domain.values import Json
from rubylab_tui.core.importing.columns import ColumnRole
from rubylab_tui.core.lab.editing.prompt_draft import field_lines
from rubylab_tui.core.lab.editing.table_draft import TableDraft
from rubylab_tui.display.palette import FAINT
from rubylab_tui.display.text import one_line
from rubylab_tui.keys import Scope, bindings
from rubylab_tui.screens.dialogs import Pick
from rubylab_tui.screens.form import FormScreen
from rubylab_tui.screens.shell import job
from rubylab_tui.screens.suites.google_sign_in import sign_in_to_google
from rubylab_tui.screens.suites.import_choices import ROLES, in_screen_terms
from rubylab_tui.widgets.fields import ChoiceField, FieldRow, LineField, choice_field
from rubylab_tui.widgets.import_lists import ColumnList

_ROLES = {"An expected output": ColumnRole.FIELD, **ROLES}
_NEXT_STEP = "Press ctrl+s if the ticks are right. Press space to tick or untick a column."


@immutable
class DraftedSchema:
    """A schema, with the table that it describes and the choices about that table's columns."""

    schema: Json
    table: TableSource | None = None


class ColumnForm(FormScreen[DraftedSchema]):
    """Lists a table's columns with a guess at the role of each, and closes with the schema of the ticked ones."""

    SCOPES = (Scope.COLUMNS, Scope.FORMS)
    BINDINGS = bindings(Scope.COLUMNS)
    AUTO_FOCUS = "#columns"
    ABOUT = (
        "One column is the message that the agent is sent. Each of the other ticked columns becomes a field that the"
        " agent must answer with, and is checked against its cells. Press enter on a column to make it the message, a"
        " part of the input, or the cases' ids or tags. When you save the agent, the table is imported with these"
        " choices."
    )

    def __init__(self, crumbs: Sequence[str], location: str) -> None:
        super().__init__((*crumbs, "columns"))
        self._source = TableSource(location=location)
        self._draft: TableDraft | None = None
        self._columns = ColumnList()
        self._sheet_row = FieldRow({"Sheet": choice_field("sheet", ["-"])})
        self._encoding_row = FieldRow({"Encoding": LineField(id="encoding", hint="such as cp1251")})
        self._fields = Static(id="drafted")
        self._next_step = Static(id="next-step")

    def compose_fields(self) -> ComposeResult:
        yield self._sheet_row
        yield self._encoding_row
        yield self._columns
        yield self._fields
        yield self._next_step

    @property
    def edited(self) -> bool:
        return False

    def offers(self, action: str) -> bool:
        return {"edit_outside": False, "sign_in": self._source.is_link}.get(action, True)

    def on_mount(self) -> None:
        self._sheet_row.display = self._encoding_row.display = False
        self._fields.border_title = Text("The agent will answer with")
        self.action_reread()

    @job
    async def action_reread(self) -> None:
        self._draft = None
        self._next_step.update(Text("Reading the table…", FAINT))
        try:
            draft = await asyncio.to_thread(TableDraft.read, self._source, self.lab.imports.read_source)
        except RubyLabError as error:
            self._columns.show_layout(None)
            self._fields.update("")
            self._next_step.update(Text("Press F5 to read the table again, or esc to go back."))
            self.show_problem(in_screen_terms(error))
            if "--encoding" in error.fix:
                self._encoding_row.display = True
                self.set_focus(self.query_one("#encoding"))
        else:
            table = draft.table
            self._source = replace(self._source, sheet=table.sheet)
            self._show_sheets(table.sheets)
            self._encoding_row.display = table.encoding is not None
            self.query_one("#encoding", Input).placeholder = f"detected: {table.encoding}"
            await self._show(draft)

    def _show_sheets(self, sheets: Sequence[str]) -> None:
        self._sheet_row.display = len(sheets) > 1
        if self._source.sheet and self._source.sheet in sheets:
            field: Select[str] = self.query_one("#sheet", Select)
            field.set_options([(one_line(name), name) for name in sheets])
            field.value = self._source.sheet

    async def _show(self, draft: TableDraft) -> None:
        self._draft = draft
        self._fields.border_subtitle = Text(count(len(draft.layout.body), "case"))
        self._columns.show_layout(draft.layout, draft.reasons)
        try:
            lines = field_lines(await asyncio.to_thread(draft.schema)) or ["one value, which is the whole output"]
        except RubyLabError as error:
            self._fields.update("")
            self._next_step.update("")
            self.show_problem(str(error))
        else:
            self._fields.update(Text("\n").join(map(one_line, lines)))
            self._next_step.update(Text(_NEXT_STEP))
            self.show_problem("")

    def field_chosen(self, field: ChoiceField) -> None:
        self.set_focus(self._columns)
        if self.choice("sheet") != self._source.sheet:
            self._source = replace(self._source, sheet=self.choice("sheet"))
            self.action_reread()

    def on_input_blurred(self) -> None:
        if (encoding := self.line("encoding") or None) != self._source.encoding:
            self._source = replace(self._source, encoding=encoding)
            self.action_reread()

    @job
    async def action_toggle_column(self) -> None:
        column = self._columns.current
        if self._draft and column and self.focused is self._columns:
            role = ColumnRole.FIELD if column.role is ColumnRole.LEFT_OUT else ColumnRole.LEFT_OUT
            await self._show(self._draft.with_role(column, role))

    def on_row_list_opened(self) -> None:
        self.action_open()

    @job
    async def action_open(self) -> None:
        if self._draft and (column := self._columns.current):
            question = Pick(f"The column '{column.header}' is", list(_ROLES))
            if chosen := await self.app.push_screen_wait(question):
                await self._show(self._draft.with_role(column, _ROLES[chosen]))

    @job
    async def action_sign_in(self) -> None:
        if await sign_in_to_google(self):
            self.action_reread()

    async def edit_file(self) -> None:
        self.shell.tell("Fix the table in your spreadsheet, then press F5.")

    async def save(self) -> DraftedSchema | None:
        if self._draft is None:
            return None
        return DraftedSchema(await asyncio.to_thread(self._draft.schema), self._draft.source)
