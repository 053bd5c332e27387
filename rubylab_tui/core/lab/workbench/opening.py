"""Opens a workbench on a run: finds the prompt, the cases to pin, and the run to compare with."""

import asyncio
from collections.abc import Sequence
from functools import partial

from rubylab_tui.core.domain.callables import only_its_program_can_run
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.prompt_versions import VERSION_SETTING
from rubylab_tui.core.domain.result import Scored, Status
from rubylab_tui.core.domain.run import Run, RunStatus
from rubylab_tui.core.domain.suite import Case
from rubylab_tui.core.domain.unpacked import never_runs
from rubylab_tui.core.domain.values import preview
from rubylab_tui.core.lab.catalog import Catalog
from rubylab_tui.core.lab.control import Control
from rubylab_tui.core.lab.history import History
from rubylab_tui.core.lab.workbench.draft import PromptDraft
from rubylab_tui.core.lab.workbench.pins import MAX_FAILURES, Pin, choose_guards
from rubylab_tui.core.lab.workbench.prompt_source import PromptSource
from rubylab_tui.core.lab.workbench.run_source import source_of
from rubylab_tui.core.lab.workbench.session import Workbench
from rubylab_tui.core.store import run_queries
from rubylab_tui.core.store.database import Store
from rubylab_tui.core.workspace.agents import load_agent
from rubylab_tui.core.workspace.root import Workspace

# Every pin is compared with the draft after each key press.
_MAX_MARKED = 1000


