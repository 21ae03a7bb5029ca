"""The shape of a request. As in the real API, a field that is not listed is refused."""

import re
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from ops.testing.errors import HttpError
from ops.testing.request import Json

ToolName = Annotated[str, Meta(pattern=r"^[a-zA-Z0-9_-]{1,128}$")]
PropertyName = Annotated[str, Meta(pattern=r"^[a-zA-Z0-9_.-]{1,64}$")]
ToolId = Annotated[str, Meta(pattern=r"^[a-zA-Z0-9_-]+$")]


class Strict(Struct, forbid_unknown_fields=True): ...


class Block(Strict, tag_field="type"): ...


class CacheControl(Strict):
    type: Literal["ephemeral"]
    ttl: Literal["5m", "1h"] = "5m"


class TextBlock(Block, tag="text"):
    text: str
    citations: list[Any] | None = None
    cache_control: CacheControl | None = None


class ImageSource(Strict):
    type: Literal["base64"]
    media_type: Literal["image/jpeg", "image/png", "image/gif", "image/webp"]
    data: str


class ImageBlock(Block, tag="image"):
    source: ImageSource
    cache_control: CacheControl | None = None


class ToolUse(Block, tag="tool_use"):
    id: ToolId
    name: Annotated[str, Meta(min_length=1, max_length=200)]
    input: dict[str, Any]
    caller: dict[str, Any] = {}
    toolset_name: str | None = None
    cache_control: CacheControl | None = None


class ToolResultBlock(Block, tag="tool_result"):
    tool_use_id: ToolId
    content: str | list[TextBlock | ImageBlock] = ""
    is_error: bool = False
    cache_control: CacheControl | None = None


# Thinking blocks may carry fields of a later API version. Their signature covers those.
class Thinking(Block, tag="thinking", forbid_unknown_fields=False):
    thinking: str
    signature: str


class RedactedThinking(Block, tag="redacted_thinking", forbid_unknown_fields=False):
    data: str


class ServerToolUse(ToolUse, tag="server_tool_use"): ...


class WebSearchResult(Block, tag="web_search_tool_result"):
    tool_use_id: ToolId
    content: Any


class WebFetchResult(WebSearchResult, tag="web_fetch_tool_result"): ...


ServerToolBlock = ServerToolUse | WebSearchResult | WebFetchResult


class User(Strict, tag_field="role", tag="user"):
    content: str | list[TextBlock | ImageBlock | ToolResultBlock]


class Assistant(Strict, tag_field="role", tag="assistant"):
    content: str | list[TextBlock | ToolUse | Thinking | RedactedThinking | ServerToolBlock]


class System(Strict, tag_field="role", tag="system"):
    content: str | list[TextBlock]


class InputSchema(Struct):
    type: Literal["object"]
    properties: dict[PropertyName, Any] = {}


class ToolDefinition(Strict):
    name: ToolName
    input_schema: InputSchema | None = None
    description: str = ""
    type: Literal["custom", "web_search_20250305", "web_fetch_20250910"] = "custom"
    max_uses: int | None = None
    max_content_tokens: int | None = None
    strict: bool = False
    eager_input_streaming: bool | None = None
    input_examples: list[dict[str, Any]] = []
    cache_control: CacheControl | None = None

    def __post_init__(self) -> None:
        if self.type == "custom" and self.input_schema is None:
            raise ValueError("Object missing required field `input_schema`")


class ToolChoice(Strict):
    type: Literal["auto", "any", "tool", "none"]
    name: str = ""
    disable_parallel_tool_use: bool = False


class ThinkingConfig(Strict):
    type: Literal["adaptive", "between_tools", "disabled", "enabled"]
    budget_tokens: int = 0
    display: Literal["summarized", "omitted"] | None = None


class OutputConfig(Strict):
    effort: Literal["low", "medium", "high", "xhigh", "max"] | None = None
    format: dict[str, Any] | None = None


class Diagnostics(Strict):
    previous_message_id: str | None = None


class Resumption(Strict):
    type: Literal["enabled", "disabled"]
    token: str | None = None


class Body(Strict):
    model: str
    max_tokens: Annotated[int, Meta(ge=0)]
    messages: list[User | Assistant | System]
    system: str | list[TextBlock] = ""
    tools: list[ToolDefinition] = []
    tool_choice: ToolChoice = msgspec.field(default_factory=lambda: ToolChoice("auto"))
    thinking: ThinkingConfig = msgspec.field(default_factory=lambda: ThinkingConfig("disabled"))
    output_config: OutputConfig = msgspec.field(default_factory=OutputConfig)
    cache_control: CacheControl | None = None
    diagnostics: Diagnostics | None = None
    resumption: Resumption | None = None
    stream: bool = False
    stop_sequences: list[str] = []
    metadata: dict[str, Any] = {}
    service_tier: Literal["auto", "standard_only"] = "auto"
    speed: Literal["standard", "fast"] | None = None
    inference_geo: str | None = None


def parse(raw: bytes) -> Json:
    """Decode a body of the right shape, or raise the 400 that names the wrong field."""
    try:
        body: Json = msgspec.json.decode(raw)
        msgspec.convert(body, Body)
    except msgspec.ValidationError as error:
        raise HttpError(400, _api_message(str(error))) from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        lone_surrogate = re.search(rb"\\u[dD][89abAB]..(?!\\u[dD][c-fC-F])", raw)
        cause = "no low surrogate in string" if lone_surrogate else error
        raise HttpError(400, f"The request body is not valid JSON: {cause}") from None
    return body


def _api_message(error: str) -> str:
    problem, _, location = error.partition(" - at ")
    path = re.findall(r"\w+", location)
    if field := re.fullmatch(r"Object contains unknown field `(.*)`", problem):
        path, problem = [*path, field[1]], "Extra inputs are not permitted"
    elif field := re.fullmatch(r"Object missing required field `(.*)`", problem):
        path, problem = [*path, field[1]], "Field required"
    problem = problem.replace("Expected `str` matching regex", "String should match pattern")
    return f"{'.'.join(path) or 'body'}: {problem}"
