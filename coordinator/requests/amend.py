"""Changing a run's brief or goal while it works."""

from msgspec import Struct, structs

from coordinator import goals
from coordinator.facts import Facts
from coordinator.goals import freeze
from coordinator.requests.lifecycle import require_open
from coordinator.requests.start import require_globs, require_utf8
from events.decision import NOTHING, Decision
from events.documents import Brief, Goal
from events.errors import InputError
from events.state.run import RunState


class Amendment(Struct, frozen=True, kw_only=True):
    brief: Brief | None = None
    checks: tuple[str, ...] = ()
    criteria: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    may_change: tuple[str, ...] = ()
    unprotect: tuple[str, ...] = ()
    setup: str | None = None

    def __post_init__(self) -> None:
        if not all(each.strip() for each in (*self.checks, *self.criteria)):
            raise InputError("A criterion is empty. Say what must hold.")
        require_utf8(*self.checks, *self.criteria, *self.may_change, self.setup or "")
        require_globs(*self.unprotect)

    @property
    def changes_goal(self) -> bool:
        return any(getattr(self, name) for name in self.__struct_fields__ if name != "brief")


def amend(run: RunState, facts: Facts, change: Amendment) -> Decision:
    require_open(run)
    brief = None if change.brief == facts.brief else change.brief
    goal = amended_goal(run, facts, change) if brief or change.changes_goal else facts.goal
    if not brief and goal == facts.goal:
        raise InputError(
            "That changes nothing. `perennial amend --help` shows what can be amended."
        )
    return (freeze(brief) if brief else NOTHING) + (freeze(goal) if goal else NOTHING)


def amended_goal(run: RunState, facts: Facts, change: Amendment) -> Goal | None:
    if facts.goal is None:
        if change.changes_goal:
            raise InputError("The run has no goal yet. Amend its brief, or wait for the planner.")
        return None
    goals.require_known(change.drop, facts.criteria(run))
    add = [*map(goals.of_check, change.checks), *map(goals.of_text, change.criteria)]
    goal = goals.amend_goal(run, facts.goal, add, change.drop)
    old = facts.brief or Brief(facts.spec.task)
    goal = goals.follow_brief(goal, old, change.brief or old)
    return structs.replace(
        goal,
        may_change=(*goal.may_change, *change.may_change),
        unprotect=(*goal.unprotect, *change.unprotect),
        setup=change.setup or goal.setup,
    )
