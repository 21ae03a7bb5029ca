"""The `bash` and `glance` tools.

A command's folder is named by its call's token, so a worker that takes over finds it running.
"""

import asyncio
from typing import Annotated, NoReturn

from msgspec import Meta, Struct, structs

from events.vocabulary import Backgrounded, Collected
from subagent_worker.refusal import Refused
from subagent_worker.sandbox import (
    CommandOutcome,
    ShellCommand,
    denial_hint,
    port_notice,
    ports_named,
    stop_commands,
)
from subagent_worker.tools.tool import ToolContext, ToolResult, tool
from subagent_worker.workspace.agent_workspace import AgentWorkspace

LONGEST_SECONDS = 7 * 86_400.0
FIRST_OUTPUT_SECONDS = 0.3
# Claude is used to milliseconds. Read as seconds, its 120000 would let a hung command cost a day.
MILLISECONDS_FROM = 10_000

_ENDINGS = {
    "timed_out": "It was ended at its time limit. Pass a longer `timeout` if it needs one, in "
    f"seconds below {MILLISECONDS_FROM}, or else in milliseconds.",
    "stopped": "It was stopped.",
    "too_much_output": "It was ended for printing too much.",
    "lost": "The command died with its machine or supervisor, and its outcome is unknown. "
    "See what it did before you run it again.",
}


class Glance(Struct):
    """Run a shell command to look around, build or test, in a copy that is then thrown away. It
    has no network. What it leaves in $TMPDIR, such as a screenshot, can be read until the next
    command. `timeout` is in seconds. Output is cut at 12,000 characters, or sooner as your context
    fills."""

    command: str
    timeout: Annotated[float, Meta(gt=0)] | None = None


class Bash(Struct):
    """Run a command in the project's folder, in a new shell each time. `timeout` is in seconds.
    What it leaves running lasts until you finish. A `background` command, such as a server or a
    long build, returns at once, and you are told when it ends. Output is cut at 12,000
    characters, or sooner as your context fills."""

    command: str
    timeout: Annotated[float, Meta(gt=0)] | None = None
    background: bool = False


@tool(needs_sandbox=True)
async def glance(args: Glance, context: ToolContext) -> ToolResult:
    seconds = time_limit(args.timeout, context.view.spec.confinement.command_seconds)
    return await _outcome(context, await _start(context, args.command, seconds), args.command)


@tool(changes_files=True)
async def bash(args: Bash, context: ToolContext) -> ToolResult:
    default = LONGEST_SECONDS if args.background else context.view.spec.confinement.command_seconds
    process = await _start(context, args.command, time_limit(args.timeout, default))
    if not args.background:
        return await _outcome(context, process, args.command)
    await process.wait(FIRST_OUTPUT_SECONDS)
    text = f"Running in the background as job {context.call.key}.\n{process.output()}".strip()
    text += await _taken_ports(context, f"{args.command}\n{text}")
    return ToolResult(text, events=(Backgrounded(context.agent.id, context.call.key),))


def time_limit(timeout: float | None, default: float) -> float:
    """A command's limit in seconds. A `timeout` in milliseconds never shortens the default."""
    if timeout and timeout >= MILLISECONDS_FROM:
        return max(default, timeout / 1000)
    return timeout or default


def ended_commands(workspace: AgentWorkspace) -> list[str]:
    """The background commands that have ended without the agent having been told."""
    background = workspace.agent.background
    return [key for key in background if workspace.command(key).outcome()]


async def collect(workspace: AgentWorkspace, key: str) -> ToolResult:
    """Report how a background command ended."""
    process = workspace.command(key)
    outcome = process.outcome()
    assert outcome
    text = f"Job {key} ({workspace.agent.background[key]}) has ended.\n"
    text += await _describe(workspace, process, outcome)
    return ToolResult(text, outcome.status != 0, events=(Collected(workspace.agent.id, key),))


async def _start(context: ToolContext, command: str, seconds: float) -> ShellCommand:
    if "\0" in command:
        raise Refused("A command cannot contain a NUL character.")
    if (process := context.workspace.command(context.call.key)).is_claimed():
        if context.agent.checkout:
            return process  # An earlier worker began it, so its files must stay as they are.
        return await _refuse_to_repeat(context)
    command = _check_named(context, command) or command
    workspace = await context.workspace.ready(for_commands=True)
    shell, limits = await workspace.shell(), workspace.limits(min(seconds, LONGEST_SECONDS))
    return await shell.start(process.directory, command, limits)


async def _refuse_to_repeat(context: ToolContext) -> NoReturn:
    """Refuse a call whose command ran in a checkout that a restored log does not know."""
    await stop_commands(context.workspace.commands_dir)
    raise Refused("This command ran in files that were lost, so yours have none of its effects.")


def _check_named(context: ToolContext, command: str) -> str | None:
    named = next((each for each in context.view.criteria if each.id == command.strip()), None)
    if named and not named.check:
        raise Refused(f"{named.id} has no check that an agent can run.")
    return named.check if named else None


async def _outcome(context: ToolContext, process: ShellCommand, command: str) -> ToolResult:
    outcome = None
    while outcome is None:
        async with context.waiting() as seconds:
            outcome = await process.wait(seconds)
    text = await _describe(context.workspace, process, outcome)
    if outcome.status == 0 and _check_named(context, command):  # Its output may look like errors.
        text = f"{text}\n[The check exited 0.]".lstrip()
    text += await _taken_ports(context, f"{command}\n{text}")
    if context.workspace.role.writes == "nothing":
        await _throw_away(context)
    waited = outcome.ending == "exited" and outcome.seconds > 10
    return ToolResult(text, failed=outcome.status != 0, waited=waited)


async def _describe(
    workspace: AgentWorkspace, process: ShellCommand, outcome: CommandOutcome
) -> str:
    output = process.output().rstrip("\n")
    if outcome.status == 0:
        return output
    ending = _ENDINGS.get(outcome.ending, f"Exit status {outcome.status}.")
    sandbox = await asyncio.to_thread(workspace.host.sandbox, workspace.view.spec.confinement)
    return "\n".join(part for part in (output, f"[{ending}]", denial_hint(output, sandbox)) if part)


async def _taken_ports(context: ToolContext, said: str) -> str:
    """A notice of the ports in use outside the sandbox: new ones, and any that `said` names."""
    workspace = await context.workspace.open()
    shell = await workspace.shell()
    if not shell.shares_loopback:
        return ""
    taken = await asyncio.to_thread(shell.foreign_ports)
    news = (taken - workspace.told_ports) | ports_named(said, taken)
    workspace.told_ports = taken
    return f"\n[{port_notice(news)}]" if news else ""


async def _throw_away(context: ToolContext) -> None:
    """Mark a read-only role's files for a reset, if its command wrote any."""
    workspace = await context.workspace.open()
    await workspace.stop()
    if (layout := workspace.layout) is not None and await asyncio.to_thread(workspace.is_touched):
        workspace.set_layout(structs.replace(layout, state="used"))
