"""Follows a run from a command to its end, and turns the outcome into an exit status."""

import asyncio
import signal
from collections.abc import Awaitable
from typing import TYPE_CHECKING

from rich.text import Text

from rubylab_tui.cli.common import FAILED, STOPPED, console, say
from rubylab_tui.cli.run_report import print_run
from rubylab_tui.cli.terminal import outlive_the_terminal
from rubylab_tui.core.analysis.gates import missed_gate
from rubylab_tui.core.domain.run import Plan, Run, RunStatus
from rubylab_tui.core.domain.text import count
from rubylab_tui.core.reports import words
from rubylab_tui.display import figures

if TYPE_CHECKING:
    from rubylab_tui.core.lab.lab import Lab

_SHOWN_FAILURES = 20
_LATE_SECONDS = 10


async def start(lab: "Lab", plan: Plan) -> int:
    estimate = await lab.control.estimate(plan)
    if estimate and estimate.is_large:
        say(words.likely_cost(estimate))
    return await lab.control.start(plan)


async def carry_through(lab: "Lab", starting: Awaitable[int], *, json: bool, min_pass_rate: float | None = None) -> int:
    """`starting` gives the number of a run. One that another process owns is only printed."""
    outlive_the_terminal()
    loop, started, hung_up = asyncio.get_running_loop(), asyncio.ensure_future(starting), asyncio.Event()

    def cancel() -> None:
        started.cancel()
        lab.control.cancel_live()

    loop.add_signal_handler(signal.SIGHUP, hung_up.set)
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, cancel)
    try:
        run_id = await started
    except asyncio.CancelledError:
        say("Cancelled while starting.")
        return STOPPED
    if run_id in lab.control.live:
        await _follow(lab, run_id, hung_up)
    if lab.control.awaits_late_answers:
        say(f"Waiting up to {_LATE_SECONDS} s for the superseded attempts, to count what they cost.")
        await lab.control.wait_for_late_answers(_LATE_SECONDS)
    run = await lab.history.run(run_id)
    await print_run(lab, run, json=json, most=_SHOWN_FAILURES)
    return _exit_status(run, json, min_pass_rate)


def _exit_status(run: Run, json: bool, min_pass_rate: float | None) -> int:
    if run.status is RunStatus.RUNNING:
        return 0
    if run.can_resume:
        reason = f" {run.stop_reason}" if json and run.stop_reason else ""
        budget = " --budget CREDITS" if run.options.budget and "budget" in (run.stop_reason or "") else ""
        say(f"Run {run.id} is {run.status}.{reason} To resume it: rubylab retry {run.id} --stuck{budget}")
        return STOPPED
    if min_pass_rate is None:
        return FAILED if run.totals.failed or run.totals.errors else 0
    if missed := missed_gate(run, min_pass_rate):
        say(f"The gate was missed: {missed}.")
    return FAILED if missed else 0


async def _follow(lab: "Lab", run_id: int, hung_up: asyncio.Event) -> None:
    errors = console(stderr=True)
    run = await lab.history.run(run_id)
    say(f"Run {run_id} of {run.agent}/{run.suite} has {count(run.totals.total, 'trial')} in all.")
    if errors.is_terminal:
        from rich.live import Live

        with Live(console=errors, transient=True, auto_refresh=False) as live:
            while not hung_up.is_set() and not await lab.control.wait(run_id, 0.1):
                live.update(_progress(await lab.history.run(run_id)), refresh=True)
    else:
        while not await lab.control.wait(run_id, 15) and not hung_up.is_set():
            say(_progress(await lab.history.run(run_id)).plain)
    await lab.control.wait(run_id)


def _progress(run: Run) -> Text:
    totals = run.totals
    line = Text("  ").join(
        [figures.progress(totals, 16), figures.counts(totals), Text(words.duration(run.wall_seconds))]
    )
    line += f"  {totals.waiting} waiting" if totals.waiting else ""
    return line + (
        f"\n{totals.stuck} stuck. From another shell: rubylab retry {run.id} --stuck" if totals.stuck else ""
    )
