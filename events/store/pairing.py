"""Ties a Redis to the files that its events point to."""

from redis.asyncio import Redis

from events.errors import InputError, NewerFormatError
from events.store.connection import PREFIX
from events.store.home import Home
from events.vocabulary import FORMAT


async def pair(redis: Redis, home: Home) -> None:
    """Tie a new Redis to this home. Refuse one whose events point into another home."""
    identity = home.identify()
    key = f"{PREFIX}meta"
    async with redis.pipeline() as pipe:
        pipe.hsetnx(key, "home", identity.id)
        pipe.hsetnx(key, "path", str(home.root))
        pipe.hsetnx(key, "format", str(FORMAT))
        pipe.hgetall(key)
        *_, meta = await pipe.execute()
    if int(meta["format"]) > FORMAT:
        raise NewerFormatError("The data in Redis")
    if meta["home"] != identity.id:
        raise InputError(
            f"This Redis belongs to the home first seen at {meta['path']}, not to {home.root}. "
            "Set PERENNIAL_HOME to that folder, or use another Redis database."
        )
