"""Sets aside a third of a suite's cases, which the search never sees."""

import unicodedata
from collections.abc import Collection, Sequence

from rubylab_tui.core.domain.agent import Agent
from rubylab_tui.core.domain.attachments import Attachment, hashes_of
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.jsonable import to_jsonable
from rubylab_tui.core.domain.suite import Case
from rubylab_tui.core.domain.values import Json, canonical, digest, encodable, strings_in

_ONE_IN = 3
# A shorter input, such as "refund", is in a prompt by coincidence.
_SHORTEST_QUOTE = 12


@immutable
class Split:
    """A suite's cases on their two sides."""

    search: list[Case]
    held_out: list[Case]
    revealed: int
    """How many cases are on the search's side only because the agent or a rewriter has been shown their input."""


def split_cases(cases: Sequence[Case], agent: Agent, shown: Collection[str] = ()) -> Split:
    """Divides the cases by a hash of each input, so adding or removing a case never moves another.

    `shown` has the keys of the inputs that a rewriter has seen outside a search. They are never held out.
    """
    parts = agent.stages_or_self
    examples = ids_of_own_examples(cases, agent)
    instructions = _normalised([f"{part.system_prompt}\n{part.message}" for part in parts])
    search, held_out, revealed = [], [], 0
    for case in cases:
        key = input_key(case)
        if not may_be_held_out(key):
            search.append(case)
        elif key in shown or case.id in examples or _is_quoted(case, instructions):
            # The prompt or the examples may have been fitted to this case, so it can prove nothing.
            search.append(case)
            revealed += 1
        else:
            held_out.append(case)
    return Split(search, held_out, revealed)


def may_be_held_out(key: str) -> bool:
    """Whether an input with this key is in the third that is held out unless it has been shown."""
    return int(key, 16) % _ONE_IN == 0


def ids_of_own_examples(cases: Sequence[Case], agent: Agent) -> set[str]:
    """Returns the ids of the cases whose input is among the agent's own examples."""
    examples = {_key(each.input, each.attachments) for part in agent.stages_or_self for each in part.examples}
    return {case.id for case in cases if examples and _key(case.input, case.attached) in examples}


def input_key(case: Case) -> str:
    """Returns a hash of all that the agent is given in a case. Letter case and spacing make no difference."""
    return _key(case.input, case.attached, case.tree, to_jsonable(case.user))


def _key(given: Json, attachments: Sequence[Attachment], tree: str | None = None, user: Json = None) -> str:
    if isinstance(given, list) and len(given) == 1 and given[0].get("role") == "user":
        # A conversation of one message asks the same as that message alone.
        given = given[0]["content"]
    parts = [_normalised(given), sorted(hashes_of(attachments)), tree, _normalised(user)]
    return digest(encodable(canonical(parts)))[:16]


def _normalised(value: Json) -> Json:
    if isinstance(value, str):
        return " ".join(unicodedata.normalize("NFKC", value).casefold().split())
    if isinstance(value, dict):
        return {name: _normalised(child) for name, child in value.items()}
    return [_normalised(child) for child in value] if isinstance(value, list) else value


def _is_quoted(case: Case, instructions: Sequence[str]) -> bool:
    """Whether the agent's instructions hold every text of the case's input."""
    if case.attached or case.tree:
        return False
    given = [message["content"] for message in case.input] if isinstance(case.input, list) else case.input
    texts = list(strings_in(_normalised(given)))
    is_long_enough = sum(map(len, texts)) >= _SHORTEST_QUOTE
    return is_long_enough and all(any(text in each for each in instructions) for text in texts)
