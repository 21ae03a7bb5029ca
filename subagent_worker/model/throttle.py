"""Shares a rate limit through Redis, so that all workers with the same API key wait it out."""

from redis.asyncio import Redis

from events.store.connection import PREFIX

_KEY = f"{PREFIX}throttles"


class Throttle:
    def __init__(self, redis: Redis, credentials: str | None) -> None:
        self._redis = redis
        self._credentials = credentials

    async def hold(self, model: str, until: float) -> None:
        await self._redis.zadd(_KEY, {f"{self._credentials}:{model}": until}, gt=True)

    async def until(self, model: str) -> float:
        return await self._redis.zscore(_KEY, f"{self._credentials}:{model}") or 0.0
