"""The actions that the suite and run screens share."""

from collections.abc import Sequence

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.run import Run, RunOptions, RunStatus
from rubylab_tui.core.workspace.agent_editing import AgentDraft
from rubylab_tui.screens.dialogs import Ask
from rubylab_tui.screens.listing import ListScreen
from rubylab_tui.screens.prompt_form import PromptForm
from rubylab_tui.screens.run_prompt import RunPromptScreen
from rubylab_tui.screens.shell import job
from rubylab_tui.screens.starting import RunForm, start_run


class RunActions(ListScreen):
    def __init__(self, agent: str, suite: str, crumbs: Sequence[str] = ()) -> None:
        super().__init__((agent, suite, *crumbs))
        self.agent = agent
        self.suite = suite

    @property
    def current_run(self) -> Run | None:
        raise NotImplementedError

    def chosen_cases(self) -> frozenset[str] | None:
        """The ids of the marked or filtered cases; None for the whole suite."""
        raise NotImplementedError

    def show_run(self, run_id: int) -> None:
        raise NotImplementedError

    @property
    def _run(self) -> Run:
        if self.current_run is None:
            raise RubyLabError("there is no run here", fix="Press r to start one.")
        return self.current_run

    def offers(self, action: str) -> bool:
        if action == "cancel":
            return self.current_run is not None and self.current_run.status is RunStatus.RUNNING
        return True

    def _options(self) -> RunOptions:
        only = self.chosen_cases()
        if only is not None and not only:
            raise RubyLabError("no case is shown, so there is nothing to run", fix="Clear the search or the filter.")
        return RunOptions(only=only)

    @job
    async def action_run(self) -> None:
        if run_id := await start_run(self, self.agent, self.suite, self._options()):
            self.show_run(run_id)

    @job
    async def action_run_with_options(self) -> None:
        if run_id := await self.app.push_screen_wait(RunForm(self.agent, self.suite, self._options())):
            self.show_run(run_id)

    @job
    async def action_cancel(self) -> None:
        await self.lab.control.cancel(self._run.id)

    @job
    async def action_note(self) -> None:
        run = self._run
        note = await self.app.push_screen_wait(Ask(f"A note on run {run.id}", run.options.note))
        if note is not None:
            await self.lab.history.set_note(run.id, note)
            await self.reload()

    @job
    async def action_prompt(self) -> None:
        run = self._run
        frozen = (await self.lab.history.snapshot(run.id)).agent
        today = AgentDraft.open(self.lab.workspace, run.agent).fields.prompt
        self.app.push_screen(RunPromptScreen((self.agent, self.suite, f"run {run.id}", "prompt"), frozen, today))

    async def edit_prompt(self) -> None:
        if await self.app.push_screen_wait(PromptForm(AgentDraft.open(self.lab.workspace, self.agent))):
            self.shell.tell("Saved the prompt. Press r to run it.")
