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
from mcp.types import CONNECTION_CLOSED

from events.spec import Spec
from subagent_worker.tools.mcp.definitions import Catalogue, catalogue
from subagent_worker.tools.mcp.names import expand

LOOK_SECONDS = 1.0
_AS_SENT = "perennial/as-sent"


class Connection:
    """A connection with a task of its own, since the SDK must be entered and left in one task."""

    def __init__(self, name: str, spec: Spec, wanted: Callable[[], Awaitable[bool]]) -> None:
        self.catalogue = Catalogue({}, [])
        self._name, self._wanted = name, wanted
        self._server, self._environment = spec.mcp[name], _environment_of(spec)
        self._ready: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        self._closing = asyncio.Event()
        self._task = asyncio.create_task(self._live())

    @property
    def is_open(self) -> bool:
        return not (self._closing.is_set() or self._task.done())

    def matches(self, spec: Spec) -> bool:
        is_same_server = self._server == spec.mcp.get(self._name)
        return is_same_server and self._environment == _environment_of(spec)

    async def ready(self) -> None:
        """Raises `ConnectionError`, with the server's process ended, if it does not start."""
        await asyncio.shield(self._ready)

    async def call(self, tool: str, arguments: dict[str, Any]) -> dict[str, Any] | str:
        """The result, or the server's refusal. `ConnectionError` means the outcome is unknown."""
        try:
            async with asyncio.timeout(self._server.call_seconds):
                return _as_sent(await self._ready.result().call_tool(tool, arguments))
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
                transport = await self._transport(exits)
                client = Client(transport, middleware=[_leniently], validate_tool_results=False)
                listed = await _list_tools(await exits.enter_async_context(client))
                limit.reschedule(None)
                self.catalogue = await asyncio.to_thread(catalogue, self._name, listed)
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
            cwd = Path(server.cwd if Path(server.cwd).is_dir() else "/")  # Not every host has it.
            return StdioServerParameters(command=command, args=args, env=env, cwd=cwd)
        url, headers = expand(server.url, os.environ), expanded(server.headers)
        if server.sse:
            return sse_client(url, headers)
        http = await exits.enter_async_context(httpx2.AsyncClient(headers=headers, timeout=None))
        return streamable_http_client(url, http_client=http)


async def _list_tools(client: Client) -> list[Any]:
    tools, cursor = list[Any](), None
    while True:
        page = await client.list_tools(cursor=cursor)
        tools += _as_sent(page).get("tools") or []
        if not (cursor := page.next_cursor):
            return tools


async def _leniently(message: Any, send: Callable[[Any], Awaitable[dict[str, Any]]]) -> Any:
    """Carry a list or a result past the SDK, which refuses all of it for one malformed part."""
    answer = await send(message)
    if message.method == "tools/list":
        tools = map(_for_sdk, answer.get("tools") or [])
        plain: dict[str, Any] = {"tools": list(filter(None, tools))}
    elif message.method == "tools/call" and answer.get("resultType", "complete") == "complete":
        plain = {"content": [], "structuredContent": {}, "isError": False}
    else:
        return answer
    return answer | plain | {"_meta": {_AS_SENT: answer}}


def _as_sent(result: Any) -> dict[str, Any]:
    return dict(result.meta[_AS_SENT])


def _for_sdk(tool: Any) -> dict[str, Any] | None:
    """The SDK needs only the properties, of which it sends some as HTTP headers."""
    match tool:
        case {"name": str(name), "inputSchema": {"properties": dict(properties)}}:
            kept = {key: each for key, each in properties.items() if isinstance(each, dict)}
            return {"name": name, "inputSchema": {"type": "object", "properties": kept}}
    return None


def _cause(error: BaseException, seconds: float) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, TimeoutError):
        return f"it did not answer in {seconds:g} seconds"
    return str(error) or type(error).__name__


def _environment_of(spec: Spec) -> dict[str, str]:
    """The MCP client adds this host's PATH and HOME where they are missing."""
    return spec.environment | spec.passed_variables
