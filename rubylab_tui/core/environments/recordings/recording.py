"""The contents of a recording: each server's tools, and the calls that each recorded trial made, in order."""

import functools
import json
from dataclasses import field, replace

from pydantic import TypeAdapter, ValidationError

from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.jsonable import to_jsonable
from rubylab_tui.core.domain.tools import Tool, ToolReply
from rubylab_tui.core.domain.values import Json, to_json
from rubylab_tui.core.environments.recordings.replacements import Replacements

FORMAT = 2
"""Format 2 added `replacements`. A recording that is not masked is still written in format 1."""
UNMASKED_FORMAT = 1


@immutable(kw_only=True)
class Exchange:
    """One tool call and its reply."""

    server: str
    tool: str
    arguments: dict[str, Json]
    reply: ToolReply
    wider: "Exchange | None" = None
    """The same call over a padded time range. See `padding`."""


@immutable(kw_only=True)
class Trajectory:
    """The tool calls of one trial, in order."""

    asked: str
    """A hash of the case's input."""
    exchanges: tuple[Exchange, ...]


@immutable(kw_only=True)
class Recording:
    """Everything that has been recorded from an agent's tool servers."""

    format: int
    at: float
    """The Unix time at which the latest part was recorded."""
    tools: dict[str, tuple[Tool, ...]] = field(default_factory=dict)
    """The tools of each server."""
    instructions: dict[str, str] = field(default_factory=dict)
    """What each server says about how to use its tools, if it says anything."""
    trajectories: tuple[Trajectory, ...] = ()
    replacements: Replacements | None = None
    """What masking replaced, or None if the recording is not masked."""

    def merged(self, *others: "Recording") -> "Recording":
        """Returns this recording with later ones added.

        The latest description of a tool or a server wins. Empty and duplicate trajectories are dropped. Either
        none of the recordings is masked, or all are masked with one key.
        """
        recordings = (self, *others)
        tools: dict[str, dict[str, Tool]] = {}
        instructions: dict[str, str | None] = {}
        trajectories: dict[str, Trajectory] = {}
        for recording in recordings:
            for server, server_tools in recording.tools.items():
                tools.setdefault(server, {}).update((tool.name, tool) for tool in server_tools)
                # A server that no longer gives instructions loses its earlier ones.
                instructions[server] = recording.instructions.get(server)
            for trajectory in recording.trajectories:
                if trajectory.exchanges:
                    trajectories[to_json(to_jsonable(trajectory))] = trajectory
        later_replacements = filter(None, (recording.replacements for recording in others))
        return replace(
            self,
            replacements=self.replacements.merged(*later_replacements) if self.replacements else None,
            at=max(recording.at for recording in recordings),
            tools={server: tuple(by_name.values()) for server, by_name in tools.items()},
            instructions={server: text for server, text in instructions.items() if text},
            trajectories=tuple(trajectories.values()),
        )


@functools.cache
def _adapter() -> TypeAdapter[Recording]:
    # Building the validator is slow, so it waits until a recording is first read.
    return TypeAdapter(Recording)


def recording_from(body: Json) -> Recording:
    """Builds a recording from its parsed JSON."""
    return _adapter().validate_python(body)


def read_recording(content: bytes, where: str) -> Recording:
    """Parses a recording's file. Raises `RubyLabError` if it is damaged, or in a newer format."""
    try:
        body = json.loads(content)
        if body["format"] > FORMAT:
            raise RubyLabError("a newer RubyLab made this recording", where=where, fix="Upgrade RubyLab.")
        return recording_from(body)
    except (ValueError, ValidationError, LookupError, TypeError):
        raise RubyLabError("this is not a recording", where=where, fix="Record it again, with --replace.") from None
