"""The event logs. Every event is in its run's log, and an agent's events are also in its own."""

import asyncio
import secrets
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple, cast

import msgspec
from redis.asyncio import Redis

from events import clock
from events.commands import COORDINATOR, JOBS, Command
from events.errors import NewerFormatError, ReportableError
from events.store.cached_blobs import CachedBlobs
from events.store.connection import LONGEST_BLOCK_SECONDS, PREFIX
from events.store.durable import write_durably
from events.store.home import Home, RunFiles
from events.store.scripts import Effect, run_script
from events.store.spool import Spool, spool_key
from events.text import BlobName
from events.vocabulary import (
    NOTABLE,
    AgentEnded,
    Billed,
    Entry,
    Event,
    Parked,
    Requested,
    RequestFailed,
    RoutineEvent,
    RunStarted,
    Warmed,
)

MAX_EVENT_BYTES = 2048
PAGE = 5000

_SETTLING = (Billed, RequestFailed, Warmed, Parked, AgentEnded)  # No request is in flight now.
_encode = msgspec.json.Encoder().encode
_page = msgspec.json.Decoder(list[Entry])
_entry = msgspec.json.Decoder(Entry)


class ConflictError(Exception):
    """An event that is not routine came after the writer last read. Read and decide again."""


class LogReplacedError(ReportableError):
    """The log no longer holds what was read from it."""

    def __init__(self, run: str) -> None:
        super().__init__(f"Run {run} was purged or restored. Try again.")


class ClaimLost(BaseException):
    """Another process has taken over. No broad handler may swallow this."""


class Writer(NamedTuple):
    """An agent, and the length of its log as the worker that writes it knows it."""

    agent: str
    version: int


def to_lines(entries: Sequence[Entry]) -> bytes:
    return b"".join(_encode(entry) + b"\n" for entry in entries)


def from_lines(data: bytes) -> list[Entry]:
    return _entry.decode_lines(data)


def _decode(run: str, page: str) -> list[Entry]:
    try:
        return _page.decode(page)
    except msgspec.ValidationError as error:
        raise NewerFormatError(f"Run {run}") from error


def _billed(events: Sequence[Event]) -> float | None:
    """What these events bill. If None, that is unknown, and the whole reservation counts."""
    bills = (event for event in events if isinstance(event, Billed))
    costs = [each.cost.total if each.cost else each.budgeted_usd for each in bills]
    return None if None in costs else sum(filter(None, costs))


def _key(run: str, agent: str | None = None) -> str:
    return f"{PREFIX}log:{run}:{agent}" if agent else f"{PREFIX}log:{run}"


