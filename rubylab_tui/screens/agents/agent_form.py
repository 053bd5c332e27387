"""The form that creates or edits an agent, together with its provider's address and API key."""

import contextlib
from dataclasses import replace

from textual import events
from textual.app import ComposeResult
from textual.widgets import Input, Static

from rubylab_tui.core.domain.agent import DEFAULT_CONCURRENCY
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.provider import Provider
from rubylab_tui.core.domain.source import TableSource
from rubylab_tui.core.domain.values import Json, parse_json, to_json
from rubylab_tui.core.lab.editing.agent_faults import field_at_fault
from rubylab_tui.core.lab.editing.agents import AgentDraft, AgentFields
from rubylab_tui.core.lab.editing.prompt_draft import prompt_naming_fields, with_fields_named
from rubylab_tui.core.workspace.harness_types.registry import harness_type, is_built_in
from rubylab_tui.keys import Scope, bindings
from rubylab_tui.screens.agents import agent_rows
from rubylab_tui.screens.agents.agent_file import AgentFileForm
from rubylab_tui.screens.agents.provider_fields import ProviderFields
from rubylab_tui.screens.agents.schema_source import ask_for_schema
from rubylab_tui.screens.form import FormScreen
from rubylab_tui.screens.shell import job
from rubylab_tui.widgets.fields import ChoiceField, FieldRow, LineField, PickField


@immutable
class SavedAgent:
    """The agent that the form saved."""

    name: str
    table: TableSource | None
    """The table that its schema was drafted from, which is to be imported next."""


