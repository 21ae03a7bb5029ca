"""Assembles a reply from streamed events, and repairs it so that the API accepts it back."""

import json
import re
from collections.abc import Container
from typing import Any

from msgspec import Struct

from events.money import TokenUsage
from events.text import well_formed
from subagent_worker.model.faults import unreadable
from subagent_worker.model.features import Json

_STREAMED_BYTES_PER_TOKEN = 4  # Few texts have more, so the count is a lower bound.
_TOOL_ID = re.compile(r"[\w-]{1,128}", re.ASCII)


class StoredReply(Struct, frozen=True, omit_defaults=True):
    """A reply as it is stored. `cut` names the calls whose arguments did not arrive whole."""

    content: list[Json]
    cut: tuple[str, ...] = ()

    @property
    def awaits_server_tool(self) -> bool:
        """Whether it calls one of the API's own tools, which runs when the reply is sent back."""
        used = {block.get("id") for block in self.content if block["type"] == "server_tool_use"}
        return bool(used - {block.get("tool_use_id", "") for block in self.content})


class ReplyPart(Struct, frozen=True):
    """The complete blocks of a reply that reached a limit, and the token that resumes it."""

    content: list[Json]
    token: str


class PartialReply:
    """A reply that is still being received. Unknown fields are kept unchanged."""

    def __init__(self, earlier: ReplyPart | None = None) -> None:
        self._earlier = earlier.content if earlier else []
        self._incomplete: int | None = None
        self._streamed_bytes = 0
        self.message: Json = {}
        self.complete = False
        self._usage: Json = {}
        self._blocks: dict[int, Json] = {}
        self._arguments: dict[int, str] = {}

    def add(self, event: Json) -> None:
        try:
            match event["type"]:
                case "content_block_delta":
                    self._extend(event["index"], event["delta"])
                    if not event.get("replayed"):
                        self._streamed_bytes += _size_of(event["delta"])
                case "content_block_stop" if event.get("incomplete"):
                    self._incomplete = event["index"]
                case "content_block_start":
                    self._blocks[event["index"]] = event["content_block"]
                case "message_start":
                    self._update(event["message"], event["message"].get("usage"))
                case "message_delta":
                    self._update(event["delta"], event.get("usage"))
                case "message_stop":
                    self.complete = True
        except (TypeError, KeyError, AttributeError) as error:  # The JSON can have any shape.
            raise unreadable(error) from error

    def _update(self, fields: Json, usage: Json | None) -> None:
        self.message |= {name: value for name, value in fields.items() if value is not None}
        self._usage |= {name: value for name, value in (usage or {}).items() if value is not None}

    @property
    def stop(self) -> str:
        return str(self.message.get("stop_reason") or "end_turn")

    @property
    def stop_details(self) -> Json:
        details = self.message.get("stop_details")
        return details if isinstance(details, dict) else {}

    @property
    def streamed_tokens(self) -> int:
        """At least this much output has come. The API counts it only when a reply ends."""
        return self._streamed_bytes // _STREAMED_BYTES_PER_TOKEN

    @property
    def used_server_tools(self) -> bool:
        return any(block["type"].endswith("_tool_result") for block in self._blocks.values())

    @property
    def usage(self) -> TokenUsage | None:
        usage = self._usage
        if "input_tokens" not in usage or (self.complete and "output_tokens" not in usage):
            return None

        def within(group: str, name: str) -> int:
            return int((usage.get(group) or {}).get(name) or 0)

        return TokenUsage(
            input=usage["input_tokens"],
            output=usage.get("output_tokens", 0),
            cache_read=usage.get("cache_read_input_tokens", 0),
            cache_write=usage.get("cache_creation_input_tokens", 0),
            cache_write_1h=within("cache_creation", "ephemeral_1h_input_tokens"),
            thinking=within("output_tokens_details", "thinking_tokens"),
            web_searches=within("server_tool_use", "web_search_requests"),
        )

    @property
    def miss_reason(self) -> str | None:
        reason = (self.message.get("diagnostics") or {}).get("cache_miss_reason") or {}
        return str(reason["type"]) if "type" in reason else None

    def part(self) -> ReplyPart | None:
        """The reply so far, unedited, if the API offers to resume it."""
        match self.stop_details:
            case {"resumption": {"type": "available", "token": str(token)}}:
                blocks = [each for each in self._blocks.items() if each[0] != self._incomplete]
                for index, block in blocks:
                    self._parse_arguments(index, block)
                return ReplyPart(
                    [*self._earlier, *(_well_formed_json(b) for _, b in blocks)], token
                )
        return None

    def reply(self, used_ids: Container[str], turn: int) -> StoredReply:
        """The finished reply, repaired where the API would reject it. Thinking is not edited."""
        content: list[Json] = []
        cut: list[str] = []
        ids: set[str] = set()
        earlier = enumerate(map(dict, self._earlier), -len(self._earlier))
        last = max(self._blocks, default=None) if self.stop == "max_tokens" else self._incomplete
        for index, block in [*earlier, *sorted(self._blocks.items())]:
            truncated = index == last
            whole = self._parse_arguments(index, block) and not truncated
            if block["type"] == "tool_use":
                given = str(block.get("id", ""))
                if given in used_ids or given in ids or not _TOOL_ID.fullmatch(given):
                    block["id"] = f"call_{turn}_{index}"
                block["name"] = block.get("name") or "unnamed"
                ids.add(block["id"])
                cut += [] if whole else [block["id"]]
            if not _is_unsendable(block, truncated):
                content.append(_well_formed_json(block))
        if all("thinking" in block["type"] for block in content):
            content.append({"type": "text", "text": "(no reply)"})
        return StoredReply(content, tuple(cut))

    def _extend(self, index: int, delta: Json) -> None:
        block = self._blocks[index]
        match delta["type"]:
            case "input_json_delta":
                self._arguments[index] = self._arguments.get(index, "") + delta["partial_json"]
            case "citations_delta":
                block["citations"] = [*(block.get("citations") or ()), delta["citation"]]
            case "text_delta" | "thinking_delta":
                field = delta["type"].removesuffix("_delta")
                block[field] = (block.get(field) or "") + delta[field]
            case _:
                block |= {name: value for name, value in delta.items() if name != "type"}

    def _parse_arguments(self, index: int, block: Json) -> bool:
        if not block["type"].endswith("tool_use"):
            return True
        try:
            text = self._arguments.get(index, "").strip()
            arguments = json.loads(text) if text else block.get("input") or {}
        except (ValueError, RecursionError):
            arguments = None
        block["input"] = arguments if isinstance(arguments, dict) else {}
        return isinstance(arguments, dict)


def _size_of(delta: Json) -> int:
    text = delta.get("text") or delta.get("thinking") or delta.get("partial_json") or ""
    return len(text.encode(errors="replace"))


def _is_unsendable(block: Json, truncated: bool) -> bool:
    match block["type"]:
        case "text":
            return not (block.get("text") or "").strip()
        case "thinking":
            return truncated and not block.get("signature")
        case _:
            return truncated and block["type"] == "server_tool_use"


def _well_formed_json(value: Any) -> Any:
    match value:
        case str():
            return value if value.isascii() else well_formed(value)
        case dict():
            return {
                _well_formed_json(name): _well_formed_json(each) for name, each in value.items()
            }
        case list():
            return [_well_formed_json(each) for each in value]
        case _:
            return value
