"""The home's runs: a line about each, and the whole of those that were used last."""

import asyncio
from collections import OrderedDict

from events.errors import PerennialError
from events.store.log import Log
from ops.runs.status import Json
from ops.web import pictures
from ops.web.chronicle import Chronicle

OPEN_RUNS = 32


class Shelf:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._open: OrderedDict[str, Chronicle] = OrderedDict()
        self._lines: dict[str, Json] = {}
        self._mark = 0
        self._listing = asyncio.Lock()

    async def find(self, run: str) -> Chronicle | None:
        """Only an id that Redis knows ever becomes part of a path."""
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

    async def _line(self, run: str) -> Json:
        try:
            return pictures.line(await self._current(run))
        except PerennialError as error:  # One damaged run must not hide the others.
            return {"id": run, "title": run, "state": "unreadable", "reason": str(error)}

    async def _current(self, run: str) -> Chronicle:
        chronicle = self._open[run] = self._open.pop(run, None) or Chronicle(self._log, run)
        if len(self._open) > OPEN_RUNS:
            self._open.popitem(last=False)
        await chronicle.refresh()
        return chronicle
