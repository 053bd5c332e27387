"""The doctor screen, which checks the workspace's API keys, providers, programs and tools."""

import asyncio
from typing import TYPE_CHECKING

from rich.text import Text
from textual.app import ComposeResult

from rubylab_tui.core.domain.consent import DeclinedError
from rubylab_tui.core.lab.skill import SKILL_FILES, SkillChange, write_skill
from rubylab_tui.core.lab.trust import withdraw
from rubylab_tui.display.doctor import LABEL_WIDTH, diagnoses_summary, diagnosis_text
from rubylab_tui.display.palette import FAINT
from rubylab_tui.keys import Scope, bindings
from rubylab_tui.screens.base import LabScreen
from rubylab_tui.screens.dialogs import Choose
from rubylab_tui.screens.exporting import Excerpt
from rubylab_tui.screens.shell import job, stop_holding_keys
from rubylab_tui.widgets.lines_view import LinesView

if TYPE_CHECKING:
    from rubylab_tui.core.lab.diagnoses import Diagnosis
    from rubylab_tui.core.lab.probes import Probe


class DoctorScreen(LabScreen[None]):
    """Shows the doctor's diagnoses as they arrive, with the problems first."""

    SCOPES = (Scope.DOCTOR, Scope.EVERYWHERE)
    BINDINGS = bindings(*SCOPES)
    ABOUT = (
        "The doctor loads each agent, starts its tool servers and asks each provider for its models."
        " It calls a model only when you press c."
    )

    def __init__(self) -> None:
        super().__init__(("RubyLab", "Doctor"))
        self._found: list[Diagnosis] = []
        self._view = LinesView()
        self._view.border_title = "Checks of this workspace"

    def compose_body(self) -> ComposeResult:
        yield self._view

    def on_mount(self) -> None:
        self.action_examine()

    def excerpt(self) -> Excerpt:
        return Excerpt("the checks", "\n".join(diagnosis_text(each).plain for each in self._found), "doctor.txt")

    def _show(self, heading: Text) -> None:
        # False sorts first, so the order is problems, then warnings ("doubt"), then the checks that are ok.
        worst_first = sorted(self._found, key=lambda each: (each.health == "ok", each.health == "doubt"))
        text = Text("\n").join([heading, Text(), *map(diagnosis_text, worst_first)])
        self._view.show_text(text, indent=LABEL_WIDTH if worst_first else None)

    @job
    async def action_examine(self) -> None:
        await self._examine(None)

    @job
    async def action_call(self) -> None:
        question = "Each agent sends its real request once. These calls are paid for."
        if await self.app.push_screen_wait(Choose("Call each agent?", question, ("Cancel", "Call"))) == "Call":
            await self._examine(self.lab.control.probe)

    @job
    async def action_withdraw_trust(self) -> None:
        message = "You will be asked again before it runs a program or sends a key."
        if (
            await self.app.push_screen_wait(Choose("Stop trusting this workspace?", message, ("Cancel", "Stop")))
            == "Stop"
        ):
            withdraw(self.lab.workspace.root)
            self.shell.tell("This workspace is not trusted now.")

    @job
    async def action_write_skill(self) -> None:
        workspace = self.lab.workspace
        message = "It teaches a coding agent to test and improve a prompt.\n" + "\n".join(SKILL_FILES)
        if await self.app.push_screen_wait(Choose("Write the skill?", message, ("Cancel", "Write"))) != "Write":
            return
        if edited := [file.path for file in write_skill(workspace) if file.change is SkillChange.EDITED]:
            message = "\n".join([*edited, "A file that is replaced is kept in .rubylab/trash."])
            question = Choose("Replace the edited skill?", message, ("Keep", "Replace"))
            if await self.app.push_screen_wait(question) != "Replace":
                self.shell.tell("The edited skill was left as it is.")
                return
            write_skill(workspace, force=True)
        self.shell.tell("The skill is written. Commit it to share it.")

    async def _examine(self, probe: "Probe | None") -> None:
        stop_holding_keys()
        self._found = found = list["Diagnosis"]()
        self._show(Text("Checking…", FAINT))
        try:
            # Its first use imports much of the program.
            doctor = await asyncio.to_thread(lambda: self.lab.doctor)
            async for each in doctor.examine(probe=probe):
                if self._found is not found:
                    # The user has started another check, which replaced `_found` with its own list.
                    return
                found.append(each)
                self._show(Text("Checking…", FAINT))
        except DeclinedError as error:
            self._show(Text(f"The checks stopped, because {error.problem}. Press r to be asked again.", "bold"))
            return
        self._show(Text(diagnoses_summary(self._found), "bold"))
