"""What the coordinator's rules need to know besides a run's state."""

from msgspec import Struct

from events.documents import Brief, Goal, GoalCriterion, Machine, Proposal
from events.spec import Spec
from events.state.run import RunState
from events.state.view import RunView


class Facts(Struct, frozen=True):
    """The documents that the log points to, and the machines that have a live judge."""

    spec: Spec
    goal: Goal | None = None
    machines: tuple[Machine, ...] = ()
    brief: Brief | None = None
    proposals: dict[str, Proposal] = {}  # By their open questions.

    @classmethod
    def of(cls, view: RunView, machines: tuple[Machine, ...] = ()) -> "Facts":
        asked = (each.asked for each in view.run.dialogue.open.values())
        proposals = {q.question: view.document(q.proposal, Proposal) for q in asked if q.proposal}
        return cls(view.spec, view.goal, machines, view.brief, proposals)

    def criteria(self, run: RunState) -> tuple[GoalCriterion, ...]:
        return self.goal.in_force(run.exams.guards) if self.goal else ()
