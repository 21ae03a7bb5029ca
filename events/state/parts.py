"""A run's history in parts. Every bill and every merge belongs to exactly one of them."""

from dataclasses import dataclass, field
from typing import Literal

from events import vocabulary as v
from events.money import Tally
from events.text import Text


@dataclass(slots=True)
class Part:
    """The work on the task, a follow-up or a sync; or, if it has milestones, on one of them."""

    kind: Literal["task", "follow_up", "sync"]
    position: int
    words: Text | None = None  # Those of a follow-up.
    milestone: str | None = None  # The one whose end was also its end.
    ended: v.RunEnded | None = None
    merges: list[v.Merged] = field(default_factory=list)
    failures: list[v.StepEnded] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)


class Parts(list[Part]):
    """A run's parts, oldest first. There is always one."""

    def __init__(self) -> None:
        super().__init__([Part("task", 0)])

    def begin_step(self, position: int) -> None:
        if (last := self[-1]).milestone:
            self.append(Part(last.kind, position, last.words))

    def forget_costs(self) -> None:
        for part in self:
            part.tally = Tally()
