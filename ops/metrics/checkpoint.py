"""The totals of all logs, kept in Redis so that each event is counted once, by any server.

They are one hash. Delete it, and the next scrape rebuilds it from the logs.
"""

import asyncio
import logging
from contextlib import suppress
from typing import get_args

import msgspec
from msgspec import Struct, field
from redis.exceptions import WatchError

from events.errors import ReportableError
from events.state.view import RunViews
from events.store.connection import PREFIX
from events.vocabulary import Outcome
from ops.metrics.counting import RunMetrics
from ops.metrics.samples import Samples

logger = logging.getLogger(__name__)

KEY = f"{PREFIX}metrics:1"  # Raise the number when buckets or labels change.
_FLEET = "fleet"  # Every other field is a finished run, and is read only if that run grows.


class Fleet(Struct):
    mark: int = 0
    totals: Samples = field(default_factory=Samples)
    unfinished: dict[str, RunMetrics] = {}

    def count_as(self, counted: RunMetrics, state: str | None) -> None:
        if counted.counted_as:
            self.totals.add("runs", counted.counted_as, amount=-1)
        if state:
            self.totals.add("runs", state)
        counted.counted_as = state


async def catch_up(views: RunViews, *, purged: str | None = None) -> Fleet:
    """Count the new events. A purged run leaves the `runs` gauge, but its costs stay counted."""
    while True:
        with suppress(WatchError):  # Another server was first, and has done most of the work.
            return await _advance(views, purged)


async def _advance(views: RunViews, purged: str | None) -> Fleet:
    log = views.log
    async with log.redis.pipeline() as pipe:
        await pipe.watch(KEY)
        fleet = msgspec.json.decode(await log.redis.hget(KEY, _FLEET) or "{}", type=Fleet)
        grown, fleet.mark = await log.changed(fleet.mark)
        if not (grown or purged):
            return fleet
        pipe.multi()  # type: ignore[no-untyped-call]
        for run in {*grown, *filter(None, [purged])}:
            if not (counted := fleet.unfinished.pop(run, None)):
                stored = await log.redis.hget(KEY, run) or "{}"
                counted = msgspec.json.decode(stored, type=RunMetrics)
            await _follow(views, run, counted, fleet)
            if counted.counted_as not in (None, *get_args(Outcome)):
                fleet.unfinished[run] = counted
            else:
                pipe.hset(KEY, run, msgspec.json.encode(counted))
        pipe.hset(KEY, _FLEET, msgspec.json.encode(fleet))
        await pipe.execute()
        return fleet


async def _follow(views: RunViews, run: str, counted: RunMetrics, fleet: Fleet) -> None:
    try:
        entries = await views.log.read(run, counted.position)
        state = (await views.current(run)).run
    except ReportableError as error:  # One unreadable run must not hide the others.
        logger.warning("The metrics are incomplete: %s", error, extra={"run": run})
        return
    if state.ended:
        views.forget(run)
    if state.position:
        fleet.totals.merge(await asyncio.to_thread(counted.count, state, entries))
    fleet.count_as(counted, state.state if state.position else None)
