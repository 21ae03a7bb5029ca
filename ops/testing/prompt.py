"""Flattens a request into one sequence of blocks, in the order tools, system, messages."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass

import msgspec

from ops.testing.images import image_tokens
from ops.testing.request import Json, MergedTurn, blocks_of
from ops.testing.signatures import THINKING

BYTES_PER_TOKEN = 4


@dataclass(slots=True)
class PromptPrefix:
    """The prompt up to and including one block."""

    digest: bytes
    tokens: int
    section: str  # "tools", "system", the role that spoke, or "notice" for a system message.
    ttl: str | None  # Set where the block is a cache breakpoint.


@dataclass(frozen=True)
class Prompt:
    model: str
    settings: bytes  # Changing these invalidates cached messages, but not tools and system.
    prefixes: list[PromptPrefix]

    @property
    def tokens(self) -> int:
        return self.prefixes[-1].tokens

    @property
    def before_turn(self) -> bytes:
        """The digest of all that precedes the model's current turn."""
        return next(p.digest for p in reversed(self.prefixes) if p.section != "assistant")

    @property
    def breakpoints(self) -> list[int]:
        return [index for index, prefix in enumerate(self.prefixes) if prefix.ttl]

    def digest_of(self, section: str) -> bytes:
        """The digest at the end of the tools or of the system prompt."""
        return next((p.digest for p in reversed(self.prefixes) if p.section == section), b"")


def render(body: Json, turns: list[MergedTurn]) -> Prompt:
    running = hashlib.sha256()
    tokens = 0
    prefixes = []
    for section, block in _in_order(body, turns):
        block, marker = _without_marker(block)
        # The order of a block's own fields means nothing; the order inside its input does.
        encoded = msgspec.json.encode((section, sorted(block.items())))
        running.update(encoded)
        tokens += _tokens_in(block, len(encoded))
        prefixes.append(PromptPrefix(running.digest(), tokens, section, _ttl_of(marker)))
    prefixes[-1].ttl = prefixes[-1].ttl or _ttl_of(body.get("cache_control"))
    settings = [body.get(name) for name in ("thinking", "tool_choice", "output_config")]
    return Prompt(body["model"], msgspec.json.encode(settings), prefixes)


def _in_order(body: Json, turns: list[MergedTurn]) -> Iterator[tuple[str, Json]]:
    for tool in body.get("tools", ()):
        yield "tools", tool
    for block in blocks_of(body.get("system", [])):
        yield "system", block
    for turn in turns:
        for block in turn.blocks:
            yield "notice" if turn.role == "system" else turn.role, block


def _without_marker(block: Json) -> tuple[Json, Json | None]:
    marker = None
    if "cache_control" in block and block.get("type") not in THINKING:
        block = dict(block)
        marker = block.pop("cache_control")
    if block.get("type") == "tool_result":
        inner = [_without_marker(each) for each in blocks_of(block.get("content", []))]
        block = block | {"content": [each for each, _ in inner]}
        marker = marker or next((found for _, found in inner if found), None)
    return block, marker


def _ttl_of(marker: Json | None) -> str | None:
    return marker.get("ttl", "5m") if marker else None


def _tokens_in(block: Json, size: int) -> int:
    tokens = 0
    for each in block["content"] if block.get("type") == "tool_result" else (block,):
        if each.get("type") == "image":
            size -= len(each["source"]["data"])
            tokens += image_tokens(each)
    return tokens + size // BYTES_PER_TOKEN
