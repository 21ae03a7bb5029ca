"""What intake's processes share in Redis: which issues are watched, locks and waits."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import datetime

import msgspec
from msgspec import Struct
from redis.asyncio import Redis
from redis.exceptions import LockError

from events.errors import ReportableError
from events.store.connection import PREFIX
from events.text import name_of
from ops.forge.api.address import RepositoryAddress
from ops.forge.api.errors import ForgeUnavailableError, ForgeUnusableError

TOKEN_RETRY_SECONDS = 300.0


class Watched(Struct, frozen=True):
    run: str
    since: datetime  # By the forge's clock: when the issue was labelled.


class SharedState:
    """Of one repository."""

    def __init__(self, redis: Redis, address: RepositoryAddress) -> None:
        self._redis = redis
        self._key = f"{PREFIX}intake:{name_of(address.url.lower().encode())[:12]}"

    async def watched(self) -> dict[int, Watched]:
        """By the issue's number."""
        stored = await self._redis.hgetall(self._key)
        return {int(n): msgspec.json.decode(each, type=Watched) for n, each in stored.items()}

    async def watch(self, issue: int, watched: Watched) -> None:
        await self._redis.hset(self._key, str(issue), msgspec.json.encode(watched))

    async def forget(self, issue: int) -> None:
        await self._redis.hdel(self._key, str(issue))

    async def hold(self, subject: str, seconds: float) -> None:
        await self._redis.set(f"{self._key}:held:{subject}", 1, px=max(1, int(seconds * 1000)))

    async def is_held(self, subject: str) -> bool:
        return bool(await self._redis.exists(f"{self._key}:held:{subject}"))

    async def back_off(self, token: str, error: ForgeUnusableError) -> None:
        """Leave the forge alone for a while. A process with a new token need not wait."""
        is_outage = isinstance(error, ForgeUnavailableError)
        seconds = getattr(error, "retry_after", TOKEN_RETRY_SECONDS)
        await self.hold("forge" if is_outage else name_of(token.encode()), seconds)

    async def is_backing_off(self, token: str) -> bool:
        return await self.is_held("forge") or await self.is_held(name_of(token.encode()))

    @asynccontextmanager
    async def exclusively(self, what: str, lease: float) -> AsyncIterator[None]:
        """A dead holder's lock lasts out its lease, which gives its last request time to land."""
        lock = self._redis.lock(f"{self._key}:lock:{what}", lease, thread_local=False)
        await lock.acquire()

        async def renew() -> None:
            with suppress(LockError):
                while True:
                    await asyncio.sleep(lease / 4)
                    await lock.reacquire()
            lost.reschedule(0)

        try:
            async with asyncio.timeout(None) as lost:
                renewing = asyncio.create_task(renew())
                try:
                    yield
                finally:
                    renewing.cancel()
        except TimeoutError as error:
            raise ReportableError("Another intake process has taken over.") from error
        finally:
            with suppress(LockError):
                await lock.release()
