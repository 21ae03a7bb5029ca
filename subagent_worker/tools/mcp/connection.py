"""One live MCP server. Importing this loads the MCP SDK."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Any

import httpx2
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import CONNECTION_CLOSED, CallToolResult, Tool

from events.spec import McpServer
from subagent_worker.tools.mcp.names import expand

LOOK_SECONDS = 1.0


class Connection:
    """A connection with a task of its own, since the SDK must be entered and left in one task."""

    def __init__(
        self, server: McpServer, environment: dict[str, str], wanted: Callable[[], Awaitable[bool]]
    ) -> None:
        self.tools: list[Tool] = []
        self._server, self._environment, self._wanted = server, environment, wanted
        self._ready: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        self._closing = asyncio.Event()
        self._task = asyncio.create_task(self._live())

    @property
    def is_open(self) -> bool:
        return not (self._closing.is_set() or self._task.done())

    async def ready(self) -> None:
        """Raises `ConnectionError`, with the server's process ended, if it does not start."""
        await asyncio.shield(self._ready)

    async def call(self, tool: str, arguments: dict[str, Any]) -> CallToolResult | str:
        """The result, or the server's refusal. `ConnectionError` means the outcome is unknown."""
        try:
            async with asyncio.timeout(self._server.call_seconds):
                return await self._ready.result().call_tool(tool, arguments)
        except Exception as error:
            if isinstance(error, MCPError) and error.code != CONNECTION_CLOSED:
                return str(error)
            await self.aclose()
            raise ConnectionError(_cause(error, self._server.call_seconds)) from error

    async def aclose(self) -> None:
        self._closing.set()
        if not self._ready.done():
            self._task.cancel()
        await asyncio.wait([self._task])

    async def _live(self) -> None:
        why = "it was closed"
        try:
            async with (
                asyncio.timeout(self._server.start_seconds) as limit,
                AsyncExitStack() as exits,
            ):
                client = await exits.enter_async_context(Client(await self._transport(exits)))
                await self._list_tools(client)
                limit.reschedule(None)
                self._ready.set_result(client)
                while not self._closing.is_set() and await self._wanted():
                    with suppress(TimeoutError):
                        await asyncio.wait_for(self._closing.wait(), LOOK_SECONDS)
                self._closing.set()
        except Exception as error:
            why = _cause(error, self._server.start_seconds)
        finally:
            if not self._ready.done():
                self._ready.set_exception(ConnectionError(why))

    async def _transport(self, exits: AsyncExitStack) -> Any:
        server = self._server

        def expanded(values: dict[str, str]) -> dict[str, str]:
            return {name: expand(value, os.environ) for name, value in values.items()}

        if server.command:
            command, *args = (expand(word, os.environ) for word in server.command)
            env = self._environment | expanded(server.env)
            return StdioServerParameters(command=command, args=args, env=env, cwd=Path(server.cwd))
        url, headers = expand(server.url, os.environ), expanded(server.headers)
        if server.sse:
            return sse_client(url, headers)
        http = await exits.enter_async_context(httpx2.AsyncClient(headers=headers, timeout=None))
        return streamable_http_client(url, http_client=http)

    async def _list_tools(self, client: Client) -> None:
        cursor = None
        while True:
            listed = await client.list_tools(cursor=cursor)
            self.tools += listed.tools
            if not (cursor := listed.next_cursor):
                return


def _cause(error: BaseException, seconds: float) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, TimeoutError):
        return f"it did not answer in {seconds:g} seconds"
    return str(error) or type(error).__name__
