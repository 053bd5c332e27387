"""The screen that lists an agent's suites."""

import asyncio
from functools import partial
from pathlib import Path

from rich.text import Text
from textual.app import ComposeResult
from textual.widgets import Static

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.input_summary import input_summary
from rubylab_tui.core.domain.run import RunOptions
from rubylab_tui.core.domain.suite import Suite
from rubylab_tui.core.lab.catalog import SuiteEntry
from rubylab_tui.core.lab.editing.suites import SuiteFiles
from rubylab_tui.core.reports.formats.registry import CASE_EXTENSIONS
from rubylab_tui.core.reports.text import figures
from rubylab_tui.display import indicators
from rubylab_tui.display.cases import expectation
from rubylab_tui.display.palette import BAD, BUSY, FAINT
from rubylab_tui.display.prompt_versions import old_prompt_mark
from rubylab_tui.display.tables import table_lines
from rubylab_tui.display.text import one_line, safe
from rubylab_tui.display.wrapping import centred
from rubylab_tui.keys import Scope, bindings
from rubylab_tui.screens.agents.try_message import TryScreen
from rubylab_tui.screens.dialogs import Ask
from rubylab_tui.screens.exporting import Excerpt, ExportTarget
from rubylab_tui.screens.listing import ListScreen
from rubylab_tui.screens.runs.run import RunScreen
from rubylab_tui.screens.runs.start_run import start_plan
from rubylab_tui.screens.shell import cancellable, job
from rubylab_tui.screens.suites.importing import import_into, sync_suite
from rubylab_tui.screens.suites.suite import SuiteScreen
from rubylab_tui.screens.suites.suite_form import SuiteForm
from rubylab_tui.screens.versions.version_list import VersionsScreen
from rubylab_tui.widgets.lines_view import LinesView
from rubylab_tui.widgets.row_list import Column, RowList

_COLUMNS = (
    Column("Suite", share=1),
    Column("Cases", 7, right=True),
    Column(" Mode", 8),
    Column("Latest pass rate", 27),
    Column("Trend", 12),
)
# A pass rate needs more room when it is followed by "old prompt v2".
_WITH_OLD_PROMPT = (
    _COLUMNS[0],
    Column("Cases", 6, right=True),
    Column(" Mode", 7),
    Column("Latest pass rate", 34),
    _COLUMNS[-1],
)


def _cells(entry: SuiteEntry) -> list[Text]:
    name = one_line(entry.title, "bold")
    if entry.owner:
        return [name, Text(), Text(), Text("Has runs of this agent", FAINT), Text()]
    if entry.outline is None:
        return [name, Text(), Text(), Text("! cannot be read", BAD), Text()]
    latest = Text(figures.rate_with_count(entry.trend[0].totals)) if entry.trend else Text("No full run yet", FAINT)
    if entry.has_old_prompt:
        latest.append_text(old_prompt_mark(entry.trend[0]))
    trend = indicators.sparkline([run.totals.pass_rate for run in reversed(entry.trend)])
    return [
        name,
        Text(f"{entry.outline.case_count:,}"),
        Text(f" {entry.outline.start.grading.mode}"),
        latest,
        Text(trend, BUSY),
    ]


def _preview_lines(suite: Suite, width: int, height: int) -> list[Text]:
    """Returns as many of the suite's cases as fit."""
    if not suite.cases:
        return centred(Text("No cases yet. Press enter to open the suite and add some.", FAINT), width, height)
    headers = ("Input", "Expected")
    rows = [
        (one_line(input_summary(case)), expectation(case, suite.grading)) for case in suite.cases[: max(1, height - 1)]
    ]
    return [Text(" ") + line for line in table_lines(headers, rows, width - 1, headers)]


