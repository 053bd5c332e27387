"""Checks keys, providers, programs and tools."""

from typing import TYPE_CHECKING

from rich.text import Text
from textual.app import ComposeResult

from rubylab_tui.display.doctor import diagnoses_summary, diagnosis_text
from rubylab_tui.display.palette import FAINT
from rubylab_tui.keys import Scope, bindings
from rubylab_tui.screens.base import LabScreen
from rubylab_tui.screens.shell import job, stop_holding_keys
from rubylab_tui.widgets.lines_view import LinesView

if TYPE_CHECKING:
    from rubylab_tui.core.lab.doctor import Diagnosis


class DoctorScreen(LabScreen[None]):
    SCOPES = (Scope.DOCTOR, Scope.EVERYWHERE)
    BINDINGS = bindings(*SCOPES)
    ABOUT = "It loads each agent, starts its tool servers and asks each provider for its models. No model is called."

    def __init__(self) -> None:
        super().__init__(("RubyLab", "Doctor"))
        self._found: list[Diagnosis] = []
        self._view = LinesView()

    def compose_body(self) -> ComposeResult:
        yield self._view

    def on_mount(self) -> None:
        self.action_examine()

    def copied(self) -> tuple[str, str]:
        return "\n".join(diagnosis_text(each).plain for each in self._found), "doctor.txt"

    def _show(self, last_line: Text) -> None:
        worst_first = sorted(self._found, key=lambda each: (each.health == "ok", each.health == "doubt"))
        self._view.show_text(Text("\n").join([last_line, Text(), *map(diagnosis_text, worst_first)]))

    @job
    async def action_examine(self) -> None:
        from rubylab_tui.core.lab.doctor import examine

        stop_holding_keys()
        self._found = []
        self._show(Text("Checking…", FAINT))
        async for each in examine(self.lab.workspace):
            self._found.append(each)
            self._show(Text("Checking…", FAINT))
        self._show(Text(diagnoses_summary(self._found), "bold"))
