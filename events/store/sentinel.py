"""Connections that ask Redis Sentinel where the primary is, and follow a fail-over."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar
from urllib.parse import SplitResult, parse_qsl, unquote, urlencode, urlsplit

from redis import Connection as SyncConnection
from redis import Redis as SyncRedis
from redis import exceptions
from redis.asyncio import Connection, Redis

SENTINEL_SCHEMES = {"redis+sentinel": "redis", "rediss+sentinel": "rediss"}
_SENTINEL_PORT = 26379
_SENTINEL_TIMEOUTS = {"socket_connect_timeout": 1, "socket_timeout": 1}  # Then ask the next.


def is_temporary(outage: Exception) -> bool:
    return not isinstance(outage, exceptions.AuthenticationError)


def hosts_of(parts: SplitResult) -> list[str]:
    return parts.netloc.rpartition("@")[2].split(",")


class Sentinels:
    """The Sentinels of a `redis+sentinel://` URL, and the primary that one of them last named.

    redis-py's own Sentinel client retries a command at the address that has just failed, and
    reports a wrong password as a missing primary.
    """

    def __init__(
        self,
        url: SplitResult,
        connect: Callable[..., Redis],
        connect_sync: Callable[..., SyncRedis],
    ) -> None:
        """The two functions make a client for one Sentinel."""
        self._connect, self._connect_sync = connect, connect_sync
        if not (path := re.fullmatch(r"/([^/@]+)(?:/(\d*))?", url.path)):
            raise ValueError("the Sentinels must be followed by /NAME or /NAME/DB")
        hosts = [urlsplit(f"//{host}") for host in hosts_of(url)]
        if not all(host.hostname for host in hosts):
            raise ValueError("a Sentinel's host is missing")
        self.name = unquote(path[1])
        self.primary: tuple[str, int] | None = None
        self._hosts = [
            host.netloc if host.port else f"{host.netloc.rstrip(':')}:{_SENTINEL_PORT}"
            for host in hosts
        ]
        self._scheme = SENTINEL_SCHEMES[url.scheme]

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
                async with self._connect(self._url_of(host), retries=0) as sentinel:
                    return self._accept(host, await sentinel.sentinel_master(self.name))
        raise self._no_primary(failures)

    def find_primary_sync(self) -> tuple[str, int]:
        failures: dict[str, Exception] = {}
        for host in self._hosts:
            with (
                _noting(failures, host),
                self._connect_sync(self._url_of(host), retries=0) as sentinel,
            ):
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
        if any(map(is_temporary, failures.values())):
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


class FollowsPrimary(Connection):
    """Asks the Sentinels where to connect, every time."""

    sentinels: ClassVar[Sentinels]

    async def connect(self) -> None:
        """Drop a connection to a former primary, which would time out. It precedes each use."""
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


class SyncFollowsPrimary(SyncConnection):
    """`FollowsPrimary` for `connect_sync`. RQ's scheduler keeps this class, but not the pool."""

    sentinels: ClassVar[Sentinels]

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
