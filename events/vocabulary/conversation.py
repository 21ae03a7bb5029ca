"""Events about an agent's conversation with the model."""

from typing import Literal

from events.money import Cost, TokenUsage
from events.spec import Feature, Lifetime
from events.text import BlobName, Text
from events.vocabulary.base import Commit, Id, RoutineEvent

Telling = Literal["mail", "reminder", "handoff", "loop", "continue", "situation", "changes"]
TransientFault = Literal["rate_limit", "overloaded", "server", "network", "stream"]
SetupFault = Literal["key", "payment", "setting", "unknown"]  # Only the person can fix these.
HistoryFault = Literal["too_long", "history"]  # The conversation cannot be sent as it is.
Fault = Literal[
    TransientFault, SetupFault, HistoryFault, "interrupted", "malformed", "refusal", "feature"
]
Cause = Literal["start", "note", "forced"]  # Of a conversation: the first, or a kind of handoff.


class GenerationBegan(RoutineEvent, frozen=True, tag="generation_began"):
    """The agent began a fresh conversation. `version` is this event's place in its log."""

    agent: Id
    version: int
    prefix: BlobName
    opening: BlobName
    cause: Cause
    lifetime: Lifetime
    characters: int
    progress: bool = True
    files: Commit | None = None
    note: Text | None = None
    read: tuple[int, ...] = ()
    model: str | None = None
    features: tuple[Feature, ...] = ("effort", "thinking")
    why: str = ""  # Why a "forced" one has no note.
    situation: str = ""  # Identifies the date, round and budget that the opening gives.
    spills: tuple[BlobName, ...] = ()  # The whole of each text that the opening cuts short.
    redelivers: bool = False  # Messages that no reply had followed go back to the inbox.


class Adapted(RoutineEvent, frozen=True, tag="adapted"):
    """The conversation goes on without its thinking, for another model or in a form that is taken.

    `keep` shortens each of its texts to so many characters, and removes its images.
    """

    agent: Id
    cause: Literal["model", "refusal", "feature", "history"]
    detail: str
    model: str
    prefix: BlobName
    features: tuple[Feature, ...]
    keep: int | None = None
    refused_by: str | None = None  # The model that `model` takes over from.
    refused_feature: Feature | None = None


class Told(RoutineEvent, frozen=True, tag="told"):
    """Text was added to the conversation. `read` lists the inbox messages that it delivers."""

    agent: Id
    text: Text
    why: Telling
    characters: int
    read: tuple[int, ...] = ()
    trusted: bool = False  # It quotes no tool's output, so it may be sent as a system message.
    situation: str = ""


class Requested(RoutineEvent, frozen=True, tag="requested"):
    """A model request is about to be sent, and reserves the most that it can cost."""

    agent: Id
    max_tokens: int
    tokens: int
    usd: float = 0.0


class Billed(RoutineEvent, frozen=True, tag="billed"):
    """What one request used. `partial` marks a stream that broke off: a lower bound."""

    agent: Id
    model: str
    seconds: float
    usage: TokenUsage | None = None
    cost: Cost | None = None
    partial: bool = False
    budgeted_usd: float | None = None  # What counts against the budget, if the cost is unknown.


class ReplyPaused(RoutineEvent, frozen=True, tag="reply_paused"):
    """A reply reached a limit, and the next request resumes it. `part` holds it so far."""

    agent: Id
    part: BlobName
    output: int


class Replied(RoutineEvent, frozen=True, tag="replied"):
    """A whole reply, recorded before any of its tools runs."""

    agent: Id
    reply: BlobName
    stop: str
    context: int
    output: int
    characters: int
    cached: int = 0
    message: str | None = None


class Warmed(RoutineEvent, frozen=True, tag="warmed"):
    """A request for no output renewed the agent's prompt cache entry, or tried to."""

    agent: Id
    failed: bool = False


class RequestFailed(RoutineEvent, frozen=True, tag="request_failed"):
    """A request gave nothing usable. No part of it enters the conversation."""

    agent: Id
    fault: Fault
    detail: str
    feature: Feature | None = None  # The one that the server refused.


class CacheMissed(RoutineEvent, frozen=True, tag="cache_missed"):
    """Tokens that had been cached were paid for again."""

    agent: Id
    cause: str
    tokens: int
    expected: bool = False


class ToolStarted(RoutineEvent, frozen=True, tag="tool_started"):
    """A tool call is about to run. `call` is unique within the agent, until a log is restored."""

    agent: Id
    call: Id
    tool: str
    about: str
    token: Id | None = None  # Never used twice. It names what the call leaves on a disk.
    changes_files: bool = False


class ToolFinished(RoutineEvent, frozen=True, tag="tool_finished"):
    """A tool call's result. `spill` is the whole output, if the model got only a part."""

    agent: Id
    call: Id
    tool: str
    result: BlobName
    signature: str
    characters: int
    failed: bool = False
    refused: bool = False
    spill: BlobName | None = None
    spilled: int = 0
    read: tuple[int, ...] = ()
