"""The event logs. Every event is in its run's log, and an agent's events are also in its own."""

import secrets
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple, cast

import msgspec
from redis.asyncio import Redis

from events.commands import COORDINATOR, JOBS, Command
from events.errors import NewerFormatError, ReportableError
from events.store.blobs import write_durably
from events.store.connection import LONGEST_BLOCK_SECONDS, PREFIX, script
from events.store.home import Home
from events.vocabulary import NOTABLE, Entry, Event, RoutineEvent

MAX_EVENT_BYTES = 2048
PAGE = 5000

_encode = msgspec.json.Encoder().encode
_page = msgspec.json.Decoder(list[Entry])
_entry = msgspec.json.Decoder(Entry)


class ConflictError(Exception):
    """An event that is not routine came after the writer last read. Read and decide again."""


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


def _key(run: str, agent: str | None = None) -> str:
    return f"{PREFIX}log:{run}:{agent}" if agent else f"{PREFIX}log:{run}"


class Log:
    def __init__(self, redis: Redis, home: Home) -> None:
        self.redis = redis
        self.home = home
        self._append = script(redis, "append")
        self._read = script(redis, "read")

    async def append(
        self,
        run: str,
        events: Sequence[Event],
        *,
        seen: int,
        commands: Sequence[Command] = (),
        writer: Writer | None = None,
        exclusive: bool = True,
    ) -> list[Entry]:
        """Append events and queue the commands that follow from them, all or nothing.

        With `exclusive`, it fails if an event that is not routine follows position `seen`. With
        `writer`, it fails if another worker has appended for that agent.
        """
        now = round(time.time(), 3)
        agent = writer.agent if writer else None
        entries = [_encode({"at": now, "writer": agent, "event": event})[1:] for event in events]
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
            "now": now,
            "token": secrets.token_hex(8),
            "seen": seen,
            "exclusive": exclusive,
            "version": writer.version if writer else 0,
            "decisive": decisive,
            "commands": [(command.key, command.at) for command in queue],
        }
        keys = [_key(run), _key(run, agent)] if agent else [_key(run)]
        while (first := await self._append(keys, [_encode(header), *entries])) == "ARCHIVED":
            await self.install(run, await self.read(run))
        if first == "CONFLICT":
            raise ConflictError(run)
        if first == "FENCED":
            raise ClaimLost(run, agent)
        return [Entry(first + n, now, agent, event) for n, event in enumerate(events)]

    async def read(self, run: str, after: int = 0, *, agent: str | None = None) -> list[Entry]:
        """The entries after a position, of the run's log or of one agent's."""
        entries: list[Entry] = []
        while True:
            start = after + len(entries)
            try:
                page = _page.decode(await self._read([_key(run, agent)], [start, PAGE]))
            except msgspec.ValidationError as error:
                raise NewerFormatError(f"Run {run}") from error
            if page and not agent and page[0].position > start + 1:
                return self._archived(run, page[0].position)[after:]
            entries += page
            if len(page) < PAGE:
                return entries

    async def wait(self, run: str, after: int, seconds: float = LONGEST_BLOCK_SECONDS) -> None:
        """Return when the log has grown past a position, or the time is up."""
        await self.redis.xread({_key(run): f"{after}-0"}, count=1, block=int(seconds * 1000))

    async def decisive(self, runs: Sequence[str]) -> list[int]:
        """For each run, the position of its last decisive event: one that is not routine."""
        return [int(found or 0) for found in await self.redis.hmget(f"{PREFIX}decisive", runs)]

    async def runs(self) -> list[str]:
        """Every run's id, oldest first."""
        return cast(list[str], await self.redis.zrange(f"{PREFIX}runs", 0, -1))

    async def changed(self, since: int) -> tuple[list[str], int]:
        """The runs that have grown since an earlier call's mark, and the mark for the next."""
        found = await self.redis.zrangebyscore(
            f"{PREFIX}changed", f"({since}", "+inf", withscores=True
        )
        marks = cast(list[tuple[str, float]], found)
        return [run for run, _ in marks], int(marks[-1][1]) if marks else since

    async def archive(self, run: str) -> bool:
        """Move a log to disk. Reading it works as before, and an append brings it back."""
        entries = await self.read(run)
        write_durably(self.home.run(run).archive, to_lines(entries))
        keys = [_key(run), *{_key(run, entry.writer) for entry in entries if entry.writer}]
        return bool(await script(self.redis, "archive")(keys, [len(entries)]))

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
        await script(self.redis, "install")(
            [name for key in logs for name in (key + draft, key)],
            [run, round(time.time(), 3), len(entries)],
        )

    async def purge(self, run: str) -> None:
        """Remove every trace of a run from Redis."""
        agents = [key async for key in self.redis.scan_iter(_key(run, "*"), count=1000)]
        async with self.redis.pipeline() as pipe:
            pipe.delete(_key(run), *agents)
            pipe.hdel(f"{PREFIX}decisive", run)
            pipe.zrem(f"{PREFIX}runs", run)
            pipe.zrem(f"{PREFIX}changed", run)
            await pipe.execute()

    def _archived(self, run: str, length: int) -> list[Entry]:
        path = self.home.run(run).archive
        try:
            entries = from_lines(path.read_bytes())
        except (OSError, msgspec.DecodeError):
            entries = []
        if len(entries) < length:
            raise ReportableError(f"The archive {path} is missing or damaged. Restore it.")
        return entries
