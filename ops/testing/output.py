"""Turns a scripted reply into what a model would have produced within `max_tokens`."""

import secrets
from dataclasses import dataclass

import msgspec

from ops.testing.prompt import BYTES_PER_TOKEN
from ops.testing.request import Json
from ops.testing.script import Reply


@dataclass(frozen=True)
class Output:
    blocks: list[Json]
    stop_reason: str
    tokens: int


def new_id(kind: str) -> str:
    return f"{kind}_{secrets.token_hex(12)}"


def generate(reply: Reply, max_tokens: int) -> Output:
    blocks: list[Json] = []
    room = max_tokens * BYTES_PER_TOKEN
    is_cut_off = max_tokens == 0
    for block in reply.blocks:
        if block["type"] == "tool_use":
            block = {"type": "tool_use", "id": new_id("toolu")} | block
        text = streamed_text(block)
        if len(text) > room:
            blocks += [_shortened(block, text[:room])] if room else []
            room, is_cut_off = 0, True
            break
        blocks.append(block)
        room -= len(text)

    tokens = max_tokens - room // BYTES_PER_TOKEN
    if reply.output_tokens is not None:
        tokens = min(reply.output_tokens, max_tokens)
    stop_reason = "max_tokens" if is_cut_off else reply.stop_reason or _stop_reason(blocks)
    return Output(blocks, stop_reason, tokens)


def streamed_text(block: Json) -> str:
    """The part of a block that arrives in deltas."""
    match block:
        case {"type": "text", "text": text} | {"type": "thinking", "thinking": text}:
            return str(text)
        case {"type": "tool_use", "partial_json": text}:
            return str(text)
        case {"type": "tool_use", "input": arguments}:
            return msgspec.json.encode(arguments).decode() if arguments != {} else ""
        case _:
            return ""


def _shortened(block: Json, text: str) -> Json:
    if block["type"] == "tool_use":
        return block | {"input": {}, "partial_json": text}
    return block | {block["type"]: text}


def _stop_reason(blocks: list[Json]) -> str:
    if any("partial_json" in block for block in blocks):
        return "max_tokens"
    return "tool_use" if any(block["type"] == "tool_use" for block in blocks) else "end_turn"
