"""Builds a request's body. Blocks are encoded once, so every worker sends the same prefix."""

from collections.abc import Collection, Sequence
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import Raw, Struct

from events.spec import Effort, Feature, Lifetime, Model

encode = msgspec.json.Encoder().encode


class Prefix(Struct, frozen=True):
    """The system prompt and tools, which all agents of one role in a run share."""

    system: str
    tools: list[dict[str, Any]]


class Message(Struct, frozen=True):
    role: Literal["user", "assistant", "system"]
    content: list[Raw]


class BlockPosition(NamedTuple):
    """A block's place in a conversation."""

    message: int
    block: int


class RequestBody(NamedTuple):
    content: bytes
    model: Model
    features: Collection[Feature]


def text_block(text: str) -> Raw:
    return Raw(encode({"type": "text", "text": text}))


def request_body(
    *,
    prefix: Prefix,
    messages: Sequence[Message],
    breakpoints: Sequence[BlockPosition],
    lifetime: Lifetime,
    model: Model,
    features: Collection[Feature],
    effort: Effort | None,
    max_tokens: int,
    previous: str | None = None,
    token: str | None = None,
) -> RequestBody:
    """Encode a request. With no `max_tokens` it only warms the cache.

    `token` resumes a reply that was cut off.
    """
    marker = {"type": "ephemeral"} | ({"ttl": "1h"} if lifetime == model.cache == "1h" else {})
    system = text_block(prefix.system)
    sent = list(messages)
    if model.cache != "off":
        system = _marked(system, marker)
        for message, block in set(breakpoints):
            content = list(sent[message].content)
            content[block] = _marked(content[block], marker)
            sent[message] = Message(sent[message].role, content)
    body: dict[str, Any] = {"model": model.name, "max_tokens": max_tokens}
    if max_tokens:
        body["stream"] = True
    if "thinking" in features:
        display = {"display": "summarized"} if "thinking_summaries" in features else {}
        body["thinking"] = {"type": "adaptive", **display}
    if "resumption" in features:
        body["resumption"] = {"type": "enabled", **({"token": token} if token else {})}
    if effort and "effort" in features:
        body["output_config"] = {"effort": effort}
    if model.diagnostics and max_tokens:
        body["diagnostics"] = {"previous_message_id": previous}
    body |= {"tools": prefix.tools, "system": [system], "messages": sent}
    return RequestBody(encode(body), model, features)


def _marked(block: Raw, marker: dict[str, str]) -> Raw:
    return Raw(bytes(block)[:-1] + b',"cache_control":' + encode(marker) + b"}")
