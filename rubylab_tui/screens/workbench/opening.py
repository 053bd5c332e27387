"""Leads from a run's results into the workbench, and from the workbench to the verdict."""

import asyncio
import contextlib
from collections.abc import Sequence
from functools import partial
from typing import Any

from textual.screen import Screen

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.result import Scored
from rubylab_tui.core.domain.run import Run, RunStatus
from rubylab_tui.screens.comparing.comparing import CompareScreen
from rubylab_tui.screens.dialogs import Pick
from rubylab_tui.screens.reloading import WATCH_SECONDS
from rubylab_tui.screens.runs.run_actions import RunActions
from rubylab_tui.screens.shell import cancellable, shell_of
from rubylab_tui.screens.workbench.workbench import WorkbenchScreen


async def open_workbench(
    screen: RunActions, run: Run, current: Scored | None, shown: Sequence[Scored], marked: Sequence[Scored] = ()
) -> None:
    """Opens the workbench on a run's results. If the user checks the whole suite, it then shows that run."""
    workbenches = screen.lab.workbenches
    stages = await workbenches.stages(run)
    stage = stages[0] if stages else None
    if len(stages) > 1:
        stage = await screen.app.push_screen_wait(Pick("The prompt of which stage?", stages))
        if stage is None:
            return
    current_id = current.case_id if current else None
    failures = await asyncio.to_thread(lambda: [row.case_id for row in shown if row.status.is_failure])
    marked_ids = [row.case_id for row in marked]
    opening = workbenches.open(run, stage=stage, current=current_id, failures=failures, marked=marked_ids)
    bench = await cancellable(screen, "Opening the workbench", opening)
    crumbs = (screen.agent, screen.suite)
    saved = await screen.app.push_screen_wait(WorkbenchScreen((*crumbs, f"run {run.id}"), bench, current_id))
    if saved is None:
        return
    if saved.check is None:
        # A retry keeps the run's overrides, so it would not use the saved prompt if one of them gave another.
        screen.tell_prompt_saved(applies_to_retry=bench.draft.source.overrides == run.options.overrides)
        return
    checking = screen.run_screen(saved.check)
    # The worker belongs to the new screen, so leaving that screen also gives up the wait for the verdict.
    checking.run_worker(partial(_show_verdict, checking, crumbs, bench.baseline.id, saved.check))  # type: ignore[arg-type]
    screen.show_run_screen(checking)
    screen.shell.tell(f"Saved the prompt. The comparison with run {bench.baseline.id} opens when this run ends.")


async def _show_verdict(screen: Screen[Any], crumbs: Sequence[str], before: int, after: int) -> None:
    """Opens the comparison once the run has completed and its screen is on top. A stopped run may yet be resumed."""
    shell = shell_of(screen)
    watch = shell.lab.watch(follows_live_runs=False)
    while True:
        await asyncio.sleep(WATCH_SECONDS)
        # The run's screen reports a store that cannot be read.
        with contextlib.suppress(RubyLabError):
            if screen.is_active and await watch.has_changed():
                async with watch.reading():
                    is_completed = (await shell.lab.history.run(after)).status is RunStatus.COMPLETED
                if is_completed:
                    break
    while not screen.is_active:
        await asyncio.sleep(WATCH_SECONDS)
    shell.clear_notifications()
    shell.push_screen(CompareScreen(crumbs, before, after))
