"""Looks for an overridden setting in the requests that an agent sent to its model."""

import enum
import re
from collections.abc import Iterator, Sequence

from rubylab_tui.core.domain.agent import Agent
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.provider import split_model
from rubylab_tui.core.domain.values import Json, as_text, dig, strings_in

REQUEST_PARAMS = (
    *("temperature", "top_p", "top_k", "min_p", "seed", "frequency_penalty", "presence_penalty"),
    *("repetition_penalty", "reasoning_effort", "verbosity", "service_tier"),
)
"""The params that model APIs define. Any other param may be meant for the agent's own code."""

_DATE = re.compile(r"[-@](\d{4}-?\d\d-?\d\d|\d{4}|\d\d-\d\d|00\d)$")
_DECORATION = re.compile(r"([-:]latest|\[\w+\])$")
# A template's placeholders and tags, which the agent may fill in before it sends the prompt.
_TEMPLATE_PART = re.compile(r"\{+[^{}]*\}+|\$\w+|%(?:\(\w+\))?[sd]|<[^<>]*>|[\n{}]")
_THINKING_FIELDS = ("budget_tokens", "thinkingbudget", "thinkinglevel", "enablethinking")


class Finding(enum.Enum):
    """What one trial shows about an override."""

    ARRIVED = enum.auto()
    ABSENT = enum.auto()
    """The trial called a model without the overridden value."""
    REPLACED = enum.auto()
    """The trial used another variant's value, or the value in the agent's file."""


@immutable
class Evidence:
    """A finding, and the value that was seen in place of the override, as a phrase for a message."""

    finding: Finding
    instead: str = ""


ARRIVED = Evidence(Finding.ARRIVED)


def is_same_model(model: str | None, seen: str) -> bool:
    """Tells whether a name in a request or a reply is that of PROVIDER:MODEL, allowing for a prefix or a date."""
    provider, name = split_model(model or "")
    first, second = _bare(name), _bare(seen.removeprefix(f"{provider}:"))
    # Two different dates are two models, so a date is taken off only one of the names.
    return first == second or _DATE.sub("", first) == second or _DATE.sub("", second) == first


def _bare(name: str) -> str:
    return _DECORATION.sub("", name.rpartition("/")[2].casefold())


def of_model(agent: Agent, others: Sequence[Agent], names: Sequence[str]) -> Evidence:
    """Looks for the agent's model among the names of the models that a trial called."""
    wanted = split_model(agent.model or "")[1]
    # A known program turns an alias such as `sonnet` into the model's full name.
    is_alias = "program" in agent.options and not re.search(r"\d", wanted)
    for name in names:
        # Where a dated name and its alias are compared, the other variant's exact name does not count for this one.
        is_anothers = name != wanted and any(name == split_model(other.model or "")[1] for other in others)
        if (is_alias or is_same_model(agent.model, name)) and not is_anothers:
            return ARRIVED
    is_replaced = any(is_same_model(other.model, name) for other in others for name in names)
    return Evidence(Finding.REPLACED if is_replaced else Finding.ABSENT, " and ".join(sorted(set(names))))


def of_effort(agent: Agent, requests: Sequence[Json]) -> Evidence:
    """Looks for the agent's effort in a trial's requests."""
    fields = [pair for request in requests for pair in _fields(request)]
    efforts = {as_text(value) for name, value in fields if name.endswith("effort") and value is not None}
    if agent.effort in efforts:
        return ARRIVED
    if efforts:
        return Evidence(Finding.REPLACED, f"the effort {' and '.join(sorted(efforts))}")
    # An agent may turn the effort into a number of thinking tokens, or may state it in the prompt.
    has_budget = any(name in map(_plain, _THINKING_FIELDS) for name, _ in fields)
    stated = rf"(?i)(effort|reasoning|thinking)\W+{re.escape(agent.effort or '')}\b"
    if has_budget or re.search(stated, _text_of(requests)):
        return ARRIVED
    return Evidence(Finding.ABSENT, "no effort")


def of_param(name: str, wanted: Json, requests: Sequence[Json]) -> Evidence:
    """Looks for one of the `REQUEST_PARAMS` in a trial's requests."""
    values = [value for request in requests for field, value in _fields(request) if field == _plain(name)]
    if name == "reasoning_effort":
        values += filter(None, (dig(request, "reasoning", "effort") for request in requests))
    if any(value == wanted or as_text(value) == as_text(wanted) for value in values):
        return ARRIVED
    return (
        Evidence(Finding.REPLACED, f"{name} {as_text(values[0])}") if values else Evidence(Finding.ABSENT, f"no {name}")
    )


def of_prompt(
    prompt: str, other_prompts: Sequence[str], requests: Sequence[Json], filled: str | None = None
) -> Evidence:
    """Looks for the agent's prompt in a trial's requests. The agent may have filled it in, or sent only a part.

    `filled` is the prompt as RubyLab filled it in for this trial, if it differs by case.
    """
    text, wanted = _text_of(requests), _squeezed(prompt)
    if filled is not None and _squeezed(filled) in text:
        return ARRIVED
    pieces = [piece for piece in map(_squeezed, _TEMPLATE_PART.split(prompt)) if re.search(r"\w", piece)]
    for other in map(_squeezed, other_prompts):
        has_own_piece = any(piece in text and piece not in other for piece in pieces)
        if other and other != wanted and other in text and not has_own_piece:
            # A prompt that only repeats or reorders the other's lines has no piece of its own.
            if wanted in text and wanted not in other:
                return ARRIVED
            return Evidence(Finding.REPLACED, "the prompt of another variant or of the agent's file")
    if not pieces or any(piece in text for piece in pieces):
        return ARRIVED
    return Evidence(Finding.ABSENT, "no part of that prompt")


def _plain(name: str) -> str:
    """Returns a field's name in a form in which `top_p` and `topP` are equal."""
    return name.replace("_", "").casefold()


def _fields(value: Json) -> Iterator[tuple[str, Json]]:
    """Yields the plain name and the value of each field in a request's tables. Messages and tools are in lists."""
    if isinstance(value, dict):
        for name, child in value.items():
            if isinstance(child, dict):
                yield from _fields(child)
            else:
                yield _plain(name), child


def _text_of(requests: Sequence[Json]) -> str:
    return _squeezed(" ".join(strings_in(list(requests))))


def _squeezed(text: str) -> str:
    return " ".join(text.split())
