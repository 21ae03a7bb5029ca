"""The milestones that a run has been through, and what each cost."""

from dataclasses import dataclass, field

from events.money import Tally
from events.state.steps import StepAttempt


@dataclass(slots=True)
class EndedMilestone:
    verdict: StepAttempt
    position: int
    tally: Tally


@dataclass(slots=True)
class Milestones:
    ended: dict[str, EndedMilestone] = field(default_factory=dict)  # By title, oldest first.
    tally: Tally = field(default_factory=Tally)  # Since the last one ended.
    position: int = 0  # At which the last one ended.

    def end(self, title: str, verdict: StepAttempt, position: int) -> None:
        self.ended[title] = EndedMilestone(verdict, position, self.tally)
        self.tally, self.position = Tally(), position

    def forget_costs(self) -> None:
        self.tally = Tally()
        for milestone in self.ended.values():
            milestone.tally = Tally()
