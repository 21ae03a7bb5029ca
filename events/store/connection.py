"""Connections to Redis, direct or through Sentinel."""

import asyncio
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, TypeVar
from urllib.parse import SplitResult, parse_qsl, unquote, urlencode, urlsplit

from redis import Connection as SyncConnection
from redis import ConnectionPool as SyncPool
from redis import Redis as SyncRedis
from redis import exceptions
from redis.asyncio import BlockingConnectionPool, Connection, Redis
from redis.asyncio.connection import AbstractConnection
from redis.asyncio.retry import Retry
from redis.backoff import ExponentialBackoff
from redis.retry import Retry as SyncRetry

from events.errors import InputError

PREFIX = "perennial:"
LONGEST_BLOCK_SECONDS = 10

# What a restart or a broken network looks like. Everything sent to Redis is safe to repeat.
OUTAGE = (exceptions.ConnectionError, exceptions.TimeoutError)

_BACKOFF = ExponentialBackoff(cap=0.5, base=0.02)
_SENTINEL_SCHEMES = {"redis+sentinel": "redis", "rediss+sentinel": "rediss"}
_SENTINEL_PORT = 26379
_SENTINEL_TIMEOUTS = {"socket_connect_timeout": 1, "socket_timeout": 1}  # Then ask the next.

_Pool = TypeVar("_Pool", BlockingConnectionPool, SyncPool)


def connect(url: str, *, retries: int) -> Redis:
    """A client that retries each command about twice a second; -1 `retries` means for ever."""
    pool = _pool(
        BlockingConnectionPool,
        _FollowsPrimary,
        url,
        max_connections=32,
        timeout=None,
        retry=Retry(_BACKOFF, retries, OUTAGE, _is_temporary),
        socket_connect_timeout=3,
        socket_timeout=LONGEST_BLOCK_SECONDS + 5,
        decode_responses=True,
    )
    _mix_in(pool, _Cancellable)
    return Redis.from_pool(pool)


def connect_sync(url: str, *, retries: int) -> SyncRedis:
    """Like `connect`, but as RQ needs it: calls block, and replies are bytes."""
    retry = SyncRetry(_BACKOFF, retries, OUTAGE, _is_temporary)
    return SyncRedis.from_pool(_pool(SyncPool, _SyncFollowsPrimary, url, retry=retry))


def address_of(url: str) -> str:
    """The URL without its passwords, for messages. It may be malformed."""
    url = re.sub(r"password=[^&]*", "", url)
    return re.sub(r"^([\w+]+://)?(?:.*@)?([^?#]*).*", r"\1\2", url, flags=re.DOTALL)


def _is_temporary(outage: Exception) -> bool:
    return not isinstance(outage, exceptions.AuthenticationError)


def _pool(kind: type[_Pool], follower: type, url: str, **options: Any) -> _Pool:
    try:
        parts = _split(url)
        sentinels = _Sentinels(parts) if parts.scheme in _SENTINEL_SCHEMES else None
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
        for host in _hosts(parts) if parts.scheme in _SENTINEL_SCHEMES else [parts.netloc]:
            _ = urlsplit(f"//{host}").port
    except ValueError:  # Its text quotes the bad part, which can be a piece of the password.
        raise ValueError("a host or a port is malformed") from None
    return parts


def _hosts(parts: SplitResult) -> list[str]:
    return parts.netloc.rpartition("@")[2].split(",")


def _mix_in(pool: _Pool, behaviour: type, **attributes: Any) -> None:
    """The URL chose the pool's class of connection: TCP, TLS or a Unix socket."""
    pool.connection_class = type("Connection", (behaviour, pool.connection_class), attributes)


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