class Workbenches:
    """Opens workbenches, and remembers the drafts' results in each for when it is opened again."""

    def __init__(
        self, workspace: Workspace, store: Store, catalog: Catalog, control: Control, history: History
    ) -> None:
        self._workspace = workspace
        self._store = store
        self._catalog = catalog
        self._control = control
        self._history = history
        self._earlier_pins: dict[tuple[int, str | None], dict[str, Pin]] = {}

    async def stages(self, run: Run) -> list[str]:
        """Returns the stages whose prompt can be edited, or nothing if the run's agent is not a pipeline."""
        if origin := run.options.unpacked:
            raise never_runs(run.id, origin)
        try:
            agent = await asyncio.to_thread(load_agent, self._workspace, run.agent, run.options.overrides)
        except RubyLabError:
            # The fault may be in the prompt that the user is about to edit.
            agent = (await self._history.snapshot(run.id)).agent
        stages = [name for name, stage in agent.stages.items() if stage.traits.gets_prompt]
        if agent.stages and not stages:
            raise RubyLabError(f"no stage of {run.agent} is sent a prompt")
        return stages

    def has_draft(self, agent: str, stage: str | None = None) -> bool:
        """Tells whether an unsaved draft is kept for the agent's own prompt."""
        return PromptDraft(PromptSource(self._workspace, agent, stage, {})).is_edited

    async def open(
        self,
        run: Run,
        *,
        stage: str | None = None,
        current: str | None = None,
        failures: Sequence[str] = (),
        marked: Sequence[str] = (),
    ) -> Workbench:
        """Opens a workbench on the prompt of the run's agent, or of one of its stages.

        It pins the `marked` cases, or else the `failures`. It also pins the `current` case, and a few that passed.
        """
        if origin := run.options.unpacked:
            raise never_runs(run.id, origin)
        if run.options.imported_from:
            raise RubyLabError(f"run {run.id} holds another bot's outputs, so it has no prompt to edit")
        if (agent := (await self._history.snapshot(run.id)).agent).is_callable:
            raise only_its_program_can_run(agent)
        ran = (await self._history.snapshot(run.id)).agent
        source, given_prompt = await asyncio.to_thread(source_of, self._workspace, run, ran, stage)
        await asyncio.to_thread(source.check_is_sent)
        draft = PromptDraft(source)
        bench = Workbench(run, await self._baseline(run), draft, self._catalog, self._control, self._history)
        if draft.is_edited:
            bench.draft_note = "This is the unsaved draft from last time. F9 discards it."
        elif given_prompt is not None and given_prompt != draft.saved:
            draft.start_from(given_prompt)
            given = (
                f"the prompt v{run.prompt_version}" if VERSION_SETTING in run.options.overrides else "its own prompt"
            )
            bench.draft_note = f"Run {run.id} had {given}, which is now a draft of the agent's."
        elif source.text_in(ran) != draft.saved:
            bench.draft_note = f"The prompt has changed since run {run.id}, and this is the current one."
        bench.notes = await asyncio.to_thread(_notes_on, source)
        await bench.refresh()
        chosen = list(dict.fromkeys(marked or failures))
        if not marked and len(chosen) > MAX_FAILURES:
            bench.notes.append(f"{MAX_FAILURES} of {len(chosen):,} failures are pinned. Mark results to pin others.")
            first = min(chosen.index(current) if current in chosen else 0, len(chosen) - MAX_FAILURES)
            chosen = chosen[first : first + MAX_FAILURES]
        elif len(chosen) > _MAX_MARKED:
            bench.notes.append(f"The first {_MAX_MARKED:,} of the {len(chosen):,} marked cases are pinned.")
            chosen = chosen[:_MAX_MARKED]
        await self._pin(bench, chosen, current, is_current_pinned=not marked)
        self._restore_results(bench, stage)
        return bench

    async def _pin(self, bench: Workbench, chosen: list[str], current: str | None, *, is_current_pinned: bool) -> None:
        # Marking a row moves the cursor on, so the case under the cursor says nothing when there are marks.
        if is_current_pinned and current and current not in chosen:
            chosen = [current, *chosen]
        await bench.add(chosen)
        # A retry has few passes of its own, so the guards may also come from its baseline.
        runs = [await self._history.scores(each) for each in dict.fromkeys([bench.baseline_results_id, bench.run.id])]
        passing = await asyncio.to_thread(_passing_and_not_pinned, bench, runs)
        failures = [pin.before.result for pin in bench.pinned if pin.before]
        await bench.add([case.id for case in await asyncio.to_thread(choose_guards, passing, failures)])

    def _restore_results(self, bench: Workbench, stage: str | None) -> None:
        earlier = self._earlier_pins.get((bench.run.id, stage), {})
        for case_id in bench.pins.keys() & earlier.keys():
            bench.pins[case_id].tried = earlier[case_id].tried
        self._earlier_pins[bench.run.id, stage] = bench.pins

    async def _baseline(self, run: Run) -> Run:
        """Returns the run itself if it has the whole suite, and otherwise the latest whole run before the edit.

        A run with the same prompt is preferred, and a retry with its rest counts as whole. If there is no whole run,
        the run itself is returned.
        """
        if not run.as_whole().partial and run.status in (RunStatus.COMPLETED, RunStatus.RUNNING):
            return run
        rows = await self._store.read(partial(run_queries.run_rows, hidden=False), run.suite_agent, run.suite)
        alike = [
            row
            for row in rows
            if (row.agent, row.overrides, row.status) == (run.agent, run.options.overrides, RunStatus.COMPLETED)
            and (row.whole or not row.partial)
            and not row.imported_from
        ]
        for row in sorted(alike, key=lambda row: row.prompt_version != run.prompt_version):
            other = await self._history.run(row.id)
            if not other.as_whole().partial:
                return other
        return run


def _passing_and_not_pinned(bench: Workbench, runs: Sequence[Sequence[Scored]]) -> list[Case]:
    """Returns the other cases that passed every repeat in the last of these runs that has them."""
    has_passed: dict[str, bool] = {}
    for trials in runs:
        not_passed = {trial.case_id for trial in trials if trial.status is not Status.PASSED}
        has_passed |= {trial.case_id: trial.case_id not in not_passed for trial in trials}
    return [case for case in bench.cases.values() if has_passed.get(case.id) and case.id not in bench.pins]


def _notes_on(source: PromptSource) -> list[str]:
    notes = []
    if others := source.shared_with():
        notes.append(f"Saving also changes the prompt of {', '.join(others)}.")
    if source.overrides:
        overrides = ", ".join(f"{name}={preview(value)}" for name, value in source.overrides.items())
        notes.append(f"Runs from here keep {overrides}.")
    return notes