class SuitesScreen(ListScreen[None]):
    """Lists an agent's suites, each with its latest pass rate and its trend."""

    SCOPES = (Scope.SUITES, Scope.LISTS, Scope.EVERYWHERE)
    BINDINGS = bindings(*SCOPES)
    FOLLOWS_LIVE_RUNS = False
    ABOUT = (
        "A suite is an agent's cases and how they are graded. The latest pass rate and the trend come from"
        " complete runs of the whole suite with no overrides."
    )

    def __init__(self, agent: str) -> None:
        super().__init__((agent, "Test suites"))
        self._agent = agent
        self._list: RowList[SuiteEntry] = RowList(
            title="Test suites",
            columns=_COLUMNS,
            cells=_cells,
            identity=lambda entry: entry.title,
            words=lambda entry: entry.title,
            orders={
                # The best pass rate comes first, and suites with no full run come last.
                "pass rate": lambda entry: -(entry.trend[0].totals.pass_rate or 0) if entry.trend else 1,
                "cases": lambda entry: -entry.outline.case_count if entry.outline else 0,
            },
        )
        self._preview = LinesView()
        self._preview.can_focus = False
        self._previewed: Suite | None = None
        self._problem = Static(id="problem")
        self._problem.display = False

    def compose_body(self) -> ComposeResult:
        yield self._list
        yield self._preview
        yield self._problem

    async def load(self) -> None:
        empty = "No suites yet. Press i to import a table, or a to start an empty one."
        entries = await self.lab.catalog.suites(self._agent) + await self.lab.catalog.others_suites(self._agent)
        has_old_prompt = any(entry.has_old_prompt for entry in entries)
        self._list.columns = _WITH_OLD_PROMPT if has_old_prompt else _COLUMNS
        self._list.legend = "Press r on a suite to get the current prompt's pass rate" if has_old_prompt else ""
        # The two borders and the header take three lines. With no suites, the message has the whole screen.
        self._list.styles.height = len(entries) + 3 if entries else "1fr"
        self._list.styles.max_height = "50%" if entries else None
        self._preview.display = bool(entries)
        self._list.show(entries, empty=empty)

    def on_row_list_moved(self) -> None:
        self._show_preview(self._list.current)
        self.draw_bars()
        problem = self._list.current.problem if self._list.current else None
        self._problem.display = problem is not None
        self._problem.update(safe(f"{problem} Press F4 for its cases, or e for its grading."))

    def _show_preview(self, entry: SuiteEntry | None) -> None:
        suite = entry.outline.start if entry and entry.outline else None
        if entry and entry.owner:
            note = Text(f"This suite belongs to {safe(entry.owner)}. Press enter to open it and its runs.", FAINT)
            self._previewed = self._preview.border_title = None
            self._preview.show(lambda width: centred(note, width, self._preview.size.height))
        # The catalog returns the same object until the suite's files change.
        elif suite is None or suite is not self._previewed:
            self._previewed = suite
            self._preview.border_title = one_line(f"First cases of {suite.name}") if suite else None
            self._preview.show(lambda width: _preview_lines(suite, width, self._preview.size.height) if suite else ())

    def offers(self, action: str) -> bool:
        entry = self._list.current
        if entry is not None and (entry.owner is None or action == "open"):
            return True
        return action in ("help", "add", "import", "try_message")

    @property
    def _files(self) -> SuiteFiles:
        """The files of the suite under the cursor."""
        if self._list.current is None:
            raise RubyLabError("there is no suite here", fix="Press i to import a table, or a to start an empty one.")
        if owner := self._list.current.owner:
            raise RubyLabError(f"this suite belongs to {owner}", fix="Press enter to open it.")
        return self.lab.suites.files(self._agent, self._list.current.name)

    def excerpt(self) -> Excerpt:
        return Excerpt("the suite's cases", self.lab.suites.text(self._agent, self._files.name).rstrip("\n"))

    async def excerpt_to_copy(self) -> Excerpt:
        return await asyncio.to_thread(self.excerpt)

    def export_target(self) -> ExportTarget:
        files = self._files

        async def write(path: Path) -> list[Path]:
            suite = await self.lab.catalog.suite(files.agent, files.name)
            return await asyncio.to_thread(self.lab.suites.export_cases, files, suite.cases, path)

        return ExportTarget("the cases", f"{files.name}-cases.xlsx", write, CASE_EXTENSIONS)

    async def _show(self, name: str | None, *, enter: bool = False) -> None:
        """Reloads the list, moves the cursor to the named suite, and opens it if `enter` is true."""
        await self.reload()
        if name:
            self._list.select(name)
            if enter:
                self.app.push_screen(SuiteScreen(self._agent, name))

    @job
    def action_open(self) -> None:
        if (entry := self._list.current) and entry.owner:
            self.app.push_screen(SuiteScreen(entry.owner, entry.name))
        else:
            self.app.push_screen(SuiteScreen(self._agent, self._files.name))

    @job
    async def action_run(self) -> None:
        name = self._files.name
        plan = await cancellable(self, "Planning the run", self.lab.control.plan(self._agent, name, RunOptions()))
        if run_id := await start_plan(self, plan):
            self.app.push_screen(SuiteScreen(self._agent, name))
            # The suite's screen stays under the run's screen, so that escape goes back to the suite.
            self.app.push_screen(RunScreen(self._agent, name, run_id))

    @job
    async def action_add(self) -> None:
        question = Ask(
            "A name for the suite",
            accept=lambda name: self.lab.suites.files(self._agent, name).create(),
        )
        await self._show(await self.app.push_screen_wait(question), enter=True)

    @job
    async def action_import(self) -> None:
        await self._show(await import_into(self, self._agent, None), enter=True)

    @job
    async def action_sync(self) -> None:
        await self._show(await sync_suite(self, self._files))

    @job
    async def action_edit(self) -> None:
        await self._show(await self.app.push_screen_wait(SuiteForm(self._files)))

    @job
    async def action_edit_outside(self) -> None:
        await self.shell.edit_outside(self._files.cases)
        await self.reload()

    @job
    async def action_clone(self) -> None:
        files = self._files
        question = Ask("A name for the copy", f"{files.name}-copy", accept=files.check_new_name)
        if name := await self.app.push_screen_wait(question):
            await asyncio.to_thread(files.clone, name)
        await self._show(name)

    @job
    async def action_delete(self) -> None:
        await self.deleted(await self.lab.catalog.delete_suite(self._agent, self._files.name))

    def action_versions(self) -> None:
        entry = self._list.current
        suite = entry.name if entry and not entry.owner else None
        self.app.push_screen(VersionsScreen(self._agent, suite, partial(RunScreen, self._agent)))

    def action_try_message(self) -> None:
        self.app.push_screen(TryScreen(self._agent))
