"""What `decide` is given besides the run, and what it returns."""

from msgspec import Struct

from events.commands import Command
from events.documents import Goal, Machine
from events.spec import Spec
from events.vocabulary import Event


class Facts(Struct, frozen=True):
    """The documents that the log points to, and the machines that have a live judge."""

    spec: Spec
    goal: Goal | None = None
    machines: tuple[Machine, ...] = ()


class Decision(Struct, frozen=True):
    events: tuple[Event, ...] = ()
    commands: tuple[Command, ...] = ()
    look_again: bool = False  # It waits for something that no event will announce.

    def __add__(self, other: "Decision") -> "Decision":
        return Decision(self.events + other.events, self.commands + other.commands)


NOTHING = Decision()


def record(*events: Event) -> Decision:
    return Decision(events)
