"""One trial's connection to one MCP server, through the MCP SDK."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from dataclasses import field
from typing import Any

import anyio
import httpx2
from anyio.abc import ObjectReceiveStream
from mcp import Client, MCPError
from mcp.shared.message import SessionMessage
from mcp_types import CONNECTION_CLOSED, REQUEST_TIMEOUT, JSONRPCResponse, jsonrpc_message_adapter

from rubylab_tui.core.domain.attempt import Channel, EventKind, Reason, TrialError
from rubylab_tui.core.domain.errors import RubyLabError
from rubylab_tui.core.domain.immutable import immutable
from rubylab_tui.core.domain.tools import Tool, ToolReply, object_schema
from rubylab_tui.core.domain.values import Json, objects
from rubylab_tui.core.network.settings import Network
from rubylab_tui.core.sandbox.processes import Process, StartError, stderr_tail
from rubylab_tui.core.tools.mcp_http import HTTP_FAILURE, over_http

_START_SECONDS = 120.0
_SHUTDOWN_SECONDS = 2.0
Transport = contextlib.AbstractAsyncContextManager[Any]

# The SDK's log would be drawn over the screens. Its failures reach us as exceptions anyway.
for _name in ("mcp", "client"):
    logging.getLogger(_name).addHandler(logging.NullHandler())

StartProcess = Callable[[], Awaitable[Process]]
"""Starts a server that speaks MCP on its stdin and stdout, or raises `StartError`."""


@immutable
class HttpTarget:
    """How to reach a server that speaks MCP over HTTP."""

    url: str = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)
    network: Network


class McpSource:
    """A `ToolSource` whose tools are those of an MCP server. Call `connect` first."""

    def __init__(self, name: str, target: StartProcess | HttpTarget, *, timeout: float, channel: Channel) -> None:
        self.tools: list[Tool] = []
        self.instructions = ""
        self._name = name
        self._target = target
        self._timeout = timeout
        self._channel = channel
        self._process: Process | None = None
        self._client: Client | None = None
        self._connected_or_failed = asyncio.Event()
        self._closing = asyncio.Event()
        self._failure: RubyLabError | None = None

    async def connect(self, cleanup: contextlib.AsyncExitStack) -> None:
        """Connects and lists the server's tools, or raises `TrialError`. The connection closes with `cleanup`."""
        transport = await self._open_transport()
        # The session gets a task of its own. Otherwise the SDK's task groups would wrap our errors in `ExceptionGroup`.
        session = asyncio.create_task(self._run_session(transport))
        cleanup.push_async_callback(self._disconnect, session)
        try:
            await asyncio.wait_for(self._connected_or_failed.wait(), _START_SECONDS)
        except TimeoutError:
            self._failure = RubyLabError(f"it said nothing for {_START_SECONDS:g} s")
        if self._client is None:
            raise await self._trial_error("did not start", self._failure or RubyLabError("it closed the connection"))

    async def _open_transport(self) -> Transport:
        target = self._target
        if isinstance(target, HttpTarget):
            return over_http(target.url, target.headers, target.network)
        try:
            self._process = await target()
        except StartError as error:
            raise await self._trial_error("did not start", RubyLabError(str(error), fix="Fix its command.")) from None
        return _over_stdio(self._process)

    async def _run_session(self, transport: Transport) -> None:
        try:
            async with Client(_with_object_schemas(transport), cache=None, validate_tool_results=False) as client:
                self.tools = await _list_tools(client)
                self.instructions = (client.instructions or "").strip()
                self._client = client
                self._connected_or_failed.set()
                await self._closing.wait()
        except Exception as error:  # noqa: BLE001 - any exception here is reported as the server's failure
            self._failure = _explained(error)
        finally:
            self._connected_or_failed.set()

    async def _disconnect(self, session: asyncio.Task[None]) -> None:
        # A server that never started gets no time to shut down.
        self._closing.set()
        await asyncio.wait([session], timeout=_SHUTDOWN_SECONDS if self._client else 0)
        session.cancel()
        await asyncio.wait([session])
        if self._process:
            self._process.close_stdin()
            await asyncio.wait([self._process.exited], timeout=_SHUTDOWN_SECONDS if self._client else 0)
            self._trace_stderr()

    def _trace_stderr(self) -> str:
        """Traces and returns what the server has printed since the last time."""
        printed = self._process.take_prints() if self._process else ""
        if printed:
            self._channel.trace(EventKind.PRINTED, f"stderr of the tool server {self._name}", printed)
        return printed

    async def _trial_error(self, what_happened: str, failure: RubyLabError) -> TrialError:
        """Returns the error for a server that has failed, with the cause, the end of its stderr and a fix."""
        cause = failure.problem
        if self._process:
            # The connection closes a moment before the exit is reported, and the exit status says more.
            await asyncio.wait([self._process.exited], timeout=0.5)
            if self._process.exited.done():
                cause = f"it {self._process.how_it_ended}"
        printed = stderr_tail(self._trace_stderr())
        setting = "url" if isinstance(self._target, HttpTarget) else "command"
        fix = failure.fix or f"Fix its {setting}, or the server itself."
        sentences = (f"The tool server '{self._name}' {what_happened}: {cause.rstrip('.')}.", printed, fix)
        return TrialError(Reason.TOOL_ERROR, " ".join(filter(None, sentences)))

    async def call(self, name: str, arguments: dict[str, Json]) -> ToolReply:
        """Calls a tool. A tool's error or timeout is returned as a reply. A server's failure raises `TrialError`."""
        assert self._client is not None
        try:
            result = await self._client.call_tool(name, arguments, read_timeout_seconds=self._timeout)
        except MCPError as error:
            if error.code == CONNECTION_CLOSED:
                raise await self._trial_error(f"stopped during {name}", self._failure or _explained(error)) from None
            if error.code == HTTP_FAILURE:
                raise await self._trial_error(f"failed during {name}", _explained(error)) from None
            if error.code == REQUEST_TIMEOUT:
                return ToolReply.error(f"The tool gave no answer within {self._timeout:g} s.")
            return ToolReply.error(str(error))
        except (RuntimeError, ValueError, anyio.ClosedResourceError, anyio.BrokenResourceError) as error:
            raise await self._trial_error(f"failed during {name}", self._failure or _explained(error)) from None
        content = [block.model_dump(mode="json", by_alias=True, exclude_none=True) for block in result.content]
        return ToolReply(content=content, structured=result.structured_content, is_error=result.is_error)


