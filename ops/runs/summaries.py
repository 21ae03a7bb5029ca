"""A summary of every run, at a cost that does not grow with the events of stopped runs.

A paused or ended run is folded once, and its summary is stored in a Redis hash. That is only a
cache: a summary counts while its log ends in the very same entry, and the hash may be deleted.
"""

import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from copy import copy

import msgspec
from cachetools import TTLCache
from msgspec import Struct
from redis.asyncio import Redis
from redis.exceptions import RedisError, ResponseError

from events.errors import ReportableError
from events.money import Tally
from events.state.view import RunView
from events.store.connection import PREFIX
from events.store.disk import is_nearly_full
from events.store.log import Log
from events.store.log_ends import LogEnd, log_ends
from events.store.scripts import run_script
from events.text import BlobName
from ops.runs import status
from ops.runs.outcome import Json
from ops.runs.standing import Standing, standing

KEY = f"{PREFIX}summaries:2"  # Raise the number when a summary changes, in shape or in meaning.
RETRY_SECONDS = 30.0  # How long a server waits before it reads a damaged run again.


class RunSummary(Struct, frozen=True):
    shown: Json  # What `list --json` prints.
    at: float  # When its `seconds` were right.
    is_stopped: bool
    tally: Tally
    results: list[str]  # Of each criterion, in the latest verdict.
    standings: list[Standing]
    writes_in: str | None  # The person's folder, if it works in place and has not ended.
    spec: BlobName

    @classmethod
    def of(cls, view: RunView) -> "RunSummary":
        run, findings = view.run, view.run.findings
        return cls(
            shown=status.summary(view),
            at=time.time(),
            is_stopped=run.stopped_since is not None,
            tally=copy(run.budget.tally),
            results=[
                findings[each.id].result if each.id in findings else "pending"
                for each in view.criteria
            ],
            standings=[standing(view, each) for each in view.criteria],
            writes_in=view.spec.origin["root"] if view.spec.in_place and not run.ended else None,
            spec=run.documents.spec,
        )


class UnreadableRun(Struct, frozen=True):
    id: str
    reason: str

    @property
    def shown(self) -> Json:
        return {"id": self.id, "title": self.id, "state": "unreadable", "reason": self.reason}


class _Cached(Struct, frozen=True):
    digest: str  # Of the log's last entry.
    summary: RunSummary


class Summaries:
    """`current` returns a run's view. A server passes its own, to fold each event only once."""

    def __init__(
        self, log: Log, current: Callable[[str], Awaitable[RunView]] | None = None
    ) -> None:
        self._log = log
        self._current = current or (lambda run: RunView(log, run).latest())
        self._known: dict[str, _Cached] = {}
        self._damaged: TTLCache[tuple[str, LogEnd], UnreadableRun] = TTLCache(1024, RETRY_SECONDS)

    async def all(self) -> list[RunSummary | UnreadableRun]:
        """Oldest first."""
        return await self.of(await self._log.runs())

    async def of(self, runs: Sequence[str]) -> list[RunSummary | UnreadableRun]:
        ends = await log_ends(self._log.redis, runs)
        self._known = {run: known for run, known in self._known.items() if run in ends}
        await self._load([run for run in ends if run not in self._known])
        before = dict(self._known)
        summaries = [await self._summary(run, end) for run, end in ends.items()]
        await self._store({r: new for r, new in self._known.items() if new is not before.get(r)})
        return summaries

    async def _summary(self, run: str, end: LogEnd) -> RunSummary | UnreadableRun:
        known = self._known.get(run)
        if known and known.digest == end.digest and self._has_files(run, end, known.summary):
            return known.summary
        if damaged := self._damaged.get((run, end)):
            return damaged
        try:
            view = await self._current(run)
            summary = RunSummary.of(view)
        except RedisError:
            raise
        except Exception as error:  # Damage can surface anywhere in decoding or in the fold.
            self._damaged[run, end] = damaged = UnreadableRun(run, _cause(run, error))
            return damaged
        if view.run.position == end.position:
            self._known[run] = _Cached(end.digest, summary)
        return summary

    def _has_files(self, run: str, end: LogEnd, summary: RunSummary) -> bool:
        """A run that has lost these since it was summarized must not be listed as sound."""
        files = self._log.home.run(run)
        if files.store:  # The folder is only a cache, and asking the store would take too long.
            return True
        has_log = not end.is_archived or files.archive.exists()
        return has_log and (files.blobs.folder / summary.spec).exists()

    async def _load(self, runs: list[str]) -> None:
        stored = await self._log.redis.hmget(KEY, runs) if runs else []
        for run, text in zip(runs, stored, strict=True):
            with suppress(msgspec.DecodeError):
                self._known[run] = msgspec.json.decode(text or "", type=_Cached)

    async def _store(self, new: dict[str, _Cached]) -> None:
        """Listing must work where nothing can be written, and leave the last space to others."""
        stopped = {run: cached for run, cached in new.items() if cached.summary.is_stopped}
        if stopped and not is_nearly_full(self._log.home.root):
            pairs = [each for run in stopped for each in (run, msgspec.json.encode(stopped[run]))]
            with suppress(ResponseError):  # As at `maxmemory`.
                await run_script(self._log.redis, "set_for_runs", [KEY], pairs, "grows")


async def forget(redis: Redis, run: str) -> None:
    """Call this after `Log.purge`. From then on, no listing can store the summary again."""
    await redis.hdel(KEY, run)


def _cause(run: str, error: Exception) -> str:
    if isinstance(error, ReportableError):
        return str(error)
    return f"Run {run} is damaged ({type(error).__name__}: {error}). Restore it from a back-up."
