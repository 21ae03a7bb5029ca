"""Events about an agent's life: starting, being claimed by a worker, waiting and ending."""

from typing import Literal

from msgspec import field

from events.text import BlobName, Text
from events.vocabulary.base import BaseEvent, Commit, Id, RoutineEvent, StreamName

Ending = Literal["reported", "incomplete", "failed", "stopped"]


class AgentStarted(BaseEvent, frozen=True, tag="agent_started"):
    """A new agent, with its command stream and its workspace (stored as `seat`)."""

    agent: Id
    role: Id
    title: str
    workspace: Id = field(name="seat")
    stream: StreamName
    parent: Id | None = None
    exam: Id | None = None
    resolves: bool = False  # It is a subagent for the conflicts of a sync, and has no parent.


class AgentContinued(BaseEvent, frozen=True, tag="agent_continued"):
    """An agent that had ended goes on in the same conversation."""

    agent: Id
    workspace: Id = field(name="seat")


class StopRequested(BaseEvent, frozen=True, tag="stop_requested"):
    """An agent is to save its work and end."""

    agent: Id


class AgentEnded(BaseEvent, frozen=True, tag="agent_ended"):
    """An agent ended. `work` is a commit of whatever it changed and did not merge."""

    agent: Id
    ending: Ending
    summary: Text
    details: Text | None = None
    risks: Text | None = None
    changed: Text | None = None
    work: Commit | None = None
    set_aside: bool = False  # It was ended for crashing workers repeatedly.
    files: Commit | None = None  # Its own files when it reported, before they were merged.
    settled_by: str | None = None  # The criterion whose check would settle its risks.
    handover: BlobName | None = None  # A list of texts for whoever takes over the work.


class Claimed(RoutineEvent, frozen=True, tag="claimed"):
    """A worker took the agent over. The previous owner's next append fails."""

    agent: Id
    worker: str


class Parked(RoutineEvent, frozen=True, tag="parked"):
    """The agent released its worker to wait. It goes on at `until`, or when it is woken."""

    agent: Id
    on: Literal["others", "person", "api", "budget", "pause", "slot"]
    detail: str = ""
    until: float | None = None
