"""The `wait` tool: waiting for a background subagent or command."""

import asyncio
from typing import Annotated

from msgspec import Meta, Struct

from events import clock
from events import vocabulary as v
from events.state.agents import AgentState
from events.state.following import report_waits_until
from events.text import abridge
from subagent_worker.context.mail import Instruction, render_report
from subagent_worker.refusal import Refused
from subagent_worker.sandbox import ShellCommand
from subagent_worker.tools.shell import collect, ended_commands
from subagent_worker.tools.tool import ToolContext, ToolResult, Waiting, tool

WAIT_SECONDS = 1800.0
POLL_SECONDS = 0.1
CHECKING = "waiting for the checks"


class Wait(Struct):
    """Wait at no cost for the next background subagent or command to end. For commands,
    `timeout` in seconds returns their output so far."""

    timeout: Annotated[float, Meta(ge=0)] | None = None


@tool(collects_reports=True, searchable=False)
async def wait(args: Wait, context: ToolContext) -> ToolResult | Waiting:
    agent, run = context.agent, context.run
    for mail in agent.inbox.values():
        if isinstance(mail, v.AgentEnded):
            return wait_for_checks(context, mail.agent) or report_of(context, mail.agent)
    if agent.background:
        return await _next_command(context, WAIT_SECONDS if args.timeout is None else args.timeout)
    if is_addressed(agent) or any(isinstance(mail, v.Regressed) for mail in agent.inbox.values()):
        return ToolResult("A message has come; it follows.", waited=True)
    if context.is_lead and run.dispatches.open:
        return Waiting("others", f"waiting for {', '.join(run.dispatches.open)}")
    if not (context.is_lead and run.branch.merges and context.view.followed):
        raise Refused("Nothing runs in the background, so there is nothing to wait for.")
    if run.checks.followed_to < len(run.branch.merges):
        return Waiting("others", CHECKING)
    return ToolResult("The checks have run on all that is merged, and nothing else is under way.")


def wait_for_checks(context: ToolContext, child: str) -> Waiting | None:
    """Hold a report back while quick checks run on its merge, so that their news comes with it."""
    ended = context.run.agents.get(child)
    if ended is None or is_addressed(context.agent):
        return None
    until = report_waits_until(context.run, context.view.followed, ended)
    return Waiting("others", CHECKING, until) if until and until > clock.now() else None


async def _next_command(context: ToolContext, seconds: float) -> ToolResult:
    deadline, folder = clock.now() + seconds, context.workspace.commands_dir
    while not (ended := ended_commands(context.workspace)):
        if is_addressed(context.agent) or clock.now() >= deadline:
            lines = [
                f"Job {key} ({command}) runs on.\n"
                + abridge(ShellCommand(folder / key).output(), 2000)
                for key, command in context.agent.background.items()
            ]
            return ToolResult("\n".join(lines), waited=True)
        async with context.waiting():
            await asyncio.sleep(POLL_SECONDS)
    return await collect(context.workspace, ended[0])


def is_addressed(agent: AgentState) -> bool:
    """Whether the inbox has a message that ends a wait. Others are delivered after it."""
    return any(isinstance(mail, Instruction) for mail in agent.inbox.values())


def report_of(context: ToolContext, child: str) -> ToolResult:
    inbox = context.agent.inbox.items()
    reports = {at: m for at, m in inbox if isinstance(m, v.AgentEnded) and m.agent == child}
    ending = context.run.agents[child].ending if child in context.run.agents else None
    endings = list(reports.values()) or ([ending] if ending else [])
    if not endings:
        return ToolResult(f"{child} was stopped before it began.")
    text = "\n".join(render_report(context.view, context.agent, each) for each in endings)
    return ToolResult(text, failed=endings[-1].ending != "reported", read=tuple(reports))
