"""What the person and the run have said to each other."""

from dataclasses import dataclass, field

from events.text import Text
from events.vocabulary import Answered, Asked, Said


@dataclass(slots=True)
class QuestionState:
    asked: Asked
    position: int
    at: float
    answer: Answered | None = None

    def deadline(self, minutes: float | None) -> float | None:
        """When its agent goes on without an answer. The run's own questions never expire."""
        return self.at + 60 * minutes if minutes and self.asked.agent else None


@dataclass(slots=True)
class Dialogue:
    questions: dict[str, QuestionState] = field(default_factory=dict)
    open: dict[str, QuestionState] = field(default_factory=dict)
    words: list[Said | Answered] = field(default_factory=list)  # Except plain approvals.
    assumptions: list[Text] = field(default_factory=list)

    @property
    def asks_about_verdict(self) -> bool:
        return any(each.asked.topic == "verdict" for each in self.open.values())

    @property
    def is_plan_confirmed(self) -> bool:
        confirmations = (each for each in self.questions.values() if each.asked.topic == "confirm")
        return any(each.answer and each.answer.agreed for each in confirmations)

    @property
    def asks_about_new_plan(self) -> bool:
        return any(each.asked.proposal and not each.asked.agent for each in self.open.values())

    def blocking(self, ask_timeout: float | None) -> list[QuestionState]:
        """The open questions that will not time out."""
        return [each for each in self.open.values() if each.deadline(ask_timeout) is None]

    def withdraw(self, agent: str | None, *, but_proposals: bool = False) -> None:
        """Withdraw an agent's open questions, or with None the workflow's own."""
        self.open = {
            key: each
            for key, each in self.open.items()
            if each.asked.agent != agent or (but_proposals and each.asked.proposal)
        }
