"""Starts a run from any screen."""

from dataclasses import replace
from typing import Any

from textual.app import ComposeResult

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.run import RunOptions
from rubylab_tui.core.running.plan import parse_overrides
from rubylab_tui.keys import Scope
from rubylab_tui.screens.base import LabScreen
from rubylab_tui.screens.form import FormScreen
from rubylab_tui.widgets.fields import FieldRow, LineField, TextField


async def start_run(screen: LabScreen[Any], agent: str, suite: str, options: RunOptions) -> int | None:
    """The new run's number."""
    screen.shell.tell("Starting…")
    try:
        return await screen.lab.control.start(await screen.lab.control.plan(agent, suite, options))
    finally:
        screen.app.clear_notifications()


class RunForm(FormScreen[int]):
    """Closes with the number of the run that it started."""

    SCOPES = (Scope.RUN_FORM, Scope.FORMS)
    ABOUT = "A run with overrides, or of only some cases, stays out of the suite's trend."

    def __init__(self, agent: str, suite: str, options: RunOptions) -> None:
        super().__init__((agent, suite, "run with options"))
        self._agent = agent
        self._suite = suite
        self._options = options

    def compose_fields(self) -> ComposeResult:
        yield FieldRow({"Repeats": LineField(id="repeat", hint="1"), "Limit": LineField(id="limit", hint="all cases")})
        yield FieldRow({"Concurrency": LineField(id="concurrency", hint="the agent's")})
        yield FieldRow({"Note": LineField(id="note", hint="optional")})
        hint = "One KEY=VALUE a line, such as params.temperature=0. ctrl+s starts the run."
        yield TextField("", title="Overrides", id="overrides", hint=hint)

    @property
    def edited(self) -> bool:
        return False

    def _number(self, name: str) -> int | None:
        if self.line(name) and not self.line(name).isdecimal():
            raise RubyLabError(f"{name} should be a whole number, not '{self.line(name)}'")
        return int(self.line(name)) if self.line(name) else None

    async def save(self) -> int:
        options = replace(
            self._options,
            repeat=1 if (repeat := self._number("repeat")) is None else repeat,
            limit=self._number("limit"),
            concurrency=self._number("concurrency"),
            note=self.line("note"),
            overrides=parse_overrides(filter(str.strip, self.text("overrides").content.split("\n"))),
        )
        return await self.lab.control.start(await self.lab.control.plan(self._agent, self._suite, options))
