"""An agent's current conversation, rebuilt from its own log. A handoff starts a new generation."""

from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

import msgspec
from msgspec import Raw, Struct, structs

from events import vocabulary as v
from events.spec import Feature
from events.store.blobs import Blobs
from events.text import BlobName, Text
from subagent_worker.context.adapting import adapted
from subagent_worker.context.budget import BYTES_PER_TOKEN
from subagent_worker.model.request import BlockPosition, Message, Prefix, encode, text_block
from subagent_worker.model.stream import ReplyPart, StoredReply

RECENT_CALLS = 24


class ToolCall(Struct, frozen=True):
    key: str  # perennial's id for the call, unique in the run.
    id: str  # The model's id for it.
    tool: str
    arguments: dict[str, Any]
    cut: bool

    @property
    def subject(self) -> str:
        """The argument that says most about the call, such as its command or its path."""
        names = ("command", "path", "file_path", "title", "query", "question")
        return next((s for name in names if isinstance(s := self.arguments.get(name), str)), "")


class Conversation:
    def __init__(self, version: int, load: Callable[[BlobName], bytes]) -> None:
        self.version = version
        self.generation: v.GenerationBegan | None = None
        self.prefix = Prefix("", [])
        self.model: str | None = None  # Whose thinking it holds. Release 0.1 did not record that.
        self.features: tuple[Feature, ...] = ()
        self.situation = ""
        self._load = load
        self._clear()

    def _clear(self) -> None:
        self.messages: list[Message] = []
        self.tool_ids: set[str] = set()
        self.turns = 0
        self.last_reply: v.Replied | None = None
        self.part: ReplyPart | None = None  # Of a reply that the next request resumes.
        self.part_tokens = 0
        self.has_thinking = False
        self.first_context = 0
        self.answered: BlockPosition | None = None  # The end of the last request that got a reply.
        self.unsent_bytes = 0
        self.unanswered_mail_bytes = 0
        self.images = self.image_bytes = 0
        self.warmings = 0
        self.warming_failed = False

        self.calls: list[ToolCall] = []
        self.started: set[str] = set()
        self.effects: dict[str, v.Event] = {}
        self.results: dict[str, tuple[v.ToolFinished, Raw]] = {}
        self.history: deque[tuple[ToolCall, v.ToolFinished]] = deque(maxlen=RECENT_CALLS)
        self.signatures: deque[str] = deque(maxlen=RECENT_CALLS)  # Since the last mail.
        # One of the API's own tools is still to run. Until it has, only tool results may be added.
        self.awaits_server_tool = False
        self._held_back: list[v.Told] = []

        self.faults: dict[int, v.RequestFailed] = {}  # Since the last reply, by position.
        self.cut_offs: list[int] = []  # The positions of replies in a row that hit the limit.
        self.idle_replies = 0  # In a row, with no tool call.
        self.useless_replies = 0  # In a row, with no call that could be run.
        self.loop_warned_at: int | None = None
        self.handoff_asked_at: int | None = None
        self.is_shortened = False
        self.note: str | None = None
        self.has_dealt_with_others = False  # It has dispatched, asked or read mail.

    @property
    def unfinished(self) -> list[ToolCall]:
        return [call for call in self.calls if call.key not in self.results]

    @property
    def is_mid_turn(self) -> bool:
        """Whether the model's turn goes on in the next request, so that no text may be added."""
        return self.awaits_server_tool or self.part is not None

    @property
    def tokens(self) -> int:
        """About how large the next request is."""
        known = self.last_reply.context + self.last_reply.output if self.last_reply else 0
        return known + self.part_tokens + self.unsent_bytes // BYTES_PER_TOKEN

    @property
    def request_bytes(self) -> int:
        return self.image_bytes + 2 * BYTES_PER_TOKEN * self.tokens  # Guessing high, as ever.

    @property
    def end(self) -> BlockPosition:
        """The last block that is not the model's."""
        last = len(self.messages) - (2 if self.messages[-1].role == "assistant" else 1)
        return BlockPosition(last, len(self.messages[last].content) - 1)

    @property
    def to_send(self) -> list[Message]:
        if not (self.part and self.part.content):
            return self.messages
        blocks = [Raw(encode(block)) for block in self.part.content]
        if self.messages[-1].role == "assistant":
            return [*self.messages[:-1], Message("assistant", self.messages[-1].content + blocks)]
        return [*self.messages, Message("assistant", blocks)]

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
                self._set_form(event)
                self.generation, self.situation = event, event.situation
                self._add_user_blocks([text_block(self._load(event.opening).decode())])
                self.unsent_bytes = event.characters
            case v.Adapted():
                self._adapt(event)
            case v.Told():
                self._tell(event)
            case v.ReplyPaused():
                self.part = msgspec.json.decode(self._load(event.part), type=ReplyPart)
                self.part_tokens += event.output
                self.cut_offs.append(entry.position)
            case v.Replied():
                self._add_reply(entry.position, event)
            case v.RequestFailed():
                self.faults[entry.position] = event
                if event.fault == "malformed":  # Perhaps its token is to blame.
                    self.part, self.part_tokens = None, 0
            case v.Warmed():
                self.warmings += 1
                self.warming_failed |= event.failed
            case v.ToolStarted():
                self.started.add(event.call)
            case v.ToolFinished():
                self._finish(event)
            case v.AgentEnded():  # If it is continued, these counts start again.
                self._start_counting_again()
                self.faults.clear()
                self.history.clear()
            case _ if call := getattr(event, "call", None):  # A tool recorded this on its way.
                self.effects[call] = event
                self.has_dealt_with_others |= isinstance(event, v.Dispatched | v.Asked)

    def _set_form(self, event: v.GenerationBegan | v.Adapted) -> None:
        self.prefix = msgspec.json.decode(self._load(event.prefix), type=Prefix)
        self.model, self.features = event.model, event.features

    def _start_counting_again(self) -> None:
        self.idle_replies = self.useless_replies = 0
        self.signatures.clear()

    def _adapt(self, event: v.Adapted) -> None:
        self._set_form(event)
        self.messages = adapted(self.messages, event.keep, "system_messages" in self.features)
        self.faults, self.part, self.part_tokens, self.answered = {}, None, 0, None
        self.has_thinking = False
        if reply := self.last_reply:
            self.last_reply = structs.replace(reply, cached=0, message=None)
        if event.keep:
            self.last_reply, self.unsent_bytes = None, len(encode([self.prefix, self.messages]))
            self.images = self.image_bytes = 0
            self.is_shortened, self.awaits_server_tool, self.handoff_asked_at = True, False, None
            self._release_held_back()

    def _tell(self, event: v.Told) -> None:
        if self.awaits_server_tool:
            self._held_back.append(event)
            return
        self.part, self.part_tokens = None, 0
        block, last = text_block(self._text(event.text)), self.messages[-1]
        # Other text after a tool's result can be taken for a part of that result.
        follows_results = bytes(last.content[0]).startswith(b'{"type":"tool_result"')
        if event.trusted and last.role == "system":
            last.content.append(block)
        elif event.trusted and follows_results and "system_messages" in self.features:
            self.messages.append(Message("system", [block]))
        else:
            self._add_user_blocks([block])
        self.unsent_bytes += event.characters
        self.situation = event.situation or self.situation
        if event.read:
            self.unanswered_mail_bytes += event.characters
            self._start_counting_again()
        if event.why == "loop":
            self.loop_warned_at = self.turns
        if event.why == "handoff":
            self.handoff_asked_at = self.turns

    def _text(self, text: Text) -> str:
        return self._load(text.blob).decode() if text.blob else text.head

    def _add_user_blocks(self, blocks: list[Raw]) -> None:
        if not self.messages or self.messages[-1].role == "assistant":
            self.messages.append(Message("user", blocks))
        else:  # A system message must come last before the reply.
            self.messages[-2 if self.messages[-1].role == "system" else -1].content.extend(blocks)

    def _release_held_back(self) -> None:
        held, self._held_back = self._held_back, []
        for event in held:
            self._tell(event)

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
        self.started, self.effects, self.results, self.faults = set(), {}, {}, {}
        self.turns += 1
        self.has_thinking |= any("thinking" in block["type"] for block in reply.content)
        self.has_dealt_with_others |= self.unanswered_mail_bytes > 0
        self.last_reply, self.part, self.warmings = event, None, 0
        self.part_tokens = self.unsent_bytes = self.unanswered_mail_bytes = 0
        self.first_context = self.first_context or event.context
        self.awaits_server_tool = reply.awaits_server_tool
        if event.stop == "max_tokens" and all(call.cut for call in self.calls):
            self.cut_offs.append(position)
        else:
            self.cut_offs.clear()
            if event.stop == "pause_turn" and not uses:
                self.useless_replies += 1
            else:
                self.idle_replies = 0 if uses else self.idle_replies + 1
        if not uses:
            self._release_held_back()

    def _finish(self, event: v.ToolFinished) -> None:
        call = next(call for call in self.calls if call.key == event.call)
        content, error = self._load(event.result), {"is_error": True} if event.failed else {}
        block = {"type": "tool_result", "tool_use_id": call.id, "content": Raw(content), **error}
        self.results[call.key] = (event, Raw(encode(block)))
        if images := content.count(b'{"type":"image"'):
            self.images += images
            self.image_bytes += len(content)
        if event.signature:  # A call that waited has none, and is no repeat.
            if event.signature not in self.signatures:
                self.loop_warned_at = None
            self.signatures.append(event.signature)
        self.history.append((call, event))
        self.unsent_bytes += event.characters
        self.unanswered_mail_bytes += event.characters if event.read else 0
        if call.tool == "handoff" and not event.failed:
            self.note = str(call.arguments["summary"])
        if not self.unfinished:
            self._add_user_blocks([self.results[each.key][1] for each in self.calls])
            useless = all(finished.refused for finished, _ in self.results.values())
            self.useless_replies = self.useless_replies + 1 if useless else 0
            self._release_held_back()


def whole_output(finished: v.ToolFinished, blobs: Blobs) -> str:
    """A call's text, including any part that was too long for the conversation."""
    if finished.spill:
        return blobs.get(finished.spill).decode()
    return str(blobs.load(finished.result, list[Any])[0]["text"])
