"""The rows of the agent form that say where the model runs: its provider, address, API key and name."""

from collections.abc import Iterable

from textual.app import ComposeResult
from textual.containers import VerticalGroup
from textual.message import Message
from textual.widgets import Input, Static

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.names import check_name
from rubylab_tui.core.domain.provider import DEFAULT_MODEL, Provider, is_web_address, split_model
from rubylab_tui.core.lab.editing.providers import (
    ProviderDraft,
    gets_one_call_at_a_time,
    is_on_this_machine,
    is_usual_hosted_address,
    name_for_server,
)
from rubylab_tui.display.palette import FAINT
from rubylab_tui.display.text import one_line
from rubylab_tui.screens.dialogs import Choose, Pick
from rubylab_tui.screens.shell import shell_of, stop_holding_keys
from rubylab_tui.widgets.fields import FieldRow, LineField, PickField
from rubylab_tui.widgets.row_list import Column, RowList

ANOTHER_SERVER = "another server…"
_ONE_AT_A_TIME = "A local server gets one case at a time. For more, set Concurrency under F6."


class _ProviderPicker(Pick):
    """Asks for a provider. It closes with a provider's name, `ANOTHER_SERVER`, or a typed address or PROVIDER:MODEL."""

    def __init__(self, providers: dict[str, Provider], current: str, typed: str) -> None:
        self._notes = {ANOTHER_SERVER: "any server with OpenAI's API, yours included"}
        self._notes |= {name: provider.address for name, provider in providers.items()}
        hint = "Type a provider's name, or your server's address"
        super().__init__("Where does the model run?", list(self._notes), hint=hint, typed=typed, start=current)
        self.rows = RowList(
            columns=[Column("", 16), Column("", share=1)],
            cells=lambda name: [one_line(name), one_line(self._notes.get(name, ""), FAINT)],
            identity=str,
            words=str,
        )
        self.rows.can_focus = False

    def narrow(self, typed: str) -> None:
        provider, model = split_model(typed.strip())
        if model and provider in self._notes:
            self.rows.show([provider])
            return
        wanted = typed.strip().casefold()
        found = [name for name in self._notes if wanted in name.casefold()]
        if wanted:
            # "an" should find anthropic first, and "llama" should find llamacpp before ollama.
            found.sort(key=lambda name: (not name.casefold().startswith(wanted), name == ANOTHER_SERVER))
        self.rows.show(found or [ANOTHER_SERVER])

    def choose(self) -> None:
        typed = self.field.value.strip()
        if split_model(typed)[0] == self.rows.current:
            self.answer(typed)
        elif self.rows.current == ANOTHER_SERVER and any(mark in typed for mark in ":/."):
            # An address such as localhost:8080/v1 is often copied without its scheme.
            is_local = not is_web_address(typed) and is_on_this_machine(f"http://{typed}")
            self.answer(f"http://{typed}" if is_local else typed)
        else:
            super().choose()


