"""Gives the short notes that say how a run differs from an ordinary run of the whole suite."""

from rubylab_tui.core.domain.environment import FrozenEnvironment
from rubylab_tui.core.domain.gates import GateResult
from rubylab_tui.core.domain.prompt_versions import VERSION_SETTING, is_text_setting
from rubylab_tui.core.domain.run import Run, RunOptions, RunStatus
from rubylab_tui.core.domain.text import count
from rubylab_tui.core.domain.values import as_text
from rubylab_tui.core.reports.text.packs import origin_remarks
from rubylab_tui.core.reports.text.retries import other_parts


def list_remarks(run: Run) -> list[str]:
    """Returns the remarks for a list of runs, whose column of errors has no room to say whose they were."""
    faults = run.as_whole().totals.faults
    return [*(count(number, f"{fault} error") for fault, number in faults.items()), *remarks(run)]


def remarks(run: Run) -> list[str]:
    """Returns short notes on how a run differs from an ordinary run of the whole suite."""
    options = run.options
    notes = origin_remarks(run)
    if run.hidden:
        notes.append("hidden")
    if run.pruned_at is not None:
        notes.append("pruned")
    if run.totals.stuck:
        notes.append(f"{run.totals.stuck} stuck")
    if run.totals.waiting:
        notes.append(f"{run.totals.waiting} waiting")
    if run.experiment:
        notes.append(f"e{run.experiment}")
    if run.environment:
        notes.append(environment(run.environment))
    if run.answers_of:
        notes.append(f"regrade of {run.answers_of}")
    if options.imported_from:
        notes.append(f"from {options.imported_from}")
    if options.findings_from:
        notes.append(f"on the findings of run {options.findings_from}")
    if run.kin_judge:
        notes.append(f"judged by its own family, {run.kin_judge}")
    if run.reused.trials:
        notes.append(f"{run.reused.trials:,} reused")
    if run.completes_suite:
        notes.append(f"whole suite with {other_parts(run)}" if other_parts(run) else "whole suite")
    elif options.retry_of:
        notes.append(f"retry of {options.retry_of}")
    elif run.partial:
        notes.append("partial")
    if run.dropped and run.status is not RunStatus.DROPPED:
        notes.append(f"dropped after {count(run.dropped.cases, 'case')}")
    if run.gate_result or run.awaits_gate:
        notes.append(_gate_remark(run.gate_result))
    return notes + _option_remarks(options) + variant_remarks(run)


def _gate_remark(result: GateResult | None) -> str:
    if result is None:
        return "gate undecided"
    return "gate held" if result.passed else "gate missed"


def _option_remarks(options: RunOptions) -> list[str]:
    notes = [options.note] if options.note else []
    if options.budget:
        notes.append(f"budget {options.budget:g}")
    if options.repeat > 1:
        notes.append(f"{options.repeat} repeats")
    return notes


def variant_remarks(run: Run) -> list[str]:
    """Returns the run's overrides. If the suite belongs to another agent, the run's agent is named first."""
    agent = [f"agent {run.agent}"] if run.agent != run.suite_agent else []
    return agent + override_remarks(run, with_prompt=VERSION_SETTING not in run.options.overrides)


def override_remarks(run: Run, *, with_prompt: bool) -> list[str]:
    """Returns the run's overrides as KEY=VALUE. Without `with_prompt`, those that give the prompt are left out."""
    return [
        f"{key}={as_text(value)}"
        for key, value in run.options.overrides.items()
        if with_prompt or not (key == VERSION_SETTING or is_text_setting(key))
    ]


def environment(frozen: FrozenEnvironment | None) -> str:
    """Says in a few words whether a run was live, was recording, or ran on a frozen environment."""
    if frozen is None:
        return "live"
    return f"recording {frozen.name}" if frozen.records else f"on {frozen.label}"
