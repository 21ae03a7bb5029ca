"""The tools that set a goal or change it: the planner's `submit_goal`, and the lead's `propose`."""

from collections.abc import Sequence

from msgspec import Struct, structs

from coordinator import goals, proposals
from coordinator.facts import Facts
from coordinator.requests.start import require_globs
from events import vocabulary as v
from events.documents import Goal, GoalCriterion, Proposal
from events.state.view import RunView
from events.text import one_line
from judge.arguments import given, items, refusing_bad_input
from judge.rules.brief import most_criteria
from subagent_worker.refusal import Refused
from subagent_worker.tools.ask import put_to_person
from subagent_worker.tools.report import submit
from subagent_worker.tools.tool import ToolContext, ToolResult, Waiting, tool

STAYS = (
    "Your proposal was recorded for the person, and the goal stays as it is. Meet what you "
    "honestly can, and say in your report what you could not."
)


class ProposedCriterion(Struct):
    text: str
    check: str | None = None
    needs: list[str] = []
    any_machine: str | None = None
    milestone: str | None = None


class SubmitGoal(Struct):
    """Freeze the criteria. This ends your work."""

    criteria: list[ProposedCriterion]
    may_change: list[str] = []
    setup: str | None = None
    protect: list[str] = []
    only: list[str] = []


class Propose(Struct):
    """Ask the person to change the goal, and wait: `drop` criteria by id, or add `criteria`."""

    reason: str
    drop: list[str] = []
    criteria: list[ProposedCriterion] = []


@tool(submits="goal")
async def submit_goal(args: SubmitGoal, context: ToolContext) -> ToolResult:
    view = context.view
    brief, own_checks = view.wanted, view.spec.checks
    if "\0" in (args.setup or ""):
        raise Refused("`setup` cannot contain a NUL character.")
    # A boundary limits how to work, and is not something to prove. A check is never thrown away.
    proposed = [
        each
        for each in args.criteria
        if each.text.strip()
        and each.check not in own_checks
        and (each.check or not goals.restates_boundary(each.text, brief))
    ]
    if not (proposed or own_checks or view.spec.hidden_checks):
        raise Refused("Give at least one criterion about the result. Boundaries are not criteria.")
    milestones = {given(each.milestone) for each in proposed}
    most = most_criteria(brief, len(milestones)) + len(view.criteria if view.run.exams else ())
    if len(proposed) > most:
        raise Refused(f"{len(proposed)} criteria are out of proportion. Keep at most {most}.")
    may_change = items(args.may_change) if view.spec.changed_tests == "judge" else ()
    setup = None if view.spec.setup else given(args.setup)  # The person's wins.
    with refusing_bad_input():
        require_globs(*args.protect, *args.only)
        boundaries = items(args.protect), items(args.only)
        plan = Goal(tuple(_drafts(proposed)), None, may_change, setup, *boundaries)
        if view.goal and view.run.exams:
            change = proposals.of_new_plan(view.run, Facts.of(view), plan)
            return await submit(context, *_replanned(context, change))
    return await submit(context, v.GoalFrozen(view.blobs.save(_first_goal(view, plan))))


@tool(searchable=False)
async def propose(args: Propose, context: ToolContext) -> ToolResult | Waiting:
    view = context.view
    if isinstance(context.effect, v.Asked):
        return await put_to_person(context, context.effect, STAYS)
    if view.goal is None:
        raise Refused("This run has no goal to change.")
    if not args.reason.strip():
        raise Refused("Give the reason, for the person to decide by.")
    with refusing_bad_input():
        goals.require_known(args.drop, view.criteria)
        replaced = next((each.milestone for each in view.criteria if each.id in args.drop), None)
        added = _drafts([each for each in args.criteria if each.text.strip()], replaced)
        proposal = Proposal(args.reason.strip(), tuple(args.drop), tuple(added))
        proposals.applied(view.run, Facts.of(view), proposal)  # A yes must be possible.
    return await put_to_person(context, _question(context, proposal, context.agent.id), STAYS)


def _drafts(
    proposed: Sequence[ProposedCriterion], milestone: str | None = None
) -> list[GoalCriterion]:
    """Turn a model's criteria into the goal's. `milestone` is for those that name none."""
    if any("\0" in word for each in proposed for word in (each.check or "", *each.needs)):
        raise Refused("A check or a need cannot contain a NUL character.")
    return [
        part
        for each in proposed
        for part in goals.of_plan(
            each.text.strip(),
            given(each.check),
            each.needs,
            given(each.any_machine),
            given(one_line(each.milestone or "", 150)) or milestone,
        )
    ]


def _first_goal(view: RunView, plan: Goal) -> Goal:
    """Until anything is examined, a plan replaces the last, except for what the person added."""
    spec, old = view.spec, view.goal or Goal((), may_change=view.spec.may_change)
    flags = (*spec.checks, *spec.hidden_checks)
    added = [each for each in old.criteria if each.origin != "plan" and each.command not in flags]
    return structs.replace(
        goals.make_goal(spec, view.wanted, [*plan.criteria, *added]),
        may_change=tuple(dict.fromkeys((*old.may_change, *plan.may_change))),
        setup=plan.setup or old.setup,
        protect=plan.protect,
        only=plan.only,
        unprotect=old.unprotect,
    )


def _replanned(context: ToolContext, change: Proposal) -> list[v.Event]:
    """New criteria apply at once. All else is put to the person, or recorded if they are away."""
    view, facts = context.view, Facts.of(context.view)

    def frozen(part: Proposal) -> list[v.Event]:
        goal = proposals.applied(view.run, facts, part)
        return [v.GoalFrozen(view.blobs.save(goal), amended=True)] if goal != view.goal else []

    if proposals.only_adds(change):
        return frozen(change)
    if view.spec.unattended:
        return [
            v.Assumed(view.blobs.keep(proposals.describe(change, view.criteria))),
            *frozen(change),
        ]
    now, rest = proposals.split(change)
    return [*frozen(now), _question(context, rest, None)]


def _question(context: ToolContext, proposal: Proposal, asker: str | None) -> v.Asked:
    """The question that puts a proposal to the person. With no `asker` it outlives the agent."""
    view, call = context.view, context.call.key
    text = view.blobs.keep(f"{proposals.describe(proposal, view.criteria)}\nChange the goal so?")
    stored = view.blobs.save(proposal)
    return v.Asked(f"q{call}", "proposal", text, ("yes", "no"), asker, asker and call, stored)
