"""Stops a run whose overrides never reach the agent's model calls, so that it is never ranked or compared.

One trial that shows an override is enough, because an agent may use a helper model, or no model, on other cases. A run
in which no trial shows it cannot complete.
"""

import random
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from rubylab_tui.core.domain.agent import Agent
from rubylab_tui.core.domain.attempt import Event, EventKind
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.overrides import context_attribute, read_event_title, setting_of
from rubylab_tui.core.domain.plan import Trial
from rubylab_tui.core.domain.prompts import FILLED_PROMPT_TITLE
from rubylab_tui.core.domain.provider import Call, Role, split_model
from rubylab_tui.core.domain.run import RunOptions
from rubylab_tui.core.domain.values import Json, preview
from rubylab_tui.core.running import override_evidence as evidence
from rubylab_tui.core.running.override_evidence import ARRIVED, Evidence, Finding
from rubylab_tui.core.store import trace_queries
from rubylab_tui.core.store.database import Store

# A run stops before its end once this many trials have called a model and none has shown the override. The second
# number is for calls that may well be a helper's, because they have no value that the override was meant to replace.
_TRIALS_TO_STOP = {Finding.REPLACED: 20, Finding.ABSENT: 100}
NEVER_ARRIVED = "never arrived"
"""The words by which a run's stop reason shows that this check stopped it."""
_GEMINI_MODEL = re.compile(r"/models/([^/:]+):\w+$")


@immutable
class _Seen:
    """What one trial shows of one stage, or of an agent that has no stages."""

    events: Sequence[Event]
    calls: Sequence[Call]

    @property
    def requests(self) -> list[Event]:
        """The requests to a model that the gateway traced. An embedding is not the model's turn."""
        posts = (event for event in self.events if event.kind is EventKind.REQUEST and isinstance(event.body, dict))
        return [event for event in posts if not event.title.endswith("/embeddings")]

    @property
    def filled_prompt(self) -> str | None:
        """The prompt that the agent was given in this trial, if its prompt differs by case."""
        hooks = (event for event in self.events if event.kind is EventKind.HOOK)
        return next((str(event.body) for event in hooks if event.title == FILLED_PROMPT_TITLE), None)


@dataclass(slots=True, kw_only=True)
class _Check:
    """One condition that some trial has to meet for an override to count as arrived."""

    key: str
    stage: str
    examine: Callable[[_Seen], Evidence | None]
    """Returns what a trial shows, or None if it shows nothing either way."""
    problem: str
    """The end of the message. `{}` stands for what was seen instead."""
    fix: str
    against: Evidence | None = None
    trials_against: int = 0


