"""How a request uses the features that it can do without, and how a server refuses each."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from events.spec import Feature

Json = dict[str, Any]

RESUMPTION_BETA = "resumption-2026-10-08"
# The API compiles strict tools into one grammar, and refuses more than this.
_MOST_STRICT_TOOLS, _MOST_OPTIONAL_ARGUMENTS = 20, 24
_FLAGS = ("strict", "eager_input_streaming")
_REFUSALS: dict[Feature, str] = {
    "resumption": r"resumption|beta flag|anthropic.beta",
    "eager_input": r"eager_input_streaming",
    "strict": r"\bstrict\b|schema is too complex|compiled grammar",
    "system_messages": r"role.{0,40}system|messages\.\d+\.role",
    "thinking_summaries": r"thinking\.(\w+\.)?display|^display\b",
    "thinking": r"thinking\.type|^thinking:|not support thinking|adaptive",
    "effort": r"output_config|\beffort\b",
}


def refused_by(message: str, sent: Collection[Feature]) -> Feature | None:
    """The feature of a request that this error message complains of."""
    named = (each for each, pattern in _REFUSALS.items() if re.search(pattern, message, re.I))
    return next((feature for feature in named if feature in sent), None)


def with_flags(tools: Sequence[Json], features: Collection[Feature]) -> list[Json]:
    """Tool definitions that stream their input and are strict, as far as `features` allows."""
    flagged, strict, optional = [], 0, 0
    for tool in tools:
        tool = {name: value for name, value in tool.items() if name not in _FLAGS}
        if schema := tool.get("input_schema"):  # The API's own tools have none.
            if "eager_input" in features:
                tool["eager_input_streaming"] = True
            if "strict" in features and not tool["name"].startswith("mcp__"):
                strict, optional = strict + 1, optional + sum(_optional_arguments(schema))
                fits = strict <= _MOST_STRICT_TOOLS and optional <= _MOST_OPTIONAL_ARGUMENTS
                if fits and schema.get("additionalProperties") is False:
                    tool["strict"] = True
        flagged.append(tool)
    return flagged


def _optional_arguments(schema: Json) -> Iterator[int]:
    properties = schema.get("properties", {})
    yield len(properties.keys() - schema.get("required", ()))
    for inner in properties.values():
        yield from _optional_arguments(inner.get("items", inner))
