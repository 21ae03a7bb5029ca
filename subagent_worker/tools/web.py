"""Web search and web fetch, which the API runs on its own servers."""

from typing import Any

from events.tool_traits import ToolTraits
from subagent_worker.refusal import Refused
from subagent_worker.tools.tool import Tool, ToolContext, ToolResult


def _server_tool(name: str, version: str, **options: Any) -> Tool:
    async def refuse(_: object, __: ToolContext) -> ToolResult:
        raise Refused(f"`{name}` can be run only by the API, as a server tool.")

    definition = {"type": f"{name}_{version}", "name": name, "max_uses": 8, **options}
    return Tool(definition, dict, refuse, ToolTraits(needs_network=True))


web_search = _server_tool("web_search", "20250305")
web_fetch = _server_tool("web_fetch", "20250910", max_content_tokens=12_000)