class OverrideWatch:
    """Follows the trials of one run until each of its overrides has been seen to arrive."""

    def __init__(self, agent: Agent, options: RunOptions, others: Sequence[Agent], hide: Callable[[str], str]) -> None:
        """`others` are the other variants, and the agent as its file has it. `hide` hides secrets as the trace does."""
        self._file = agent.file
        self._overrides = options.overrides
        self._hide = hide
        self._is_whole_suite = options.only is None and options.limit is None
        self._may_stop_early = True
        self._random = random.Random(0)
        self._open = list(self._checks(agent, others))

    @property
    def is_settled(self) -> bool:
        """Whether there is nothing left to look for."""
        return not self._open

    @property
    def is_in_doubt(self) -> bool:
        """Whether some trial has called a model without an override that has yet to be seen."""
        return any(check.trials_against for check in self._open)

    def observe(self, trace: Sequence[Event], calls: Sequence[Call]) -> None:
        """Reads the trace and the paid calls of one attempt."""
        for check in list(self._open):
            events = [event for event in trace if event.role is Role.AGENT and event.stage == check.stage]
            own_calls = [call for call in calls if call.role is Role.AGENT and call.stage == check.stage]
            found = check.examine(_Seen(events, own_calls))
            if found == ARRIVED:
                self._open.remove(check)
            elif found:
                check.trials_against += 1
                if not (check.against and check.against.finding is Finding.REPLACED):
                    check.against = found

    async def catch_up(self, store: Store, run_id: int) -> None:
        """Reads the attempts that a resumed run has already stored."""
        position = -1
        while self._open and (stored := await store.read(trace_queries.attempts_after, run_id, position)):
            for attempt in stored:
                self.observe(attempt.trace, attempt.calls)
            position = stored[-1].position
        # A run that has already stopped early now goes on to its end, since a later case may show the override.
        self._may_stop_early = self.reason_to_stop(has_ended=False) is None

    def take_sample(self, queue: deque[Trial]) -> Trial:
        """Takes a trial from anywhere in the queue. Neighbouring cases are often alike, and may all need no model."""
        index = self._random.randrange(len(queue))
        trial = queue[index]
        del queue[index]
        return trial

    def reason_to_stop(self, *, has_ended: bool) -> RubyLabError | None:
        """Returns the error to stop with, if an override has not arrived. `has_ended` says that no trial is left."""
        for check in self._open:
            if check.against is None:
                continue
            has_seen_enough = self._may_stop_early and check.trials_against >= _TRIALS_TO_STOP[check.against.finding]
            if has_ended or has_seen_enough:
                value = preview(str(self._overrides[check.key]))
                seen = check.problem.format(check.against.instead)
                problem = f"the override {check.key}={value} {NEVER_ARRIVED}: {seen}"
                fix = f"{check.fix} Then start a new run."
                if not has_ended:
                    fix += " If the agent uses this setting only on rare cases, resume the run instead."
                return RubyLabError(self._hide(problem), where=self._file, fix=fix)
        return None

    def _checks(self, agent: Agent, others: Sequence[Agent]) -> Iterator[_Check]:
        for stage_name, stage in (agent.stages or {"": agent}).items():
            if stage.traits.calls_model:
                continue
            prefix = f"stages.{stage_name}." if stage_name else ""
            same_stages = [other.stages.get(stage_name, other) for other in others]
            for key, value in self._overrides.items():
                own_key = key.removeprefix(prefix)
                # A variant that leaves a setting unset has no value to look for.
                if key.startswith(prefix) and setting_of(own_key) and value is not None:
                    yield from self._checks_of_setting(key, own_key, stage_name, stage, same_stages)

    def _checks_of_setting(
        self, key: str, own_key: str, stage_name: str, agent: Agent, others: Sequence[Agent]
    ) -> Iterator[_Check]:
        attribute = context_attribute(agent, own_key) if agent.traits.python_file or agent.is_callable else None
        fix = f"Make the agent pass {f'context.{attribute}' if attribute else 'that setting'} on to its model."
        if agent.has_gateway:
            for examine in self._examiners_of_requests(own_key, agent, others):
                problem = "the gateway saw {} in the agent's calls"
                yield _Check(key=key, stage=stage_name, examine=_if_any_request(examine), problem=problem, fix=fix)
        elif own_key == "model":
            by_report = _examiner_of_reports(agent, others)
            yield _Check(key=key, stage=stage_name, examine=by_report, problem="the agent reported {}", fix=fix)
        if attribute:
            problem = f"the function never read context.{attribute}"
            by_reads = self._examiner_of_reads(attribute)
            yield _Check(key=key, stage=stage_name, examine=by_reads, problem=problem, fix=fix)

    def _examiners_of_requests(
        self, key: str, agent: Agent, others: Sequence[Agent]
    ) -> Iterator[Callable[[_Seen], Evidence]]:
        setting = setting_of(key)
        if setting == "model":
            yield lambda seen: evidence.of_model(agent, others, [_model_in(each) for each in seen.requests])
        elif "program" in agent.options:
            # RubyLab gives a known program its other settings itself, and the program has its own words for them.
            return
        elif setting == "effort":
            yield lambda seen: evidence.of_effort(agent, _bodies(seen))
        elif setting == "prompt":
            prompt = self._hide(agent.system_prompt)
            other_prompts = [self._hide(other.system_prompt) for other in others]
            yield lambda seen: evidence.of_prompt(prompt, other_prompts, _bodies(seen), seen.filled_prompt)
        elif setting == "params":
            for name in evidence.REQUEST_PARAMS:
                if name in agent.params and key in ("params", f"params.{name}"):
                    yield _examiner_of_param(name, agent.params[name])

    def _examiner_of_reads(self, attribute: str) -> Callable[[_Seen], Evidence | None]:
        title = read_event_title(attribute)

        def examine(seen: _Seen) -> Evidence | None:
            if any(event.kind is EventKind.HOOK and event.title == title for event in seen.events):
                return ARRIVED
            if attribute == "model" and seen.requests:
                # A request names its model exactly, so the check of the requests decides alone.
                return ARRIVED
            # A crash or a timeout may have come before the read.
            has_answered = bool(seen.calls) and not any(call.abandoned for call in seen.calls)
            # If only some cases were picked, they may be ones that need no model.
            could_have_used_it = self._is_whole_suite or any(call.usage for call in seen.calls)
            return Evidence(Finding.ABSENT) if has_answered and could_have_used_it else None

        return examine


def _if_any_request(examine: Callable[[_Seen], Evidence]) -> Callable[[_Seen], Evidence | None]:
    return lambda seen: examine(seen) if seen.requests else None


def _examiner_of_param(name: str, value: Json) -> Callable[[_Seen], Evidence]:
    return lambda seen: evidence.of_param(name, value, _bodies(seen))


def _examiner_of_reports(agent: Agent, others: Sequence[Agent]) -> Callable[[_Seen], Evidence | None]:
    """Returns a check of the models that an agent without a gateway says have answered."""

    def examine(seen: _Seen) -> Evidence | None:
        names = [call.answered_by or split_model(call.model or "")[1] or call.model or "" for call in seen.calls]
        found = evidence.of_model(agent, others, list(filter(None, names)))
        # A call that names no model is recorded under the agent's own, as that of a trial which timed out is.
        if found == ARRIVED and not any(call.answered_by or call.usage for call in seen.calls):
            return None
        # A server may answer under any name, such as a deployment's. So only the replaced model counts against it.
        return None if found.finding is Finding.ABSENT else found

    return examine


def _bodies(seen: _Seen) -> list[Json]:
    return [request.body for request in seen.requests]


def _model_in(request: Event) -> str:
    in_address = _GEMINI_MODEL.search(request.title)
    return in_address[1] if in_address else str(request.body.get("model") or "no model")
