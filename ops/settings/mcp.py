"""Reads from .mcp.json the MCP servers that roles are allowed to use."""

import json
import re
from collections.abc import Collection
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from events.errors import InputError
from events.spec import McpServer
from ops.settings import trust
from ops.settings.loading import Config, find_upwards, in_project
from ops.settings.textfiles import read_text
from subagent_worker.tools.mcp.names import UnsetVariableError, expand

FILE_NAME = ".mcp.json"
# Editors' own variants of the file allow comments and trailing commas.
_STRING_OR_EXTRA = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/|,(?=\s*[}\]])', re.DOTALL)


class _ServerEntry(Struct):
    type: str = ""
    command: str = ""
    args: list[str | int | float] = []
    env: dict[str, str | int | float] = {}
    url: str = ""
    headers: dict[str, str] = {}


def approval_wanted(config: Config) -> trust.TrustRequest | None:
    """The servers in .mcp.json, if the person has yet to approve them exactly as written."""
    path = find_upwards(config.committed or config.directory, FILE_NAME)
    request = trust.TrustRequest(str(_named(path, config)), _read(path)) if path else None
    return None if request is None or trust.is_approved(config.approvals, request) else request


def servers(config: Config, names: Collection[str]) -> dict[str, McpServer]:
    if not names:
        return {}
    path = find_upwards(config.committed or config.directory, FILE_NAME)
    listed = _read(path) if path else {}
    for name in sorted(set(names) - listed.keys()):
        hint = "".join(f" Did you mean {near!r}?" for near in get_close_matches(name, listed, 1, 0))
        raise InputError(f"A role is granted mcp:{name}, which no {FILE_NAME} here defines.{hint}")
    assert path
    path = _named(path, config)
    if approval_wanted(config):
        raise InputError(
            f"{path} runs programs outside the sandbox. Read it, then run `perennial trust`."
        )
    return {name: _server(path, name, listed[name], config) for name in sorted(names)}


def _named(path: Path, config: Config) -> Path:
    return in_project(path, config.directory, config.committed)


def _read(path: Path) -> dict[str, Any]:
    text = read_text(path, "the file")
    for _ in range(2):  # A comment may stand between a comma and its bracket.
        text = _STRING_OR_EXTRA.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
    try:
        document = json.loads(text) if text.strip() else {}
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}. Fix that line.") from None
    listed = _server_table(document) if isinstance(document, dict) else None
    if not isinstance(listed, dict):
        raise InputError(f'{path} must look like {{"mcpServers": {{"NAME": {{"command": …}}}}}}.')
    return listed


def _server_table(document: dict[str, Any]) -> object:
    """The servers: under `mcpServers`, under VS Code's `servers`, or else the top-level tables."""
    tables = _lower_keys(document)
    for wrapper in ("mcpservers", "servers"):
        if wrapper in tables and not _is_server(tables[wrapper]):
            return tables[wrapper]
    return {name: entry for name, entry in document.items() if isinstance(entry, dict)}


def _is_server(entry: object) -> bool:
    keys = _lower_keys(entry) if isinstance(entry, dict) else {}
    return isinstance(keys.get("command", keys.get("url")), str)


def _server(path: Path, name: str, written: Any, config: Config) -> McpServer:
    def mistake(problem: object) -> InputError:
        return InputError(f"{path}, server {name!r}: {problem}. Fix that first.")

    try:
        entry = msgspec.convert(_lower_keys(written), _ServerEntry)
    except msgspec.ValidationError as error:
        raise mistake(error) from None
    if bool(entry.command) == bool(entry.url):
        raise mistake("it needs a command or a url")
    if entry.type.lower() == "ws":
        raise mistake("WebSocket servers are not supported, only stdio, http and sse")
    server = McpServer(
        command=(entry.command, *map(str, entry.args)) if entry.command else (),
        env={key: str(value) for key, value in entry.env.items()},
        cwd=str(path.parent),
        url=entry.url,
        headers=entry.headers,
        sse=entry.type.lower() == "sse",
        start_seconds=config.settings.mcp_start_seconds,
        call_seconds=config.settings.mcp_call_seconds,
    )
    for text in (*server.command, server.url, *server.env.values(), *server.headers.values()):
        try:
            expand(text, config.environment)
        except UnsetVariableError as error:
            raise mistake(error) from None
    return server


def _lower_keys(table: Any) -> Any:
    if not isinstance(table, dict):
        return table
    return {k.strip().lower().replace("_", ""): v for k, v in table.items() if v is not None}