async def _list_tools(client: Client) -> list[Tool]:
    page = await client.list_tools()
    listed = list(page.tools)
    while page.next_cursor:
        page = await client.list_tools(cursor=page.next_cursor)
        listed += page.tools
    return [Tool(tool.name, tool.description or "", tool.input_schema) for tool in listed]


def _explained(error: Exception) -> RubyLabError:
    """Turns whatever the SDK has raised into a cause and, where one is known, a fix."""
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, RubyLabError):
        return error
    if isinstance(error, MCPError) and error.code == HTTP_FAILURE:
        return RubyLabError(error.message, fix=str(error.data))
    if isinstance(error, httpx2.TransportError):
        return RubyLabError(f"the connection broke ({type(error).__name__})")
    # The SDK may pass on a validation error as text alone, and that text links to pydantic's documentation.
    if isinstance(error, ValueError) or "pydantic" in str(error):
        return RubyLabError("what it answers is not MCP")
    return RubyLabError(str(error) or type(error).__name__)


class _SchemaFixingStream(ObjectReceiveStream[Any]):
    """Adds `type: object` to tools' schemas, because the SDK refuses the whole list of tools if one schema lacks it."""

    def __init__(self, messages: ObjectReceiveStream[Any]) -> None:
        self._messages = messages

    async def receive(self) -> Any:
        received = await self._messages.receive()
        if isinstance(received, SessionMessage) and isinstance(received.message, JSONRPCResponse):
            for tool in objects(received.message.result, "tools"):
                tool["inputSchema"] = object_schema(tool.get("inputSchema"))
        return received

    async def aclose(self) -> None:
        await self._messages.aclose()


@contextlib.asynccontextmanager
async def _with_object_schemas(transport: Transport) -> AsyncIterator[Any]:
    async with transport as (incoming, outgoing):
        yield _SchemaFixingStream(incoming), outgoing


@contextlib.asynccontextmanager
async def _over_stdio(process: Process) -> AsyncIterator[Any]:
    """Yields the SDK's two message streams for a server that is already running.

    The SDK's own stdio transport would start the server itself, outside the supervisor and the sandbox.
    """
    to_client, incoming = anyio.create_memory_object_stream[SessionMessage | Exception](0)
    outgoing, from_client = anyio.create_memory_object_stream[SessionMessage](0)

    async def read_stdout() -> None:
        with to_client, contextlib.suppress(anyio.BrokenResourceError):
            async for line in process.stdout:
                # Some servers print banners among their messages.
                with contextlib.suppress(ValueError):
                    await to_client.send(SessionMessage(jsonrpc_message_adapter.validate_json(line, by_name=False)))

    async def write_stdin() -> None:
        with from_client:
            async for each in from_client:
                process.write(each.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(read_stdout)
        tasks.start_soon(write_stdin)
        with incoming, outgoing:
            yield incoming, outgoing
        tasks.cancel_scope.cancel()
