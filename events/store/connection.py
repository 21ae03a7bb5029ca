"""The connection to Redis, and the Lua scripts that run there."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from redis import exceptions
from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.connection import AbstractConnection
from redis.asyncio.retry import Retry
from redis.backoff import ExponentialBackoff

from events.errors import InputError

PREFIX = "perennial:"
LONGEST_BLOCK_SECONDS = 10

# What a restart or a broken network looks like. Everything sent to Redis is safe to repeat.
OUTAGE = (exceptions.ConnectionError, exceptions.TimeoutError)


class _Cancellable(AbstractConnection):
    async def send_packed_command(self, *args: Any, **options: Any) -> None:
        """redis-py sends inside `wait_for`, which before Python 3.12 can swallow a cancellation."""
        task = asyncio.current_task()
        assert task
        cancellations = task.cancelling()
        try:
            await super().send_packed_command(*args, **options)
        finally:
            if task.cancelling() > cancellations:
                await self.disconnect(nowait=True)  # Or the next command would get this reply.
                raise asyncio.CancelledError


def connect(url: str, *, retries: int) -> Redis:
    """A client that retries each command about twice a second; -1 `retries` means for ever."""
    retry = Retry(
        ExponentialBackoff(cap=0.5, base=0.02),
        retries,
        OUTAGE,
        is_retryable=lambda error: not isinstance(error, exceptions.AuthenticationError),
    )
    try:
        pool = BlockingConnectionPool.from_url(
            url,
            max_connections=32,
            timeout=None,
            retry=retry,
            socket_connect_timeout=3,
            socket_timeout=LONGEST_BLOCK_SECONDS + 5,
            decode_responses=True,
            protocol=2,
        )
    except ValueError as error:
        raise InputError(f"PERENNIAL_REDIS_URL is not a Redis URL: {error}") from error
    # The URL chose the class: TCP, TLS or a Unix socket.
    pool.connection_class = type("Connection", (_Cancellable, pool.connection_class), {})
    return Redis.from_pool(pool)


def address_of(url: str) -> str:
    """The URL without its password, for messages."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


@cache
def lua(name: str) -> str:
    folder = Path(__file__).with_name("lua")
    return (folder / "shared.lua").read_text() + (folder / f"{name}.lua").read_text()


def script(redis: Redis, name: str) -> Callable[[Sequence[Any], Sequence[Any]], Awaitable[Any]]:
    """A function of keys and arguments. It sends the source, since a restart forgets hashes."""
    return lambda keys, arguments: redis.eval(lua(name), len(keys), *keys, *arguments)
