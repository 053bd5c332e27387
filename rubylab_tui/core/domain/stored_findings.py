"""Splits a pipeline at its first validator, so that the stages before it can be taken from a stored run."""

from dataclasses import replace
from itertools import takewhile

from rubylab_tui.core.domain.agent import Agent
from rubylab_tui.core.domain.attempt import Answer, EventKind, Reason
from rubylab_tui.core.domain.pruning import is_pruned
from rubylab_tui.core.domain.result import Result
from rubylab_tui.core.domain.run import Snapshot
from rubylab_tui.core.domain.stages import StageWork, passed_on_title
from rubylab_tui.core.domain.values import at_pointer


def finding_stages(agent: Agent) -> list[str]:
    """Returns the names of the stages that come before the pipeline's first validator."""
    return list(takewhile(lambda name: agent.stages[name].validates is None, agent.stages))


def from_first_validator(snapshot: Snapshot) -> Snapshot:
    """Returns the snapshot without its finding stages, so that they need neither an API key nor a program."""
    agent = snapshot.agent
    stages = dict(list(agent.stages.items())[len(finding_stages(agent)) :])
    # The usual isolation depends on the stages, and must stay what the run records.
    return replace(snapshot, agent=replace(agent, stages=stages, isolation=snapshot.isolation))


def earlier_answer(stored: Result, agent: Agent, run_id: int) -> Answer | None:
    """Returns what the agent's finding stages gave in a trial of the run `run_id`: their output, or their failure.

    The output is read from the trace, which has it even if that trial's own validator or judge failed afterwards.
    Returns None if the trace no longer tells.
    """
    if is_pruned(stored.trace):
        return None
    names = finding_stages(agent)
    outputs = {event.title: event.body for event in stored.trace if event.kind is EventKind.STAGE}
    pointer = list(agent.stages.values())[len(names)].validates or ""
    stages = []
    for name in names:
        found = at_pointer(outputs.get(passed_on_title(name)), pointer)
        kept = len(found) if isinstance(found, list) else None
        stages.append(StageWork(name=name, seconds=0.0, kept=kept, from_run=run_id))
    # Findings that came from a leak are no cleaner for being validated again.
    leaks = tuple(flag for flag in stored.answer.audit if flag.sign.proves_a_leak)
    answer = Answer(stages=tuple(stages), audit=leaks)
    if (title := passed_on_title(names[-1])) in outputs:
        return replace(answer, output=outputs[title])
    problem = stored.answer.problem
    has_reached_a_validator = any(work.name not in names for work in stored.answer.stages)
    if problem in (None, Reason.JUDGE_ERROR, Reason.GRADER_ERROR) or has_reached_a_validator:
        return None
    message = f"No validator was called, because an earlier stage had failed in run {run_id}. {stored.answer.message}"
    return replace(answer, problem=problem, raw=stored.answer.raw, message=message.strip())
