"""What is known about a run that came from another workspace in a pack, and what may be done with it."""

import re
from dataclasses import field

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.values import Json

ELSEWHERE = 0
"""Stands for the number of a run that an unpacked trial took its answer from, if that run is not here."""

_STAGE = r"(stages\.[^.]+\.)?"
_NAMED_SETTING = re.compile(_STAGE + "(model|effort)")
_NUMBER_SETTING = re.compile(_STAGE + r"(max_tokens|max_turns|max_credits|timeout|concurrency|params(\.\w+)+)")
_PLAIN_NAME = re.compile(r"\w[\w.:@+-]*(/\w[\w.:@+-]*)*")


@immutable(kw_only=True)
class Reference:
    """A run as a pack names it: by an id that is the same everywhere, and by its number where it was made."""

    uid: str
    number: int


@immutable(kw_only=True)
class Unpacked:
    """Where a run's outputs came from. A regrade of an unpacked run has this too."""

    workspace: str
    """The name of the folder of the workspace that made the run."""
    file: str
    """The name of the pack's file."""
    number: int
    prompt_version: int | None = None
    """The run's number and its prompt's number in that workspace. They mean nothing in this one."""
    sample_seed: int = 0
    """The seed that orders the judge's sample, so that the labels from the pack are still its first."""
    labels: str | None = None
    """The blob that holds the labels from the pack."""
    elsewhere: dict[str, Reference] = field(default_factory=dict)
    """The runs that it refers to and that are not here, under `retry_of`, `answers_of` and `findings_from`."""
    cost_per_trial: float | None = None
    least_cost_per_trial: float | None = None
    stage_spend: dict[str, Json] = field(default_factory=dict)
    """For a regrade whose first run is not here, these three are the figures that it took from that run."""


def run_called(number: int) -> str:
    """Returns "run 3", or what to call a run that is `ELSEWHERE`."""
    return "a run that is not here" if number == ELSEWHERE else f"run {number}"


def never_runs(run_id: int, origin: Unpacked) -> RubyLabError:
    """Returns the error for an action that would use an unpacked run's agent, overrides or graders."""
    return RubyLabError(
        f"the outputs of run {run_id} came from {origin.workspace} in a pack, and nothing from a pack is ever run",
        fix="You can compare, export or regrade it. To get new answers, run your own agent.",
    )


def is_plain_override(setting: str, value: Json) -> bool:
    """Tells whether an override is a model's name or a number, and so cannot name a program, a file or an address."""
    if _NAMED_SETTING.fullmatch(setting):
        return value is None or (isinstance(value, str) and _PLAIN_NAME.fullmatch(value) is not None)
    # A parameter that is text or a table could tell the provider to call a server.
    return _NUMBER_SETTING.fullmatch(setting) is not None and (value is None or isinstance(value, int | float))
