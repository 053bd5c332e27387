"""The screen on which a prompt is edited beside a run's failures, and tried on them before it is saved."""

import asyncio
import contextlib
from collections.abc import Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical

from rubylab_tui.core.domain.errors import ChangedMeanwhileError, RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.input_summary import input_preview
from rubylab_tui.core.lab.editing.files import edit_as_file
from rubylab_tui.core.lab.workbench.pins import Pin
from rubylab_tui.core.lab.workbench.session import Workbench
from rubylab_tui.core.reports.text.snapshot_changes import text_diff
from rubylab_tui.display.trace import result_steps
from rubylab_tui.keys import Scope, Shortcut, bindings, shortcuts_of
from rubylab_tui.screens.dialogs import Choose, Pick
from rubylab_tui.screens.form import FormScreen
from rubylab_tui.screens.reloading import WATCH_SECONDS
from rubylab_tui.screens.runs.start_run import confirmed, start_plan
from rubylab_tui.screens.runs.trace import TraceScreen
from rubylab_tui.screens.shell import cancellable, job
from rubylab_tui.screens.workbench.panes import CasePane, NotesLine, PinList, PromptPane
from rubylab_tui.screens.workbench.suggesting import Suggesting

_LIVE_POLL_SECONDS = 0.1
_STARTING_JOBS = ("action_run_case", "action_run_pinned")
_COMBINE = "Combine both"
_DISCARD = "Discard the draft"


@immutable
class Saved:
    """What the workbench closes with once the prompt is saved."""

    check: int | None = None
    """The number of the run that checks the whole suite, if the user started one."""


