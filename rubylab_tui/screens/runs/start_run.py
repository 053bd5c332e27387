"""Starts and resumes runs from any screen, and asks first if a run is likely to be costly."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from rubylab_tui.core.domain.errors import BudgetError
from rubylab_tui.core.domain.plan import Plan
from rubylab_tui.core.domain.run import Run, RunStatus
from rubylab_tui.core.domain.text import count
from rubylab_tui.core.domain.totals import Spend
from rubylab_tui.core.lab.typed_options import read_budget
from rubylab_tui.core.reports.text import figures
from rubylab_tui.display.text import safe
from rubylab_tui.keys import Shortcut
from rubylab_tui.screens.base import LabScreen
from rubylab_tui.screens.dialogs import Ask, Choose
from rubylab_tui.screens.shell import cancellable

_WARNING_SECONDS = 15
_RUN = "Run"
_WITH_BUDGET = "Run with a budget"


async def ask_budget(screen: LabScreen[Any], about: str, spent: Spend | None = None) -> float | None:
    """Asks for a budget in credits. Returns infinity for no limit, and None if the user cancels."""
    question = Ask(
        "A budget, in credits (type none for no limit)",
        about=about,
        accept=lambda text: read_budget(text, spent),
    )
    typed = await screen.app.push_screen_wait(question)
    return read_budget(typed or "")


async def confirmed(screen: LabScreen[Any], *plans: Plan) -> tuple[Plan, ...] | None:
    """Asks for confirmation before an experiment, a large run, or a second run of a suite that is running.

    Returns the plans, with a budget if the user set one, or None if the user cancels.
    """
    first = plans[0]
    if not first.is_draft and not await _may_run_again(screen, first):
        return None
    plans = await cancellable(screen, "Planning the run", screen.lab.with_stored_answers(plans))
    estimate = await screen.lab.control.estimate(*plans)
    if len(plans) > 1:
        title = f"An experiment of {len(plans)} variants"
    elif estimate.is_large and first.options.budget is None:
        title = "A large run"
    else:
        return plans
    likely_cost = figures.likely_cost(estimate)
    choice = await screen.app.push_screen_wait(Choose(title, likely_cost, ["Cancel", _RUN, _WITH_BUDGET]))
    if choice == _RUN:
        return plans
    if choice == _WITH_BUDGET and (budget := await ask_budget(screen, likely_cost)):
        return tuple(replace(plan, options=replace(plan.options, budget=budget)) for plan in plans)
    return None


async def _may_run_again(screen: LabScreen[Any], plan: Plan) -> bool:
    """Returns whether to start the run. If the suite is already running, the user is asked.

    This stops a key that is held down from starting, and paying for, a second run.
    """
    runs = await screen.lab.history.runs(plan.suite_agent, plan.suite)
    live = [run for run in runs if run.status is RunStatus.RUNNING]
    if not live:
        return True
    question = Choose("Start another run?", f"Run {live[0].id} of this suite is still going.", ["Cancel", _RUN])
    return await screen.app.push_screen_wait(question) == _RUN


async def start_confirmed(screen: LabScreen[Any], plans: tuple[Plan, ...]) -> int:
    """Starts the plans without asking. Returns the id of the new run, or of an experiment's first run."""
    screen.shell.tell("Starting…")
    try:
        run_id = await screen.lab.control.start(*plans)
    finally:
        screen.app.clear_notifications()
    for warning in await screen.lab.control.warnings(*plans):
        screen.app.notify(safe(warning).plain, severity="warning", timeout=_WARNING_SECONDS, markup=False)
    if plans[0].options.gate:
        screen.lab.gates.check_when_finished(run_id)
    return run_id


async def start_plan(screen: LabScreen[Any], plan: Plan) -> int | None:
    """Confirms a plan and starts it. Returns the new run's id, or None if the user cancels."""
    plans = await confirmed(screen, plan)
    return await start_confirmed(screen, plans) if plans else None


def resume_label(shortcut: Shortcut, runs: Sequence[Run]) -> str:
    """Returns a shortcut's name in the footer. What `S` does depends on the state of the runs."""
    if shortcut.action != "retry_stuck":
        return shortcut.label
    if any(run.status is RunStatus.RUNNING for run in runs):
        return "Requeue"
    can_resume = any(run.can_resume for run in runs) or all(run.status is RunStatus.DROPPED for run in runs)
    return shortcut.label if can_resume else "Decide gate"


async def retry_stuck(screen: LabScreen[Any], run_id: int, *, as_experiment: bool = False) -> None:
    """Resumes a stopped run, or requeues a live run's stuck trials. If the budget is spent, asks for a larger one."""
    try:
        requeued = await screen.lab.control.retry_stuck(run_id, as_experiment=as_experiment)
    except BudgetError as error:
        # The runs of an experiment share one budget.
        runs = await screen.lab.history.experiment_runs(run_id)
        spent = sum((run.total_spend for run in runs), Spend())
        about = f"It has spent {figures.spend(spent)}, and {error.problem}. Give a larger total."
        budget = await ask_budget(screen, about, spent)
        if budget is None:
            return
        requeued = await screen.lab.control.retry_stuck(run_id, budget, as_experiment=as_experiment)
    screen.lab.gates.check_when_finished(run_id)
    screen.shell.tell(f"Queued {count(requeued, 'trial')} again." if requeued else "Deciding the gate.")
    screen.poll_now()
