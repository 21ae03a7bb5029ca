"""Ties a Redis to the files that its events point to: a home's, or an object store's."""

import asyncio
import secrets
from typing import cast

from redis.asyncio import Redis
from redis.asyncio.client import Pipeline

from events.errors import InputError, NewerFormatError
from events.store.connection import PREFIX
from events.store.home import Home
from events.store.objects import ObjectStore
from events.store.streams import set_clock
from events.vocabulary import FORMAT

META = f"{PREFIX}meta"


async def pair(redis: Redis, home: Home) -> None:
    """Tie a new Redis to these files. Refuse one whose events point into others."""
    identity = home.identify()
    if not (meta := await read_meta(redis)):  # Reading alone also works when Redis is full.
        ours = {"home": identity.id, "path": str(home.root), "format": str(FORMAT)}
        if home.store:  # A cache is not what the Redis belongs to.
            ours["home"] = await asyncio.to_thread(_new_id, home.store)
            ours["store"] = home.store.url.address
        meta = await _write_once(redis, ours)
    if int(meta["format"]) > FORMAT:
        raise NewerFormatError("The data in Redis")
    if home.store:
        await _require_store(meta, home)
    elif "store" in meta:
        raise InputError(
            f"This Redis belongs to the store at {meta['store']}. Set PERENNIAL_STORE_URL."
        )
    elif meta["home"] != identity.id:
        raise InputError(
            f"This Redis belongs to the home first seen at {meta['path']}, not to {home.root}. "
            "Set PERENNIAL_HOME to that folder, or use another Redis database."
        )
    await set_clock(redis)


async def read_meta(redis: Redis) -> dict[str, str]:
    return cast(dict[str, str], await redis.hgetall(META))


def mark(store: ObjectStore, owner: str) -> None:
    """Leave an object by which the store is known, whatever URL a host reaches it by."""
    store.put(_mark_of(owner), b"The runs of one Redis are in this store.\n")


async def _require_store(meta: dict[str, str], home: Home) -> None:
    assert home.store
    if "store" not in meta:
        raise InputError(
            f"The runs of this Redis are in the home at {meta['path']}, not in a store. Run "
            "`perennial migrate` there, or use another Redis database."
        )
    seen = home.runs / f".{meta['home']}"  # Remembered, so that an outage stops no command here.
    if seen.exists():
        return
    if not await asyncio.to_thread(home.store.has, _mark_of(meta["home"])):
        raise InputError(
            f"This Redis belongs to the store first seen at {meta['store']}, and "
            f"{home.store.url.address} is another. Correct PERENNIAL_STORE_URL."
        )
    home.runs.mkdir(parents=True, exist_ok=True)
    seen.touch()


async def _write_once(redis: Redis, values: dict[str, str]) -> dict[str, str]:
    async def write(pipe: Pipeline) -> None:
        if not await pipe.exists(META):
            pipe.multi()  # type: ignore[no-untyped-call]
            pipe.hset(META, mapping=dict(values.items()))

    await redis.transaction(write, META)
    return await read_meta(redis)


def _new_id(store: ObjectStore) -> str:
    mark(store, owner := secrets.token_hex(8))
    return owner


def _mark_of(owner: str) -> str:
    return f"redis/{owner}"
