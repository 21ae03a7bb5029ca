"""The command streams and the processes that read them, as others than a consumer see them."""

from collections.abc import Mapping
from typing import Any, cast

import msgspec
from msgspec import Struct
from redis.asyncio import Redis

from events import clock
from events.commands import Command
from events.documents import Machine
from events.store.connection import PREFIX
from events.store.scripts import run_script

GROUP = "perennial"
PRESENT = f"{PREFIX}present"
MEMBERS = f"{PREFIX}members"
FREE = f"{PREFIX}free"
QUEUED = f"{PREFIX}queued"
TIMERS = f"{PREFIX}timers"
STOPPING = -1  # In place of a number of free slots.


class Member(Struct, frozen=True):
    """A live process of the stack."""

    name: str
    kind: str
    slots: int
    credentials: str | None = None
    machine: Machine | None = None
    host: str = ""  # Equal for processes that share a home on one machine.


class Backlog(Struct, frozen=True):
    waiting: int
    held: int
    oldest_seconds: float


def stream_key(stream: str) -> str:
    return f"{PREFIX}commands:{stream}"


async def members(redis: Redis) -> list[Member]:
    names = cast(list[str], await redis.zrangebyscore(PRESENT, clock.now(), "+inf"))
    found = await redis.hmget(MEMBERS, names) if names else []
    return [msgspec.json.decode(member, type=Member) for member in found if member]


async def peers(redis: Redis, member: Member, host: str) -> dict[str, int]:
    """The free slots of each other process on `host` that could do this member's work."""

    def job(each: Member) -> tuple[str, str | None, str | None]:
        return each.kind, each.credentials, each.machine.name if each.machine else None

    others = (each for each in await members(redis) if each.name != member.name)
    names = [each.name for each in others if each.host == host and job(each) == job(member)]
    free = map(int, [each or 0 for each in await redis.hmget(FREE, names)] if names else [])
    return {name: slots for name, slots in zip(names, free, strict=True) if slots != STOPPING}


async def set_clock(redis: Redis) -> None:
    clock.adopt(float(await run_script(redis, "clock", [], [], "reads")))


async def schedule(redis: Redis, command: Command) -> None:
    """Queue a command that no event calls for. The next heartbeat hands it out, if it is due."""
    await redis.zadd(TIMERS, {command.key: command.at})


async def outstanding(redis: Redis) -> list[Command]:
    """Every command that is queued, held or on a timer."""
    async with redis.pipeline() as pipe:
        pipe.hkeys(QUEUED)
        pipe.zrange(TIMERS, 0, -1)
        queued, timers = await pipe.execute()
    return [Command.from_key(key) for key in {*queued, *timers}]


async def backlog(redis: Redis, stream: str) -> Backlog:
    key = stream_key(stream)
    length = await redis.xlen(key)
    if not length:
        return Backlog(0, 0, 0.0)
    groups = cast(list[Mapping[str, Any]], await redis.xinfo_groups(key))
    held, last = (groups[0]["pending"], groups[0]["last-delivered-id"]) if groups else (0, "0-0")
    oldest = cast(list[tuple[str, object]], await redis.xrange(key, f"({last}", count=1))
    seconds, micros = await redis.time()  # An entry's id is by Redis's wall clock.
    age = seconds + micros / 1e6 - int(oldest[0][0].partition("-")[0]) / 1000 if oldest else 0.0
    return Backlog(max(0, length - held), held, max(0.0, age))
