"""The API's rules for tool definitions, with its own error messages."""

from collections.abc import Iterator

from ops.testing.errors import require
from ops.testing.request import Json

MAX_STRICT_TOOLS = 20
MAX_OPTIONAL_PARAMETERS = 24
_COMBINATORS = {"anyOf", "oneOf", "allOf"}
_NOT_IN_STRICT = {"oneOf", "minimum", "maximum", "exclusiveMinimum", "minLength", "maxLength"}


def check_tools(tools: list[Json]) -> None:
    names = [tool["name"] for tool in tools]
    require(len(set(names)) == len(names), "tools: Tool names must be unique.")
    optional = 0
    for index, tool in enumerate(tools):
        place, schema = f"tools.{index}.custom.input_schema", tool.get("input_schema", {})
        require(
            _COMBINATORS.isdisjoint(schema),
            f"{place}: input_schema does not support oneOf, allOf, or anyOf at the top level",
        )
        for part in _parts(schema) if tool.get("strict") else ():
            refused = ", ".join(sorted(_NOT_IN_STRICT.intersection(part)))
            require(not refused, f"{place}: properties {refused} are not supported")
            require(
                part.get("type") != "object" or part.get("additionalProperties") is False,
                f"{place}: For 'object' type, 'additionalProperties' must be set to false",
            )
            optional += len(part.get("properties", {}).keys() - part.get("required", ()))
    strict = sum(bool(tool.get("strict")) for tool in tools)
    require(
        strict <= MAX_STRICT_TOOLS and optional <= MAX_OPTIONAL_PARAMETERS,
        "Schema is too complex for compilation.",
    )


def _parts(schema: Json) -> Iterator[Json]:
    yield schema
    for inner in (*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])):
        yield from _parts(inner)
