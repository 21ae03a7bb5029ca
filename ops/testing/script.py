"""The replies and faults that a script can return from the stand-in API."""

import hashlib
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, Literal

from ops.testing.errors import HttpError
from ops.testing.request import Json, Request

AS_BILLED: Mapping[str, Any] = MappingProxyType({})


def call(name: str, /, **input: Any) -> Json:
    return {"type": "tool_use", "name": name, "input": input}


def cut_off_call(name: str, partial_json: str) -> Json:
    """A call whose arguments stop half-way. The reply's stop reason becomes `max_tokens`."""
    return {"type": "tool_use", "name": name, "input": {}, "partial_json": partial_json}


def thinking(text: str, **unknown_fields: Any) -> Json:
    return {"type": "thinking", "thinking": text, **unknown_fields}


def web_search(query: str, found: str | None = None) -> list[Json]:
    """A call of the API's own tool with its result. Without `found`, the call is still pending."""
    id_ = f"srvtoolu_{hashlib.sha256(query.encode()).hexdigest()[:24]}"
    use = {"type": "server_tool_use", "id": id_, "name": "web_search", "input": {"query": query}}
    result = {"type": "web_search_tool_result", "tool_use_id": id_, "content": found}
    return [use] if found is None else [use, result]


def redacted_thinking() -> Json:
    return {"type": "redacted_thinking"}


class Reply:
    """A model's turn. Tool ids and thinking signatures are filled in when it is sent.

    `delay` passes, in real seconds, before the first byte. `usage` overrides fields of what is
    billed, and `None` leaves usage out. `fault` breaks the stream after the last block's content
    but before its end, which is where a careless client would act on it: the connection is cut
    ("close"), the body ends as if all were well ("end"), an overload is reported ("error"), or
    nothing more comes ("stall"). Each block takes `seconds` to produce, and meanwhile only what
    the request has asked to see is streamed. `category` is that of a refusal.
    """

    def __init__(
        self,
        *blocks: str | Json,
        stop_reason: str | None = None,
        delay: float = 0.0,
        usage: Mapping[str, Any] | None = AS_BILLED,
        output_tokens: int | None = None,
        model: str | None = None,
        fault: Literal["close", "end", "error", "stall"] | None = None,
        seconds: float = 0.0,
        category: str | None = None,
    ) -> None:
        self.blocks: list[Json] = [
            {"type": "text", "text": block} if isinstance(block, str) else block for block in blocks
        ]
        self.stop_reason = stop_reason
        self.delay = delay
        self.usage = usage
        self.output_tokens = output_tokens
        self.model = model
        self.fault = fault
        self.seconds = seconds
        self.category = category


@dataclass(frozen=True)
class Drop:
    """Close the connection before any byte is sent."""


Fault = HttpError | Drop

# Scripts run on the server's event loop, so one that waits must be a coroutine function.
Script = Callable[[Request], Reply | Fault | Awaitable[Reply | Fault]]
