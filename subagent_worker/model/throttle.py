"""Shares a rate limit through Redis, so that all workers with the same API key wait it out."""

from cachetools import TTLCache
from redis.asyncio import Redis

from events.store.connection import PREFIX

_KEY = f"{PREFIX}throttles"
_FRESH_SECONDS = 0.1  # A busy worker would otherwise ask Redis before every request.


class Throttle:
    def __init__(self, redis: Redis, credentials: str | None) -> None:
        self._redis = redis
        self._credentials = credentials
        self._known: TTLCache[str, float] = TTLCache(64, _FRESH_SECONDS)

    async def hold(self, model: str, until: float) -> None:
        await self._redis.zadd(_KEY, {f"{self._credentials}:{model}": until}, gt=True)
        self._known.pop(model, None)

    async def until(self, model: str) -> float:
        if (until := self._known.get(model)) is None:
            found = await self._redis.zscore(_KEY, f"{self._credentials}:{model}")
            until = self._known[model] = found or 0.0
        return until
