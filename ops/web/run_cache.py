"""The server's cache: a summary of every run, and the state of active or recently used ones."""

import asyncio
from contextlib import suppress

from cachetools import LRUCache

from events.errors import ReportableError
from events.store.connection import OUTAGE
from events.store.log import Log
from ops.runs.outcome import Json
from ops.web import payloads
from ops.web.agent_history import AgentHistory

STOPPED_RUNS = 16  # Paused or ended runs that stay in memory.
READ_AHEAD_SECONDS = 2.0


class RunCache:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._active: dict[str, AgentHistory] = {}
        self._stopped = LRUCache[str, AgentHistory](STOPPED_RUNS)
        self._lines: dict[str, Json] = {}
        self._mark = 0
        self._listing = asyncio.Lock()

    async def find(self, run: str) -> AgentHistory | None:
        """The run with this id. It becomes part of a path, so Redis must know it."""
        return await self._current(run) if run in await self._log.runs() else None

    async def lines(self) -> list[Json]:
        """Newest first. A run is read only if it has grown since the last call."""
        async with self._listing:
            changed, mark = await self._log.changed(self._mark)
            runs = await self._log.runs()
            unchanged = set(runs).difference(changed)
            self._lines = {run: line for run, line in self._lines.items() if run in unchanged}
            self._mark = mark
            for run in runs:
                if run not in self._lines:
                    self._lines[run] = await self._line(run)
            return [self._lines[run] for run in reversed(runs)]

    async def read_ahead(self) -> None:
        """Fold the logs as they grow, so that nobody waits for that when opening a run."""
        while True:
            with suppress(*OUTAGE):
                await self.lines()
            await asyncio.sleep(READ_AHEAD_SECONDS)

    async def _line(self, run: str) -> Json:
        try:
            return payloads.line(await self._current(run))
        except ReportableError as error:  # One damaged run must not hide the others.
            return {"id": run, "title": run, "state": "unreadable", "reason": str(error)}

    async def _current(self, run: str) -> AgentHistory:
        if run not in self._active:
            self._active[run] = self._stopped.get(run) or AgentHistory(self._log, run)
        history = self._active[run] = await self._active[run].latest()
        if not history.run.active:
            self._stopped[run] = self._active.pop(run)
        return history
