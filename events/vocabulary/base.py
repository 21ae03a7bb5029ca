"""The base classes of events, and the field types that say what a string refers to.

Export, import and fork find references by these types, and by `BlobName` and `Text`.
"""

from typing import Annotated

from msgspec import Struct

Commit = Annotated[str, "a git commit"]
Id = Annotated[str, "becomes part of a path or a Redis key"]
StreamName = Annotated[str, "a command stream"]


class BaseEvent(Struct, frozen=True, omit_defaults=True, gc=False):
    """An event that the coordinator must see. It outdates any decision that was made without it."""


class RoutineEvent(BaseEvent, frozen=True):
    """An agent's everyday step. The coordinator ignores it, so busy agents cannot starve it."""
