"""Changes to the goal that an agent proposes: the lead, or the planner when it plans again."""

from collections.abc import Sequence

from msgspec import structs

from coordinator import goals
from coordinator.facts import Facts
from events.documents import Goal, GoalCriterion, Proposal
from events.state.run import RunState

REPLANNED = "What you asked for since has changed the plan."


def applied(run: RunState, facts: Facts, proposal: Proposal) -> Goal:
    """The goal with the change. A criterion that has been dropped meanwhile is no obstacle."""
    assert facts.goal, "Only a goal that exists can be proposed a change."
    goal = goals.amend_goal(run, facts.goal, proposal.add, proposal.drop)
    may_change = dict.fromkeys((*goal.may_change, *proposal.may_change))
    # After proved work, a follow-up's check may pass on the original files, and still need work.
    fallback = None if run.reopened and run.checks.ever_held - run.exams.guards else goal.fallback
    return structs.replace(goal, may_change=tuple(may_change), fallback=fallback)


def of_new_plan(
    run: RunState, facts: Facts, planned: Sequence[GoalCriterion], may_change: Sequence[str]
) -> Proposal:
    """How a new plan differs from the goal. What it repeats stays, with its id and its results.

    So do the person's own criteria. A follow-up's text gives way to new criteria, if there are any.
    """
    current, wanted = facts.criteria(run), set(map(_identity, planned))
    add = [each for each in planned if _identity(each) not in map(_identity, current)]

    def is_replaced(criterion: GoalCriterion) -> bool:
        if _is_unjudged_follow_up(run, criterion):
            return bool(add)
        # Release 0.1 did not record which criteria are the person's.
        is_planned = criterion.origin == "plan" and criterion.check not in facts.spec.checks
        return is_planned and _identity(criterion) not in wanted

    drop = [each.id for each in current if is_replaced(each)]
    return Proposal(REPLANNED, tuple(drop), tuple(add), tuple(may_change))


def weakens(run: RunState, facts: Facts, proposal: Proposal) -> bool:
    dropped = (each for each in facts.criteria(run) if each.id in proposal.drop)
    return not all(_is_unjudged_follow_up(run, each) for each in dropped)


def describe(proposal: Proposal, criteria: Sequence[GoalCriterion]) -> str:
    dropped = [each.markdown() for each in criteria if each.id in proposal.drop]
    added = [structs.replace(each, id="new").markdown() for each in proposal.add]
    tests = ", ".join(proposal.may_change)
    lines = [
        proposal.reason,
        *(["Drop:", *dropped] if dropped else []),
        *(["Add:", *added] if added else []),
        *([f"Existing tests may change in: {tests}"] if tests else []),
    ]
    return "\n".join(lines)


def _identity(criterion: GoalCriterion) -> tuple[str, tuple[str, ...]]:
    return criterion.check or criterion.text, criterion.needs


def _is_unjudged_follow_up(run: RunState, criterion: GoalCriterion) -> bool:
    return criterion.origin == "follow_up" and criterion.id not in run.checks.ever_held
