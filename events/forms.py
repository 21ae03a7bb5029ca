"""How a package that owns a document's rules gives agents a tool to submit it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec import Struct

from events.folds.parts import Agent
from events.folds.view import View
from events.vocabulary import Event


class Refused(Exception):
    """A call that was not carried out. The text tells the model what to do instead."""


class Observation(Struct, frozen=True):
    """Something that an agent really ran or read, and what came back."""

    tool: str
    subject: str
    output: str
    failed: bool = False


@dataclass(frozen=True)
class Submission:
    view: View
    agent: Agent
    observations: Sequence[Observation]


@dataclass(frozen=True)
class Form:
    """A tool that ends its agent's work. `accept` returns the events, or raises `Refused`."""

    name: str
    arguments: type[Struct]  # Its docstring describes the tool.
    accept: Callable[[Any, Submission], list[Event]]
