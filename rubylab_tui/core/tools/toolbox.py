"""The tools of one trial. Every call goes through here, whatever the harness, and so is traced."""

import re
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Protocol

from rubylab_tui.core.domain.agent import EVERY_TOOL, ToolServer
from rubylab_tui.core.domain.attempt import Channel, EventKind, StopRunError, ToolCall
from rubylab_tui.core.domain.errors import suggest
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.tools import ReplySource, Tool, ToolReply, object_schema
from rubylab_tui.core.domain.values import Json

# This is the longest tool name that every model API accepts.
_NAME_LENGTH = 64
# How the trace shows a call that did not reach a real tool.
_NOT_CARRIED_OUT = {
    ReplySource.DRY_RUN: (EventKind.DRY_RUN, "was not carried out: a dry run"),
    ReplySource.MISSED: (EventKind.MISSED, "is not in the recording"),
    ReplySource.OTHER_DIALECT: (EventKind.MISSED, "failed only because DuckDB serves the slice"),
    ReplySource.NO_SUCH_TOOL: (EventKind.NO_SUCH_TOOL, "is not a tool that the agent has"),
}


class ToolSource(Protocol):
    """Anything that offers tools: an MCP server, a recording or a trial's database."""

    @property
    def tools(self) -> list[Tool]: ...

    @property
    def instructions(self) -> str:
        """What the server says about how to use its tools. It may be empty."""

    async def call(self, name: str, arguments: dict[str, Json]) -> ToolReply:
        """Calls a tool. A tool's error is returned as a reply. If the source itself fails, raises `TrialError`."""


@immutable
class _DryRuns:
    """A source whose `dry_run` tools give a fixed reply instead of being called."""

    source: ToolSource
    server: ToolServer

    @property
    def tools(self) -> list[Tool]:
        return self.source.tools

    @property
    def instructions(self) -> str:
        return self.source.instructions

    async def call(self, name: str, arguments: dict[str, Json]) -> ToolReply:
        if self.server.is_dry(name):
            return replace(ToolReply.of(self.server.dry_run_reply), kind=ReplySource.DRY_RUN)
        return await self.source.call(name, arguments)


def with_dry_runs(source: ToolSource, name: str, server: ToolServer) -> ToolSource:
    """Returns the source with the server's `dry_run` setting applied."""
    offered = [tool.name for tool in source.tools]
    for tool in server.dry_run:
        # A mistyped name would let the real call through.
        if tool != EVERY_TOOL and tool not in offered:
            problem = f"dry_run names '{tool}', which the tool server '{name}' lacks"
            raise StopRunError(problem, fix=suggest(tool, offered))
    return _DryRuns(source, server) if server.dry_run else source


class Toolbox:
    """The tools of one agent in one trial, from all of its servers."""

    def __init__(self, servers: Mapping[str, ToolSource], channel: Channel) -> None:
        self.servers = servers
        self._channel = channel
        self.instructions = "\n\n".join(
            f"Instructions from the tool server '{name}':\n{source.instructions}"
            for name, source in servers.items()
            if source.instructions
        )
        """What the servers say about how to use their tools, for the model's system prompt."""
        self.named = self._name_tools()
        """Each tool's server and the tool itself, by a name that is unique and that every model API accepts."""

    def _name_tools(self) -> dict[str, tuple[str, Tool]]:
        named: dict[str, tuple[str, Tool]] = {}
        uses = Counter(tool.name for source in self.servers.values() for tool in source.tools)
        for server in self.servers:
            for tool in self.offered_by(server):
                wanted = tool.name if uses[tool.name] == 1 else f"{server}__{tool.name}"
                name = re.sub("[^A-Za-z0-9_-]", "_", wanted)[:_NAME_LENGTH]
                # Cleaning and shortening can make two names the same.
                if name in named:
                    name = f"{name[: _NAME_LENGTH - 6]}_{len(named)}"
                named[name] = server, tool
        return named

    def offered_by(self, server: str) -> list[Tool]:
        """Returns a server's tools for an agent. Their schemas are completed, since an older recording's may not be."""
        return [replace(tool, schema=object_schema(tool.schema)) for tool in self.servers[server].tools]

    async def call_named(self, name: str, arguments: Json) -> ToolReply:
        """Calls a tool by the name that it has in `named`."""
        server, tool = self.named.get(name, ("", None))
        return await self.call(server, tool.name if tool else name, arguments)

    async def call(self, server: str, name: str, arguments: Json) -> ToolReply:
        """Calls one server's tool, and traces the call and its reply. An unknown tool gives an error reply."""
        call = ToolCall(name=name, arguments=arguments, server=server)
        self._channel.called(call)
        began = time.monotonic()
        if server not in self.servers or all(tool.name != name for tool in self.servers[server].tools):
            reply = replace(
                ToolReply.error(f"There is no tool '{name}'. {suggest(name, self.named)}".strip()),
                kind=ReplySource.NO_SUCH_TOOL,
            )
        elif not isinstance(arguments, dict):
            reply = ToolReply.error("The arguments are not a JSON object.")
        else:
            reply = await self.servers[server].call(name, arguments)
        if reply.kind is ReplySource.TOOL:
            trace_result(self._channel, call.full_name, reply.text, reply.is_error, time.monotonic() - began)
        else:
            kind, what = _NOT_CARRIED_OUT[reply.kind]
            self._channel.trace(kind, f"{call.full_name} {what}", reply.text)
        return reply


def trace_result(channel: Channel, name: str, result: Json, is_error: bool, seconds: float | None = None) -> None:
    """Adds a tool's result to the trace. Harnesses use it too, for tools that an agent calls by itself."""
    channel.trace(EventKind.TOOL_RESULT, f"{name} {'failed' if is_error else 'returned'}", result, seconds)
