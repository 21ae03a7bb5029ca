"""Encodes a message as one JSON body or as server-sent events."""

from collections.abc import Iterator

import msgspec

from ops.testing.output import streamed_text
from ops.testing.request import Json

_DELTAS_PER_BLOCK = 3
_DELTAS = {
    "text": ("text_delta", "text"),
    "thinking": ("thinking_delta", "thinking"),
    "tool_use": ("input_json_delta", "partial_json"),
}


def whole(message: Json) -> bytes:
    return msgspec.json.encode(message | {"content": [_public(b) for b in message["content"]]})


def events_of(message: Json, *, unfinished: bool = False) -> list[Json]:
    """The message's events. An unfinished stream stops just short of its last block's end."""
    events = list(_events(message))
    return events[: -3 if message["content"] else -2] if unfinished else events


def paced(events: list[Json], seconds: float, body: Json) -> Iterator[tuple[float, Json]]:
    """Each event with the silence before it, if each block takes `seconds` to produce.

    Hidden thinking has no deltas, and a tool's input comes at once unless it is asked for eagerly.
    """
    eager = {tool["name"] for tool in body.get("tools", ()) if tool.get("eager_input_streaming")}
    owed, is_buffered = 0.0, False
    for each in events:
        silence = 0.0
        if block := each.get("content_block"):
            owed, is_buffered = seconds, block["type"] == "tool_use" and block["name"] not in eager
        elif each["type"] == "content_block_delta":
            is_last = is_buffered or each["delta"]["type"] == "signature_delta"
            silence = owed if is_last else min(owed, seconds / _DELTAS_PER_BLOCK)
        owed -= silence
        yield silence, each


def event(data: Json) -> bytes:
    return b"event: %s\ndata: %s\n\n" % (data["type"].encode(), msgspec.json.encode(data))


def _events(message: Json) -> Iterator[Json]:
    ending = {name: message[name] for name in ("stop_reason", "stop_sequence", "stop_details")}
    start: Json = message | {"content": []} | dict.fromkeys(ending)
    end: Json = {"delta": ending}
    if usage := message.get("usage"):
        start["usage"] = usage | {"output_tokens": min(usage["output_tokens"] or 0, 1)}
        end["usage"] = {name: count for name, count in usage.items() if name != "cache_creation"}
    yield {"type": "message_start", "message": start}
    yield {"type": "ping"}
    for index, block in enumerate(message["content"]):
        yield {"type": "content_block_start", "index": index, "content_block": _emptied(block)}
        for delta in _deltas(block):
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        incomplete = {"incomplete": True} if block.get("incomplete") else {}
        yield {"type": "content_block_stop", "index": index, **incomplete}
    yield {"type": "message_delta", **end}
    yield {"type": "message_stop"}


def _deltas(block: Json) -> Iterator[Json]:
    if block["type"] not in _DELTAS:
        return
    kind, field = _DELTAS[block["type"]]
    if block["type"] == "tool_use":  # The real API opens every call with an empty delta.
        yield {"type": kind, field: ""}
    text = streamed_text(block)
    step = len(text) // _DELTAS_PER_BLOCK + 1
    for start in range(0, len(text), step):
        yield {"type": kind, field: text[start : start + step]}
    if block["type"] == "thinking":
        yield {"type": "signature_delta", "signature": block["signature"]}


def _emptied(block: Json) -> Json:
    block = _public(block)
    match block["type"]:
        case "text":
            return block | {"text": ""}
        case "thinking":
            return block | {"thinking": "", "signature": ""}
        case "tool_use":
            return block | {"input": {}}
        case _:
            return block


def _public(block: Json) -> Json:
    return {
        name: value for name, value in block.items() if name not in ("partial_json", "incomplete")
    }