class ProviderFields(VerticalGroup):
    """Edits an agent's model, and the address and API key of its provider."""

    class Changed(Message):
        """The provider or its address may have changed."""

    def __init__(self, providers: dict[str, Provider], model: str) -> None:
        super().__init__()
        self._providers = providers
        provider, name = split_model(model)
        self.choice = PickField(provider or split_model(DEFAULT_MODEL)[0], id="provider")
        self.key = LineField(id="key", secret=True)
        self.address = LineField(self._saved_address, id="address", hint="such as http://127.0.0.1:8080/v1")
        self.server_name = LineField(id="server")
        self.model = LineField(name, id="model", hint="type its name, or press F2 for the list")
        self._address_row = FieldRow({"Address": self.address})
        self._server_row = FieldRow({"Server name": self.server_name})
        self._one_at_a_time = Static(one_line(_ONE_AT_A_TIME, FAINT))
        self._is_unfolded = False

    def compose(self) -> ComposeResult:
        yield FieldRow({"Provider": self.choice, "API key": self.key})
        yield self._address_row
        yield self._one_at_a_time
        yield self._server_row
        yield FieldRow({"Model": self.model})

    @property
    def _known(self) -> Provider | None:
        return self._providers.get(self.choice.value)

    @property
    def _saved_address(self) -> str:
        return self._known.address if self._known else ""

    @property
    def _typed_address(self) -> str:
        return self.address.value.strip()

    @property
    def provider_name(self) -> str:
        """The chosen provider's name. A new server is named after its address, unless the user has named it."""
        if self.choice.value != ANOTHER_SERVER:
            return self.choice.value
        return self.server_name.value.strip() or name_for_server(self._typed_address, self._providers)

    @property
    def full_model(self) -> str:
        """The model as PROVIDER:MODEL, or "" if none is typed."""
        name = self.model.value.strip()
        return f"{self.provider_name}:{name}" if name else ""

    @property
    def calls_at_once(self) -> int | None:
        """How many calls the provider will be taken to answer at once when the form is saved, if that is known."""
        if gets_one_call_at_a_time(self._known, self._typed_address):
            return 1
        return self._known.calls_at_once if self._known else None

    @property
    def _uses_saved_key_variable(self) -> bool:
        return bool(self._known and self._known.api_key_env and self._typed_address == self._known.address)

    @property
    def _has_saved_key(self) -> bool:
        known = self._known
        return bool(known and self._uses_saved_key_variable and shell_of(self).lab.catalog.has_api_key(known))

    def show_rows(self, *, is_unfolded: bool) -> None:
        """Shows the rows that apply to the chosen provider. A hosted provider's usual address stays folded."""
        self._is_unfolded = is_unfolded
        is_usual = is_usual_hosted_address(self.choice.value, self._typed_address)
        self._address_row.display = is_unfolded or not is_usual
        self._server_row.display = is_unfolded and self.choice.value == ANOTHER_SERVER
        self._show_hints()

    def _show_hints(self) -> None:
        if self._has_saved_key:
            self.key.placeholder = "saved; type to replace"
        else:
            self.key.placeholder = "paste it here" if self._uses_saved_key_variable else "optional"
        self.server_name.placeholder = name_for_server(self._typed_address, self._providers)
        self._one_at_a_time.display = gets_one_call_at_a_time(self._known, self._typed_address)
        self.post_message(self.Changed())

    def on_input_changed(self, event: Input.Changed) -> None:
        if event.input is self.address:
            self._show_hints()

    def next_to_type(self, *, skip: Iterable[Input] = ()) -> Input:
        """Returns the first field that still has to be filled in, or else the model's."""
        is_new_remote = self._saved_address != self._typed_address and not is_on_this_machine(self._typed_address)
        wants_key = is_new_remote or (self._uses_saved_key_variable and not self._has_saved_key)
        missing = [self.address, self.key] if wants_key else [self.address]
        return next((field for field in missing if not field.value.strip() and field not in skip), self.model)

    async def choose_provider(self, typed: str = "") -> None:
        """Asks for the provider, and moves the focus to the next thing to type. `typed` starts the search."""
        chosen = await self.app.push_screen_wait(_ProviderPicker(self._providers, self.choice.value, typed))
        if chosen is None:
            self.screen.set_focus(self.choice)
            return
        model = ""
        if split_model(chosen)[0] in self._providers and not is_web_address(chosen):
            chosen, model = split_model(chosen)
        is_address = chosen != ANOTHER_SERVER and chosen not in self._providers
        if chosen != self.choice.value:
            self.choice.value = ANOTHER_SERVER if is_address else chosen
            self.address.value = chosen if is_address else self._saved_address
            self.address.cursor_position = len(self.address.value)
            # An API key typed for one provider must not go to another.
            self.key.value = ""
            self.model.value = ""
        self.model.value = model or self.model.value
        self.show_rows(is_unfolded=self._is_unfolded)
        self.screen.set_focus(self.next_to_type())

    async def choose_model(self) -> bool:
        """Lists the provider's models to choose from. Returns whether the user chose one."""
        shell = shell_of(self)
        # Whatever the user types while the provider answers goes into the model's field, and then narrows the list.
        self.screen.set_focus(self.model if self._typed_address else self.address)
        before = self.model.value
        shell.tell(f"Asking {self.provider_name} for its models…")
        stop_holding_keys()
        try:
            models = await shell.lab.catalog.list_models(self._draft())
        finally:
            shell.clear_notifications()
        if not models:
            raise RubyLabError(f"'{self.provider_name}' lists no models", fix="Load or pull one, or type its name.")
        if not self.screen.is_active or self.screen.focused is not self.model:
            # The user has moved on, and the list would take the keys that they are typing elsewhere.
            return False
        typed = "" if self.model.value in models else self.model.value.removeprefix(before)
        picker = Pick(f"Models of {self.provider_name}", models, typed=typed, start=self.model.value)
        if model := await self.app.push_screen_wait(picker):
            self.model.value = model
            self.model.cursor_position = len(model)
        return bool(model)

    def _draft(self) -> ProviderDraft:
        workspace = shell_of(self).lab.workspace
        return ProviderDraft(workspace, self.provider_name, self._typed_address, self.key.value.strip())

    def check_server_name(self) -> None:
        """Raises `RubyLabError` if a new server has been given a name that it cannot have."""
        if self.choice.value == ANOTHER_SERVER:
            name = self.provider_name
            check_name(name, "a provider")
            if name in self._providers:
                fix = "Choose it from the list, or type another name."
                raise RubyLabError(f"there is a provider '{name}' already", fix=fix)

    async def save(self, agent: str) -> None:
        """Saves the address and the API key. It asks first if agents other than `agent` would get a new address."""
        provider = self.provider_name
        others = [name for name in shell_of(self).lab.catalog.agents_on(provider) if name != agent]
        if others and self._saved_address not in ("", self._typed_address.rstrip("/")):
            message = (
                f"{', '.join(others)} would move to this address too,"
                " without the API key that is saved for the old one."
            )
            question = Choose(f"Change the address of {provider}?", message, ["Cancel", "Change it"])
            if await self.app.push_screen_wait(question) != "Change it":
                fix = f"For a second server, choose '{ANOTHER_SERVER}' as the provider."
                raise RubyLabError("nothing was saved", fix=fix)
        self._draft().save()
