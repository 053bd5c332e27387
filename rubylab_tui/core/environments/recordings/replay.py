"""Finds the recorded reply to a tool call.

The same call may have been recorded with different replies. For example, `get_order` says "cancelled" only after
`cancel_order`. The calls that the trial has made so far decide between such replies. Here they are called its steps.
"""

import functools
import itertools
import operator
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from rubylab_tui.core.domain.environment import RestoreRules
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.jsonable import to_jsonable
from rubylab_tui.core.domain.shift import Shift, with_texts
from rubylab_tui.core.domain.tools import ToolReply
from rubylab_tui.core.domain.values import Json, json_or_text, to_json
from rubylab_tui.core.environments.recordings.calls import call_key
from rubylab_tui.core.environments.recordings.padding import Range, narrowed, range_of
from rubylab_tui.core.environments.recordings.recording import Exchange, Recording
from rubylab_tui.core.environments.recordings.replacements import Substitution

_FIELDS_SHOWN_TO_MODEL = ("text", "uri", "name", "title", "description")


@immutable
class _RecordedCall:
    """One recorded reply, and the point in its trajectory at which it was given."""

    reply: ToolReply
    input_hash: str
    steps: list[str]
    """All the steps of the trajectory. Its calls share this one list to save memory."""
    position: int
    """The index of this call in `steps`."""
    padded_range: Range | None = None
    """The widened time range that `reply` covers, if this is a padded call."""

    @property
    def earlier_steps(self) -> list[str]:
        return self.steps[: self.position]


class Replay:
    """A recording with its dates shifted, indexed by call. It keeps no trial's state, so all trials share one.

    `key` is from `replay_key`. Without the right one, a call that names a real person cannot be matched.
    """

    def __init__(self, recording: Recording, rules: RestoreRules, shift: Shift, key: bytes | None = None) -> None:
        replacements = recording.replacements
        self.has_key = key is not None
        self._substitution = replacements.substitution(key) if replacements else None
        self._masked_tools = frozenset(replacements.in_arguments_of if replacements else ())
        self.tools = recording.tools
        self.instructions = recording.instructions
        self._rules = rules
        self._shift = shift
        self._by_exact_call: defaultdict[str, list[_RecordedCall]] = defaultdict(list)
        self._padded_by_step: defaultdict[str, list[_RecordedCall]] = defaultdict(list)
        for trajectory in recording.trajectories:
            self._index([self._shift_exchange(exchange) for exchange in trajectory.exchanges], trajectory.asked)

    def _index(self, exchanges: list[Exchange], input_hash: str) -> None:
        steps = [self.step_of(exchange.server, exchange.tool, exchange.arguments) for exchange in exchanges]
        for position, exchange in enumerate(exchanges):
            call = _RecordedCall(exchange.reply, input_hash, steps, position)
            self._by_exact_call[call_key(exchange.server, exchange.tool, exchange.arguments)].append(call)
            wider = exchange.wider
            if wider and (padded_range := self._range(exchange.server, exchange.tool, wider.arguments)):
                self._padded_by_step[steps[position]].append(
                    replace(call, reply=wider.reply, padded_range=padded_range)
                )

    def _shift_exchange(self, exchange: Exchange) -> Exchange:
        if not self._shift.seconds:
            return exchange
        reply = replace(
            exchange.reply,
            content=[self._shift_block(block) for block in exchange.reply.content],
            structured=self._shift_json(exchange.reply.structured),
        )
        return replace(
            exchange,
            arguments=self._shift_json(exchange.arguments),
            reply=reply,
            wider=self._shift_exchange(exchange.wider) if exchange.wider else None,
        )

    def _shift_block(self, block: Json) -> Json:
        """Shifts the dates in the parts of a content block that a model is shown."""
        if "resource" in block:
            return block | {"resource": self._shift_block(block["resource"])}
        return block | {name: self._shift_text(block[name]) for name in _FIELDS_SHOWN_TO_MODEL if name in block}

    def _shift_text(self, text: str) -> str:
        """Shifts the dates in a text. JSON keeps its formatting, unless a rule about its fields changes the result."""
        shifted_text = self._shift.text(text)
        if not (self._rules.exempt or self._rules.inside):
            return shifted_text
        value = json_or_text(text)
        if not isinstance(value, dict | list):
            return shifted_text
        shifted_value = self._shift_json(value)
        return shifted_text if shifted_value == json_or_text(shifted_text) else to_json(shifted_value)

    def _shift_json(self, value: Json, field: str = "") -> Json:
        if field in self._rules.exempt:
            return value
        if field in self._rules.inside:
            return self._shift.value(value, self._rules.inside[field])
        if isinstance(value, dict):
            return {self._shift.text(key): self._shift_json(child, key) for key, child in value.items()}
        if isinstance(value, list):
            return [self._shift_json(item) for item in value]
        return self._shift_text(value) if isinstance(value, str) else value

    def _range(self, server: str, tool: str, arguments: dict[str, Json]) -> Range | None:
        pad = self._rules.pads.get(f"{server}.{tool}")
        return range_of(arguments, pad) if pad else None

    def step_of(self, server: str, tool: str, arguments: dict[str, Json]) -> str:
        """Returns a call as a step of a trajectory. Calls that differ only in a padded time range are the same step."""
        time_range = self._range(server, tool, arguments)
        return call_key(server, tool, time_range.shape if time_range else arguments)

    def needs_key_for(self, server: str, tool: str) -> bool:
        """Says whether a tool's recorded arguments are masked, with a key that this replay does not have."""
        return self._substitution is None and f"{server}.{tool}" in self._masked_tools

    def masked_arguments(self, server: str, tool: str, arguments: dict[str, Json], input_hash: str) -> dict[str, Json]:
        """Returns a call's arguments as the recording has them, with pseudonyms in place of real values.

        A pseudonym in them stays as it is. If a value could be either, the call that was recorded for the same input
        wins, and then the call as the agent made it.
        """
        if self._substitution is None:
            return arguments
        first_recorded = None
        variants = self._variants(self._substitution, arguments) if f"{server}.{tool}" in self._masked_tools else ()
        for variant in itertools.chain([arguments], variants):
            calls = self._recorded_calls(server, tool, variant)
            if any(call.input_hash == input_hash for call in calls):
                return variant
            if calls and first_recorded is None:
                first_recorded = variant
        return dict(self._substitution.masked(arguments)) if first_recorded is None else first_recorded

    def _variants(self, substitution: Substitution, arguments: dict[str, Json]) -> Iterator[dict[str, Json]]:
        yield from substitution.variants(arguments)
        if self._shift.seconds:
            # A masked value may contain a date, such as a date of birth, which has been shifted since it was hashed.
            unshifted = with_texts(arguments, replace(self._shift, seconds=-self._shift.seconds).text)
            yield from map(self._shift_json, substitution.variants(unshifted))

    def reply(
        self, server: str, tool: str, arguments: dict[str, Json], history: Sequence[str], input_hash: str
    ) -> ToolReply | None:
        """Returns the recorded reply that fits a call best, or None if the call was never recorded.

        `history` has the trial's steps so far, and `input_hash` is the hash of its case's input.
        """
        candidates = self._recorded_calls(server, tool, arguments)
        if not candidates:
            return None
        return _best_reply(candidates, self.step_of(server, tool, arguments), list(history), input_hash)

    def _recorded_calls(self, server: str, tool: str, arguments: dict[str, Json]) -> list[_RecordedCall]:
        exact = self._by_exact_call.get(call_key(server, tool, arguments), [])
        return [*exact, *self._cut_from_padded(server, tool, arguments)]

    def _cut_from_padded(self, server: str, tool: str, arguments: dict[str, Json]) -> Iterator[_RecordedCall]:
        """Yields the padded calls that cover this call's time range, with their replies cut down to it."""
        asked = self._range(server, tool, arguments)
        if asked is None:
            return
        pad = self._rules.pads[f"{server}.{tool}"]
        for call in self._padded_by_step.get(self.step_of(server, tool, arguments), ()):
            if call.padded_range and (reply := narrowed(asked, call.padded_range, call.reply, pad, self._rules.zone)):
                yield replace(call, reply=reply)


