"""The tools with which a brief, a goal and a verdict are handed in."""

from collections import Counter

from msgspec import Struct, structs

from coordinator import goals
from events import vocabulary as v
from events.documents import Brief
from judge.rules import citations
from judge.rules.citations import Observation
from subagent_worker.context.conversation import Conversation, whole_output
from subagent_worker.refusal import Refused
from subagent_worker.tools.report import submit
from subagent_worker.tools.tool import ToolContext, ToolResult, tool
from subagent_worker.tools.toolbox import BUILT_IN, Toolbox


class SubmitBrief(Struct):
    """Freeze the brief. This ends your work."""

    goal: str
    acceptance: list[str]
    boundaries: list[str]
    assumptions: list[str]


class ProposedCriterion(Struct):
    text: str
    check: str | None = None
    needs: list[str] = []


class SubmitGoal(Struct):
    """Freeze the criteria. This ends your work."""

    criteria: list[ProposedCriterion]
    may_change: list[str] = []
    setup: str | None = None


class Ruling(Struct):
    id: str
    result: v.Result
    evidence: str


class Verdict(Struct):
    """Give your verdict. This ends your work."""

    criteria: list[Ruling]


@tool(submits="brief")
async def submit_brief(args: SubmitBrief, context: ToolContext) -> ToolResult:
    if not args.goal.strip():
        raise Refused("The goal is empty. Say what is wanted.")

    def tidy(items: list[str]) -> tuple[str, ...]:
        return tuple(item.strip() for item in items if item.strip())

    brief = Brief(
        args.goal.strip(), *map(tidy, (args.acceptance, args.boundaries, args.assumptions))
    )
    return await submit(context, v.BriefFrozen(context.view.blobs.save(brief)))


@tool(submits="goal")
async def submit_goal(args: SubmitGoal, context: ToolContext) -> ToolResult:
    view = context.view
    brief, own_checks = view.wanted, view.spec.checks
    words = [word for each in args.criteria for word in (each.check or "", *each.needs)]
    if any("\0" in word for word in (*words, args.setup or "")):
        raise Refused("A check, a need or `setup` cannot contain a NUL character.")
    # A boundary limits how to work, and is not something to prove. A check is never thrown away.
    proposed = [
        each
        for each in args.criteria
        if each.text.strip()
        and each.check not in own_checks
        and (each.check or not goals.restates_boundary(each.text, brief))
    ]
    if not (proposed or own_checks):
        raise Refused("Give at least one criterion about the result. Boundaries are not criteria.")
    if len(proposed) > (most := goals.most_criteria(brief)):
        raise Refused(f"{len(proposed)} criteria are out of proportion. Keep at most {most}.")
    drafts = [
        (each.text.strip(), (each.check or "").strip() or None, each.needs) for each in proposed
    ]
    may_change = [*view.spec.may_change, *args.may_change]
    frozen = goals.make_goal(brief, [*map(goals.of_check, own_checks), *drafts], may_change)
    for criterion in frozen.criteria:
        if sum(need.startswith("os:") for need in criterion.needs) > 1:
            raise Refused(
                f"No one machine can decide “{criterion.text}”. Give one for each system."
            )
    setup = None if view.spec.setup else (args.setup or "").strip() or None  # The person's wins.
    goal = view.blobs.save(structs.replace(frozen, setup=setup))
    return await submit(context, v.GoalFrozen(goal))


@tool(submits="verdict")
async def verdict(args: Verdict, context: ToolContext) -> ToolResult:
    """Record rulings on the criteria that are still undecided. Each must have exactly one."""
    view, exam_id = context.view, context.agent.start.exam
    if exam_id is None:
        raise Refused("Only the role of a verdict step can give a verdict.")
    exam = view.run.exams[exam_id]
    texts = {criterion.id: criterion.text for criterion in view.criteria}
    rulings = {each.id: each for each in args.criteria if each.id in exam.undecided}
    counts = Counter(each.id for each in args.criteria)
    if unclear := [each for each in exam.undecided if counts[each] != 1]:
        raise Refused(f"Give exactly one result for each of: {', '.join(unclear)}.")
    seen = await _observations(context)
    for ruling in rulings.values():
        text = texts.get(ruling.id, "")
        if ruling.result == "pass" and (
            why := citations.evidence_problem(ruling.evidence, text, seen)
        ):
            raise Refused(
                f"The evidence for {ruling.id} cannot be verified: {why}. Examine the result and "
                "cite that exactly, or call it unverifiable."
            )
    signature = exam.opened.commit[:12]
    found = [
        v.Found(exam.id, each.id, each.result, view.blobs.keep(each.evidence), "model", signature)
        for each in rulings.values()
    ]
    return await submit(context, *found)


async def _observations(context: ToolContext) -> list[Observation]:
    """What the agent ran and read, in every generation."""
    blobs, seen = context.view.blobs, []
    replay = Conversation(0, blobs.get)
    for entry in await context.view.log.read(context.run.id, agent=context.agent.id):
        replay.apply(entry)
        if isinstance(finished := entry.event, v.ToolFinished) and not finished.refused:
            call, _ = replay.history[-1]
            subject = str(call.arguments.get("command") or call.arguments.get("path") or "")
            seen.append(Observation(subject, whole_output(finished, blobs), finished.failed))
    return seen


TOOLS = Toolbox(*BUILT_IN, submit_brief, submit_goal, verdict)
