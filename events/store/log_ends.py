"""Tells whether logs are still the same, in one request and without reading them."""

from collections.abc import Sequence

import msgspec
from msgspec import Struct
from redis.asyncio import Redis

from events.store.scripts import run_script


class LogEnd(Struct, frozen=True, array_like=True):
    position: int
    digest: str  # Of the last entry. After a restore, another entry can get the same position.
    length: int  # How many of the entries are in Redis.

    @property
    def is_archived(self) -> bool:
        return self.length < self.position


async def log_ends(redis: Redis, runs: Sequence[str]) -> dict[str, LogEnd]:
    ends = await run_script(redis, "log_ends", [], runs, "reads")
    return dict(zip(runs, msgspec.json.decode(ends, type=list[LogEnd]), strict=True))
