"""The first screen: a card for each agent."""

import asyncio
from functools import partial
from pathlib import Path

from rich.text import Text
from textual.app import ComposeResult
from textual.widgets import Static

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.text import count
from rubylab_tui.core.lab.catalog import AgentEntry
from rubylab_tui.core.lab.editing.agents import AgentDraft, clone_agent
from rubylab_tui.core.lab.editing.files import settings_draft
from rubylab_tui.display.agent_cards import LARGE_CARD_LINES, SMALL_CARD_LINES, card, card_words
from rubylab_tui.display.palette import FAINT
from rubylab_tui.display.text import safe
from rubylab_tui.keys import Scope, bindings
from rubylab_tui.screens.agents.agent_file import AgentFileForm
from rubylab_tui.screens.agents.agent_form import AgentForm
from rubylab_tui.screens.agents.doctor import DoctorScreen
from rubylab_tui.screens.agents.try_message import TryScreen
from rubylab_tui.screens.dialogs import Ask
from rubylab_tui.screens.exporting import Excerpt
from rubylab_tui.screens.file_form import FileForm
from rubylab_tui.screens.file_picker import FilePicker
from rubylab_tui.screens.listing import ListScreen
from rubylab_tui.screens.pager import PagerScreen
from rubylab_tui.screens.runs.run import RunScreen
from rubylab_tui.screens.shell import job
from rubylab_tui.screens.suites.importing import import_as_chosen, import_into
from rubylab_tui.screens.suites.suite import SuiteScreen
from rubylab_tui.screens.suites.suite_list import SuitesScreen
from rubylab_tui.screens.versions.version_list import VersionsScreen
from rubylab_tui.widgets.card_list import CardList

_EMPTY = """
This workspace has no agents yet. Press a to add one.

An agent is the thing under test: a model with a prompt, a Python function, a bot or a program. \
Its test cases come from your spreadsheet, with a message and the right answer in each row."""
# From this size of terminal on, the cards are large.
_LARGE_WIDTH = 150
_LARGE_HEIGHT = 36


def _pass_rate_order(entry: AgentEntry) -> float:
    """Returns a sort key that puts the best pass rate first, and agents without a run last."""
    newest = max(filter(None, entry.latest.values()), key=lambda run: run.id, default=None)
    return -(newest.totals.pass_rate or 0) if newest else 1


