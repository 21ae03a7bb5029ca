"""The tools with which a brief and a goal are handed in, and the list of all tools."""

from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct, structs

from coordinator import goals
from coordinator.requests.start import require_globs
from events import vocabulary as v
from events.documents import Brief
from events.errors import InputError
from judge.rules.brief import most_criteria
from judge.verdict import verdict
from subagent_worker.refusal import Refused
from subagent_worker.tools.report import submit
from subagent_worker.tools.tool import ToolContext, ToolResult, tool
from subagent_worker.tools.toolbox import BUILT_IN, Toolbox


class SubmitBrief(Struct):
    """Freeze the brief. This ends your work. `protect`: globs of paths that must not change.
    `only`: globs outside which nothing may change."""

    goal: str
    acceptance: list[str]
    boundaries: list[str]
    assumptions: list[str]
    protect: list[str] = []
    only: list[str] = []


class ProposedCriterion(Struct):
    text: str
    check: str | None = None
    needs: list[str] = []
    any_machine: str | None = None


class SubmitGoal(Struct):
    """Freeze the criteria. This ends your work."""

    criteria: list[ProposedCriterion]
    may_change: list[str] = []
    setup: str | None = None
    protect: list[str] = []
    only: list[str] = []


@tool(submits="brief")
async def submit_brief(args: SubmitBrief, context: ToolContext) -> ToolResult:
    if not args.goal.strip():
        raise Refused("The goal is empty. Say what is wanted.")
    with _refusing_bad_input():
        require_globs(*args.protect, *args.only)
    brief = Brief(
        args.goal.strip(),
        _items(args.acceptance),
        _items(args.boundaries),
        _items(args.assumptions),
        _items(args.protect),
        _items(args.only),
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
    if not (proposed or own_checks or view.spec.hidden_checks):
        raise Refused("Give at least one criterion about the result. Boundaries are not criteria.")
    if len(proposed) > (most := most_criteria(brief)):
        raise Refused(f"{len(proposed)} criteria are out of proportion. Keep at most {most}.")
    with _refusing_bad_input():
        require_globs(*args.protect, *args.only)
        planned = [
            part
            for each in proposed
            for part in goals.of_plan(
                each.text.strip(), _given(each.check), each.needs, _given(each.any_machine)
            )
        ]
    may_change = args.may_change if view.spec.changed_tests == "judge" else []
    goal = structs.replace(
        goals.make_goal(view.spec, brief, planned),
        may_change=(*view.spec.may_change, *may_change),
        setup=None if view.spec.setup else _given(args.setup),  # The person's wins.
        protect=_items(args.protect),
        only=_items(args.only),
    )
    return await submit(context, v.GoalFrozen(view.blobs.save(goal)))


@contextmanager
def _refusing_bad_input() -> Iterator[None]:
    """A model's mistake in what a person could also give is sent back to the model."""
    try:
        yield
    except InputError as error:
        raise Refused(str(error)) from None


def _given(text: str | None) -> str | None:
    return (text or "").strip() or None


def _items(items: list[str]) -> tuple[str, ...]:
    return tuple(item.strip() for item in items if item.strip())


TOOLS = Toolbox(*BUILT_IN, submit_brief, submit_goal, verdict)
