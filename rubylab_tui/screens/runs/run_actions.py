"""The actions that the suite and run screens share."""

from collections.abc import Awaitable, Sequence
from typing import Any

from textual.screen import Screen

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.plan import Plan
from rubylab_tui.core.domain.prompt_versions import Prompt
from rubylab_tui.core.domain.result_groups import ResultGroup
from rubylab_tui.core.domain.run import Run, RunOptions, RunStatus
from rubylab_tui.core.domain.text import count
from rubylab_tui.core.domain.undo import Undo
from rubylab_tui.core.lab import run_edits
from rubylab_tui.core.lab.editing.agents import AgentDraft
from rubylab_tui.keys import Shortcut
from rubylab_tui.screens.agents.agent_file import AgentFileForm
from rubylab_tui.screens.agents.prompt_form import PromptForm
from rubylab_tui.screens.dialogs import Ask, Pick
from rubylab_tui.screens.file_form import FileForm
from rubylab_tui.screens.listing import ListScreen
from rubylab_tui.screens.runs.packing import pack_run
from rubylab_tui.screens.runs.run_form import RunForm
from rubylab_tui.screens.runs.run_prompt import RunPromptScreen
from rubylab_tui.screens.runs.start_run import resume_label, retry_stuck, start_plan
from rubylab_tui.screens.shell import cancellable, job
from rubylab_tui.widgets.row_list import RowList

ACTIONS_ON_A_RUN = frozenset(
    {
        "cancel",
        "retry_failed",
        "retry_stuck",
        "run_rest",
        "hide",
        "compare",
        "experiment",
        "review",
        "note",
        "pack",
        "prompt",
        "regrade",
    }
)


