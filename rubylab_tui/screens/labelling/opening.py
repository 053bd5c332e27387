"""Opens the labelling screen from a run or from a suite, and starts a run first if there are no outputs."""

import asyncio
from typing import Any

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.run import Run
from rubylab_tui.core.domain.text import count
from rubylab_tui.core.lab.labelling.labels import answered_in_production
from rubylab_tui.core.lab.labelling.session import LabellingSession
from rubylab_tui.screens.base import LabScreen
from rubylab_tui.screens.dialogs import Choose
from rubylab_tui.screens.labelling.labelling import LabellingScreen
from rubylab_tui.screens.runs.case_results import regrade
from rubylab_tui.screens.runs.start_run import start_plan
from rubylab_tui.screens.shell import cancellable

_READING = "Reading the outputs"
_RUN = "Run and label"
_PRODUCTION = "Production's"
_AGENT = "The agent's"


async def label_run(screen: LabScreen[Any], run: Run, only: frozenset[str] | None) -> int | None:
    """Lets the user label a run's outputs. Returns the number of the regrade, if they asked for the score."""
    session = await cancellable(screen, _READING, screen.lab.labelling.open(run, only))
    counts = session.queue.counts
    if not (counts.total or counts.outdated or session.queue.is_waiting):
        among = "" if only is None else " among the chosen results"
        fix = "To replace an expected output with the run's, press A on its result."
        raise RubyLabError(f"run {run.id} has no output without an expected value{among}", fix=fix)
    return await _label(screen, session)


async def label_suite(
    screen: LabScreen[Any], agent: str, name: str, only: frozenset[str] | None, run: Run | None
) -> int | None:
    """Lets the user label a suite's cases from the outputs of `run`, or else the latest. Returns as `label_run`."""
    if run:
        return await label_run(screen, run, only)
    lab = screen.lab
    suite = await lab.catalog.suite(agent, name)
    options = await asyncio.to_thread(lab.labelling.options_to_run, suite, only)
    runs = await lab.history.own_runs(agent, name)
    session = await cancellable(screen, _READING, lab.labelling.open_latest(runs, only))
    if session is None and (answered := await asyncio.to_thread(answered_in_production, suite, only)):
        message = (
            f"The traces have production's answer to {count(len(answered), 'case')}. Labelling those answers calls no"
            " model. You can also run the agent, and label its answers instead."
        )
        question = Choose("Label which answers?", message, [_PRODUCTION, _AGENT, "Cancel"])
        choice = await screen.app.push_screen_wait(question)
        if choice == _PRODUCTION:
            stored = await lab.imported_runs.start_from_production(agent, name, only)
            return await label_run(screen, await lab.history.run(stored), only)
        if choice != _AGENT:
            return None
    if session is None:
        plan = await lab.control.plan(agent, name, options)
        message = f"There are no outputs to label yet. The agent will run on {count(len(plan.cases), 'case')}."
        if await screen.app.push_screen_wait(Choose("Run the agent first?", message, [_RUN, "Cancel"])) != _RUN:
            return None
        run_id = await start_plan(screen, plan)
        if run_id is None:
            return None
        session = await lab.labelling.open(await lab.history.run(run_id), only)
    return await _label(screen, session)


async def _label(screen: LabScreen[Any], session: LabellingSession) -> int | None:
    crumbs = (session.run.suite_agent, session.run.suite, f"run {session.run.id}")
    if await screen.app.push_screen_wait(LabellingScreen(crumbs, session)):
        return await regrade(screen, session.run.id)
    return None
