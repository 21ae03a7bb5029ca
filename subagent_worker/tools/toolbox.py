"""The tools that exist, and those that a role gets."""

from collections.abc import Iterable
from typing import Any

from events.forms import Form
from events.spec import Role
from subagent_worker.agent.session import AgentSession
from subagent_worker.tools import dispatch, files, memory, report, shell
from subagent_worker.tools.mcp import names
from subagent_worker.tools.mcp.servers import Servers
from subagent_worker.tools.tool import Tool

BUILT_IN = (
    files.read,
    files.write,
    files.edit,
    shell.glance,
    shell.bash,
    dispatch.dispatch,
    dispatch.wait,
    dispatch.ask,
    memory.recall,
    memory.note,
    memory.handoff,
    report.report,
)
# The API runs these itself.
WEB_TOOLS: dict[str, dict[str, Any]] = {
    "web_search": {"type": "web_search_20250305", "name": "web_search", "max_uses": 8},
    "web_fetch": {
        "type": "web_fetch_20250910",
        "name": "web_fetch",
        "max_uses": 8,
        "max_content_tokens": 12_000,
    },
}


class Toolbox:
    def __init__(self, forms: Iterable[Form] = ()) -> None:
        self._tools = {tool.name: tool for tool in (*BUILT_IN, *map(report.from_form, forms))}
        self._servers = Servers()
        self.known = {name: tool.definition for name, tool in self._tools.items()} | WEB_TOOLS

    async def definitions(self, session: AgentSession) -> list[dict[str, Any]]:
        own = [self.known[name] for name in session.role.tools if name in self.known]
        return own + await self._servers.definitions(session)

    def find(self, session: AgentSession, name: str) -> Tool | None:
        """The tools that an agent was given at its start are a wall, not advice."""
        given = next(
            (each for each in session.conversation.prefix.tools if each["name"] == name), None
        )
        if given and name.startswith(names.PREFIX):
            return self._servers.tool(given)
        return self._tools.get(name) if given else None

    def finisher(self, role: Role) -> str:
        ending = (tool.name for tool in self._tools.values() if tool.ends == "work")
        return next(name for name in ending if name in role.tools)

    async def aclose(self) -> None:
        await self._servers.aclose()