class AgentForm(FormScreen[SavedAgent]):
    """Asks for an agent's name, model, prompt and schema. Its other settings are folded until they are wanted."""

    SCOPES = (Scope.FORMS, Scope.AGENT_FORM)
    BINDINGS = bindings(Scope.AGENT_FORM)
    AUTO_FOCUS = "#name"
    ABOUT = (
        "An agent is a model with a prompt, unless you press F6 and choose another harness. A python agent calls your"
        " function, written as FILE.py:FUNCTION. An http agent posts to your bot, and a command agent starts a"
        " program. Tools, stages and headers are under F5. An API key is saved in the workspace's .env, which stays"
        " out of git."
    )

    def __init__(self, draft: AgentDraft, providers: dict[str, Provider]) -> None:
        super().__init__((draft.fields.name, "edit") if draft.fields.name else ("Agents", "new agent"))
        self._draft = draft
        self._provider = ProviderFields(providers, draft.fields.model)
        self._is_unfolded = bool(agent_rows.folded_in_use(draft.fields))
        self._fold = Static(id="fold")
        self._next_step = Static(id="next-step")
        self._table: TableSource | None = None
        # The schema's text before it was drafted from `_table`. If the user undoes the draft, nothing is imported.
        self._schema_before_table = ""

    def compose_fields(self) -> ComposeResult:
        given = self._draft.fields
        yield FieldRow({"Name": agent_rows.line_field(given, "name", "such as triage")})
        yield agent_rows.harness_choice_row(given)
        yield from agent_rows.harness_rows(given)
        yield self._provider
        yield self._fold
        yield from agent_rows.folded_rows(given)
        yield agent_rows.text_fields(given)
        yield self._next_step

    def on_mount(self) -> None:
        self._show_rows()

    def on_provider_fields_changed(self) -> None:
        calls_at_once = self._provider.calls_at_once if self._has_provider else None
        self.query_one("#concurrency", LineField).placeholder = str(calls_at_once or DEFAULT_CONCURRENCY)

    def offers(self, action: str) -> bool:
        return action != "list_models" or self._has_provider

    @property
    def _has_provider(self) -> bool:
        return bool({"model", "program"} & self._row_classes)

    @property
    def _row_classes(self) -> set[str]:
        """The CSS classes of the rows that apply to the chosen harness.

        A built-in harness has a class of its own name, and any other has "plugin". The command harness adds "program"
        for a known program, or "own" for the user's own command.
        """
        harness = self.choice("harness")
        if harness == "command":
            return {harness, "own" if self.choice("program") == agent_rows.OWN_PROGRAM else "program"}
        if is_built_in(harness):
            return {harness}
        return {"plugin", "model"} if self._harness_takes("model") else {"plugin"}

    def _harness_takes(self, setting: str) -> bool:
        try:
            return setting in harness_type(self.choice("harness")).settings
        except RubyLabError:
            # A plugin that cannot be loaded is reported when the form is saved.
            return False

    def _show_rows(self) -> None:
        """Shows the fields that the harness has, without the folded ones unless the form is unfolded."""
        shown = self._row_classes | ({"examples"} if self._harness_takes("examples") else set())
        for row in self.query_children(FieldRow):
            harnesses = row.classes - {"folded"}
            applies = not harnesses or bool(harnesses & shown)
            row.display = applies and (self._is_unfolded or not row.has_class("folded"))
        self.set_class(self._is_unfolded, "unfolded")
        self._provider.display = self._has_provider
        self._provider.show_rows(is_unfolded=self._is_unfolded)
        self.text("prompt").display = self._harness_takes("prompt")
        self.text("message").display = self._harness_takes("message") and self._is_unfolded
        self.query_one("#instructions").display = self.text("prompt").display or self.text("message").display
        self._fold.update(agent_rows.fold_line(self._fields(), is_unfolded=self._is_unfolded))
        self.draw_bars()

    def action_unfold(self) -> None:
        focused = self.focused
        self._is_unfolded = not self._is_unfolded
        self._show_rows()
        if self._is_unfolded:
            self._go_to("harness")
        elif focused not in self.focus_chain:
            self._go_to("prompt" if self.text("prompt").display else "schema")

    def on_click(self, event: events.Click) -> None:
        if event.widget is self._fold:
            self.action_unfold()

    def _go_to(self, field_id: str) -> None:
        """Gives a field the focus, and unfolds the form if the field is hidden."""
        field = self.query_one(f"#{field_id}")
        if field not in self.focus_chain:
            self._is_unfolded = True
            self._show_rows()
        if field in self.focus_chain:
            self.set_focus(field)

    def on_descendant_focus(self) -> None:
        self.text("message").set_class(not self.text("message").content, "empty")
        self._show_next_step()

    def on_text_area_changed(self) -> None:
        self._show_next_step()

    def _show_next_step(self) -> None:
        field = self.focused.id if self.focused else None
        is_new = not self._draft.fields.name
        has_schema = bool(self.text("schema").content.strip())
        step = agent_rows.next_step(field, is_new=is_new, has_schema=has_schema, table=self._table_to_import)
        self._next_step.update(step)

    def on_input_submitted(self, event: Input.Submitted) -> None:  # type: ignore[override]
        # This replaces the base class's handler, which only moves to the next field.
        event.prevent_default()
        provider = self._provider
        if event.input.id == "name" and self.choice("harness") == "model" and not provider.full_model:
            self._choose_provider("")
        elif event.input in (provider.address, provider.key):
            self.set_focus(provider.next_to_type(skip=[provider.key] if event.input is provider.key else []))
        elif event.input is provider.model:
            self._go_past_model()
        else:
            self.focus_next()

    def _go_past_model(self) -> None:
        self._go_to("prompt" if self.text("prompt").display else "schema")

    def on_pick_field_opened(self, event: PickField.Opened) -> None:
        self._choose_provider(event.typed)

    @job
    async def _choose_provider(self, typed: str) -> None:
        await self._provider.choose_provider(typed)

    def field_chosen(self, field: ChoiceField) -> None:
        self._show_rows()
        super().field_chosen(field)

    @job
    async def action_list_models(self) -> None:
        if self._has_provider and await self._provider.choose_model():
            self._go_past_model()

    @job
    async def action_draft_schema(self) -> None:
        drafted = await ask_for_schema(self)
        if drafted is None:
            return
        field, prompt = self.text("schema"), self.text("prompt")
        earlier: Json = None
        with contextlib.suppress(ValueError):
            earlier = parse_json(field.content)
        text = to_json(drafted.schema, indent=2) + "\n"
        self._table = drafted.table
        self._schema_before_table = "" if field.content == text else field.content
        field.rewrite(text)
        if self.choice("harness") == "model" and not prompt.read_only:
            prompt.rewrite(prompt_naming_fields(prompt.content, drafted.schema, earlier))
            # The cursor goes to the end of the instructions, above the list of fields.
            prompt.move_cursor((0, len(prompt.document.lines[0])))
        self._go_past_model()
        self._show_next_step()

    @property
    def _table_to_import(self) -> TableSource | None:
        return self._table if self.text("schema").content not in ("", self._schema_before_table) else None

    def _fields(self) -> AgentFields:
        typed = AgentFields(
            **{name: self.line(name) for name in agent_rows.LINE_FIELDS},
            harness=self.choice("harness"),
            model=self._provider.full_model,
            # The choices "your own" and "default" are saved as empty strings.
            program=self.choice("program").removeprefix(agent_rows.OWN_PROGRAM),
            isolation=self.choice("isolation").removeprefix(agent_rows.DEFAULT_ISOLATION),
            otel="true" if self.choice("otel") == agent_rows.WITH_SPANS else "",
            prompt=self.text("prompt").content,
            message=self.text("message").content,
            schema=self.text("schema").content,
        )
        unused = [name for name in ("prompt", "message", "examples") if not self._harness_takes(name)]
        if "program" in self._row_classes:
            # RubyLab finds the output of a known program by itself.
            unused.append("output")
        if not {"python", "own"} & self._row_classes:
            unused.append("otel")
        return replace(typed, **dict.fromkeys(unused, ""))

    async def save(self) -> SavedAgent:
        return SavedAgent(await self._save(is_finished=True), self._table_to_import)

    async def _save(self, *, is_finished: bool) -> str:
        """Saves the agent and its provider, and returns the agent's name. After an error, its field has the focus.

        `is_finished` is False if the user will go on to complete the file, so the agent need not be valid yet.
        """
        typed = self._fields()
        old_name = self._draft.fields.name
        provider = self._provider
        if typed.harness == "model" and typed.name and not typed.model:
            self._go_to("model")
            raise RubyLabError("the agent needs a model", fix="Type its name, or press F2 for the list.")
        at_fault = "server"
        try:
            provider.check_server_name()
            at_fault = ""
            # The agent is checked first, so that an invalid one does not change its provider's settings.
            if is_finished:
                self._draft.changes(typed)
            if self._has_provider and typed.model:
                at_fault = "address"
                await provider.save(old_name)
        except RubyLabError as error:
            if field := "key" if error.where == "Key" else at_fault or field_at_fault(self._draft, typed):
                self._go_to(field)
            raise
        if not is_finished:
            self._draft.save_unfinished(typed)
        else:
            completed = typed if old_name else with_fields_named(typed, self.lab.catalog.providers())
            self._draft.save(completed)
            if completed != typed:
                self.shell.tell("The prompt now lists the schema's fields, since this server may not show them.")
        if old_name and typed.name != old_name:
            await self.lab.catalog.rename_agent(old_name, typed.name)
        return typed.name

    async def _saved_name(self) -> str:
        """Saves the form if it needs saving, so that there is a file to edit. Returns the agent's name."""
        name = self._draft.fields.name
        if not name and self._fields() == AgentFields(name=self.line("name")):
            name = self.line("name")
            # Only a name was typed. A stand-in for the model makes the file valid until it is edited.
            self._draft.save(AgentFields(name=name, model=f"{self._provider.provider_name}:MODEL"))
        elif self.edited or not name:
            # A plugin's required options have no fields here, so they can be filled in only after this save.
            name = await self._save(is_finished=is_built_in(self.choice("harness")))
        return name

    @job
    async def action_edit_whole(self) -> None:
        name = await self._saved_name()
        await self.app.push_screen_wait(AgentFileForm(self.lab.agents.file_draft(name)))
        self.dismiss(SavedAgent(name, self._table_to_import))

    async def edit_file(self) -> None:
        name = await self._saved_name()
        try:
            await self.shell.edit_outside(self.lab.agents.path(name))
        finally:
            self.dismiss(SavedAgent(name, self._table_to_import))
