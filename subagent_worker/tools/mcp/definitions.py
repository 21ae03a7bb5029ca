"""Turns the tools that a server lists into definitions that the API takes.

One definition that the API refuses would fail every request of the agent.
"""

import json
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from events.text import abridge, one_line, well_formed
from subagent_worker.tools.mcp.flattening import UnsendableError, flatten
from subagent_worker.tools.mcp.names import tool_name
from subagent_worker.tools.mcp.schema_repair import Repair

DESCRIPTION_CHARACTERS = 8_000
SCHEMA_CHARACTERS = 100_000


class SendableTool(NamedTuple):
    name: str  # The server's own.
    definition: dict[str, Any]
    renamed: Mapping[str, str]

    def for_server(self, arguments: Any) -> Any:
        """The model's arguments, with renamed properties under the server's names again."""
        if isinstance(arguments, dict):
            return {self.renamed.get(k, k): self.for_server(v) for k, v in arguments.items()}
        if isinstance(arguments, list):
            return [self.for_server(each) for each in arguments]
        return arguments


class Catalogue(NamedTuple):
    tools: dict[str, SendableTool]  # By the name that the model sees.
    left_out: list[tuple[str, str]]  # The server's name for a tool, and the reason.


def catalogue(server: str, listed: Iterable[Any]) -> Catalogue:
    """Sort a server's tools, as they came in its JSON, into those that can be sent and the rest."""
    found = Catalogue({}, [])
    for entry in listed:
        name = entry.get("name") if isinstance(entry, dict) else None
        if not isinstance(name, str) or not name:
            found.left_out.append(("", "it has no name"))
            continue
        try:
            tool = _sendable(server, name, entry)
        except UnsendableError as error:
            found.left_out.append((name, str(error)))
        except RecursionError:
            found.left_out.append((name, "its input schema is nested too deeply"))
        else:
            if found.tools.setdefault(tool.definition["name"], tool) != tool:
                found.left_out.append((name, "it has the name of an earlier tool, which is kept"))
    return found


def within(
    definitions: Iterable[dict[str, Any]], characters: int
) -> tuple[list[dict[str, Any]], list[str]]:
    """The definitions that fit in `characters`, and a failure that names any others."""
    kept, dropped = [], []
    for definition in definitions:
        if (size := _size(definition)) <= characters:
            kept.append(definition)
            characters -= size
        else:
            dropped.append(definition["name"])
    names = one_line(", ".join(dropped), 1000)
    failure = f"the MCP tools {names}: its context has no room for them, so grant it fewer"
    return kept, [failure] if dropped else []


def _sendable(server: str, name: str, entry: dict[str, Any]) -> SendableTool:
    written = entry.get("inputSchema") or {}
    if not isinstance(written, dict):
        raise UnsendableError("its input schema is not a JSON object")
    repair = Repair(written)
    repaired = repair.run()
    schema, notes = flatten(repaired)
    if "$ref" in written and not (repaired.get("$ref") or schema["properties"]):
        raise UnsendableError("its input schema refers to a schema that it does not hold")
    if _size(schema) > SCHEMA_CHARACTERS:
        raise UnsendableError(f"its input schema has over {SCHEMA_CHARACTERS:,} characters")
    texts = (entry.get("description"), entry.get("title"), name, "A tool.")
    about = next(each for each in texts if isinstance(each, str) and each.strip())
    parts = (abridge(each, DESCRIPTION_CHARACTERS) for each in (about, "\n".join(notes)) if each)
    definition = {
        "name": tool_name(server, name),
        "description": well_formed("\n\n".join(parts)),
        "input_schema": schema,
    }
    return SendableTool(name, definition, repair.renamed)


def _size(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False, separators=(",", ":")))
