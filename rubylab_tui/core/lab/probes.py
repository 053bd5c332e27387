"""Sends an agent's real request once, to find out whether its provider accepts it. This is `doctor --call`."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from dataclasses import replace

from rubylab_tui.core.domain.agent import Agent
from rubylab_tui.core.domain.attachments import Attachment
from rubylab_tui.core.domain.attempt import EventKind, Reason, TryResult
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.plan import Plan
from rubylab_tui.core.domain.provider import credits_of
from rubylab_tui.core.domain.suite import Case
from rubylab_tui.core.domain.values import Json, preview
from rubylab_tui.core.lab.diagnoses import Diagnosis, Health

Probe = Callable[[Agent, Json, tuple[Attachment, ...]], Awaitable[TryResult]]
"""Sends an agent one message, and runs no tool that the model asks for. `Control.probe` is one."""

_FALLBACK_CASE = Case(id="", input="Hello")


async def probe_agent(agent: Agent, plans: Sequence[Plan], probe: Probe, replied: set[str]) -> AsyncIterator[Diagnosis]:
    """Yields a diagnosis for the agent, or for each stage of it that can be called alone.

    Each model that replies is added to `replied`.
    """
    if not agent.called_models and any(plan.snapshot.environment for plan in plans):
        # This agent's model calls do not go through RubyLab, so it cannot be stopped after the first one. A probe has
        # no frozen environment, so the agent would call the real tools.
        text = "It was not called, because it would run outside its frozen environment."
        yield Diagnosis(agent.name, Health.WARNING, text, "Run one case, with --limit 1.")
        return
    case = next((plan.cases[0] for plan in plans if plan.cases), _FALLBACK_CASE)
    for subject, part in _callable_parts(agent):
        try:
            tried = await probe(part, case.input, case.attached)
            if any(event.kind is EventKind.REPLY for event in tried.trace):
                # A probe ends after one call, so it tells nothing about any further model.
                replied.update(list(part.called_models)[:1])
            yield _diagnosis(subject, tried)
        except RubyLabError as error:
            yield Diagnosis.of(subject, error)


def _callable_parts(agent: Agent) -> Iterator[tuple[str, Agent]]:
    """Yields what to probe, with a name for each: the agent, or every stage of it that calls a model."""
    if not (agent.stages and agent.called_models):
        yield agent.name, agent
        return
    for name, stage in agent.stages.items():
        if stage.called_models:
            # A probe stops after one call, so each stage becomes a pipeline of its own.
            alone = replace(agent, schema=stage.schema, stages={name: replace(stage, validates=None)})
            yield f"{agent.name}, stage {name}", alone


def _diagnosis(subject: str, tried: TryResult) -> Diagnosis:
    answer = tried.answer
    # A probe ends at the turn limit when the model asks for a tool. The provider still accepted the request.
    is_accepted = answer.problem is Reason.TURN_LIMIT and any(event.kind is EventKind.REPLY for event in tried.trace)
    if answer.problem and answer.problem.fault and not is_accepted:
        return Diagnosis(subject, Health.PROBLEM, f"Its request failed: {answer.message}")
    cost = "" if tried.cost_usd is None else f" It cost {credits_of(tried.cost_usd):.3g} credits."
    if answer.problem and not is_accepted:
        text = f"Its request was accepted, but the answer cannot be used. {answer.message}{cost}"
        return Diagnosis(subject, Health.WARNING, f"{text} The reply: {preview(answer.raw or '(empty)')}")
    if tried.schema_problem:
        text = f"Its request was accepted, but the answer breaks the schema: {tried.schema_problem}.{cost}"
        return Diagnosis(subject, Health.WARNING, text)
    return Diagnosis(subject, Health.OK, f"Its request was accepted.{cost}")