class Log:
    """Reads and appends to the logs of all runs, in Redis or in their archives."""

    def __init__(
        self, redis: Redis, home: Home, replicas: int = 0, spool: Spool | None = None
    ) -> None:
        """An append waits for so many `replicas`. A home with an object store needs a `spool`."""
        self.redis, self.home = redis, home
        self._replicas, self._spool = replicas, spool

    def files(self, run: str) -> RunFiles:
        files = self.home.run(run)
        if files.store:
            assert self._spool
            files.blobs = CachedBlobs(files.blobs.folder, run, files.store, self._spool)
        return files

    async def append(
        self,
        run: str,
        events: Sequence[Event],
        *,
        seen: int,
        last_read: Entry | None = None,
        catch_up: bool = False,
        commands: Sequence[Command] = (),
        blobs: Mapping[BlobName, bytes] = {},
        writer: Writer | None = None,
        exclusive: bool = True,
    ) -> list[Entry]:
        """Append events, spool `blobs` and queue the commands that follow, all or nothing.

        With `exclusive`, it fails if an event that is not routine follows position `seen`. With
        `writer`, it fails if another worker has appended for that agent. With `last_read`, it fails
        unless the log still holds that entry; `catch_up` also returns a page of those after it.
        """
        now, drift = round(time.time(), 3), clock.drift()
        agent = writer.agent if writer else None
        stamp = {"at": now, "writer": agent} | ({"drift": drift} if drift else {})
        entries = [_encode(stamp | {"event": event})[1:] for event in events]
        for event, entry in zip(events, entries, strict=True):
            if len(entry) > MAX_EVENT_BYTES - 32:
                raise ValueError(f"{type(event).__name__} is too big; put its bulk in a blob")
        decisive = not all(isinstance(event, RoutineEvent) for event in events)
        queue = list(commands)
        if decisive:
            queue.append(Command(COORDINATOR, run))
        if any(isinstance(event, NOTABLE) for event in events):
            queue.append(Command(JOBS, run))
        header = {
            "run": run,
            "now": now - drift,
            "token": secrets.token_hex(8),
            "seen": seen,
            "known": last_read.position if last_read else seen,
            "known_at": last_read.at if last_read else None,
            "page": PAGE if catch_up else 0,
            "exclusive": exclusive,
            "version": writer.version if writer else 0,
            "decisive": decisive,
            "events": len(events),
            "settles": f"{run}|{agent}" if any(isinstance(e, _SETTLING) for e in events) else None,
            "usd": _billed(events),
            "blobs": list(blobs),
            "commands": [(command.key, command.at) for command in queue],
        }
        keys = [_key(run), _key(run, agent)] if agent else [_key(run)]
        # A full Redis refuses only new work, so what has been paid for is recorded.
        is_new_work = any(isinstance(event, Requested | RunStarted) for event in events)
        arguments = [_encode(header), *entries, *blobs.values()]
        while True:
            match await self._append(keys, arguments, "grows" if is_new_work else "writes"):
                case ["ARCHIVED"]:
                    await self.install(run, await self.read(run))
                case ["CONFLICT"]:
                    raise ConflictError(run)
                case ["FENCED"]:
                    raise ClaimLost(run, agent)
                case ["REPLACED"]:
                    raise LogReplacedError(run)
                case [int(first), str(missed)]:
                    own = (Entry(at, now, agent, e, drift) for at, e in enumerate(events, first))
                    return [*_decode(run, missed), *own]

    async def _append(self, keys: list[str], arguments: list[bytes], effect: Effect) -> object:
        return await run_script(self.redis, "append", keys, arguments, effect, self._replicas)

    async def read(self, run: str, after: int = 0, *, agent: str | None = None) -> list[Entry]:
        """The entries after a position, of the run's log or of one agent's."""
        entries: list[Entry] = []
        while True:
            start = after + len(entries)
            found = await run_script(self.redis, "read", [_key(run, agent)], [start, PAGE], "reads")
            page = _decode(run, found)
            if page and not agent and page[0].position > start + 1:
                return (await asyncio.to_thread(self._archived, run, page[0]))[after:]
            entries += page
            if len(page) < PAGE:
                return entries

    async def read_on(self, run: str, last_read: Entry | None) -> list[Entry]:
        """The entries after this one. It is read again, to see that the log is still the same."""
        if last_read is None:
            return await self.read(run)
        entries = await self.read(run, last_read.position - 1)
        if not (entries and entries[0].at == last_read.at):
            raise LogReplacedError(run)
        return entries[1:]

    async def wait(self, run: str, after: int, seconds: float = LONGEST_BLOCK_SECONDS) -> None:
        """Return when the log has grown past a position, or the time is up."""
        await self.redis.xread({_key(run): f"{after}-0"}, count=1, block=int(seconds * 1000))

    async def decisive(self, runs: Sequence[str]) -> list[int]:
        """For each run, the position of its last decisive event: one that is not routine."""
        return [int(found or 0) for found in await self.redis.hmget(f"{PREFIX}decisive", runs)]

    async def runs(self) -> list[str]:
        """Every run's id, oldest first."""
        return cast(list[str], await self.redis.zrange(f"{PREFIX}runs", 0, -1))

    async def exists(self, run: str) -> bool:
        return bool(await self.redis.exists(_key(run)))

    async def changed(self, since: int) -> tuple[list[str], int]:
        """The runs that have grown since an earlier call's mark, and the mark for the next."""
        found = await self.redis.zrangebyscore(
            f"{PREFIX}changed", f"({since}", "+inf", withscores=True
        )
        marks = cast(list[tuple[str, float]], found)
        return [run for run, _ in marks], int(marks[-1][1]) if marks else since

    async def archive(self, run: str) -> bool:
        """Move a log out of Redis. Reading it works as before, and an append brings it back."""
        entries, files = await self.read(run), self.files(run)
        files.root.mkdir(parents=True, exist_ok=True)
        write_durably(files.archive, to_lines(entries))
        await asyncio.to_thread(files.upload, files.archive)
        await files.blobs.flush()
        keys = [_key(run), *{_key(run, entry.writer) for entry in entries if entry.writer}]
        return bool(await run_script(self.redis, "archive", keys, [len(entries)]))

    async def install(self, run: str, entries: Sequence[Entry]) -> None:
        """Put a whole log into Redis at once: from an archive, another home or a fork."""
        logs: dict[str, list[Entry]] = defaultdict(list)
        for entry in entries:
            logs[_key(run)].append(entry)
            if entry.writer:
                logs[_key(run, entry.writer)].append(entry)
        draft = f":draft:{secrets.token_hex(8)}"
        for key, own in logs.items():
            for start in range(0, len(own), PAGE):
                async with self.redis.pipeline(transaction=False) as pipe:
                    for version, entry in enumerate(own[start : start + PAGE], start + 1):
                        pipe.xadd(key + draft, {"entry": _encode(entry)}, id=f"{version}-0")
                    pipe.expire(key + draft, 3600)
                    await pipe.execute()
        await run_script(
            self.redis,
            "install",
            [name for key in logs for name in (key + draft, key)],
            [run, round(clock.now(), 3), len(entries)],
            replicas=self._replicas,
        )

    async def purge(self, run: str) -> None:
        """Remove every trace of a run from Redis."""
        agents = [key async for key in self.redis.scan_iter(_key(run, "*"), count=1000)]
        await run_script(self.redis, "purge", [_key(run), spool_key(run), *agents], [run])

    def _archived(self, run: str, last: Entry) -> list[Entry]:
        """The archive up to the entry that stayed in Redis. After a restore it may hold more."""
        files = self.home.run(run)

        def read() -> list[Entry] | None:
            with suppress(OSError, msgspec.DecodeError):
                entries = from_lines(files.archive.read_bytes())[: last.position]
                return entries if entries[-1:] == [last] else None
            return None

        if entries := read() or (files.download(files.archive) and read()):
            return entries
        raise ReportableError(f"The archive {files.archive} is missing or damaged. Restore it.")
