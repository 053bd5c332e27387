"""Follows a run or an experiment that a command has started, then reports it and chooses the exit status."""

import asyncio
import contextlib
import signal
from collections.abc import Awaitable

from rubylab_tui.cli.cancelling import start_cancellable
from rubylab_tui.cli.common import FAILED, STOPPED
from rubylab_tui.cli.output.console import console, say, streams_share_a_terminal
from rubylab_tui.cli.output.gates import (
    say_gate_result,
    say_rechecking,
    say_still_running,
    say_stopped,
    say_stopped_by,
    say_undecided,
)
from rubylab_tui.cli.output.progress import run_progress_display, say_started
from rubylab_tui.cli.output.runs import print_run
from rubylab_tui.core.domain.run import resume_could_complete
from rubylab_tui.core.domain.variant_stops import cause_of_stop
from rubylab_tui.core.lab.control import LATE_ANSWER_SECONDS
from rubylab_tui.core.lab.gates import GateCheck, GateOutcome
from rubylab_tui.core.lab.handles import ExperimentHandle, Handle
from rubylab_tui.core.lab.lab import Lab
from rubylab_tui.core.lab.rechecks import RecheckStoppedError

_SHOWN_FAILURES = 20
_REDRAW_SECONDS = 0.1
# Without a terminal, each report of progress is another line in a log.
_LOG_SECONDS = 15.0


async def run_and_report(lab: Lab, starting: Awaitable[Handle], *, json: bool, has_gate: bool = False) -> int:
    """Waits for the run or experiment that `starting` starts, prints it, and returns the exit status.

    `has_gate` says that the command asked for a gate, which matters if the run turns out to be another process's.
    """
    handle = await wait_for_run(lab, starting)
    if handle is None:
        return STOPPED
    result = await _check_gate(lab, handle)
    run = await lab.history.run(handle.run_id)
    is_experiment = isinstance(handle, ExperimentHandle)
    extra = result.baselines_json(as_experiment=is_experiment)
    if isinstance(handle, ExperimentHandle):
        from rubylab_tui.cli.output.experiments import print_experiment

        await print_experiment(lab, handle, json=json, extra=extra)
    else:
        await print_run(lab, run, json=json, max_diffs=_SHOWN_FAILURES, extra=extra)

    if result.stopped and result.why_undecided:
        say_undecided(result.stopped, result.why_undecided, as_experiment=is_experiment)
        return STOPPED
    if result.stopped:
        # Resuming one variant resumes the others too, so any of them may be the cause.
        variants = await lab.history.experiment_runs(run.id)
        if result.stopped.can_resume and (cause := cause_of_stop(variants)):
            others = [each for each in variants if each.id != cause.run.id]
            # Hiding the variant helps unless another one has stopped in a way that no resume can get past.
            can_go_on = all(each.resume_could_help for each in others if each.can_resume and not each.hidden)
            say_stopped_by(cause, with_resume=resume_could_complete(variants), with_hiding=can_go_on)
            return STOPPED
        # A run's text report has just printed the stop reason to stdout. The reason is repeated on stderr unless both
        # streams go to the terminal.
        reason_is_on_screen = not (json or is_experiment) and streams_share_a_terminal()
        needs_budget = await lab.control.needs_larger_budget(result.stopped)
        say_stopped(
            result.stopped,
            as_experiment=is_experiment,
            with_reason=not reason_is_on_screen,
            with_resume=resume_could_complete(result.runs),
            with_budget=needs_budget,
        )
        return STOPPED
    if result.outcome is GateOutcome.RUNNING:
        # Another process is still running it, as happens after `retry --stuck` on a live run.
        # With no gate, that counts as success. A gate cannot pass on an unfinished run.
        if not has_gate:
            return 0
        say_still_running(run, as_experiment=is_experiment)
        return FAILED
    say_gate_result(result)
    return 0 if result.passed else FAILED


async def _check_gate(lab: Lab, handle: Handle) -> GateCheck:
    """Decides the gate. Ctrl-C and SIGTERM stop its extra trials, even between two rounds of them."""
    was_cancelled = False

    def cancel() -> None:
        nonlocal was_cancelled
        was_cancelled = True
        lab.control.cancel_live()

    def on_recheck(trials: int) -> None:
        if was_cancelled:
            raise RecheckStoppedError("they were cancelled")
        say_rechecking(trials)

    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, cancel)
    return await lab.check_gate(handle, on_recheck)


async def wait_for_run(lab: Lab, starting: Awaitable[Handle]) -> Handle | None:
    """Shows progress until this process has no live run. Returns None if the user cancelled before the start.

    Ctrl-C and SIGTERM cancel the run. Losing the terminal does not.
    """
    hung_up = asyncio.Event()
    handle = await start_cancellable(starting, lab.control.cancel_live, hung_up.set)
    if handle is None:
        return None
    if lab.control.live:
        await _show_progress(lab, handle.run_id, hung_up)
        await lab.control.wait_for_all()
    if lab.control.awaits_late_answers:
        say(f"Waiting up to {LATE_ANSWER_SECONDS} s for the superseded attempts, to count what they cost.")
        await lab.control.wait_for_late_answers(LATE_ANSWER_SECONDS)
    return handle


async def _show_progress(lab: Lab, run_id: int, hung_up: asyncio.Event) -> None:
    # Resuming one variant resumes its whole experiment, so the progress is always that of the experiment.
    handle = lab.handle(run_id, as_experiment=True)
    interval = _REDRAW_SECONDS if console(stderr=True).is_terminal else _LOG_SECONDS
    async with contextlib.aclosing(handle.progress(interval)) as updates:
        say_started(await anext(updates))
        with run_progress_display() as show:
            async for progress in updates:
                if hung_up.is_set() or not (lab.control.live and progress.is_running):
                    break
                show(progress)
