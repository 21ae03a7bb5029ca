"""The things that an agent can do next. `moves.py` chooses one, and `loop.py` carries it out."""

from typing import Literal

from msgspec import Struct

from events.spec import Feature
from events.vocabulary import Ending, Telling
from events.vocabulary.conversation import Cause


class RunTools(Struct, frozen=True):
    """Run the calls of the last reply that have no result yet."""


class AskModel(Struct, frozen=True):
    """Send the conversation to the model."""


class DeliverMail(Struct, frozen=True):
    """Add the messages in the agent's inbox to the conversation."""


class DescribeChanges(Struct, frozen=True):
    """Tell an agent that was continued which files have changed since it ended."""


class AddMessage(Struct, frozen=True):
    why: Telling
    text: str


class StartConversation(Struct, frozen=True):
    cause: Cause
    why: str = ""  # Why there is no note.


class Adapt(Struct, frozen=True):
    """Rewrite the conversation, so that it can be sent."""

    cause: Literal["model", "refusal", "feature", "history"]
    detail: str
    refused_feature: Feature | None = None


class End(Struct, frozen=True):
    ending: Ending
    summary: str


class Pause(Struct, frozen=True):
    reason: str


Move = (
    RunTools
    | AskModel
    | DeliverMail
    | DescribeChanges
    | AddMessage
    | StartConversation
    | Adapt
    | End
    | Pause
)