class WorkbenchScreen(FormScreen[Saved]):
    """Edits a draft of a prompt, and runs it on one case or on the pinned cases."""

    AUTO_FOCUS = "#prompt"
    SCOPES = (Scope.WORKBENCH, Scope.PINNED, Scope.FORMS)
    BINDINGS: ClassVar[list[BindingType]] = [
        # These come before the focused pane's own keys, because Textual's editor selects text with F6 and F7.
        *(Binding(each.names, each.action, show=False, priority=True) for each in shortcuts_of(Scope.WORKBENCH)),
        *bindings(Scope.PINNED),
    ]
    ABOUT = (
        "Try a change on a few cases before you save it. The failures are pinned, with a few passes that show whether"
        " the change breaks what worked. A result marked ~ is out of date. A draft's calls count in usage, and in no"
        " other figure. A few cases cannot prove that a prompt is better, so finish with F7."
    )

    def __init__(self, crumbs: Sequence[str], bench: Workbench, current: str | None) -> None:
        super().__init__((*crumbs, "workbench"))
        self._bench = bench
        self._first_case = current
        self._prompt = PromptPane(bench)
        self._pins = PinList(bench)
        self._case = CasePane(bench)
        self._suggesting = Suggesting(self, bench, self._draw)
        self._notes = NotesLine(bench)
        # The saved prompt, and the number of its version if it has been run.
        self._version: tuple[str | None, int | None] = None, None
        self._load_problem = ""

    def compose_fields(self) -> ComposeResult:
        with Horizontal(classes="texts"):
            yield self._prompt
            with Vertical(id="beside"):
                yield self._pins
                yield self._case
        yield self._notes

    @property
    def edited(self) -> bool:
        """Always False, since an unsaved draft is kept and leaving loses nothing."""
        return False

    def offers(self, action: str) -> bool:
        in_prompt = self.focused is self._prompt
        if action in ("toggle_pin", "add_case", "trace"):
            return not in_prompt
        if action == "cancel":
            return self._bench.is_running or self._suggesting.is_waiting
        if action == "suggest":
            return self._suggesting.is_possible
        if action == "check_all":
            return in_prompt and not self.offers("cancel")
        if action == "discard":
            return self._bench.draft.is_edited
        return in_prompt if action == "save" else True

    def footer_label(self, shortcut: Shortcut) -> str:
        pin = self._pins.current
        return "Unpin" if shortcut.action == "toggle_pin" and pin and pin.is_pinned else super().footer_label(shortcut)

    def on_mount(self) -> None:
        self._draw()
        self._pins.select(self._first_case)

    def on_unmount(self) -> None:
        with contextlib.suppress(RubyLabError, OSError):
            self._bench.draft.keep()

    async def load(self) -> None:
        bench = self._bench
        # In a workspace that cannot be written, the user is told on leaving.
        with contextlib.suppress(RubyLabError, OSError):
            bench.draft.keep()
        await bench.refresh()
        self._load_problem = ""
        if self._version[0] != bench.draft.saved:
            self._version = bench.draft.saved, None
            with contextlib.suppress(RubyLabError):
                agent = bench.draft.source.agent_with(bench.draft.saved)
                self._version = bench.draft.saved, await self.lab.versions.current(agent)
        self.poll_seconds = _LIVE_POLL_SECONDS if bench.is_running else self.POLL_SECONDS
        self._draw()

    def load_failed(self, error: RubyLabError) -> None:
        self._load_problem = str(error)
        self._draw()

    def _draw(self) -> None:
        self._prompt.show_draft(self._version[1])
        self._pins.show_pins()
        self._notes.show_notes(self._load_problem, self._suggesting.note, can_suggest=self._suggesting.is_possible)

    def on_text_area_changed(self) -> None:
        # The next load keeps the draft on disk.
        self.poll_seconds = self.poll_seconds or WATCH_SECONDS
        self.show_problem("")
        self._draw()

    def on_row_list_moved(self) -> None:
        self._case.show_pin(self._pins.current)
        self.draw_bars()

    def on_row_list_opened(self) -> None:
        self.action_trace()

    @property
    def _pin(self) -> Pin:
        if self._pins.current is None:
            raise RubyLabError("there is no case here", fix="Press tab, and then a to add one.")
        return self._pins.current

    def action_next_case(self, step: int) -> None:
        self._pins.action_jump(self._pins.cursor + step)

    @job
    async def action_run_case(self) -> None:
        await self._run([self._pin])

    @job
    async def action_run_pinned(self) -> None:
        await self._run(self._bench.pinned)

    async def _run(self, pins: Sequence[Pin]) -> None:
        self.show_problem("")
        try:
            plan = await self._bench.plan(pins)
            if plan and (plans := await confirmed(self, plan)):
                await self._bench.start(plans[0])
        except RubyLabError as error:
            self.show_problem(str(error))
        self._draw()
        self.poll_now()

    async def _stop_draft(self) -> None:
        """Cancels the suggestion and the draft's runs, including one that is still being planned or started."""
        self._suggesting.cancel()
        for worker in self.workers:
            if worker.node is self and worker.name in _STARTING_JOBS:
                worker.cancel()
        await self._bench.cancel()

    @job
    async def action_cancel(self) -> None:
        await self._stop_draft()
        await self.reload()

    @job
    async def action_suggest(self) -> None:
        await self._suggesting.suggest()

    @job
    async def action_choose_rewriter(self) -> None:
        if await self._suggesting.choose_model():
            self.show_problem("")

    @job
    def action_toggle_pin(self) -> None:
        self._pin.is_pinned = not self._pin.is_pinned
        self._draw()

    @job
    async def action_add_case(self) -> None:
        bench = self._bench
        cases = (case for case in list(bench.cases.values()) if case.id not in bench.pins)
        listing = asyncio.to_thread(lambda: {f"{input_preview(case)}  {case.id}": case.id for case in cases})
        ids = await cancellable(self, "Listing the cases", listing)
        folded = await asyncio.to_thread(lambda: [option.casefold() for option in ids])
        if not ids:
            self.shell.tell("Every case of the suite is already here.")
        elif chosen := await self.app.push_screen_wait(Pick("Pin which case?", list(ids), folded=folded)):
            await bench.add([ids[chosen]])
            self._draw()
            self._pins.select(ids[chosen])

    @job
    async def action_trace(self) -> None:
        latest = self._pin.latest
        if latest is None:
            raise RubyLabError("this case has not been run yet", fix="Press F5 to run it.")
        result = await self.lab.history.result(latest.run_id, latest.result.position)
        self.app.push_screen(TraceScreen((*self.crumbs, result.case.id), steps=result_steps(result)))

    @job
    async def action_edit_outside(self) -> None:
        draft = self._bench.draft
        name = f"prompt{self._prompt.suffix}"
        draft.text = await edit_as_file(self.lab.workspace, name, draft.text, self.shell.edit_outside)
        self._draw()

    @job
    def action_discard(self) -> None:
        if not self._bench.draft.is_edited:
            self.shell.tell("There is no unsaved draft.")
            return
        self._discard()

    def _discard(self) -> None:
        copy = self._bench.draft.discard()
        self._bench.draft_note = ""
        self._draw()
        self.shell.tell(f"Discarded the draft. ctrl+z brings it back, and a copy is in {copy}")

    async def _save(self) -> bool:
        """Saves the draft, and returns whether that worked. If it did not, the user has been told why."""
        try:
            await self._bench.save()
        except ChangedMeanwhileError:
            await self._offer_to_combine()
        except RubyLabError as error:
            self.show_problem(f"Not saved. {error}")
        else:
            return True
        return False

    async def _offer_to_combine(self) -> None:
        draft = self._bench.draft
        change = text_diff(draft.original, draft.saved)
        message = (
            f"Nothing was saved, because {draft.source.place} has changed since you started this draft:\n\n{change}"
        )
        choice = await self.app.push_screen_wait(Choose("The prompt changed", message, ["Cancel", _COMBINE, _DISCARD]))
        if choice == _DISCARD:
            self._discard()
        elif choice == _COMBINE:
            has_overlap = draft.combine_with_saved()
            self._draw()
            advice = "Both changed the same lines, so both versions are there." if has_overlap else "Read it over."
            self.shell.tell(f"Combined them. {advice} Nothing is saved yet.")

    @job
    async def action_save(self) -> None:
        if await self._save():
            await self._stop_draft()
            self.dismiss(Saved())

    @job
    async def action_check_all(self) -> None:
        if not await self._save():
            return
        await self._stop_draft()
        self._draw()
        try:
            run_id = await start_plan(self, await self._bench.plan_whole_suite())
        except RubyLabError as error:
            self.show_problem(f"The prompt is saved, but the run did not start. {error}")
            return
        if run_id is None:
            self.shell.tell("Saved the prompt, and started no run.")
        else:
            self.dismiss(Saved(check=run_id))

    @job
    async def action_back(self) -> None:
        draft = self._bench.draft
        await self._stop_draft()
        try:
            draft.keep()
        except (RubyLabError, OSError) as error:
            question = Choose("The draft cannot be kept", str(error), ["Keep editing", _DISCARD])
            if await self.app.push_screen_wait(question) != _DISCARD:
                return
        else:
            if draft.is_edited:
                self.shell.tell("Kept the draft. It is not saved yet: e opens it again.")
        self.dismiss(None)
