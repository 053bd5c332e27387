"""An MCP server built on the SDK: over stdio, or over HTTP on the descriptor that is its argument."""

import asyncio
import os
import sys

import mcp_types as types
from mcp.server import Server
from mcp.server.stdio import stdio_server

ORDER = {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]}
TOOLS = {"get_order": ORDER, "refund": ORDER} | {
    name: {"type": "object"} for name in ("meet", "count", "crash", "hang")
}
calls, both_here = [], asyncio.Barrier(2)


async def list_tools(context, params):
    return types.ListToolsResult(
        tools=[types.Tool(name=n, description=f"Does {n}", input_schema=s) for n, s in TOOLS.items()]
    )


async def call_tool(context, params):
    calls.append(params.name)
    order = (params.arguments or {}).get("order")
    print(f"serving {params.name}", file=sys.stderr, flush=True)
    if params.name == "crash":
        os._exit(9)
    if params.name == "hang":
        await asyncio.Event().wait()
    if params.name == "meet":
        await both_here.wait()
    if params.name == "refund" and os.environ.get("LEDGER"):
        with open(os.environ["LEDGER"], "a") as ledger:  # noqa: PTH123
            ledger.write(f"{order}\n")
    if order == "missing":
        return types.CallToolResult(content=[types.TextContent(type="text", text="No such order")], is_error=True)
    texts = {"get_order": f"Order {order} is shipped", "count": str(len(calls))}
    return types.CallToolResult(content=[types.TextContent(type="text", text=texts.get(params.name, "done"))])


server = Server("shop", on_list_tools=list_tools, on_call_tool=call_tool)


async def over_stdio():
    async with stdio_server() as (read, write):
        await server.run(read, write, server.create_initialization_options())


def over_http(descriptor):
    import socket

    import uvicorn

    application = server.streamable_http_app()

    async def guarded(scope, receive, send):
        if scope["type"] == "http" and dict(scope["headers"]).get(b"authorization") != b"Bearer shop-key-123":
            await send({"type": "http.response.start", "status": 401, "headers": []})
            await send({"type": "http.response.body"})
        else:
            await application(scope, receive, send)

    uvicorn.Server(uvicorn.Config(guarded, log_level="critical")).run([socket.socket(fileno=descriptor)])


if __name__ == "__main__":
    over_http(int(sys.argv[1])) if sys.argv[1:] else asyncio.run(over_stdio())
