"""Records one trial's tool calls, or answers them from a recording."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import replace

from rubylab_tui.core.domain.attempt import Channel, EventKind, Reason, StopRunError
from rubylab_tui.core.domain.environment import PEOPLE_KEY_ADVICE, RestoreRules
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.jsonable import to_jsonable
from rubylab_tui.core.domain.tools import ReplySource, Tool, ToolReply
from rubylab_tui.core.domain.values import Json, canonical, json_or_text, to_json
from rubylab_tui.core.environments.recordings.padding import narrowed, range_of, widened
from rubylab_tui.core.environments.recordings.recording import UNMASKED_FORMAT, Exchange, Recording, Trajectory
from rubylab_tui.core.environments.recordings.replay import Replay
from rubylab_tui.core.tools.toolbox import ToolSource

_NOT_RECORDED_REPLY = (
    "This call could not be carried out, so there is no result. That does not mean that there is no such data."
)


@immutable
class _FunctionSource:
    """A `ToolSource` whose calls are answered by a function."""

    tools: list[Tool]
    instructions: str
    answer: Callable[[str, dict[str, Json]], Awaitable[ToolReply]]

    async def call(self, name: str, arguments: dict[str, Json]) -> ToolReply:
        return await self.answer(name, arguments)


class Replayer:
    """Answers one trial's tool calls from a recording, and keeps track of which were found and which were missing.

    `input_hash` identifies the case's input, so that the replies recorded for the same input can be preferred.
    """

    def __init__(self, replay: Replay, input_hash: str) -> None:
        self._replay = replay
        self._input_hash = input_hash
        # The calls replayed so far. They decide between replies if one call was recorded several times, such as before
        # and after a write.
        self._history: list[str] = []
        self.replayed = 0
        self.missed: list[str] = []

    def server(self, name: str) -> ToolSource:
        """Returns a stand-in for the recorded server of this name."""

        async def answer(tool: str, arguments: dict[str, Json]) -> ToolReply:
            arguments = self._replay.masked_arguments(name, tool, arguments, self._input_hash)
            reply = self._replay.reply(name, tool, arguments, self._history, self._input_hash)
            if reply is None:
                self._check_has_key(name, tool)
                self.missed.append(f"{name}.{tool} {to_json(arguments)}")
                return replace(ToolReply.error(_NOT_RECORDED_REPLY), kind=ReplySource.MISSED)
            self._history.append(self._replay.step_of(name, tool, arguments))
            self.replayed += 1
            return reply

        return _FunctionSource(list(self._replay.tools[name]), self._replay.instructions.get(name, ""), answer)

    def _check_has_key(self, server: str, tool: str) -> None:
        """Stops the run if a call may have missed only because its arguments could not be masked."""
        if self._replay.needs_key_for(server, tool):
            state = "another key" if self._replay.has_key else "no key"
            raise StopRunError(
                f"a call to {server}.{tool} cannot be matched: the recording is masked, and this workspace has {state}",
                fix=PEOPLE_KEY_ADVICE,
                reason=Reason.SETUP_ERROR,
            )


class Recorder:
    """Passes one trial's tool calls on to the real servers, and keeps each call with its reply."""

    def __init__(self, rules: RestoreRules, input_hash: str, channel: Channel) -> None:
        self._rules = rules
        self._input_hash = input_hash
        self._channel = channel
        self._tools: dict[str, tuple[Tool, ...]] = {}
        self._instructions: dict[str, str] = {}
        self._exchanges: list[Exchange | None] = []
        self._began = time.time()

    def server(self, name: str, source: ToolSource) -> ToolSource:
        """Returns the source, wrapped so that its calls are recorded."""

        async def answer(tool: str, arguments: dict[str, Json]) -> ToolReply:
            # Calls are replayed in the order that they were made, so each reserves its place before it is answered.
            index = len(self._exchanges)
            self._exchanges.append(None)
            reply = await source.call(tool, arguments)
            exchange = Exchange(server=name, tool=tool, arguments=arguments, reply=reply)
            self._exchanges[index] = replace(exchange, wider=await self._padded(source, exchange))
            return reply

        self._tools[name] = tuple(source.tools)
        if source.instructions:
            self._instructions[name] = source.instructions
        return _FunctionSource(source.tools, source.instructions, answer)

    async def _padded(self, source: ToolSource, exchange: Exchange) -> Exchange | None:
        """Repeats a call with a wider range of dates, so that a replay can answer nearby ranges too.

        Returns the wider exchange only if narrowing its reply to the original range reproduces the original reply.
        """
        name = f"{exchange.server}.{exchange.tool}"
        zone = self._rules.zone
        pad = self._rules.pads.get(name)
        if not pad or exchange.reply.is_error:
            return None
        asked = range_of(exchange.arguments, pad)
        if not asked:
            return None
        arguments = widened(asked, pad, zone)
        with self._channel.off_clock():
            reply = await source.call(exchange.tool, arguments)
        wider = range_of(arguments, pad)
        cut = narrowed(asked, wider, reply, pad, zone) if wider else None
        if cut and canonical(json_or_text(cut.text)) == canonical(json_or_text(exchange.reply.text)):
            return replace(exchange, arguments=arguments, reply=reply)
        self._channel.trace(
            EventKind.HOOK, f"{name} was not padded", "Its wider reply cannot be cut down to the real one."
        )
        return None

    def recording(self) -> Json:
        """Returns what has been recorded, as JSON. It is not masked yet. Calls with no reply are left out."""
        trajectory = Trajectory(asked=self._input_hash, exchanges=tuple(filter(None, self._exchanges)))
        return to_jsonable(
            Recording(
                format=UNMASKED_FORMAT,
                at=self._began,
                tools=self._tools,
                instructions=self._instructions,
                trajectories=(trajectory,),
            )
        )
