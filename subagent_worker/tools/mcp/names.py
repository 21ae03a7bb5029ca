"""Names that the API accepts for MCP tools and their arguments, and a server's variables."""

import hashlib
import re
from collections.abc import Mapping

from events.spec import McpServer

PREFIX = "mcp__"
LONGEST = 64
_PROPERTY = re.compile(r"[a-zA-Z0-9_.-]{1,64}")
_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")


class UnsetVariableError(Exception):
    """A server's definition names an environment variable that has no value."""


def server_prefix(server: str) -> str:
    return f"{PREFIX}{_valid(server, 20)}__"


def tool_name(server: str, tool: str) -> str:
    """The name that the model sees. It is the same on every worker, and never changes."""
    prefix = server_prefix(server)
    return prefix + _valid(tool, LONGEST - len(prefix))


def property_name(name: str) -> str:
    """The name of an argument as the model sees it."""
    return name if _PROPERTY.fullmatch(name) else _valid(name, LONGEST)


def expand(text: str, environment: Mapping[str, str]) -> str:
    """`${NAME}` and `${NAME:-default}`. They are stored unexpanded, as they often hold secrets."""

    def value(found: re.Match[str]) -> str:
        if (chosen := environment.get(found[1]) or found[2]) is None:
            raise UnsetVariableError(f"the variable {found[1]} is not set")
        return chosen

    return _VARIABLE.sub(value, text)


def has_variables(server: McpServer) -> bool:
    texts = (*server.command, server.url, *server.env.values(), *server.headers.values())
    return any(map(_VARIABLE.search, texts))


def _valid(name: str, longest: int) -> str:
    plain = re.sub(r"_+", "_", re.sub(r"[^A-Za-z0-9-]", "_", name)).strip("_")
    if plain == name and 0 < len(name) <= longest:
        return name
    return f"{plain[: longest - 9]}-{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:8]}"
