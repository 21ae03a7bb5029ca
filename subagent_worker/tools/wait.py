"""The `wait` tool: waiting for a background subagent or command."""

import asyncio
import time
from typing import Annotated

from msgspec import Meta, Struct

from events import vocabulary as v
from events.state.agents import AgentState
from events.text import abridge
from subagent_worker.context.mail import Instruction, render_report
from subagent_worker.refusal import Refused
from subagent_worker.sandbox import ShellCommand
from subagent_worker.tools.shell import collect, ended_commands
from subagent_worker.tools.tool import ToolContext, ToolResult, Waiting, tool

WAIT_SECONDS = 1800.0
POLL_SECONDS = 0.1


class Wait(Struct):
    """Wait at no cost for the next background subagent or command to end. For commands,
    `timeout` in seconds returns their output so far."""

    timeout: Annotated[float, Meta(ge=0)] | None = None


@tool(collects_reports=True, searchable=False)
async def wait(args: Wait, context: ToolContext) -> ToolResult | Waiting:
    agent = context.agent
    for mail in agent.inbox.values():
        if isinstance(mail, v.AgentEnded):
            return report_of(context, mail.agent)
    if agent.background:
        return await _next_command(context, WAIT_SECONDS if args.timeout is None else args.timeout)
    if is_addressed(agent):
        return ToolResult("A message has come; it follows.", waited=True)
    if agent.kind != "subagent" and context.run.dispatches.open:
        return Waiting("others", f"waiting for {', '.join(context.run.dispatches.open)}")
    raise Refused("Nothing runs in the background, so there is nothing to wait for.")


async def _next_command(context: ToolContext, seconds: float) -> ToolResult:
    deadline, folder = time.time() + seconds, context.workspace.commands_dir
    while not (ended := ended_commands(context.workspace)):
        if is_addressed(context.agent) or time.time() >= deadline:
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
