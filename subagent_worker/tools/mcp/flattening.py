"""Turns a repaired schema into one plain object: the API refuses a union at a schema's top."""

import json
from collections.abc import Sequence
from itertools import count
from typing import Any

from subagent_worker.tools.mcp.schema_repair import Schema

_MOST_BRANCHES = 1_000
_COMBINING = ("$ref", "allOf", "anyOf", "oneOf")


class UnsendableError(Exception):
    """A tool cannot be described to the API. The message says why."""


def flatten(schema: Schema) -> tuple[Schema, list[str]]:
    """The object's schema, and sentences for the model on the alternatives that were merged."""
    definitions, visits = schema.get("$defs", {}), count()
    notes: list[str] = []

    def flat(node: Any, within: tuple[str, ...]) -> Schema | None:
        """None if no object can match the node."""
        if next(visits) > _MOST_BRANCHES:
            raise UnsendableError("its input schema has too many alternatives")
        if not isinstance(node, dict):
            return {} if node else None
        if "object" not in node.get("type", "object"):
            return None
        parts = [flat(each, within) for each in node.get("allOf", ())]
        if (pointer := node.get("$ref")) and pointer not in within:
            parts.append(flat(definitions[pointer.rpartition("/")[2]], (*within, pointer)))
        merged = {key: value for key, value in node.items() if key not in (*_COMBINING, "$defs")}
        for part in parts:
            if part is None:
                return None
            merged = _both(merged, part)
        for keyword, how_many in (("anyOf", "at least"), ("oneOf", "exactly")):
            if keyword not in node:
                continue
            branches = [each for b in node[keyword] if (each := flat(b, within)) is not None]
            if not branches:
                return None
            merged = _both(merged, _either(branches, merged.get("properties", {})))
            if len(branches) > 1:
                forms = "".join(f"\n- {_summary(each)}" for each in branches)
                notes.append(f"The arguments must fit {how_many} one of these forms:{forms}")
        return merged

    if (top := flat(schema, ())) is None:
        raise UnsendableError("its input schema does not describe an object")
    top = top | {"type": "object", "properties": top.get("properties", {})}
    if used := _in_use(top, definitions):
        top["$defs"] = used
    return top, list(dict.fromkeys(notes))


def _both(first: Schema, second: Schema) -> Schema:
    """A schema for what fits both. Where other keywords differ, the first has its way."""
    # One part's `additionalProperties` would forbid the properties of the other parts.
    merged = {k: v for k, v in second.items() if k != "additionalProperties"} | first
    if properties := _properties((first, second), "allOf"):
        merged["properties"] = properties
    if required := [*first.get("required", ()), *second.get("required", ())]:
        merged["required"] = list(dict.fromkeys(required))
    return merged


def _either(branches: Sequence[Schema], common: Schema) -> Schema:
    """A schema that all of the branches fit. `common` are the properties declared beside them."""
    if len(branches) == 1:
        return branches[0]
    # One branch's limit on a common property does not hold for the other branches.
    properties = {k: v for k, v in _properties(branches, "anyOf").items() if not common.get(k)}
    first, *others = (each.get("required", ()) for each in branches)
    required = [name for name in first if all(name in each for each in others)]
    return {"properties": properties} | ({"required": required} if required else {})


def _properties(schemas: Sequence[Schema], keyword: str) -> Schema:
    """The properties of all these. Different schemas for one name are joined with `keyword`."""
    found: dict[str, list[Any]] = {}
    for schema in schemas:
        for name, each in schema.get("properties", {}).items():
            if each not in found.setdefault(name, []):
                found[name].append(each)
    return {name: each[0] if len(each) == 1 else {keyword: each} for name, each in found.items()}


def _summary(branch: Schema) -> str:
    """For example: `kind="file", path, mode (optional). Reads a file.`"""
    properties, required = branch.get("properties", {}), branch.get("required", ())
    words = []
    for name in dict.fromkeys([*required, *properties]):
        schema = each if isinstance(each := properties.get(name), dict) else {}
        values = [schema["const"]] if "const" in schema else schema.get("enum", ())
        fixed = "|".join(json.dumps(value, ensure_ascii=False) for value in values)
        word = f"{name}={fixed}" if 0 < len(fixed) < 100 else name
        words.append(word if name in required else f"{word} (optional)")
    about = branch.get("description") or branch.get("title")
    return (", ".join(words) or "no further arguments") + (f". {about}" if about else "")


def _in_use(schema: Schema, definitions: Schema) -> Schema:
    """The definitions to which the schema still refers, directly or not."""
    used: Schema = {}
    pending: list[Any] = [schema]
    while pending:
        text = json.dumps(pending.pop())
        for name in definitions:
            if name not in used and f'"#/$defs/{name}"' in text:
                used[name] = definitions[name]
                pending.append(used[name])
    return used
