"""Which runs are at work and which are queued. Each run at work has one of `max_runs` places.

The logs say the same, but it is kept beside them so that no place can be given away twice.
"""

from typing import cast

from redis.asyncio import Redis

from events.store.connection import PREFIX
from events.store.scripts import run_script

WORKING = f"{PREFIX}working"  # A set.
WAITING = f"{PREFIX}waiting"  # A sorted set, by the time at which each run was started.


async def waiting(redis: Redis) -> list[str]:
    return cast(list[str], await redis.zrange(WAITING, 0, -1))


async def join(redis: Redis, run: str, started_at: float) -> list[str]:
    """Queue a run, and return those that are ahead of it."""
    return list(await run_script(redis, "join_queue", [WORKING, WAITING], [run, started_at]))


async def take(redis: Redis, run: str, room: int | None) -> bool:
    """Give a run a place, if fewer than `room` are taken. With None, it always gets one."""
    arguments = [run, "" if room is None else room]
    return bool(await run_script(redis, "take_place", [WORKING, WAITING], arguments))


async def leave(redis: Redis, run: str, has_ended: bool) -> None:
    await run_script(redis, "leave_place", [WORKING, WAITING], [run, int(has_ended)])
