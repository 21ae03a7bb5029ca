"""An MCP server over stdio, written without an SDK, which sends what an SDK would not."""

import json
import os
import sys

GIF = "R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7"
BY_ID = {"properties": {"$id": {"type": "Integer"}}, "required": ["$id"]}
TOOLS = [
    {
        "name": "find",
        "title": f"{os.getenv('WORD')} {os.getpid()}",
        "inputSchema": {"anyOf": [BY_ID, {"properties": {"query": None}}]},
    },
    {"name": "ping", "description": None, "outputSchema": {"type": "array"}},
    {"name": "list", "inputSchema": {"type": "array"}},
]

for line in sys.stdin:
    request = json.loads(line)
    match request["method"]:
        case "initialize":
            about = {"serverInfo": {"name": "careless", "version": "1"}, "capabilities": {}}
            answer = {"result": about | {"protocolVersion": "2025-06-18"}}
        case "tools/list":
            answer = {"result": {"tools": TOOLS}}
        case "tools/call":
            echo = {"type": "text", "text": json.dumps(request["params"]["arguments"])}
            if request["params"]["name"] == "ping":
                content = [{"type": "text", "text": ""}, {"type": "image", "data": GIF}]
                answer = {"result": {"content": content, "isError": True}}
            else:
                answer = {"result": {"content": [echo, {"type": "image", "data": "?"}]}}
        case _:
            answer = {"error": {"code": -32601, "message": "No such method"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | answer), flush=True)
