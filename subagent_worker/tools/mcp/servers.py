"""A worker's MCP servers: started on need, ended with their run, renewed if dead or changed."""

import asyncio
import importlib
import time
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any

from events.spec import Role
from events.state.view import RunView
from events.text import one_line
from events.tool_traits import ToolTraits
from subagent_worker.context.budget import BYTES_PER_TOKEN, ContextBudget
from subagent_worker.refusal import Refused
from subagent_worker.tools.mcp.definitions import within
from subagent_worker.tools.mcp.names import PREFIX, server_prefix
from subagent_worker.tools.mcp.results import result_of
from subagent_worker.tools.tool import Tool, ToolContext, ToolResult

if TYPE_CHECKING:
    from subagent_worker.tools.mcp.connection import Connection

IDLE_SECONDS = 900.0


class Servers:
    def __init__(self) -> None:
        self._open: dict[tuple[str, str], Connection] = {}
        self._used: dict[tuple[str, str], float] = {}

    async def definitions(
        self, view: RunView, role: Role
    ) -> tuple[list[dict[str, Any]], list[str]]:
        """A role's MCP tools, sorted to keep the prefix stable, and what had to be left out."""
        found: dict[str, dict[str, Any]] = {}
        failures = []
        for server, pattern in role.mcp_grants:
            try:
                connection = await self._connect(view, server)
            except ConnectionError as error:
                failures.append(f"the MCP server {server}: {error}")
                continue
            tools, left_out = connection.catalogue
            found |= {
                name: tool.definition
                for name, tool in tools.items()
                if fnmatchcase(tool.name, pattern)
            }
            failures += [
                f"the tool {one_line(name)!r} of the MCP server {server}: {why}"
                for name, why in left_out
                if fnmatchcase(name, pattern)
            ]
        tokens = ContextBudget.of(role, view.spec.models[role.model]).limit
        kept, excess = within(
            (found[name] for name in sorted(found)), tokens * BYTES_PER_TOKEN // 2
        )
        return kept, [*dict.fromkeys(failures), *excess]

    def tool(self, definition: dict[str, Any]) -> Tool | None:
        is_mcp = definition["name"].startswith(PREFIX)
        return Tool(definition, dict, self._call, ToolTraits(repeatable=False)) if is_mcp else None

    async def aclose(self) -> None:
        await asyncio.gather(*(connection.aclose() for connection in self._open.values()))

    async def _call(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        called = context.call.tool
        server = next((s for s in context.view.spec.mcp if called.startswith(server_prefix(s))), "")
        if not server:
            raise Refused("Not called: the run no longer has this tool's MCP server.")
        try:
            connection = await self._connect(context.view, server)
        except ConnectionError as error:
            raise Refused(f"Not called: the MCP server {server} does not start: {error}.") from None
        if not (tool := connection.catalogue.tools.get(called)):
            raise Refused(f"The MCP server {server} no longer has this tool.")
        await context.confirm_claim()
        try:
            answer = await connection.call(tool.name, tool.for_server(arguments))
        except ConnectionError as error:
            text = f"The MCP server was lost ({error}), so the outcome of this call is unknown."
            return ToolResult(text, failed=True)
        if isinstance(answer, str):
            return ToolResult(answer, failed=True)
        return await asyncio.to_thread(result_of, answer, context.model.images)

    async def _connect(self, view: RunView, server: str) -> "Connection":
        module = await asyncio.to_thread(
            importlib.import_module, "subagent_worker.tools.mcp.connection"
        )
        key = (view.run.id, server)
        await self._close_if_changed(view, server)
        if not (definition := view.spec.mcp.get(server)):
            raise ConnectionError("the run no longer defines it")
        self._used[key] = time.monotonic()

        async def wanted() -> bool:
            await view.refresh()
            idle = time.monotonic() - self._used[key] - definition.call_seconds
            return not view.run.ended and idle < IDLE_SECONDS

        self._open = {each: open_ for each, open_ in self._open.items() if open_.is_open}
        if key not in self._open:
            self._open[key] = module.Connection(server, view.spec, wanted)
        connection = self._open[key]
        await connection.ready()
        return connection

    async def _close_if_changed(self, view: RunView, server: str) -> None:
        """The old process ends before a new one starts, as it may hold a port or a lock."""
        known = self._open.get((view.run.id, server))
        if known and not known.matches(view.spec):
            await view.refresh()  # It may be this view that is out of date.
            if not known.matches(view.spec):
                await known.aclose()
