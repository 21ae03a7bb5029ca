"""Records which runs were freed or purged, so that every host drops them from its cache."""

from collections.abc import Sequence
from typing import Literal, cast

from redis.asyncio import Redis

from events.state.view import RunView
from events.store.connection import PREFIX
from events.store.scripts import run_anyway
from events.text import name_of
from subagent_worker.workspace.git import packs

Removal = Literal["freed", "purged"]

_REMOVED = f"{PREFIX}removed"  # By a hash of the run's id, which a purge must not leave behind.
_PURGING = f"{PREFIX}purging"  # Until a purge is complete, so that one that was killed can be.


async def announce(redis: Redis, run: str, removal: Removal) -> None:
    await run_anyway(redis, "HSET", _REMOVED, name_of(run.encode()), removal)


async def of(redis: Redis, runs: Sequence[str]) -> list[Removal | None]:
    found = await redis.hmget(_REMOVED, [name_of(run.encode()) for run in runs]) if runs else []
    return cast(list[Removal | None], found)


async def is_freed(view: RunView) -> bool:
    """For showing a run. Unlike `work.is_freed`, it never waits for the object store."""
    if not view.run.ended:
        return False
    if view.files.store:
        return await of(view.log.redis, [view.run.id]) == ["freed"]
    return packs.is_freed(view.files)


async def begin_purge(redis: Redis, run: str) -> None:
    await run_anyway(redis, "SADD", _PURGING, run)


async def end_purge(redis: Redis, run: str) -> None:
    await redis.srem(_PURGING, run)


async def unfinished_purges(redis: Redis) -> list[str]:
    return sorted(cast(set[str], await redis.smembers(_PURGING)))
