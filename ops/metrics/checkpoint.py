"""The fold of all logs, kept in Redis so that each event is counted once, by whichever server.

It is one hash. Delete it, and the next scrape rebuilds it from the logs.
"""

import asyncio
import logging
from contextlib import suppress

import msgspec
from msgspec import Struct, field
from redis.exceptions import WatchError

from events.errors import ReportableError
from events.spec import Spec
from events.store.connection import PREFIX
from events.store.log import Log
from ops.metrics.counting import Pulse
from ops.metrics.samples import Samples

logger = logging.getLogger(__name__)

KEY = f"{PREFIX}metrics:1"  # Other buckets or labels take another number.
_FLEET = "fleet"  # Each other field is a finished run's pulse, read only if that run grows again.


class Fleet(Struct):
    mark: int = 0
    totals: Samples = field(default_factory=Samples)
    unfinished: dict[str, Pulse] = {}

    def count_as(self, pulse: Pulse, state: str | None) -> None:
        if pulse.counted_as:
            self.totals.add("runs", pulse.counted_as, amount=-1)
        if state:
            self.totals.add("runs", state)
        pulse.counted_as = state


async def catch_up(log: Log, *, purged: str | None = None) -> Fleet:
    """Count what is new. A purged run is no longer a run, but what it spent stays counted."""
    while True:
        with suppress(WatchError):  # Another server was first, and has done most of the work.
            return await _advance(log, purged)


async def _advance(log: Log, purged: str | None) -> Fleet:
    async with log.redis.pipeline() as pipe:
        await pipe.watch(KEY)
        fleet = msgspec.json.decode(await log.redis.hget(KEY, _FLEET) or "{}", type=Fleet)
        grown, fleet.mark = await log.changed(fleet.mark)
        if not (grown or purged):
            return fleet
        pipe.multi()  # type: ignore[no-untyped-call]
        for run in {*grown, *filter(None, [purged])}:
            pulse = fleet.unfinished.pop(run, None) or msgspec.json.decode(
                await log.redis.hget(KEY, run) or "{}", type=Pulse
            )
            await _follow(log, run, pulse, fleet.totals)
            fleet.count_as(pulse, pulse.state if pulse.position and run != purged else None)
            if pulse.counted_as and not pulse.outcome:
                fleet.unfinished[run] = pulse
            else:
                pipe.hset(KEY, run, msgspec.json.encode(pulse))
        pipe.hset(KEY, _FLEET, msgspec.json.encode(fleet))
        await pipe.execute()
        return fleet


async def _follow(log: Log, run: str, pulse: Pulse, totals: Samples) -> None:
    """A run that cannot be read must not blind the operator to the others."""
    try:
        totals.merge(await asyncio.to_thread(pulse.absorb, await log.read(run, pulse.position)))
        if pulse.live and not pulse.windows:
            spec = log.home.run(run).blobs.load(pulse.spec, Spec)
            pulse.windows = {role: spec.model_of(role).window for role in spec.roles}
    except ReportableError as error:
        logger.warning("The metrics are incomplete: %s", error, extra={"run": run})
