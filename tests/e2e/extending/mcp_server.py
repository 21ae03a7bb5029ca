"""A real MCP server for the tests: over stdio, or over HTTP on the port that is its argument."""

import os
import sys
from pathlib import Path

import anyio
from mcp.server.mcpserver import MCPServer

server = MCPServer("helper", log_level="ERROR")
journal = Path(os.environ["JOURNAL"])


def note(line):
    with journal.open("a") as file:
        file.write(f"{line}\n")


@server.tool(name="a.b/c")
def add(a: int, b: int) -> str:
    """Adds."""
    return f"sum {a + b}"


@server.tool(name="long" * 50)
def chatter() -> str:
    return "line\n" * 50_000


@server.tool()
async def hang() -> str:
    note("hang")
    await anyio.sleep_forever()


@server.tool()
def die() -> str:
    note("die")
    os._exit(1)


note(f"pid {os.getpid()}")
if sys.argv[1:]:
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
else:
    server.run()
