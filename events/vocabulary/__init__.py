"""Every fact that a log can hold.

These are a stored format. An event may gain an optional field; any other change needs a new
`FORMAT` and an upcaster. A `str` field named for a blob holds its hash.
"""

import re
from typing import Literal

from msgspec import Struct, field

from events.money import Cost, TokenUsage
from events.spec import Lifetime
from events.text import Text

FORMAT = 1

Outcome = Literal["achieved", "accepted", "not_achieved", "failed", "cancelled"]
Ending = Literal["reported", "incomplete", "failed", "stopped"]
Result = Literal["pass", "fail", "unverifiable"]
Purpose = Literal["baseline", "verdict", "condition", "gate"]
Topic = Literal["agent", "confirm", "baseline", "verdict"]
Telling = Literal["mail", "reminder", "handoff", "loop", "continue"]
Fault = Literal[
    "rate_limit",
    "overloaded",
    "server",
    "network",
    "stream",
    "interrupted",
    "malformed",
    "key",
    "payment",
    "setting",
    "too_long",
    "history",
    "refusal",
]


def _snake_case(name: str) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()


class BaseEvent(Struct, frozen=True, omit_defaults=True, gc=False, tag=_snake_case):
    pass


# The run


class RunStarted(BaseEvent, frozen=True):
    """A task was given. `base` is the commit of the files as the person saw them."""

    format: int
    title: str
    spec: str
    base: str


class LimitsSet(BaseEvent, frozen=True):
    """The run pauses when it reaches one of these."""

    usd: float | None = None
    tokens: int | None = None
    hours: float | None = None


class Respecified(BaseEvent, frozen=True):
    """The person resumed with other credentials, model settings or walls."""

    spec: str


class RunPaused(BaseEvent, frozen=True):
    """Nothing more is spent until the run is resumed."""

    reason: str


class RunResumed(BaseEvent, frozen=True):
    """The person lifted a pause, or asked for every open piece of work to be queued again."""


class RunClosing(BaseEvent, frozen=True):
    """The outcome is decided; commands are being ended and the branch published."""

    outcome: Outcome
    reason: str


class RunEnded(BaseEvent, frozen=True):
    """The run is over. `published` says whether the person's repository has the branch."""

    outcome: Outcome
    reason: str
    published: bool
    publishing_error: str = ""


class RunReopened(BaseEvent, frozen=True):
    """A finished run takes a follow-up."""


class Forked(BaseEvent, frozen=True):
    """Everything before this was inherited from another run, which paid for it."""

    parent: str
    spec: str


class Applied(BaseEvent, frozen=True):
    """The work up to this commit was brought into the person's files."""

    commit: str


class StepBegan(BaseEvent, frozen=True):
    """The workflow moved to a step. `again` means that earlier work was sent back."""

    step: str
    again: bool = False


class StepEnded(BaseEvent, frozen=True):
    """A step is over. "redo" repeats it without using up a retry."""

    step: str
    result: Literal["done", "skipped", "failed", "redo"]


class Woken(BaseEvent, frozen=True):
    """An agent or an exam was queued, because there is news for it."""

    subject: str


# The person


class BriefFrozen(BaseEvent, frozen=True):
    """A new version of the brief; `amended` if it is the person's."""

    brief: str
    amended: bool = False


class GoalFrozen(BaseEvent, frozen=True):
    """A new version of the goal; `amended` if it is the person's."""

    goal: str
    amended: bool = False


class Asked(BaseEvent, frozen=True):
    """A question for the person, from an agent's `ask` call or from the workflow."""

    question: str
    topic: Topic
    text: Text
    options: tuple[str, ...] = ()
    agent: str | None = None
    call: str | None = None


class Answered(BaseEvent, frozen=True):
    """The person's answer. `agreed` means that it was a plain yes."""

    question: str
    text: Text
    agreed: bool = False