def _best_reply(candidates: list[_RecordedCall], step: str, history: list[str], input_hash: str) -> ToolReply:
    """Chooses among the recorded replies to one call.

    A reply that was recorded after exactly the same steps as `history` wins. If there is none, the reply whose causes
    have happened wins. A reply's causes are the steps that came before it in every recording of it, except for steps
    that came before all the replies. For example, `cancel_order` is a cause of the reply "cancelled".
    """
    by_reply: defaultdict[str, list[_RecordedCall]] = defaultdict(list)
    for call in candidates:
        by_reply[to_json(to_jsonable(call.reply))].append(call)
    if len(by_reply) == 1:
        return candidates[0].reply
    done = Counter(history)
    always_before = {
        reply: _intersection(Counter(call.earlier_steps) for call in calls) for reply, calls in by_reply.items()
    }
    before_every_reply = _intersection(always_before.values())

    def score(reply: str, call: _RecordedCall) -> tuple[int, ...]:
        earlier_steps = call.earlier_steps
        earlier = Counter(earlier_steps)
        causes = always_before[reply] - before_every_reply
        # Earlier repeats of this very call are not causes. They are compared separately below.
        del causes[step]
        causes_met = causes & (done - before_every_reply)
        last_cause = next((earlier_step for earlier_step in reversed(earlier_steps) if earlier_step in causes), None)
        repeat_difference = abs(earlier[step] - done[step])
        step_difference = ((earlier - done) + (done - earlier)).total()
        # The most important criterion comes first, and each later one only breaks ties.
        return (
            earlier_steps == history,
            last_cause is None or last_cause in causes_met,
            causes_met.total(),
            -repeat_difference,
            call.input_hash == input_hash,
            -step_difference,
        )

    scored = [(score(reply, call), call) for reply, calls in by_reply.items() for call in calls]
    _, best = max(scored, key=operator.itemgetter(0))
    return best.reply


def _intersection(counters: Iterable[Counter[str]]) -> Counter[str]:
    return functools.reduce(operator.and_, counters)
