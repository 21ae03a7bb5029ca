"""An agent's current conversation, rebuilt from its own log. A handoff starts a new generation."""

from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

import msgspec
from msgspec import Raw, Struct

from events import vocabulary as v
from events.store.blobs import Blobs
from events.text import BlobName, Text
from subagent_worker.context.budget import BYTES_PER_TOKEN
from subagent_worker.model.request import BlockPosition, Message, Prefix, encode, text_block
from subagent_worker.model.stream import StoredReply


class ToolCall(Struct, frozen=True):
    key: str  # perennial's id for the call, unique in the run.
    id: str  # The model's id for it.
    tool: str
    arguments: dict[str, Any]
    cut: bool


class Conversation:
    def __init__(self, version: int, load: Callable[[BlobName], bytes]) -> None:
        self.version = version
        self.generation: v.GenerationBegan | None = None
        self.prefix = Prefix("", [])
        self._load = load
        self._clear()

    def _clear(self) -> None:
        self.messages: list[Message] = []
        self.tool_ids: set[str] = set()
        self.turns = 0
        self.last_reply: v.Replied | None = None
        self.first_context = 0
        self.answered: BlockPosition | None = None  # The end of the last request that got a reply.
        self.unsent_bytes = 0
        self.warmings = 0
        self.warming_failed = False

        self.calls: list[ToolCall] = []
        self.started: set[str] = set()
        self.effects: dict[str, v.Event] = {}
        self.results: dict[str, tuple[v.ToolFinished, Raw]] = {}
        self.history: deque[tuple[ToolCall, v.ToolFinished]] = deque(maxlen=24)

        self.faults: list[v.RequestFailed] = []  # Since the last reply.
        self.idle_replies = 0  # In a row, with no tool call.
        self.useless_replies = 0  # In a row, with no call that could be run.
        self.paused_mid_turn = False
        self.loop_warned_at: int | None = None
        self.handoff_asked_at: int | None = None
        self.note: str | None = None
        self.dispatched_or_asked = False

    @property
    def unfinished(self) -> list[ToolCall]:
        return [call for call in self.calls if call.key not in self.results]

    @property
    def models_turn(self) -> bool:
        return self.messages[-1].role == "user" or self.paused_mid_turn

    @property
    def tokens(self) -> int:
        """About how large the next request is."""
        known = self.last_reply.context + self.last_reply.output if self.last_reply else 0
        return known + self.unsent_bytes // BYTES_PER_TOKEN

    @property
    def end(self) -> BlockPosition:
        """The last block of the last user message."""
        last = len(self.messages) - (1 if self.messages[-1].role == "user" else 2)
        return BlockPosition(last, len(self.messages[last].content) - 1)

    def contains(self, text: str) -> bool:
        blocks = [block for message in self.messages for block in message.content]
        blocks += [block for _, block in self.results.values()]
        encoded = encode(text)[1:-1]
        return any(encoded in bytes(block) for block in blocks)

    def catch_up(self, entries: Iterable[v.Entry]) -> None:
        for entry in entries:
            self.apply(entry)

    def apply(self, entry: v.Entry) -> None:
        self.version += 1
        match event := entry.event:
            case v.GenerationBegan():
                self._clear()
                self.generation = event
                self.prefix = msgspec.json.decode(self._load(event.prefix), type=Prefix)
                self._add_user_blocks(
                    [text_block(self._load(event.opening).decode())], event.characters
                )
            case v.Told():
                self._add_user_blocks([text_block(self._text(event.text))], event.characters)
                if event.why == "loop":
                    self.loop_warned_at = self.turns
                if event.why == "handoff":
                    self.handoff_asked_at = self.turns
            case v.Replied():
                self._add_reply(entry.position, event)
            case v.RequestFailed():
                self.faults.append(event)
            case v.Warmed():
                self.warmings += 1
                self.warming_failed |= event.failed
            case v.ToolStarted():
                self.started.add(event.call)
            case v.ToolFinished():
                self._finish(event)
            case v.AgentEnded():  # If it is continued, these counts start again.
                self.idle_replies = self.useless_replies = 0
                self.faults.clear()
                self.history.clear()
            case _ if call := getattr(event, "call", None):  # A tool recorded this on its way.
                self.effects[call] = event
                self.dispatched_or_asked |= isinstance(event, v.Dispatched | v.Asked)

    def _text(self, text: Text) -> str:
        return self._load(text.blob).decode() if text.blob else text.head

    def _add_user_blocks(self, blocks: list[Raw], size: int) -> None:
        if self.messages and self.messages[-1].role == "user":
            self.messages[-1].content.extend(blocks)
        else:
            self.messages.append(Message("user", blocks))
        self.unsent_bytes += size

    def _add_reply(self, position: int, event: v.Replied) -> None:
        reply = msgspec.json.decode(self._load(event.reply), type=StoredReply)
        blocks = [Raw(encode(block)) for block in reply.content]
        self.answered = self.end
        if self.messages[-1].role == "assistant":
            self.messages[-1].content.extend(blocks)
        else:
            self.messages.append(Message("assistant", blocks))
        uses = [block for block in reply.content if block["type"] == "tool_use"]
        self.calls = [
            ToolCall(f"{position}-{n}", u["id"], u["name"], u["input"], u["id"] in reply.cut)
            for n, u in enumerate(uses, 1)
        ]
        self.tool_ids.update(call.id for call in self.calls)
        self.started, self.effects, self.results, self.faults = set(), {}, {}, []
        self.turns += 1
        self.last_reply, self.unsent_bytes, self.warmings = event, 0, 0
        self.first_context = self.first_context or event.context
        # The API's own tool is still to run, and does when the reply is sent back as it is.
        self.paused_mid_turn = (
            event.stop == "pause_turn" and reply.content[-1]["type"] == "server_tool_use"
        )
        if event.stop == "pause_turn" and not uses:
            self.useless_replies += 1
        else:
            self.idle_replies = 0 if uses else self.idle_replies + 1

    def _finish(self, event: v.ToolFinished) -> None:
        call = next(call for call in self.calls if call.key == event.call)
        content, error = Raw(self._load(event.result)), {"is_error": True} if event.failed else {}
        block = {"type": "tool_result", "tool_use_id": call.id, "content": content, **error}
        self.results[call.key] = (event, Raw(encode(block)))
        if all(earlier.signature != event.signature for _, earlier in self.history):
            self.loop_warned_at = None
        self.history.append((call, event))
        self.unsent_bytes += event.characters
        if call.tool == "handoff" and not event.failed:
            self.note = str(call.arguments["summary"])
        if not self.unfinished:
            self._add_user_blocks([self.results[each.key][1] for each in self.calls], 0)
            useless = all(finished.refused for finished, _ in self.results.values())
            self.useless_replies = self.useless_replies + 1 if useless else 0


def whole_output(finished: v.ToolFinished, blobs: Blobs) -> str:
    """A call's text, including any part that was too long for the conversation."""
    if finished.spill:
        return blobs.get(finished.spill).decode()
    return str(blobs.load(finished.result, list[Any])[0]["text"])