class Said(BaseEvent, frozen=True):
    """The person's words, for one subagent or else for whoever leads the work."""

    text: Text
    to: str | None = None


class Assumed(BaseEvent, frozen=True):
    """An unattended run went on where it would have asked."""

    text: Text


# An agent's life


class AgentStarted(BaseEvent, frozen=True):
    """A new agent, with the stream that carries it and the checkout (`seat`) that it uses."""

    agent: str
    role: str
    title: str
    workspace: str = field(name="seat")
    stream: str
    parent: str | None = None
    exam: str | None = None


class AgentContinued(BaseEvent, frozen=True):
    """An agent that had ended goes on in the same conversation."""

    agent: str
    workspace: str = field(name="seat")


class StopRequested(BaseEvent, frozen=True):
    """An agent is to save its work and end."""

    agent: str


class AgentEnded(BaseEvent, frozen=True):
    """`work` is a commit that holds whatever the agent changed and did not merge."""

    agent: str
    ending: Ending
    summary: Text
    details: Text | None = None
    risks: Text | None = None
    changed: Text | None = None
    work: str | None = None
    set_aside: bool = False


class Claimed(BaseEvent, frozen=True):
    """A process took the agent over, which fences off the one before it."""

    agent: str
    worker: str


class Parked(BaseEvent, frozen=True):
    """The agent gave up its slot. It goes on at `until`, or when there is news."""

    agent: str
    on: Literal["others", "person", "api", "budget", "pause", "slot"]
    detail: str = ""
    until: float | None = None


# An agent's conversation


class GenerationBegan(BaseEvent, frozen=True):
    """A conversation starts afresh. `version` is this event's place in the agent's log."""

    agent: str
    version: int
    prefix: str
    opening: str
    cause: Literal["start", "note", "forced"]
    lifetime: Lifetime
    characters: int
    progress: bool = True
    files: str | None = None
    note: Text | None = None
    read: tuple[int, ...] = ()


class Told(BaseEvent, frozen=True):
    """Text was added to the conversation. `read` lists the mail that it delivers."""

    agent: str
    text: Text
    why: Telling
    characters: int
    read: tuple[int, ...] = ()


class Requested(BaseEvent, frozen=True):
    """A model request is about to leave, and reserves the most that it can cost."""

    agent: str
    max_tokens: int
    tokens: int
    usd: float = 0.0


class Billed(BaseEvent, frozen=True):
    """What one request used. `partial` marks a stream that broke off: a lower bound."""

    agent: str
    model: str
    seconds: float
    usage: TokenUsage | None = None
    cost: Cost | None = None
    partial: bool = False


class Replied(BaseEvent, frozen=True):
    """A whole reply, recorded before any of its tools runs."""

    agent: str
    reply: str
    stop: str
    context: int
    output: int
    characters: int
    cached: int = 0
    message: str | None = None


class Warmed(BaseEvent, frozen=True):
    """A request with no reply kept the agent's prefix in the cache, or tried to."""

    agent: str
    failed: bool = False


class RequestFailed(BaseEvent, frozen=True):
    """A request gave nothing usable. No part of it enters the conversation."""

    agent: str
    fault: Fault
    detail: str


class CacheMissed(BaseEvent, frozen=True):
    """Tokens that had been cached were paid for again."""

    agent: str
    cause: str
    tokens: int
    expected: bool = False


class ToolStarted(BaseEvent, frozen=True):
    """A tool call is about to run. `call` is unique within the agent."""

    agent: str
    call: str
    tool: str
    about: str


class ToolFinished(BaseEvent, frozen=True):
    """A call's one result. `spill` is the whole output, where the model got only a part."""

    agent: str
    call: str
    tool: str
    result: str
    signature: str
    characters: int
    failed: bool = False
    refused: bool = False
    spill: str | None = None
    spilled: int = 0
    read: tuple[int, ...] = ()


# What tools do


