"""The server's cache: a summary of every run, and the state of active or recently used ones."""

import asyncio
from contextlib import suppress

from cachetools import LRUCache

from events.store.connection import OUTAGE
from events.store.log import Log
from ops.runs.outcome import Json
from ops.runs.summaries import Summaries
from ops.web import payloads
from ops.web.agent_history import AgentHistory

STOPPED_RUNS = 16  # Paused or ended runs that stay in memory.
READ_AHEAD_SECONDS = 2.0


class RunCache:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._active: dict[str, AgentHistory] = {}
        self._stopped = LRUCache[str, AgentHistory](STOPPED_RUNS)
        self._summaries = Summaries(log, self._current)
        self._listing = asyncio.Lock()

    async def find(self, run: str) -> AgentHistory | None:
        """The run with this id. It becomes part of a path, so Redis must know it."""
        return await self._current(run) if run in await self._log.runs() else None

    async def lines(self) -> list[Json]:
        """Newest first. A run is read only if it has grown since the last call."""
        async with self._listing:
            return [payloads.line(each) for each in reversed(await self._summaries.all())]

    async def read_ahead(self) -> None:
        """Fold the logs as they grow, so that nobody waits for that when opening a run."""
        while True:
            with suppress(*OUTAGE):
                await self.lines()
            await asyncio.sleep(READ_AHEAD_SECONDS)

    async def _current(self, run: str) -> AgentHistory:
        if run not in self._active:
            self._active[run] = self._stopped.get(run) or AgentHistory(self._log, run)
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
