"""The `dispatch` tool: giving work to a subagent, steering it or stopping it."""

from msgspec import Struct

from events import vocabulary as v
from events.text import one_line
from subagent_worker.refusal import Refused
from subagent_worker.tools.tool import ToolContext, ToolResult, Waiting, tool
from subagent_worker.tools.wait import is_addressed, report_of, wait_for_checks


class Dispatch(Struct):
    """Give a subagent a piece of work and get its report. Calls in one reply run side by side.
    With `background` this returns at once. `agent` names an earlier subagent, to steer it, to
    continue it after its report, or to `stop` it."""

    title: str
    brief: str
    background: bool = False
    agent: str | None = None
    stop: bool = False


@tool(concurrent=True, collects_reports=True, searchable=False, needs_tool="wait")
async def dispatch(args: Dispatch, context: ToolContext) -> ToolResult | Waiting:
    run, agent = context.run, context.agent
    if args.agent and args.agent not in run.dispatches.by_subagent:
        raise Refused(f"There is no subagent {args.agent!r}. Leave `agent` out to start a new one.")
    if args.stop:
        return await _stop(context, args.agent)
    sent = context.effect
    if not isinstance(sent, v.Dispatched):
        if not args.brief.strip():
            raise Refused("The brief is empty. Say what the subagent is to do.")
        child = args.agent or f"sub-{len(run.dispatches.all) + 1}"
        title, brief = one_line(args.title, 100) or child, context.view.blobs.keep(args.brief)
        sent = v.Dispatched(agent.id, context.call.key, child, title, brief, args.background)
        await context.record(sent)
    if args.background:
        return ToolResult(f"{sent.child} works in the background. `wait` returns its report.")
    if sent.child not in run.dispatches.open:
        if checking := wait_for_checks(context, sent.child):
            return checking
        report = report_of(context, sent.child)
        if report.read and len(report.text) > context.room:  # It stays in the inbox.
            return ToolResult(f"{sent.child} has ended. Its report follows.", waited=True)
        return report
    if is_addressed(agent):
        text = f"The person has written. {sent.child} works on; `wait` returns its report."
        return ToolResult(text, waited=True)
    return Waiting("others", f"waiting for {', '.join(run.dispatches.open)}")


async def _stop(context: ToolContext, child: str | None) -> ToolResult | Waiting:
    if child is None:
        raise Refused("`stop` needs the `agent` to stop.")
    live, dispatches = context.run.agents.live, context.run.dispatches
    is_working = child in live and not live[child].stopping
    is_queued = child not in live and child in dispatches.pending
    if is_working or is_queued:
        await context.record(v.StopRequested(child))
    if child in dispatches.open:
        return Waiting("others", f"stopping {child}")
    report = report_of(context, child)
    return ToolResult(report.text, read=report.read)
