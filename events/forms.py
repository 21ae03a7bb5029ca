"""How a package that owns a document's rules gives agents a tool to submit it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec import Struct

from events.state.agents import AgentState
from events.state.view import RunView
from events.vocabulary import Event


class Observation(Struct, frozen=True):
    """Something that an agent really ran or read, and what came back."""

    tool: str
    subject: str
    output: str
    failed: bool = False


@dataclass(frozen=True)
class Submission:
    view: RunView
    agent: AgentState
    observations: Sequence[Observation]


@dataclass(frozen=True)
class Form:
    """A tool that ends its agent's work. `accept` returns the events, or raises `Refused`."""

    name: str
    arguments: type[Struct]  # Its docstring describes the tool.
    accept: Callable[[Any, Submission], list[Event]]
