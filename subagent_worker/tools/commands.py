"""Shell commands. A job's folder is named after its call, so a successor finds it."""

import asyncio
import re
import time
from typing import Annotated

from msgspec import Meta, Struct, structs

from events.forms import Refused
from events.vocabulary import Backgrounded, Collected
from subagent_worker.agent import asking
from subagent_worker.agent.conversation import Call
from subagent_worker.agent.shift import Shift
from subagent_worker.sandbox import Job, Outcome, denial_hint, port_notice
from subagent_worker.tools.tool import Result, tool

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
async def glance(args: Glance, shift: Shift, call: Call) -> Result:
    seconds = args.timeout or shift.view.spec.confinement.command_seconds
    return await _outcome(shift, await _start(shift, call, args.command, seconds), args.command)


@tool()
async def bash(args: Bash, shift: Shift, call: Call) -> Result:
    default = LONGEST_SECONDS if args.background else shift.view.spec.confinement.command_seconds
    job = await _start(shift, call, args.command, args.timeout or default)
    if not args.background:
        return await _outcome(shift, job, args.command)
    await job.wait(FIRST_OUTPUT_SECONDS)
    text = f"Running in the background as job {call.key}.\n{job.output()}".strip()
    text += await _taken_ports(shift, f"{args.command}\n{text}")
    return Result(text, events=(Backgrounded(shift.agent.id, call.key),))


def ended_jobs(shift: Shift) -> list[str]:
    """The background commands that have ended without the agent having heard."""
    return [key for key in shift.agent.background if Job(shift.jobs / key).outcome()]


async def collect(shift: Shift, key: str) -> Result:
    """How a background command has ended."""
    job = Job(shift.jobs / key)
    outcome = job.outcome()
    assert outcome
    text = f"Job {key} has ended.\n{await _describe(shift, job, outcome)}"
    return Result(text, failed=outcome.status != 0, events=(Collected(shift.agent.id, key),))


async def _start(shift: Shift, call: Call, command: str, seconds: float) -> Job:
    if "\0" in command:
        raise Refused("A command cannot contain a NUL character.")
    if (job := Job(shift.jobs / call.key)).is_claimed():
        return job  # An earlier worker began it, so its files must stay as they are.
    seat = await shift.workplace(for_commands=True)
    shell = await seat.shell()
    return await shell.start(job.directory, command, seat.limits(min(seconds, LONGEST_SECONDS)))


async def _outcome(shift: Shift, job: Job, command: str) -> Result:
    while True:
        until = await asking.keep_warm(shift) or float("inf")
        async with shift.interruptible():
            outcome = await job.wait(until - time.time())
        if outcome:
            break
    text = await _describe(shift, job, outcome)
    text += await _taken_ports(shift, f"{command}\n{text}")
    if shift.role.writes == "nothing":
        await _throw_away(shift)
    waited = outcome.ending == "exited" and outcome.seconds > 10
    return Result(text, failed=outcome.status != 0, waited=waited)


async def _describe(shift: Shift, job: Job, outcome: Outcome) -> str:
    output = job.output().rstrip("\n")
    if outcome.status == 0:
        return output
    ending = _ENDINGS.get(outcome.ending, f"Exit status {outcome.status}.")
    sandbox = await asyncio.to_thread(shift.kit.site.sandbox, shift.view.spec.confinement)
    return "\n".join(part for part in (output, f"[{ending}]", denial_hint(output, sandbox)) if part)


async def _taken_ports(shift: Shift, said: str) -> str:
    """Told of each port once, and again whenever a command or its output names it."""
    seat = await shift.seat()
    shell = await seat.shell()
    if not shell.shares_loopback:
        return ""
    taken = await asyncio.to_thread(shell.foreign_ports)
    news = {
        port for port in taken if port not in seat.told_ports or re.search(rf"\b{port}\b", said)
    }
    seat.told_ports = taken
    return f"\n[{port_notice(news)}]" if news else ""


async def _throw_away(shift: Shift) -> None:
    """The files are put back when they are next needed, and only if the command wrote any."""
    seat = await shift.seat()
    await seat.stop()
    if (layout := seat.layout) is not None and await asyncio.to_thread(seat.is_touched):
        seat.set_layout(structs.replace(layout, state="used"))
