"""Follows a run from a command to its end, and turns the outcome into an exit status."""

import asyncio
import signal
from collections.abc import Awaitable
from typing import TYPE_CHECKING

from rich.text import Text

from rubylab_tui.cli.common import FAILED, STOPPED, console, say
from rubylab_tui.cli.run_report import print_run
from rubylab_tui.core.analysis.gates import missed_gate
from rubylab_tui.core.domain.run import Run, RunStatus
from rubylab_tui.display import figures
from rubylab_tui.display.text import count

if TYPE_CHECKING:
    from rubylab_tui.core.lab.lab import Lab

_SHOWN_FAILURES = 20


async def carry_through(lab: "Lab", starting: Awaitable[int], *, json: bool, min_pass_rate: float | None = None) -> int:
    run_id = await starting
    loop = asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, lab.control.cancel_live)
    run = await _follow(lab, run_id)
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.remove_signal_handler(number)
    await print_run(lab, run, json=json, most=_SHOWN_FAILURES)
    if run.status is not RunStatus.COMPLETED:
        say(f"Run {run.id} stopped early. {run.stop_reason if json and run.stop_reason else ''}".rstrip())
        return STOPPED
    if min_pass_rate is None:
        return FAILED if run.totals.failed or run.totals.errors else 0
    if missed := missed_gate(run, min_pass_rate):
        say(f"The gate was missed: {missed}.")
    return FAILED if missed else 0


async def _follow(lab: "Lab", run_id: int) -> Run:
    errors = console(stderr=True)
    run = await lab.history.run(run_id)
    say(f"Run {run_id}: {count(run.totals.total - run.totals.finished, 'trial')} of {run.agent}/{run.suite}.")
    if errors.is_terminal:
        from rich.live import Live

        with Live(console=errors, transient=True, auto_refresh=False) as live:
            while not await lab.control.wait(run_id, 0.1):
                live.update(_progress(await lab.history.run(run_id)), refresh=True)
    else:
        while not await lab.control.wait(run_id, 15):
            say(_progress(await lab.history.run(run_id)).plain)
    return await lab.history.run(run_id)


def _progress(run: Run) -> Text:
    totals = run.totals
    return Text("  ").join(
        [figures.progress(totals, 16), figures.counts(totals), Text(figures.duration(run.wall_seconds))]
    )
