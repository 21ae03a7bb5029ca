"""Shell commands. A job's folder is named after its call, so a successor finds it."""

import asyncio
import re
import time
from typing import Annotated

from msgspec import Meta, Struct, structs

from events.vocabulary import Backgrounded, Collected
from subagent_worker.agent import model_turn
from subagent_worker.agent.conversation import ToolCall
from subagent_worker.agent.session import AgentSession
from subagent_worker.refusal import Refused
from subagent_worker.sandbox import Outcome, ShellCommand, denial_hint, port_notice
from subagent_worker.tools.tool import ToolResult, tool

LONGEST_SECONDS = 7 * 86_400.0
FIRST_OUTPUT_SECONDS = 0.3

_ENDINGS = {
    "timed_out": "It was ended at its time limit. Pass a longer `timeout`, or use `background`.",
    "stopped": "It was stopped.",
    "too_much_output": "It was ended for printing too much.",
    "lost": "The command died with its machine or supervisor, and its outcome is unknown. "
    "See what it did before you run it again.",
}


class Glance(Struct):
    """Run a shell command to look around, build or test, in a copy that is then thrown away. It
    has no network. `timeout` is in seconds."""

    command: str
    timeout: Annotated[float, Meta(gt=0)] | None = None


class Bash(Struct):
    """Run a command in the project's folder, in a new shell each time. `timeout` is in seconds.
    What it leaves running lasts until you finish. A `background` command, such as a server or a
    long build, returns at once, and you are told when it ends."""

    command: str
    timeout: Annotated[float, Meta(gt=0)] | None = None
    background: bool = False


@tool()
async def glance(args: Glance, session: AgentSession, call: ToolCall) -> ToolResult:
    seconds = args.timeout or session.view.spec.confinement.command_seconds
    return await _outcome(session, await _start(session, call, args.command, seconds), args.command)


@tool()
async def bash(args: Bash, session: AgentSession, call: ToolCall) -> ToolResult:
    default = LONGEST_SECONDS if args.background else session.view.spec.confinement.command_seconds
    job = await _start(session, call, args.command, args.timeout or default)
    if not args.background:
        return await _outcome(session, job, args.command)
    await job.wait(FIRST_OUTPUT_SECONDS)
    text = f"Running in the background as job {call.key}.\n{job.output()}".strip()
    text += await _taken_ports(session, f"{args.command}\n{text}")
    return ToolResult(text, events=(Backgrounded(session.agent.id, call.key),))


def ended_jobs(session: AgentSession) -> list[str]:
    """The background commands that have ended without the agent having heard."""
    return [
        key
        for key in session.agent.background
        if ShellCommand(session.commands_dir / key).outcome()
    ]


async def collect(session: AgentSession, key: str) -> ToolResult:
    """How a background command has ended."""
    job = ShellCommand(session.commands_dir / key)
    outcome = job.outcome()
    assert outcome
    text = f"Job {key} has ended.\n{await _describe(session, job, outcome)}"
    return ToolResult(text, failed=outcome.status != 0, events=(Collected(session.agent.id, key),))


async def _start(
    session: AgentSession, call: ToolCall, command: str, seconds: float
) -> ShellCommand:
    if "\0" in command:
        raise Refused("A command cannot contain a NUL character.")
    if (job := ShellCommand(session.commands_dir / call.key)).is_claimed():
        return job  # An earlier worker began it, so its files must stay as they are.
    workspace = await session.workplace(for_commands=True)
    shell = await workspace.shell()
    return await shell.start(
        job.directory, command, workspace.limits(min(seconds, LONGEST_SECONDS))
    )


async def _outcome(session: AgentSession, job: ShellCommand, command: str) -> ToolResult:
    while True:
        until = await model_turn.keep_warm(session) or float("inf")
        async with session.interruptible():
            outcome = await job.wait(until - time.time())
        if outcome:
            break
    text = await _describe(session, job, outcome)
    text += await _taken_ports(session, f"{command}\n{text}")
    if session.role.writes == "nothing":
        await _throw_away(session)
    waited = outcome.ending == "exited" and outcome.seconds > 10
    return ToolResult(text, failed=outcome.status != 0, waited=waited)


async def _describe(session: AgentSession, job: ShellCommand, outcome: Outcome) -> str:
    output = job.output().rstrip("\n")
    if outcome.status == 0:
        return output
    ending = _ENDINGS.get(outcome.ending, f"Exit status {outcome.status}.")
    sandbox = await asyncio.to_thread(session.services.host.sandbox, session.view.spec.confinement)
    return "\n".join(part for part in (output, f"[{ending}]", denial_hint(output, sandbox)) if part)


async def _taken_ports(session: AgentSession, said: str) -> str:
    """Told of each port once, and again whenever a command or its output names it."""
    workspace = await session.workspace()
    shell = await workspace.shell()
    if not shell.shares_loopback:
        return ""
    taken = await asyncio.to_thread(shell.foreign_ports)
    news = {
        port
        for port in taken
        if port not in workspace.told_ports or re.search(rf"\b{port}\b", said)
    }
    workspace.told_ports = taken
    return f"\n[{port_notice(news)}]" if news else ""


async def _throw_away(session: AgentSession) -> None:
    """The files are put back when they are next needed, and only if the command wrote any."""
    workspace = await session.workspace()
    await workspace.stop()
    if (layout := workspace.layout) is not None and await asyncio.to_thread(workspace.is_touched):
        workspace.set_layout(structs.replace(layout, state="used"))
