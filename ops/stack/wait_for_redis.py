"""Waits for Redis to answer, and warns of settings with which it could lose data."""

import asyncio
import time
from collections.abc import Callable

from redis.asyncio import Redis
from redis.exceptions import AuthenticationError, ResponseError

from events.errors import InputError
from events.store.connection import OUTAGE, address_of, connect
from events.store.home import Home
from events.store.pairing import pair

QUIET_SECONDS = 3.0


async def wait_for_redis(
    url: str, home: Home, keep_trying: Callable[[Exception], bool], tell: Callable[[str], None]
) -> bool:
    """Wait until Redis answers and proves to be this home's. False if the caller gives up."""
    began, told = time.monotonic(), False
    async with connect(url, retries=0) as redis:
        while True:
            try:
                await pair(redis, home)
                return True
            except (AuthenticationError, ResponseError) as error:
                raise InputError(
                    f"Redis at {address_of(url)} refused us: {error}. Check PERENNIAL_REDIS_URL."
                ) from error
            except OUTAGE as error:
                if not keep_trying(error):
                    return False
                waited = time.monotonic() - began
                if waited > QUIET_SECONDS and not told:
                    tell(f"Waiting for Redis at {address_of(url)}: {error}")
                    told = True
                await asyncio.sleep(min(0.5, 0.01 + waited / 20))


async def warnings_about(redis: Redis) -> list[str]:
    try:
        settings = await redis.config_get("append*", "maxmemory-policy")
    except ResponseError:  # A managed Redis may refuse CONFIG.
        return ["Redis hides its settings. See that it syncs every write and evicts nothing."]
    warnings = []
    if settings.get("appendonly") != "yes":
        warnings.append("Redis can lose runs in a crash. Set appendonly yes, appendfsync always.")
    elif settings.get("appendfsync") != "always":
        warnings.append("Redis can lose its last writes in a power cut. Set appendfsync always.")
    if str(settings.get("maxmemory-policy")).startswith("allkeys"):
        warnings.append("Redis can evict runs' logs. Set maxmemory-policy noeviction.")
    return warnings
