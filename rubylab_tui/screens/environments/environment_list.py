"""The screen that lists a workspace's environments."""

import asyncio

from rich.text import Text
from textual.app import ComposeResult

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.run import RunOptions
from rubylab_tui.core.reports.text.environment_use import environment_use_tables
from rubylab_tui.core.reports.text.environments import (
    EnvironmentSummary,
    environment_lines,
    environment_tables,
    mention_tables,
)
from rubylab_tui.display.palette import BAD, FAINT
from rubylab_tui.display.text import one_line
from rubylab_tui.keys import Scope, bindings
from rubylab_tui.screens.dialogs import Ask, Pick
from rubylab_tui.screens.environments.slice_form import SliceForm
from rubylab_tui.screens.exporting import ExportTarget
from rubylab_tui.screens.file_form import FileForm
from rubylab_tui.screens.listing import ListScreen
from rubylab_tui.screens.report import ReportScreen
from rubylab_tui.screens.runs.run import RunScreen
from rubylab_tui.screens.runs.start_run import start_plan
from rubylab_tui.screens.shell import Shell, job
from rubylab_tui.widgets.row_list import Column, RowList

_EMPTY = """No environments yet. Press a to slice a database, or r to record an agent's tools.

Then put environment = "NAME" in a suite's settings, and all its trials start from the same data."""


class EnvironmentsScreen(ListScreen[None]):
    """Lists the environments, and lets the user make, inspect, edit and delete them."""

    SCOPES = (Scope.ENVIRONMENTS, Scope.LISTS, Scope.EVERYWHERE)
    BINDINGS = bindings(*SCOPES)
    FOLLOWS_LIVE_RUNS = False
    ABOUT = (
        "An environment is a slice of a database, a recording of tools, or both."
        ' A suite names one with environment = "NAME".'
    )

    def __init__(self) -> None:
        super().__init__(("RubyLab", "Environments"))
        self._list: RowList[EnvironmentSummary] = RowList(
            title="Environments",
            columns=(
                Column("Name", 8, share=1),
                Column("Version", 8),
                Column("As of", 10),
                Column("Contents", share=3),
            ),
            cells=lambda each: [
                one_line(each.name),
                Text(each.fingerprint[:8], FAINT),
                Text(each.as_of[:10]),
                one_line(each.contents, BAD if each.problem else ""),
            ],
            identity=lambda each: each.name,
            words=lambda each: each.name,
        )

    def compose_body(self) -> ComposeResult:
        yield self._list

    async def load(self) -> None:
        self._list.show(await asyncio.to_thread(self.lab.environments.describe_all), empty=_EMPTY)

    def export_target(self) -> ExportTarget:
        return self.list_target("the list of environments", "environments.md")

    def offers(self, action: str) -> bool:
        return self._list.current is not None or action in ("help", "add", "record")

    @property
    def _chosen(self) -> str:
        if self._list.current is None:
            raise RubyLabError("there is no environment here", fix="Press a or r to make one.")
        return self._list.current.name

    @job
    async def action_open(self) -> None:
        check = await self.lab.recordings.check(self._chosen)
        summary = check.summary
        tables = [
            *mention_tables(check.mentions),
            *environment_use_tables({"": check.results}, whole=True),
            *environment_tables(summary),
        ]
        self.app.push_screen(ReportScreen(("Environments", summary.name), environment_lines(summary), tables))

    @job
    def action_add(self) -> None:
        self.app.push_screen(SliceForm())

    @job
    def action_slice_again(self) -> None:
        self.app.push_screen(SliceForm(self._chosen, self.lab.environments.files(self._chosen).text()))

    @job
    def action_edit(self) -> None:
        draft = self.lab.environments.settings_draft(self._chosen)
        self.app.push_screen(FileForm(("Environments", self._chosen), draft))

    @job
    async def action_delete(self) -> None:
        await self.deleted(self.lab.environments.delete(self._chosen))

    @job
    async def action_record(self) -> None:
        """Asks for an environment and a suite, then runs the suite and records its tool calls."""
        ask = self.app.push_screen_wait
        suites = {f"{agent}/{suite}": (agent, suite) for agent, suite in self.lab.suites.all_names()}
        if not suites:
            raise RubyLabError("a recording is made by running a suite, and there is none yet")
        suggested = self._list.current.name if self._list.current else ""
        about = (
            "Name a new environment, or one to add to. "
            "The run calls the real tool servers, and its model sees their real replies."
        )
        # `files` serves as the check here: it raises an error for an invalid name.
        name = await ask(Ask("Record into", suggested, about=about, accept=self.lab.environments.files))
        if not name:
            return
        chosen = await ask(Pick("Run which suite?", list(suites)))
        if not chosen:
            return
        agent, suite = suites[chosen]
        plan = await asyncio.to_thread(self.lab.recordings.plan, name, agent, suite, RunOptions(), ())
        if run_id := await start_plan(self, plan):
            # The worker belongs to the app, so it goes on after the user leaves this screen.
            self.app.run_worker(self._keep_recording(self.shell, name, run_id))
            self.app.push_screen(RunScreen(agent, suite, run_id))

    async def _keep_recording(self, shell: Shell, name: str, run_id: int) -> None:
        """Waits for the run to end, and adds what it recorded to the environment."""
        await shell.lab.control.wait(run_id)
        try:
            summary = await shell.lab.recordings.keep_if_completed(name, run_id)
        except RubyLabError as error:
            shell.tell(str(error))
        else:
            shell.tell(f"{name} now holds {summary.contents}.")
            self.poll_now()
