"""Rewrites a server's JSON Schema as valid draft 2020-12, with property names that the API takes.

What cannot be repaired is dropped. That only loosens the schema: the server still checks each call.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from events.text import abridge, name_of, well_formed
from subagent_worker.tools.mcp.names import property_name

Schema = dict[str, Any]

NOTE_CHARACTERS = 2_000
_HOLD_ONE = frozenset(
    {"items", "additionalProperties", "contains", "propertyNames", "not", "if", "then", "else"}
    | {"unevaluatedItems", "unevaluatedProperties", "contentSchema"}
)
_HOLD_A_LIST = frozenset({"allOf", "anyOf", "oneOf", "prefixItems"})
_HOLD_A_TABLE = frozenset({"patternProperties", "dependentSchemas"})
# Definitions that are in use are copied to the top, so that no reference depends on their place.
_DROPPED = frozenset({"$schema", "$id", "$defs", "definitions", "dependencies"})


@dataclass
class Repair:
    """The repair of one schema. `run` fills in the other fields."""

    original: Schema
    renamed: dict[str, str] = field(default_factory=dict)  # The server's name for each new one.
    _names: dict[str, str] = field(default_factory=dict)  # The name in `$defs` for each reference.
    _definitions: Schema = field(default_factory=dict)

    def run(self) -> Schema:
        schema = self._node(self.original)
        return _without_errors(schema | ({"$defs": self._definitions} if self._definitions else {}))

    def _node(self, node: object) -> Any:
        if not isinstance(node, dict):
            return node if isinstance(node, bool) else {}
        repaired = {}
        for key, value in _modernised(node).items():
            if key not in _DROPPED and (value is not None or key in ("const", "default")):
                with suppress(LookupError):
                    repaired[well_formed(key)] = self._keyword(key, value)
        return repaired

    def _keyword(self, key: str, value: Any) -> Any:
        match key, value:
            case "$ref", str():
                return self._reference(value)
            case "properties", dict():
                return dict(self._property(name, each) for name, each in value.items())
            case "required", list():
                names = (self._name(each) for each in value if isinstance(each, str))
                return list(dict.fromkeys(names))
            case "description", str():
                return abridge(well_formed(value), NOTE_CHARACTERS)
            case "type", str():
                return value.lower()
            case _ if key in _HOLD_ONE:
                return self._node(value)
            case _, list() if key in _HOLD_A_LIST:
                return [self._node(each) for each in value]
            case _, dict() if key in _HOLD_A_TABLE:
                return {well_formed(name): self._node(each) for name, each in value.items()}
        return _encodable(value)

    def _property(self, name: str, node: object) -> tuple[str, Any]:
        shown, schema = self._name(name), self._node(node)
        if shown != name and isinstance(schema, dict):
            note = f"Stands for `{well_formed(name)}`. {schema.get('description', '')}"
            schema["description"] = note.strip()
        return shown, schema

    def _name(self, name: str) -> str:
        if (shown := property_name(name)) != name:
            self.renamed[shown] = name
        return shown

    def _reference(self, pointer: str) -> str:
        """Raises `LookupError` if it points to nothing in this schema. No URL is fetched."""
        if pointer not in self._names:
            target = _resolve(self.original, pointer)
            name = property_name(pointer.rpartition("/")[2])
            if name in self._names.values():
                name += f"-{name_of(well_formed(pointer).encode())[:8]}"
            self._names[pointer] = name  # First, because the target may refer to itself.
            self._definitions[name] = self._node(target)
        return f"#/$defs/{self._names[pointer]}"


def _resolve(node: Any, pointer: str) -> Any:
    start, *steps = unquote(pointer).split("/")
    if start != "#":
        raise LookupError(pointer)
    try:
        for step in (each.replace("~1", "/").replace("~0", "~") for each in steps):
            node = node[int(step) if isinstance(node, list) else step]
    except (TypeError, ValueError):
        raise LookupError(pointer) from None
    return node


def _modernised(node: Schema) -> Schema:
    """Translate the forms of drafts 4 to 7 that 2020-12 forbids."""
    node = dict(node)
    if isinstance(node.get("items"), list):
        node["prefixItems"], node["items"] = node["items"], node.pop("additionalItems", None)
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if node.get(exclusive) is True:
            node[exclusive] = node.pop(bound, None)
    return node


def _encodable(value: Any) -> Any:
    match value:
        case str():
            return well_formed(value)
        case float() if not math.isfinite(value):
            return None
        case list():
            return [_encodable(each) for each in value]
        case dict():
            return {well_formed(key): _encodable(each) for key, each in value.items()}
    return value


def _without_errors(schema: Schema) -> Schema:
    """Delete each keyword whose value the meta-schema refuses."""
    from jsonschema import Draft202012Validator  # Slow to load.

    errors = Draft202012Validator(Draft202012Validator.META_SCHEMA).iter_errors(schema)
    for path in [list(error.absolute_path) for error in errors]:
        while isinstance(path[-1], int):
            path.pop()
        with suppress(KeyError):  # It went with an earlier error.
            holder = schema
            for step in path[:-1]:
                holder = holder[step]
            del holder[path[-1]]
    return schema
