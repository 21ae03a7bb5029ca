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
    return structs.replace(
        goal,
        may_change=tuple(dict.fromkeys((*goal.may_change, *proposal.may_change))),
        protect=tuple(dict.fromkeys((*goal.protect, *proposal.protect))),
        only=proposal.only or goal.only,
        setup=proposal.setup or goal.setup,
    )


def of_new_plan(run: RunState, facts: Facts, plan: Goal) -> Proposal:
    """How a new plan differs from the goal. What it repeats stays, with its id and its results."""
    assert facts.goal, "A first plan is no proposal."
    goal, current = facts.goal, facts.criteria(run)
    known, repeated = set(map(_identity, current)), set(map(_identity, plan.criteria))
    left_out = (each for each in current if _identity(each) not in repeated)
    return Proposal(
        REPLANNED,
        drop=tuple(each.id for each in left_out if _planner_may_drop(run, facts, each)),
        add=tuple(each for each in plan.criteria if _identity(each) not in known),
        may_change=tuple(path for path in plan.may_change if path not in goal.may_change),
        protect=tuple(path for path in plan.protect if path not in goal.protect),
        only=() if set(plan.only) == set(goal.only) else plan.only,
        setup=None if plan.setup == goal.setup else plan.setup,
    )


def only_adds(proposal: Proposal) -> bool:
    return proposal == Proposal(proposal.reason, add=proposal.add)


def split(proposal: Proposal) -> tuple[Proposal, Proposal]:
    """Split a proposal into its new criteria, and the rest with a reason that names them."""
    reason = "\n".join([proposal.reason, *_listed("Added:", proposal.add)])
    return Proposal("", add=proposal.add), structs.replace(proposal, reason=reason, add=())


def describe(proposal: Proposal, criteria: Sequence[GoalCriterion]) -> str:
    terms = {
        "Existing tests may change in": ", ".join(proposal.may_change),
        "Protect": ", ".join(proposal.protect),
        "Change only": ", ".join(proposal.only),
        "Set a clean copy up with": proposal.setup,
    }
    lines = [
        proposal.reason,
        *_listed("Drop:", [each for each in criteria if each.id in proposal.drop]),
        *_listed("Add:", proposal.add),
        *(f"{name}: {value}" for name, value in terms.items() if value),
    ]
    return "\n".join(lines)


def _listed(heading: str, criteria: Sequence[GoalCriterion]) -> list[str]:
    lines = [structs.replace(each, id=each.id or "new").markdown() for each in criteria]
    return [heading, *lines] if lines else []


def _planner_may_drop(run: RunState, facts: Facts, criterion: GoalCriterion) -> bool:
    # Release 0.1 did not record which criteria are the person's.
    if criterion.origin != "plan" or criterion.check in facts.spec.checks:
        return False
    # With nobody to ask, "keep going" must not be a way around a criterion that is not met.
    is_following_up = run.attempt and facts.spec.workflow.step(run.attempt.step).produces
    if facts.spec.unattended and is_following_up:
        judged = (found for attempt in run.attempts for found in attempt.findings("verdict"))
        return {found.criterion: found.result for found in judged}.get(criterion.id) == "pass"
    return True


def _identity(criterion: GoalCriterion) -> tuple[str, tuple[str, ...]]:
    return criterion.check or criterion.text, criterion.needs
