"""Shell commands. A job's folder is named after its call, so a successor finds it."""

import time
from typing import Annotated

from msgspec import Meta, Struct

from events.forms import Refused
from events.vocabulary import Backgrounded
from subagent_worker.agent import asking
from subagent_worker.agent.conversation import Call
from subagent_worker.agent.shift import Shift
from subagent_worker.sandbox import Job, Outcome, denial_hint
from subagent_worker.tools.tool import Result, tool

GLANCE_SECONDS = 60.0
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
    """Run a shell command to look around. It can write nothing and has no network."""

    command: str


class Bash(Struct):
    """Run a command in the project's folder, in a new shell each time. `timeout` is in seconds.
    A `background` command, such as a server or a long build, returns at once."""

    command: str
    timeout: Annotated[float, Meta(gt=0)] | None = None
    background: bool = False


@tool()
async def glance(args: Glance, shift: Shift, call: Call) -> Result:
    return await _outcome(shift, await _start(shift, call, args.command, GLANCE_SECONDS))


@tool()
async def bash(args: Bash, shift: Shift, call: Call) -> Result:
    default = LONGEST_SECONDS if args.background else shift.view.spec.confinement.command_seconds
    job = await _start(shift, call, args.command, min(args.timeout or default, LONGEST_SECONDS))
    if not args.background:
        return await _outcome(shift, job)
    await job.wait(FIRST_OUTPUT_SECONDS)
    text = (
        f"Running in the background as job {call.key}. `wait` tells when it ends.\n{job.output()}"
    )
    return Result(text.strip(), events=(Backgrounded(shift.agent.id, call.key),))


def describe(job: Job, outcome: Outcome) -> str:
    output = job.output().rstrip("\n")
    if outcome.status == 0:
        return output
    ending = _ENDINGS.get(outcome.ending, f"Exit status {outcome.status}.")
    return "\n".join(part for part in (output, f"[{ending}]", denial_hint(output)) if part)


async def _start(shift: Shift, call: Call, command: str, seconds: float) -> Job:
    if "\0" in command:
        raise Refused("A command cannot contain a NUL character.")
    seat = await shift.workplace()
    shell = await seat.shell()
    # In place, what is left running is part of the result, so it lasts until the verdict.
    keep = seat.in_place and shift.role.writes == "checkout"
    return await shell.start(
        shift.jobs / call.key, command, seat.limits(seconds), keep_children=keep
    )


async def _outcome(shift: Shift, job: Job) -> Result:
    while True:
        until = await asking.keep_warm(shift) or float("inf")
        async with shift.interruptible():
            outcome = await job.wait(until - time.time())
        if outcome:
            waited = outcome.ending == "exited" and outcome.seconds > 10
            return Result(describe(job, outcome), failed=outcome.status != 0, waited=waited)
