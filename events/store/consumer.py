"""Reads commands from Redis streams, renews its leases on them, and takes over expired ones."""

import asyncio
import logging
import os
import secrets
import socket
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import msgspec
from redis.asyncio import Redis
from redis.exceptions import RedisError

from events import clock
from events.commands import Command
from events.store.connection import LONGEST_BLOCK_SECONDS, PREFIX
from events.store.log import ClaimLost
from events.store.scripts import run_script
from events.store.streams import FREE, GROUP, MEMBERS, PRESENT, STOPPING, Member, stream_key

logger = logging.getLogger(__name__)


class Forward(NamedTuple):
    """Another consumer is better placed to handle the command."""

    consumer: str


# When the command should come back: None for never, 0 for at once, else a time.
Disposal = float | Forward | None
Handler = Callable[[Command], Awaitable[Disposal]]

AT_ONCE = 0.0
RETRY_SECONDS = 5.0
GRACE_SECONDS = 2.0
DRAIN_SECONDS = 3.0  # honcho kills what is left after five.


def process_name(kind: str) -> str:
    return f"{kind}-{socket.gethostname()[:40]}-{os.getpid()}-{secrets.token_hex(2)}"


@dataclass
class Consumer:
    """One process's reader of command streams. It handles a command in each of its slots."""

    redis: Redis
    member: Member
    streams: Sequence[str]
    lease: float
    stopping: asyncio.Event
    drain_seconds: float = DRAIN_SECONDS

    def __post_init__(self) -> None:
        self._streams = [stream_key(stream) for stream in self.streams]
        self._held: dict[tuple[str, str], asyncio.Task[None]] = {}
        self._slot_freed, self._beat_now = asyncio.Event(), asyncio.Event()
        self._renewed = self._steady_since = time.monotonic()
        self._server = ""  # The id of the Redis process, as last heard.

    async def serve(self, handle: Handler) -> None:
        """Handle commands until `stopping` is set, then hand back whatever is unfinished."""
        self._handle = handle
        await self._join()
        reading = [asyncio.create_task(self._persist(f)) for f in (self._read, self._receive)]
        beating = asyncio.create_task(self._persist(self._beat))
        try:
            await self.stopping.wait()
            self._beat_now.set()
            for task in reading:
                task.cancel()
            if self._held:
                await asyncio.wait(self._held.values(), timeout=self.drain_seconds)
        finally:
            tasks = [*reading, beating, *self._held.values()]
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks, timeout=0.5)
        with suppress(TimeoutError, RedisError):
            await asyncio.wait_for(self._leave(), 1)

    async def confirm_claims(self) -> None:
        """Call before spending money, so that a frozen process learns which claims it lost."""
        if time.monotonic() - self._renewed > self.lease / 2:
            await self._renew()
            await asyncio.sleep(0)  # A lost claim's task has been cancelled, and ends here.

    async def _persist(self, action: Callable[[], Awaitable[None]]) -> None:
        while True:
            try:
                await action()
            except RedisError as error:
                logger.warning("Redis refused a command: %s", error)
                await asyncio.sleep(0.5)
                with suppress(RedisError):
                    await self._join()

    async def _join(self) -> None:
        described = [self.member.name, msgspec.json.encode(self.member)]
        self._server = await run_script(self.redis, "join", self._streams, described)
        for dead in cast(list[str], await self.redis.zrangebyscore(PRESENT, 0, clock.now() - 600)):
            await self._forget(dead)

    async def _forget(self, name: str) -> None:
        await self.redis.hdel(MEMBERS, name)
        await self.redis.hdel(FREE, name)
        await self.redis.zrem(PRESENT, name)
        for stream in self._streams:
            # Deleting a consumer would delete its claims too.
            if not await self.redis.xpending_range(stream, GROUP, "-", "+", 1, name):
                await self.redis.xgroup_delconsumer(stream, GROUP, name)

    async def _leave(self) -> None:
        name = self.member.name
        for stream in self._streams:
            # Ask Redis: a cancelled read may have been assigned entries that never arrived.
            for pending in await self.redis.xpending_range(stream, GROUP, "-", "+", 10_000, name):
                entry = str(pending["message_id"])
                for _, fields in cast(list[Any], await self.redis.xrange(stream, entry, entry)):
                    await self._finish(entry, fields["key"], AT_ONCE)
        await self._forget(name)

    @property
    def _free(self) -> int:
        return self.member.slots - len(self._held)

    async def _read(self) -> None:
        while self._free <= 0:
            self._slot_freed.clear()
            await self._slot_freed.wait()
        replies = await self.redis.xreadgroup(
            GROUP,
            self.member.name,
            dict.fromkeys(self._streams, ">"),
            count=max(1, min(self._free // len(self._streams), 8)),
            block=LONGEST_BLOCK_SECONDS * 1000,
        )
        for stream, entries in cast(list[Any], replies or []):
            for entry, fields in entries:
                await self._take(stream, entry, fields["key"])

    async def _receive(self) -> None:
        inbox = f"{PREFIX}forwarded:{self.member.name}"
        if found := await self.redis.blpop([inbox], LONGEST_BLOCK_SECONDS):
            entry, key = str(found[1]).split(" ", 1)
            if (stream := stream_key(Command.from_key(key).stream), entry) not in self._held:
                await self._take(stream, entry, key)

    async def _beat(self) -> None:
        self._beat_now.clear()
        expired, next_timer = await self._renew()
        # After an outage every claim looks expired. Their holders get time to renew them.
        if expired and time.monotonic() - self._steady_since > min(self.lease, GRACE_SECONDS):
            await self._reclaim()
        pause = min(1.0, self.lease / 5, max(0.01, next_timer - clock.now()))
        with suppress(TimeoutError):
            async with asyncio.timeout(pause):
                await self._beat_now.wait()

    async def _renew(self) -> tuple[bool, float]:
        began = time.monotonic()
        lost, expired, next_timer = await self._heartbeat()
        if time.monotonic() - self._renewed > self.lease / 2:
            self._steady_since = time.monotonic()
            await self._join()
        self._renewed = began
        for stream, entry in lost:
            if task := self._held.get((stream, entry)):
                task.cancel()
        return bool(expired), float(next_timer or "inf")

    async def _heartbeat(self) -> list[Any]:
        held, ahead = [part for place in self._held for part in place], ""
        while True:
            free, sent = STOPPING if self.stopping.is_set() else self._free, time.monotonic()
            arguments = [self.member.name, self.lease, free, ahead, *held]
            now, *reply = await run_script(self.redis, "heartbeat", self._streams, arguments)
            is_fresh = time.monotonic() - sent < clock.TOLERANCE_SECONDS
            if reply:
                if is_fresh:
                    clock.adopt(float(now))
                return list(reply)
            ahead = str(float(now) - clock.now()) if is_fresh else ""

    async def _finish(
        self, entry: str, key: str, back: Disposal, began_on: str | None = None
    ) -> None:
        arguments = [self.member.name, entry, key]
        if isinstance(back, Forward):
            await run_script(self.redis, "forward", [], [*arguments, back.consumer])
        else:
            arguments += ["" if back is None else str(back), *filter(None, [began_on])]
            self._server = await run_script(self.redis, "finish", [], arguments)

    async def _reclaim(self) -> None:
        idle = int(self.lease * 1000)
        for stream in self._streams:
            cursor = "0-0"
            while not self.stopping.is_set():
                count = max(1, self._free)
                cursor, entries, *_ = await self.redis.xautoclaim(
                    stream, GROUP, self.member.name, idle, cursor, count=count
                )
                for entry, fields in entries:
                    if fields and (stream, entry) not in self._held:
                        await self._take(stream, entry, fields["key"])
                if cursor == "0-0":
                    break

    async def _take(self, stream: str, entry: str, key: str) -> None:
        if self._free <= 0:  # Back in the queue, any free slot can take it.
            await self._finish(entry, key, AT_ONCE)
            self._beat_now.set()  # So that nothing more is forwarded here.
            return
        task = asyncio.create_task(self._carry_out(entry, Command.from_key(key)))
        self._held[stream, entry] = task

        def release(_: asyncio.Task[None]) -> None:
            del self._held[stream, entry]
            self._slot_freed.set()

        task.add_done_callback(release)

    async def _carry_out(self, entry: str, command: Command) -> None:
        context = {"run": command.run, "agent": command.subject}
        began_on = self._server
        try:
            back = await self._handle(command)
        except ClaimLost:
            logger.warning("Giving up a claim", extra=context)
            back = AT_ONCE  # Has no effect if another process holds the command now.
        except Exception:
            logger.exception("A command failed and will be tried again", extra=context)
            back = clock.now() + RETRY_SECONDS
        with suppress(RedisError):  # Unrenewed, the claim expires and the command comes back.
            await self._finish(entry, command.key, back, began_on)
        if back:
            self._beat_now.set()