class _Sentinels:
    """The Sentinels of a `redis+sentinel://` URL, and the primary that one of them last named.

    redis-py's own Sentinel client retries a command at the address that has just failed, and
    reports a wrong password as a missing primary.
    """

    def __init__(self, url: SplitResult) -> None:
        if not (path := re.fullmatch(r"/([^/@]+)(?:/(\d*))?", url.path)):
            raise ValueError("the Sentinels must be followed by /NAME or /NAME/DB")
        hosts = [urlsplit(f"//{host}") for host in _hosts(url)]
        if not all(host.hostname for host in hosts):
            raise ValueError("a Sentinel's host is missing")
        self.name = unquote(path[1])
        self.primary: tuple[str, int] | None = None
        self._hosts = [
            host.netloc if host.port else f"{host.netloc.rstrip(':')}:{_SENTINEL_PORT}"
            for host in hosts
        ]
        self._scheme = _SENTINEL_SCHEMES[url.scheme]

        login = {"username": unquote(url.username or ""), "password": unquote(url.password or "")}
        options = login | dict(parse_qsl(url.query, keep_blank_values=True))
        if "sentinel_password" in options:
            login = {key: options.pop(f"sentinel_{key}", "") for key in login}
        else:
            login = {key: options[key] for key in login}
        tls = {key: value for key, value in options.items() if key.startswith("ssl_")}
        self._query = urlencode(login | tls | _SENTINEL_TIMEOUTS)
        self.primary_url = f"{self._scheme}:///{path[2] or 0}?{urlencode(options)}"  # No host yet.

    async def find_primary(self) -> tuple[str, int]:
        failures: dict[str, Exception] = {}
        for host in self._hosts:
            with _noting(failures, host):
                async with connect(self._url_of(host), retries=0) as sentinel:
                    return self._accept(host, await sentinel.sentinel_master(self.name))
        raise self._no_primary(failures)

    def find_primary_sync(self) -> tuple[str, int]:
        failures: dict[str, Exception] = {}
        for host in self._hosts:
            with _noting(failures, host), connect_sync(self._url_of(host), retries=0) as sentinel:
                return self._accept(host, sentinel.sentinel_master(self.name))
        raise self._no_primary(failures)

    def _url_of(self, host: str) -> str:
        return f"{self._scheme}://{host}?{self._query}"

    def _accept(self, host: str, state: Any) -> tuple[str, int]:
        if state["is_sdown"]:  # This Sentinel may be the one that is cut off.
            raise exceptions.ConnectionError("It says that the primary is down.")
        self._hosts = sorted(self._hosts, key=lambda other: other != host)  # Ask it first next.
        self.primary = (state["ip"], state["port"])
        return self.primary

    def _no_primary(self, failures: dict[str, Exception]) -> Exception:
        causes = "; ".join(f"{host}: {str(error).rstrip('.')}" for host, error in failures.items())
        if any(map(_is_temporary, failures.values())):
            return exceptions.ConnectionError(
                f"No Sentinel knows a primary named {self.name} ({causes})."
            )
        return exceptions.AuthenticationError(
            f"no Sentinel accepts the password ({causes}). If theirs is not the primary's, add "
            "?sentinel_password=PASSWORD to the URL"
        )


@contextmanager
def _noting(failures: dict[str, Exception], host: str) -> Iterator[None]:
    try:
        yield
    except exceptions.RedisError as error:
        failures[host] = error


def _is_demotion(error: exceptions.ResponseError) -> bool:
    """Whether a server has become a replica, or has lost its replicas, as a replaced one does."""
    is_replica = isinstance(error, exceptions.ReadOnlyError | exceptions.MasterDownError)
    return is_replica or str(error).startswith(("UNBLOCKED force unblock", "NOREPLICAS"))


class _FollowsPrimary(Connection):
    """Asks the Sentinels where to connect, every time."""

    sentinels: ClassVar[_Sentinels]

    async def connect(self) -> None:
        """The pool calls this before each use. A lost primary would cost each a time-out."""
        if self.is_connected and (self.host, self.port) != self.sentinels.primary:
            await self.disconnect(nowait=True)
        await super().connect()  # type: ignore[no-untyped-call]

    async def connect_check_health(
        self, check_health: bool = True, retry_socket_connect: bool = True
    ) -> None:
        if not self.is_connected:
            self.host, self.port = await self.sentinels.find_primary()
            # The caller retries, and so asks again.
            await super().connect_check_health(check_health, retry_socket_connect=False)

    async def read_response(self, *args: Any, **options: Any) -> Any:
        try:
            return await super().read_response(*args, **options)
        except exceptions.ResponseError as error:
            if not _is_demotion(error):
                raise
            await self.disconnect(nowait=True)
            raise exceptions.ConnectionError(f"{self.host}:{self.port}: {error}") from error


class _SyncFollowsPrimary(SyncConnection):
    """`_FollowsPrimary` for `connect_sync`. RQ's scheduler keeps this class, but not the pool."""

    sentinels: ClassVar[_Sentinels]

    def connect(self) -> None:
        if self.is_connected and (self.host, self.port) != self.sentinels.primary:
            self.disconnect()  # type: ignore[no-untyped-call]
        super().connect()  # type: ignore[no-untyped-call]

    def connect_check_health(
        self, check_health: bool = True, retry_socket_connect: bool = True
    ) -> None:
        if not self.is_connected:
            self.host, self.port = self.sentinels.find_primary_sync()
            super().connect_check_health(check_health, retry_socket_connect=False)

    def read_response(self, *args: Any, **options: Any) -> Any:
        try:
            return super().read_response(*args, **options)
        except exceptions.ResponseError as error:
            if not _is_demotion(error):
                raise
            self.disconnect()  # type: ignore[no-untyped-call]
            raise exceptions.ConnectionError(f"{self.host}:{self.port}: {error}") from error
