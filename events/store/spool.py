"""Keeps small blobs in Redis, from the append that points to them until the store has them.

So a step does not wait for the store, and still no event points to what only one host has.
"""

from typing import cast

from redis import Redis as BlockingRedis
from redis.asyncio import Redis

from events.store.connection import PREFIX
from events.text import BlobName


def spool_key(run: str) -> str:
    return f"{PREFIX}spool:{run}"


class Spool:
    def __init__(self, redis: Redis, blocking: BlockingRedis) -> None:
        self._redis, self._blocking = redis, blocking

    def get(self, run: str, name: BlobName) -> bytes | None:
        """This blocks."""
        return cast(bytes | None, self._blocking.hget(spool_key(run), name))

    async def has(self, run: str, name: BlobName) -> bool:
        return bool(await self._redis.hexists(spool_key(run), name))

    async def names(self, run: str) -> list[BlobName]:
        return cast(list[BlobName], await self._redis.hkeys(spool_key(run)))

    async def remove(self, run: str, name: BlobName) -> None:
        await self._redis.hdel(spool_key(run), name)
