"""A ticket tracker as an MCP server over stdio. It uses no SDK, so that any Python can run it."""

import json
import sys

TICKETS = {"T-1": "The total of a basket leaves out its last item."}
TOOL = {
    "name": "get_ticket",
    "description": "The text of a ticket.",
    "inputSchema": {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]},
}


def outcome(method, params):
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "tracker", "version": "1"}}
        return {"result": {"protocolVersion": params["protocolVersion"], **about}}
    if method == "tools/list":
        return {"result": {"tools": [TOOL]}}
    if method == "tools/call":
        text = TICKETS.get(params["arguments"].get("id"))
        return {"result": {"content": [{"type": "text", "text": text or "No such ticket."}], "isError": not text}}
    return {"error": {"code": -32601, "message": "Method not found"}}


for line in sys.stdin:
    if "id" in (request := json.loads(line)):
        reply = {"jsonrpc": "2.0", "id": request["id"], **outcome(request["method"], request.get("params"))}
        print(json.dumps(reply), flush=True)
