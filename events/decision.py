"""What a pure rule returns: the events to append, and what must be stored with them."""

from collections.abc import Iterable

from msgspec import Struct

from events.commands import Command
from events.vocabulary import Event


class Decision(Struct, frozen=True):
    events: tuple[Event, ...] = ()
    commands: tuple[Command, ...] = ()  # Queued with the events, all or nothing.
    blobs: tuple[bytes, ...] = ()  # Stored first, since the events point to them.
    look_again: bool = False  # The rule waits for something that no event will announce.

    def __add__(self, other: "Decision") -> "Decision":
        return Decision(
            self.events + other.events,
            self.commands + other.commands,
            self.blobs + other.blobs,
            self.look_again or other.look_again,
        )


NOTHING = Decision()


def record(*events: Event, blobs: Iterable[bytes] = ()) -> Decision:
    return Decision(events, blobs=tuple(blobs))
