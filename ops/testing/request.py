"""A received request, with convenient accessors for scripts and tests."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import msgspec

Json = dict[str, Any]

_ROLE_BY_TOOL = {
    "dispatch": "lead",
    "verdict": "judge",
    "submit_brief": "clarifier",
    "submit_goal": "planner",
    "diff": "answerer",  # Of `perennial ask`.
}


@dataclass(frozen=True)
class ReceivedResult:
    text: str
    is_error: bool
    tool_use_id: str


@dataclass(eq=False)
class Request:
    body: Json = field(repr=False)
    raw: bytes = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)
    # By `time.perf_counter`, so that a benchmark can leave the stand-in's own time out.
    received_at: float
    replied_at: float | None = None
    # In the API's own shape. `output_tokens` is 0 until the reply begins.
    usage: Json = field(default_factory=dict)

    @property
    def model(self) -> str:
        return str(self.body["model"])

    @property
    def messages(self) -> list[Json]:
        return list(self.body["messages"])

    @property
    def tools(self) -> list[str]:
        return [tool["name"] for tool in self.body.get("tools", ())]

    @property
    def role(self) -> str:
        tools = self.tools
        return next((role for tool, role in _ROLE_BY_TOOL.items() if tool in tools), "subagent")

    @property
    def system(self) -> str:
        return _text_of(blocks_of(self.body.get("system", [])))

    @property
    def opening(self) -> str:
        """The text of the first user message."""
        return _text_of(turns_of(self.messages)[0].blocks)

    @property
    def turn(self) -> int:
        """How many times the model has replied so far."""
        return sum(message["role"] == "assistant" for message in self.messages)

    @property
    def latest(self) -> str:
        """All text since the model last spoke, tool results and system messages included."""
        return _text_of(self._unanswered)

    @property
    def results(self) -> list[ReceivedResult]:
        return [
            ReceivedResult(_text_of([block]), bool(block.get("is_error")), block["tool_use_id"])
            for block in self._unanswered
            if block["type"] == "tool_result"
        ]

    @property
    def text(self) -> str:
        """The whole conversation, without the system prompt."""
        return "\n".join(_text_of(turn.blocks) for turn in turns_of(self.messages))

    @property
    def _unanswered(self) -> list[Json]:
        last = turns_of(self.messages)[-2:]
        turns = last if last[-1].role == "system" else last[-1:]
        return [block for turn in turns for block in turn.blocks]


@dataclass(slots=True)
class MergedTurn:
    """Consecutive messages of one role, which the API reads as one."""

    index: int
    role: str
    blocks: list[Json]


def turns_of(messages: Iterable[Json]) -> list[MergedTurn]:
    turns: list[MergedTurn] = []
    for index, message in enumerate(messages):
        blocks = blocks_of(message["content"])
        if turns and turns[-1].role == message["role"]:
            turns[-1].blocks = turns[-1].blocks + blocks
        else:
            turns.append(MergedTurn(index, message["role"], blocks))
    return turns


def blocks_of(content: str | list[Json]) -> list[Json]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}] if content else []
    return content


def _text_of(blocks: Iterable[Json]) -> str:
    lines = []
    for block in blocks:
        match block["type"]:
            case "text":
                lines.append(block["text"])
            case "tool_result":
                lines.append(_text_of(blocks_of(block.get("content", []))))
            case "tool_use":
                lines.append(f"{block['name']}({msgspec.json.encode(block['input']).decode()})")
    return "\n".join(lines)
