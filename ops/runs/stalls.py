"""Finds the runs that nobody works on, because a process that they wait for is not up.

A log cannot show this: it says "running" until somebody appends to it.
"""

from collections import defaultdict
from collections.abc import Iterable

from events.commands import COORDINATOR, JOBS, JUDGE, WORK, Command
from events.store.streams import Member, members, outstanding
from ops.runs.session import Session
from ops.stack.locks import ProcessLocks

OPEN_STATES = ("running", "waiting")  # A command of any other run can be left for later.
_READERS = {COORDINATOR: "coordinator", WORK: "worker", JUDGE: "judge"}


async def stalls(session: Session) -> dict[str, str]:
    """Why nobody works on a run, by its id. This counts only in one of the `OPEN_STATES`."""
    redis = session.log.redis
    missing = missing_processes(await outstanding(redis), await members(redis))
    advice = _advice(session) if missing else ""
    return {
        run: f"Nobody works on it: no {' or '.join(kinds)} is up. {advice}".strip()
        for run, kinds in missing.items()
    }


def missing_processes(
    commands: Iterable[Command], present: Iterable[Member]
) -> dict[str, list[str]]:
    """By run, the kinds of process for which it has a command and none is there to read it."""
    served = {JOBS, *(stream for each in present for stream in _streams_of(each))}
    missing = defaultdict[str, set[str]](set)
    for command in commands:
        if command.stream not in served:
            machine = command.stream.partition(":")[2]
            missing[command.run].add(_READERS.get(command.stream, f"judge for {machine}"))
    return {run: sorted(kinds) for run, kinds in missing.items()}


def _streams_of(member: Member) -> list[str]:
    if member.machine:
        return member.machine.streams
    return [stream for stream, kind in _READERS.items() if kind == member.kind]


def _advice(session: Session) -> str:
    if not session.is_embedded:
        return "It goes on when one is started."
    if ProcessLocks(session.config.home).services.holder():
        return f"The stack is starting. If this lasts, see {session.config.home.root}/stack.log."
    return "Resume it to start the stack again."
