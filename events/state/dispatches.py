"""The pieces of work that were handed to subagents."""

from dataclasses import dataclass, field

from events.vocabulary import AgentEnded, Dispatched


@dataclass(slots=True)
class Assignment:
    event: Dispatched
    commit: str  # Pieces dispatched together start from the same files, whenever they start.
    ending: AgentEnded | None = None


@dataclass(slots=True)
class Dispatches:
    all: list[Assignment] = field(default_factory=list)
    by_subagent: dict[str, list[Dispatched]] = field(default_factory=dict)
    open: dict[str, list[Assignment]] = field(default_factory=dict)  # Not yet reported on.
    pending: dict[str, Dispatched] = field(default_factory=dict)  # Not yet started.

    def add(self, event: Dispatched, commit: str) -> None:
        self.all.append(assignment := Assignment(event, commit))
        self.by_subagent.setdefault(event.child, []).append(event)
        self.open.setdefault(event.child, []).append(assignment)

    def close(self, ending: AgentEnded) -> None:
        for assignment in self.open.pop(ending.agent, []):
            assignment.ending = ending
