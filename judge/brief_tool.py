"""The `submit_brief` tool, with which the clarifier hands in the brief."""

from msgspec import Struct

from coordinator.requests.start import require_globs
from events import vocabulary as v
from events.documents import Brief
from judge.arguments import items, refusing_bad_input
from subagent_worker.refusal import Refused
from subagent_worker.tools.report import submit
from subagent_worker.tools.tool import ToolContext, ToolResult, tool


class SubmitBrief(Struct):
    """Freeze the brief. This ends your work. `protect`: globs of paths that must not change.
    `only`: globs outside which nothing may change."""

    goal: str
    acceptance: list[str]
    boundaries: list[str]
    assumptions: list[str]
    protect: list[str] = []
    only: list[str] = []


@tool(submits="brief")
async def submit_brief(args: SubmitBrief, context: ToolContext) -> ToolResult:
    if not args.goal.strip():
        raise Refused("The goal is empty. Say what is wanted.")
    with refusing_bad_input():
        require_globs(*args.protect, *args.only)
    brief = Brief(
        args.goal.strip(),
        items(args.acceptance),
        items(args.boundaries),
        items(args.assumptions),
        items(args.protect),
        items(args.only),
    )
    return await submit(context, v.BriefFrozen(context.view.blobs.save(brief)))