class AgentsScreen(ListScreen[None]):
    """Lists the workspace's agents, each on a card with what it runs on and its suites' latest pass rates."""

    SCOPES = (Scope.AGENTS, Scope.LISTS, Scope.EVERYWHERE)
    BINDINGS = bindings(*SCOPES)
    FOLLOWS_LIVE_RUNS = False
    ABOUT = "An agent is the thing under test. Its card shows each suite's latest pass rate, with the 95% interval."

    def __init__(self) -> None:
        super().__init__(("RubyLab", "Agents"))
        self._cards: CardList[AgentEntry] = CardList(
            cells=self._card,
            identity=lambda entry: entry.name,
            words=card_words,
            orders={"pass rate": _pass_rate_order},
        )
        self._problem = Static(id="problem")
        self._problem.display = False
        self._unpacked = Static(id="variant")
        self._unpacked.display = False

    def compose_body(self) -> ComposeResult:
        yield self._cards
        yield self._unpacked
        yield self._problem

    async def load(self) -> None:
        self._cards.show(await self.lab.catalog.agents(), empty=Text(_EMPTY))
        unpacked = await self.lab.history.unpacked_count()
        self._unpacked.display = unpacked > 0
        self._unpacked.update(Text(f"Press K to see {count(unpacked, 'unpacked run')}.", FAINT))
        problem = self.lab.catalog.settings_problem()
        self._problem.display = problem is not None
        self._problem.update(safe(f"{problem} Press P to fix it."))

    def _card(self, entry: AgentEntry) -> list[Text]:
        return card(entry, self._cards.line_width, self._cards.lines)

    def on_resize(self) -> None:
        is_large = self.size.width >= _LARGE_WIDTH and self.size.height >= _LARGE_HEIGHT
        self._cards.lines = LARGE_CARD_LINES if is_large else SMALL_CARD_LINES

    def on_row_list_moved(self) -> None:
        self.draw_bars()

    def offers(self, action: str) -> bool:
        entry = self._cards.current
        if entry is None:
            return action in ("help", "add", "unpacked")
        if action == "import" or (action == "open" and not entry.ran_on):
            return entry.agent is not None and entry.agent.schema is not None
        return True

    @property
    def _chosen(self) -> str:
        if self._cards.current is None:
            raise RubyLabError("there is no agent here", fix="Press a to add one.")
        return self._cards.current.name

    def _testable(self) -> str:
        """Returns the chosen agent's name. Raises `RubyLabError` if it has no schema, and so cannot have suites."""
        # This is outside the `try`, so that an error in loading the agent keeps its own suggested fix.
        agent = self.lab.agents.load(self._chosen)
        try:
            self.lab.suites.schema(agent.name)
        except RubyLabError as error:
            raise RubyLabError(error.problem, fix="Press e, then F3 to draft one from a table or an answer.") from None
        return agent.name

    def excerpt(self) -> Excerpt:
        name = f"{self._chosen}.toml"
        return Excerpt(f"the text of {name}", self.lab.agents.text(self._chosen), name)

    async def _show(self, name: str | None) -> None:
        await self.reload()
        if name:
            self._cards.select(name)

    @job
    def action_open(self) -> None:
        # An agent needs no schema of its own to run on another agent's suite.
        has_runs = self._cards.current is not None and self._cards.current.ran_on
        self.app.push_screen(SuitesScreen(self._chosen if has_runs else self._testable()))

    @job
    async def action_add(self) -> None:
        await self._open_form(AgentDraft(self.lab.workspace))

    async def _open_form(self, draft: AgentDraft) -> None:
        """Opens the agent form, and afterwards imports the table that the schema was drafted from, if there is one."""
        saved = await self.app.push_screen_wait(AgentForm(draft, self.lab.catalog.providers()))
        await self._show(saved.name if saved else None)
        if saved and saved.table:
            self._open_suite(saved.name, await import_as_chosen(self, saved.name, saved.table))

    def _open_suite(self, agent: str, suite: str | None) -> None:
        if suite:
            self.app.push_screen(SuitesScreen(agent))
            self.app.push_screen(SuiteScreen(agent, suite))

    @job
    async def action_edit(self) -> None:
        workspace = self.lab.workspace
        name = self._chosen
        try:
            draft = AgentDraft.open(workspace, name)
        except RubyLabError:
            draft = None
        # `AgentForm` cannot show a pipeline's stages or an invalid file, so those agents are edited as text.
        if draft is None or draft.has_stages:
            self.app.push_screen(AgentFileForm(self.lab.agents.file_draft(name)))
        else:
            await self._open_form(draft)

    @job
    async def action_edit_outside(self) -> None:
        await self.shell.edit_outside(self.lab.agents.path(self._chosen))
        await self.reload()

    @job
    def action_edit_settings(self) -> None:
        self.app.push_screen(FileForm(("RubyLab", "settings"), settings_draft(self.lab.workspace)))

    def action_environments(self) -> None:
        from rubylab_tui.screens.environments.environment_list import EnvironmentsScreen

        self.app.push_screen(EnvironmentsScreen())

    def action_unpacked(self) -> None:
        from rubylab_tui.screens.runs.unpacked_list import UnpackedScreen

        self.app.push_screen(UnpackedScreen())

    def action_doctor(self) -> None:
        self.app.push_screen(DoctorScreen())

    @job
    def action_versions(self) -> None:
        self.app.push_screen(VersionsScreen(self._chosen, None, partial(RunScreen, self._chosen)))

    @job
    def action_try_message(self) -> None:
        self.app.push_screen(TryScreen(self.lab.agents.load(self._chosen).name))

    @job
    async def action_import(self) -> None:
        agent = self._testable()
        self._open_suite(agent, await import_into(self, agent, None))

    @job
    async def action_convert(self) -> None:
        from rubylab_tui.core.lab.converting import convert_config
        from rubylab_tui.core.reports.text.converting import conversion_sections

        root = self.lab.workspace.root
        picker = FilePicker("Convert a promptfoo config", root, (".yaml", ".yml", ".json"))
        if not (chosen := await self.app.push_screen_wait(picker)):
            return
        conversion = await asyncio.to_thread(convert_config, root, Path(chosen))
        sections = conversion_sections(conversion)
        if conversion.agents:
            next_steps = "Press esc. Then press O to check the setup, or enter and r to run the suite."
            if others := conversion.agents[1:]:
                next_steps += (
                    f"\nTo rank all the agents, open the suite, press b, and write {', '.join(others)} under Against."
                )
            sections.append(("Next", next_steps))
        await self._show(next(iter(conversion.agents), None))
        self.app.push_screen(PagerScreen(("RubyLab", f"Converted {Path(chosen).name}"), sections))

    @job
    async def action_clone(self) -> None:
        workspace = self.lab.workspace
        name = self._chosen
        question = Ask(
            "A name for the copy",
            f"{name}-copy",
            accept=lambda new: clone_agent(workspace, name, new),
        )
        await self._show(await self.app.push_screen_wait(question))

    @job
    async def action_delete(self) -> None:
        await self.deleted(await self.lab.catalog.delete_agent(self._chosen))
