"""Finds the runs that nobody works on, because a process that they wait for is not up.

A log cannot show this: it says "running" until somebody appends to it.
"""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from events.commands import COORDINATOR, JOBS, JUDGE, WORK, Command
from events.state.run import RunState
from events.store import places
from events.store.streams import Member, members, outstanding
from ops.runs.session import START_SECONDS, Session
from ops.stack.locks import ProcessLocks

_OPEN_STATES = ("running", "waiting")  # A command of any other run can be left for later.
_READERS = {COORDINATOR: "coordinator", WORK: "worker", JUDGE: "judge"}


@dataclass(frozen=True)
class Stalls:
    _reasons: Mapping[str, str]

    @classmethod
    async def find(cls, session: Session) -> "Stalls":
        redis = session.log.redis
        commands = await outstanding(redis)
        if commands:  # A queued run holds none, and needs a coordinator once any other run moves.
            commands += [Command(COORDINATOR, run) for run in await places.waiting(redis)]
        missing = missing_processes(commands, await members(redis))
        if not missing or _is_starting(session):
            return cls({})
        return cls({run: _reason(session, run, kinds) for run, kinds in missing.items()})

    def of(self, run: str, state: str) -> str | None:
        """Why nobody works on this run, if that is so."""
        return self._reasons.get(run) if state in _OPEN_STATES else None


async def stall_of(session: Session, run: RunState) -> str | None:
    return (await Stalls.find(session)).of(run.id, run.state)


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


def _is_starting(session: Session) -> bool:
    """The embedded stack takes a moment to come up, at the start of every run."""
    services = ProcessLocks(session.config.home).services
    return bool(
        session.is_embedded
        and services.holder()
        and 0 <= time.time() - services.path.stat().st_mtime < START_SECONDS
    )


def _reason(session: Session, run: str, kinds: list[str]) -> str:
    return f"Nobody works on it: no {' or '.join(kinds)} is up. {_advice(session, run, kinds)}"


def _advice(session: Session, run: str, kinds: list[str]) -> str:
    if not set(kinds) & set(_READERS.values()):
        return "It goes on when one is started on such a machine: perennial judge"
    if not session.is_embedded:
        return "It goes on when one is started: perennial up"
    if ProcessLocks(session.config.home).services.holder():
        return f"The stack is starting. If this lasts, see {session.config.home.root}/stack.log."
    return f"Resume it to start the stack again: perennial resume {run}"
