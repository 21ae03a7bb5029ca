"""Connections to Redis, direct or through Sentinel."""

import asyncio
import re
from typing import Any, TypeVar
from urllib.parse import SplitResult, urlsplit

from redis import ConnectionPool as SyncPool
from redis import Redis as SyncRedis
from redis import exceptions
from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.connection import AbstractConnection
from redis.asyncio.retry import Retry
from redis.backoff import ExponentialBackoff
from redis.retry import Retry as SyncRetry

from events.errors import InputError
from events.store.sentinel import (
    SENTINEL_SCHEMES,
    FollowsPrimary,
    Sentinels,
    SyncFollowsPrimary,
    hosts_of,
    is_temporary,
)

PREFIX = "perennial:"
LONGEST_BLOCK_SECONDS = 10

# What a restart or a broken network looks like. Everything sent to Redis is safe to repeat.
OUTAGE = (exceptions.ConnectionError, exceptions.TimeoutError)

_BACKOFF = ExponentialBackoff(cap=0.5, base=0.02)

_Pool = TypeVar("_Pool", BlockingConnectionPool, SyncPool)


def connect(url: str, *, retries: int) -> Redis:
    """A client that retries each command about twice a second; -1 `retries` means for ever."""
    pool = _pool(
        BlockingConnectionPool,
        FollowsPrimary,
        url,
        max_connections=32,
        timeout=None,
        retry=Retry(_BACKOFF, retries, OUTAGE, is_temporary),
        socket_connect_timeout=3,
        socket_timeout=LONGEST_BLOCK_SECONDS + 5,
        decode_responses=True,
    )
    _mix_in(pool, _Cancellable)
    return Redis.from_pool(pool)


def connect_sync(url: str, *, retries: int) -> SyncRedis:
    """Like `connect`, but as RQ needs it: calls block, and replies are bytes."""
    retry = SyncRetry(_BACKOFF, retries, OUTAGE, is_temporary)
    return SyncRedis.from_pool(_pool(SyncPool, SyncFollowsPrimary, url, retry=retry))


def address_of(url: str) -> str:
    """The URL without its passwords, for messages. It may be malformed."""
    url = re.sub(r"password=[^&]*", "", url)
    return re.sub(r"^([\w+]+://)?(?:.*@)?([^?#]*).*", r"\1\2", url, flags=re.DOTALL)


def _pool(kind: type[_Pool], follower: type, url: str, **options: Any) -> _Pool:
    try:
        parts = _split(url)
        sentinels = (
            Sentinels(parts, connect, connect_sync) if parts.scheme in SENTINEL_SCHEMES else None
        )
        pool = kind.from_url(sentinels.primary_url if sentinels else url, protocol=2, **options)
        try:
            pool.connection_class(**pool.connection_kwargs)
        except (TypeError, exceptions.RedisError):
            raise ValueError("an option after the ? is unknown or has a wrong value") from None
    except ValueError as error:
        raise InputError(
            f"PERENNIAL_REDIS_URL is not a Redis URL: {str(error).rstrip('.')}. Use "
            "redis://:PASSWORD@HOST:PORT or redis+sentinel://:PASSWORD@HOST:PORT,HOST:PORT/NAME, "
            "and percent-encode the password."
        ) from None
    if sentinels:
        _mix_in(pool, follower, sentinels=sentinels)
    return pool


def _split(url: str) -> SplitResult:
    try:
        parts = urlsplit(url)
        for host in hosts_of(parts) if parts.scheme in SENTINEL_SCHEMES else [parts.netloc]:
            _ = urlsplit(f"//{host}").port
    except ValueError:  # Its text quotes the bad part, which can be a piece of the password.
        raise ValueError("a host or a port is malformed") from None
    return parts


def _mix_in(pool: _Pool, behaviour: type, **attributes: Any) -> None:
    """Add behaviour to the connection class that the URL chose: TCP, TLS or a Unix socket."""
    pool.connection_class = type("Connection", (behaviour, pool.connection_class), attributes)


class _Cancellable(AbstractConnection):
    async def send_packed_command(self, *args: Any, **options: Any) -> None:
        """Send, and raise any cancellation that redis-py's `wait_for` swallows before 3.12."""
        task = asyncio.current_task()
        assert task
        if cancellations := task.cancelling():
            await asyncio.sleep(0)  # Raises one that came while the task ran, as Ctrl-C's can.
        try:
            await super().send_packed_command(*args, **options)
        finally:
            if task.cancelling() > cancellations:
                await self.disconnect(nowait=True)  # Or the next command would get this reply.
                raise asyncio.CancelledError