class FileStaged(BaseEvent, frozen=True):
    """A file's new content is on disk, one rename away from its place."""

    agent: str
    call: str
    path: Text
    summary: str
    draft: str | None = None  # Its name there, if not that of the call.


class Backgrounded(BaseEvent, frozen=True):
    """A command goes on after its call has returned."""

    agent: str
    call: str


class Collected(BaseEvent, frozen=True):
    """The agent was told how a background command ended."""

    agent: str
    job: str


class Dispatched(BaseEvent, frozen=True):
    """The lead gave work to a new subagent, or more words to an earlier one."""

    agent: str
    call: str
    child: str
    title: str
    brief: Text
    background: bool = False


class Noted(BaseEvent, frozen=True):
    """A decision or a fact that must survive handoffs."""

    agent: str
    text: Text


class CheckedOut(BaseEvent, frozen=True):
    """The agent's checkout now holds `commit`, and its work is measured from `base`."""

    agent: str
    base: str
    commit: str
    conflicts: Text | None = None


class Conflicted(BaseEvent, frozen=True):
    """Reported work overlaps the branch; `commit` holds both sides."""

    agent: str
    call: str
    base: str
    commit: str
    paths: Text
    facts: Text


class Merged(BaseEvent, frozen=True):
    """The run's branch moved to this commit."""

    agent: str
    commit: str
    title: str


# The judge


class ExamOpened(BaseEvent, frozen=True):
    """A judge is to examine one commit against these criteria."""

    exam: str
    purpose: Purpose
    commit: str
    stream: str
    criteria: tuple[str, ...]


class Found(BaseEvent, frozen=True):
    """The result for one criterion. `signature` is equal for equal failures."""

    exam: str
    criterion: str
    result: Result
    evidence: Text
    by: Literal["check", "model", "rule"]
    signature: str = ""
    # Of a baseline: how the check fares otherwise on the clean copy than as the person has it.
    mismatch: Text | None = None
    fails_alone: bool = False  # Tests that pass for the person fail on the clean copy.
    usual_skips: int | None = None  # How many tests skip for the person, if more do on the copy.


class ExamClosed(BaseEvent, frozen=True):
    """All that code can decide is decided. `breach` names boundaries that the diff crosses."""

    exam: str
    briefing: Text | None = field(name="dossier", default=None)
    breach: Text | None = None


Event = (
    RunStarted
    | LimitsSet
    | Respecified
    | RunPaused
    | RunResumed
    | RunClosing
    | RunEnded
    | RunReopened
    | Forked
    | Applied
    | StepBegan
    | StepEnded
    | Woken
    | BriefFrozen
    | GoalFrozen
    | Asked
    | Answered
    | Said
    | Assumed
    | AgentStarted
    | AgentContinued
    | StopRequested
    | AgentEnded
    | Claimed
    | Parked
    | GenerationBegan
    | Told
    | Requested
    | Billed
    | Replied
    | Warmed
    | RequestFailed
    | CacheMissed
    | ToolStarted
    | ToolFinished
    | FileStaged
    | Backgrounded
    | Collected
    | Dispatched
    | Noted
    | CheckedOut
    | Conflicted
    | Merged
    | ExamOpened
    | Found
    | ExamClosed
)

# An agent's routine. These neither wake the coordinator nor outdate a decision, so that a busy
# run cannot starve whoever decides about it.
ROUTINE = (
    Claimed,
    Parked,
    GenerationBegan,
    Told,
    Requested,
    Billed,
    Replied,
    Warmed,
    RequestFailed,
    CacheMissed,
    ToolStarted,
    ToolFinished,
    FileStaged,
    Backgrounded,
    Collected,
    Noted,
    CheckedOut,
    Conflicted,
)

# What the person may want to hear about while away.
NOTABLE = (Asked, RunPaused, RunEnded)


class Entry(Struct, frozen=True, gc=False):
    """An event in its place. `writer` is the agent whose log also holds it, if any."""

    position: int
    at: float
    writer: str | None
    event: Event
