"""The server's cache: a summary of every run, and the state of active or recently used ones."""

import asyncio
from contextlib import suppress

from cachetools import LRUCache, TTLCache

from events.store.connection import OUTAGE
from ops.runs.outcome import Json
from ops.runs.session import Session
from ops.runs.stalls import Stalls
from ops.runs.summaries import Summaries
from ops.web import payloads
from ops.web.run_history import RunHistory

STOPPED_RUNS = 16  # Paused or ended runs that stay in memory.
READ_AHEAD_SECONDS = 2.0
STALL_SECONDS = 0.5


class RunCache:
    def __init__(self, session: Session) -> None:
        self._session, self._log = session, session.log
        self._stalls: TTLCache[None, Stalls] = TTLCache(1, STALL_SECONDS)
        self._active: dict[str, RunHistory] = {}
        self._stopped = LRUCache[str, RunHistory](STOPPED_RUNS)
        self._summaries = Summaries(self._log, self._current)
        self._listing = asyncio.Lock()

    async def find(self, run: str) -> RunHistory | None:
        """The run with this id. It becomes part of a path, so Redis must know it."""
        return await self._current(run) if run in await self._log.runs() else None

    async def lines(self) -> list[Json]:
        """Newest first. A run is read only if it has grown since the last call."""
        async with self._listing:
            summaries, stalls = await self._summaries.all(), await self.stalls()
        return [payloads.line(each, stalls) for each in reversed(summaries)]

    async def stalls(self) -> Stalls:
        """Every open page asks for these, several times a second."""
        if (found := self._stalls.get(None)) is None:
            found = self._stalls[None] = await Stalls.find(self._session)
        return found

    async def read_ahead(self) -> None:
        """Fold the logs as they grow, so that nobody waits for that when opening a run."""
        while True:
            with suppress(*OUTAGE):
                await self.lines()
            await asyncio.sleep(READ_AHEAD_SECONDS)

    async def _current(self, run: str) -> RunHistory:
        if run not in self._active:
            self._active[run] = self._stopped.get(run) or RunHistory(self._log, run)
        try:
            history = self._active[run] = await self._active[run].latest()
        except OUTAGE:
            raise
        except Exception:  # A fold that broke off would go on as if nothing were missing.
            self._active.pop(run, None)
            self._stopped.pop(run, None)
            raise
        if not history.run.active:
            self._stopped[run] = self._active.pop(run)
        return history
