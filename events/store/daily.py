"""What all runs together have spent in the last 24 hours, and reserved for requests in flight."""

from typing import NamedTuple

from redis.asyncio import Redis

from events import clock
from events.store.scripts import run_script


class DailyRoom(NamedTuple):
    left: float
    reserved: float  # By other agents. Most of it comes back with their replies.
    frees_at: float  # When the oldest spending stops counting; 0 if there is none.


async def reserve(redis: Redis, budget: float, run: str, agent: str, usd: float = 0) -> DailyRoom:
    """Reserve `usd` if it fits, and return the room that there was before."""
    found = await run_script(redis, "daily", [], [budget, clock.now(), f"{run}|{agent}", usd])
    return DailyRoom(*map(float, found))
