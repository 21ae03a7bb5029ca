"""What the coordinator's rules need to know besides a run's state."""

from msgspec import Struct

from events.documents import Brief, Goal, GoalCriterion, Machine
from events.spec import Spec
from events.state.run import RunState
from events.state.view import RunView


class Facts(Struct, frozen=True):
    """The documents that the log points to, and the machines that have a live judge."""

    spec: Spec
    goal: Goal | None = None
    machines: tuple[Machine, ...] = ()
    brief: Brief | None = None

    @classmethod
    def of(cls, view: RunView, machines: tuple[Machine, ...] = ()) -> "Facts":
        return cls(view.spec, view.goal, machines, view.brief)

    def criteria(self, run: RunState) -> tuple[GoalCriterion, ...]:
        return self.goal.in_force(run.exams.guards) if self.goal else ()
