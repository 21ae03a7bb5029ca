"""Runs the Lua scripts in `lua/`."""

import logging
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal

from redis.asyncio import Redis

logger = logging.getLogger(__name__)

# A full Redis refuses a script that "grows". It takes the others, so that work can be wound down.
Effect = Literal["reads", "writes", "grows"]
_FLAGS = {"reads": "flags=no-writes", "writes": "flags=allow-oom", "grows": ""}
_REPLICA_WAIT_MILLISECONDS = 2000


@cache
def lua(name: str) -> str:
    folder = Path(__file__).with_name("lua")
    return (folder / "shared.lua").read_text() + (folder / f"{name}.lua").read_text()


async def run_script(
    redis: Redis,
    name: str,
    keys: Sequence[str],
    arguments: Sequence[Any],
    effect: Effect = "writes",
    replicas: int = 0,
) -> Any:
    """Run a script, and repeat it until `replicas` have its writes. It must be safe to repeat.

    The source is sent each time, since a restart forgets hashes.
    """
    source = f"#!lua {_FLAGS[effect]}".strip() + f"\n{lua(name)}"
    if not replicas:
        return await redis.eval(source, len(keys), *keys, *arguments)
    while True:  # WAIT covers one connection's writes, and after a fail-over that is another.
        async with redis.pipeline(transaction=False) as pipe:
            pipe.eval(source, len(keys), *keys, *arguments)
            pipe.wait(replicas, _REPLICA_WAIT_MILLISECONDS)
            result, copies = await pipe.execute()
        if copies >= replicas:
            return result
        logger.warning("Waiting for Redis's replicas: %d of %d have answered.", copies, replicas)