class RunActions(ListScreen[None]):
    """The base of the suite and run screens: it starts, retries, cancels and hides runs, and edits prompts.

    A subclass says which run and which cases the user has chosen.
    """

    CHOOSES_FROM_RESULTS = False
    """Whether the user chooses cases from a run's results.

    Cases that are picked by their outcome are a biased sample, so a run of them gets no verdict of better or worse.
    """

    def __init__(self, agent: str, suite: str, crumbs: Sequence[str] = ()) -> None:
        super().__init__((agent, suite, *crumbs))
        self.agent = agent
        self.suite = suite
        # The revision of the list of cases, and the number of cases that were chosen in it.
        self._counted = -1, 0

    @property
    def current_run(self) -> Run | None:
        """The run that the screen shows, or that is under the cursor."""
        raise NotImplementedError

    @property
    def case_list(self) -> RowList[Any]:
        """The list in which the user chooses cases."""
        raise NotImplementedError

    @property
    def run_list(self) -> RowList[Run] | None:
        """The list in which the user chooses runs, if the screen has one."""
        return None

    def chosen_cases(self) -> frozenset[str] | None:
        """Returns the ids of the marked or filtered cases, or None for the whole suite."""
        raise NotImplementedError

    def cases_to_retry(self) -> frozenset[str] | None:
        """Returns the ids of the cases whose failures are to be retried, or None for all the run's failures."""
        return self.chosen_cases() if self.case_list.marks else None

    def run_screen(self, run_id: int, group: ResultGroup | None = None) -> Screen[Any]:
        """Builds the screen for a run. `RunScreen` is a subclass of this class, so it cannot be imported here."""
        raise NotImplementedError

    def show_run_screen(self, screen: Screen[Any]) -> None:
        """Opens a screen that `run_screen` built, either over this one or in its place."""
        raise NotImplementedError

    def show_run(self, run_id: int) -> None:
        self.show_run_screen(self.run_screen(run_id))

    @property
    def _run(self) -> Run:
        """The run for an action that takes only one: the marked run, or else the current one."""
        run = self.run_list.only("run") if self.run_list else self.current_run
        if run is None:
            raise RubyLabError("there is no run here", fix="Press r to start one.")
        return run

    async def _chosen_runs(self) -> list[Run]:
        """Returns the marked runs, or else the current one. Returns none if the user cancels."""
        if self.run_list and self.run_list.marks:
            return self.run_list.marked if await self.confirm_marks(self.run_list) else []
        return [self._run]

    def offers(self, action: str) -> bool:
        run = self.current_run
        if run is None:
            return action not in ACTIONS_ON_A_RUN and action not in ("insights", "history")
        running = run.status is RunStatus.RUNNING
        can_retry = not (running or run.options.unpacked)
        deciding = self.lab.gates.is_deciding
        return {
            "cancel": running or (run.awaits_gate and deciding),
            "retry_failed": can_retry and run.totals.failed + run.totals.errors > 0,
            "review": run.totals.judged > 0,
            "run_rest": can_retry and run.partial,
            "pack": not running,
            "regrade": not running,
            "hide": not running,
            "compare": not running,
            "experiment": run.experiment is not None,
            "retry_stuck": run.resume_could_help or run.totals.stuck > 0 or (run.awaits_gate and not deciding),
        }.get(action, True)

    def _chosen_count(self) -> int:
        """Counts the chosen cases for the footer, which is drawn far more often than they change."""
        if self._counted[0] != self.case_list.revision:
            self._counted = self.case_list.revision, len(self.chosen_cases() or ())
        return self._counted[1]

    def footer_label(self, shortcut: Shortcut) -> str:
        run = self.current_run
        if shortcut.action == "run" and (cases := self._chosen_count()):
            return f"Run {count(cases, 'case')}"
        if shortcut.action == "hide" and run and run.hidden:
            return "Unhide"
        return resume_label(shortcut, [run] if run else [])

    async def _plan_and_start(self, planning: Awaitable[Plan]) -> None:
        await self._start(await cancellable(self, "Planning the run", planning))

    async def _start(self, plan: Plan | None) -> None:
        if plan and (run_id := await start_plan(self, plan)):
            self.show_run(run_id)

    def _options(self) -> RunOptions:
        only = self.chosen_cases()
        if only is not None and not only:
            raise RubyLabError("no case is shown, so there is nothing to run", fix="Clear the search or the filter.")
        return RunOptions(only=only, by_outcome=self.CHOOSES_FROM_RESULTS and only is not None)

    @job
    async def action_run(self) -> None:
        if await self.confirm_marks(self.case_list):
            await self._plan_and_start(self.lab.control.plan(self.agent, self.suite, self._options()))

    @job
    async def action_run_with_options(self) -> None:
        if await self.confirm_marks(self.case_list):
            form = RunForm(self.agent, self.suite, self._options(), "run with options")
            await self._start(await self.app.push_screen_wait(form))

    @job
    async def action_retry_failed(self) -> None:
        run = self._run
        if await self.confirm_marks(self.case_list):
            await self._plan_and_start(self.lab.retries.plan_failed(run, among=self.cases_to_retry()))

    @job
    async def action_run_rest(self) -> None:
        await self._plan_and_start(self.lab.retries.plan_rest(self._run))

    @job
    async def action_retry_stuck(self) -> None:
        await retry_stuck(self, self._run.id)

    @job
    async def action_hide(self) -> None:
        """Hides the chosen runs, or lists them again if all of them are hidden."""
        if runs := await self._chosen_runs():
            hides = not all(run.hidden for run in runs)
            undo = await run_edits.set_hidden(self.lab.history, runs, hides)
            them = run_edits.named(runs)
            hid = f"Hid {them}. The credits still count. u undoes this, and H on the suite shows hidden runs."
            listed = f"{them.capitalize()} {'is' if len(runs) == 1 else 'are'} in the list again."
            await self._changed_runs(undo, hid if hides else listed)

    @job
    async def action_cancel(self) -> None:
        runs = await self._chosen_runs()
        refusals = []
        for run in runs:
            try:
                await self.lab.control.cancel(run.id)
            except RubyLabError as error:
                refusals.append(error)
        # A marked run that has already ended is passed over, unless all have.
        if runs and len(refusals) == len(runs):
            raise refusals[0]
        await self.reload()

    @job
    async def action_note(self) -> None:
        if runs := await self._chosen_runs():
            notes = {run.options.note for run in runs}
            about = "It replaces the notes that they have." if len(notes) > 1 else ""
            question = Ask(f"A note on {run_edits.named(runs)}", "" if about else notes.pop(), about=about)
            if (note := await self.app.push_screen_wait(question)) is not None:
                await self._changed_runs(await run_edits.set_note(self.lab.history, runs, note), "")

    @job
    async def action_pack(self) -> None:
        await pack_run(self, self._run)

    async def _changed_runs(self, undo: Undo, message: str) -> None:
        self.shell.undos.append(undo)
        if message:
            self.shell.tell(message)
        if self.run_list:
            self.run_list.unmark()
        await self.reload()

    @job
    async def action_prompt(self) -> None:
        run = self._run
        prompt = Prompt.of((await self.lab.history.snapshot(run.id)).agent)
        current = await self.lab.versions.current_prompt(run.agent)
        crumbs = (self.agent, self.suite, f"run {run.id}", "prompt")
        self.app.push_screen(RunPromptScreen(crumbs, run, prompt, current, self.run_screen))

    async def _prompt_form(self, agent: str) -> Screen[Any] | None:
        """Returns the form that edits the agent's prompt. For a pipeline, the user first picks a stage."""
        draft = AgentDraft.open(self.lab.workspace, agent)
        if not draft.has_stages:
            draft.check_gets_prompt()
            self._tell_of_draft(agent, None)
            return PromptForm(draft)
        agents = self.lab.agents
        stage = await self.app.push_screen_wait(Pick("The prompt of which stage?", list(agents.load(agent).stages)))
        if not stage:
            return None
        self._tell_of_draft(agent, stage)
        if prompt := agents.stage_prompt_draft(agent, stage):
            return FileForm((agent, stage, "prompt"), prompt)
        return AgentFileForm(agents.file_draft(agent))

    def _tell_of_draft(self, agent: str, stage: str | None) -> None:
        if self.lab.workbenches.has_draft(agent, stage):
            self.shell.tell("This is the saved prompt. It also has an unsaved draft, which e opens on any of its runs.")

    async def edit_prompt(self, agent: str) -> None:
        """Lets the user edit the agent's prompt, and then says how to try the new one."""
        form = await self._prompt_form(agent)
        if form is not None and bool(await self.app.push_screen_wait(form)):
            self.tell_prompt_saved()

    def tell_prompt_saved(self, *, applies_to_retry: bool = True) -> None:
        retry = ", or R to retry the failures" if applies_to_retry and self.offers("retry_failed") else ""
        self.shell.tell(f"Saved the prompt. Press r to run it{retry}.")
