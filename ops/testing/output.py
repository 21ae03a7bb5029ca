"""Turns a scripted reply into what a model would have produced within `max_tokens`."""

import secrets
from dataclasses import dataclass

import msgspec

from ops.testing.prompt import BYTES_PER_TOKEN
from ops.testing.request import Json
from ops.testing.script import Reply


@dataclass(frozen=True)
class Remainder:
    """What is left of a turn. The first block's first `produced` characters were already billed."""

    reply: Reply
    blocks: list[Json]
    produced: int = 0

    @classmethod
    def of(cls, reply: Reply) -> "Remainder":
        def with_id(block: Json) -> Json:
            is_call = block["type"] == "tool_use"
            return {"type": "tool_use", "id": new_id("toolu")} | block if is_call else block

        return cls(reply, list(map(with_id, reply.blocks)))


@dataclass(frozen=True)
class Output:
    blocks: list[Json]
    stop_reason: str
    tokens: int
    rest: Remainder | None = None  # If `max_tokens` cut the last block short.


def new_id(kind: str) -> str:
    return f"{kind}_{secrets.token_hex(12)}"


def generate(turn: Remainder, max_tokens: int) -> Output:
    blocks, rest = list[Json](), None
    room = max_tokens * BYTES_PER_TOKEN + turn.produced
    for index, block in enumerate(turn.blocks):
        text = streamed_text(block)
        if len(text) > room:
            blocks.append(_shortened(block, text[:room]))
            room, rest = 0, Remainder(turn.reply, turn.blocks[index:], room)
            break
        blocks.append(block)
        room -= len(text)

    tokens = max_tokens - room // BYTES_PER_TOKEN
    if turn.reply.output_tokens is not None:
        tokens = min(turn.reply.output_tokens, max_tokens)
    is_cut_off = rest or max_tokens == 0
    stop_reason = (
        "max_tokens" if is_cut_off else turn.reply.stop_reason or _stop_reason(turn.blocks)
    )
    return Output(blocks, stop_reason, tokens, rest)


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
