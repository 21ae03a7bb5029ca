"""Events about what the person wants, says and is asked."""

from typing import Literal

from events.text import BlobName, Text
from events.vocabulary.base import BaseEvent, Id

Topic = Literal["agent", "confirm", "baseline", "verdict", "proposal"]


class BriefFrozen(BaseEvent, frozen=True, tag="brief_frozen"):
    """A new version of the brief was fixed; `amended` if the person changed it."""

    brief: BlobName
    amended: bool = False


class GoalFrozen(BaseEvent, frozen=True, tag="goal_frozen"):
    """A new version of the goal was fixed; `amended` if the person changed it."""

    goal: BlobName
    amended: bool = False


class Asked(BaseEvent, frozen=True, tag="asked"):
    """A question for the person, from an agent's `ask` call or from the workflow."""

    question: Id
    topic: Topic
    text: Text
    options: tuple[str, ...] = ()
    agent: Id | None = None
    call: Id | None = None
    proposal: BlobName | None = None  # The change to the goal that a yes applies.


class Answered(BaseEvent, frozen=True, tag="answered"):
    """The person's answer. `agreed` means that it was a plain yes."""

    question: Id
    text: Text
    agreed: bool = False
    replans: bool = False  # It objects to a plan, so the planner has to work again.


class Said(BaseEvent, frozen=True, tag="said"):
    """A message from the person, for the subagent `to` or else for the steps' agents."""

    text: Text
    to: Id | None = None


class Assumed(BaseEvent, frozen=True, tag="assumed"):
    """The run went on where it would have asked, or where `question` got no answer in time."""

    text: Text
    question: Id | None = None
