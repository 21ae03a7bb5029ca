"""Read-only queries about the command streams and the processes that read them."""

import time
from collections.abc import Mapping
from typing import Any, cast

import msgspec
from msgspec import Struct
from redis.asyncio import Redis

from events.commands import Command
from events.documents import Machine
from events.store.connection import PREFIX

GROUP = "perennial"
PRESENT = f"{PREFIX}present"
MEMBERS = f"{PREFIX}members"


class Member(Struct, frozen=True):
    """A live process of the stack."""

    name: str
    kind: str
    slots: int
    credentials: str | None = None
    machine: Machine | None = None


class Backlog(Struct, frozen=True):
    waiting: int
    held: int
    oldest_seconds: float


def stream_key(stream: str) -> str:
    return f"{PREFIX}commands:{stream}"


async def members(redis: Redis) -> list[Member]:
    names = cast(list[str], await redis.zrangebyscore(PRESENT, time.time(), "+inf"))
    found = await redis.hmget(MEMBERS, names) if names else []
    return [msgspec.json.decode(member, type=Member) for member in found if member]


async def outstanding(redis: Redis) -> list[Command]:
    """Every command that is queued, held or on a timer."""
    async with redis.pipeline() as pipe:
        pipe.hkeys(f"{PREFIX}queued")
        pipe.zrange(f"{PREFIX}timers", 0, -1)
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
    age = time.time() - int(oldest[0][0].partition("-")[0]) / 1000 if oldest else 0.0
    return Backlog(max(0, length - held), held, max(0.0, age))
