"""What `GET /metrics` answers."""

import asyncio
import time
from collections.abc import Iterable

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from redis.asyncio import Redis

from events.store.log import Log
from events.store.streams import backlog, members, outstanding
from ops.metrics.checkpoint import catch_up
from ops.metrics.counting import Pulse
from ops.metrics.samples import Families, Samples

CONTENT_TYPE = CONTENT_TYPE_PLAIN_0_0_4


class Exporter:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._catching_up = asyncio.Lock()

    async def scrape(self) -> bytes:
        async with self._catching_up:
            fleet = await catch_up(self._log)
        fleet.totals.merge(_vital_signs(fleet.unfinished.values(), time.time()))
        fleet.totals.merge(await _load(self._log.redis))
        return generate_latest(Families(fleet.totals))


def _vital_signs(runs: Iterable[Pulse], now: float) -> Samples:
    signs = Samples()
    for run in runs:
        if run.state == "running":
            signs.at_least("seconds_since_progress", value=now - run.progressed_at)
        if not run.paused:
            signs.at_least("context_window_ratio", value=run.window_ratio)
            for asked_at, _ in run.questions.values():
                signs.at_least("oldest_question_seconds", value=now - asked_at)
    return signs


async def _load(redis: Redis) -> Samples:
    load = Samples()
    for member in await members(redis):
        load.add("workers", member.kind)
        load.add("slots", member.kind, amount=member.slots)
    for stream in {command.stream for command in await outstanding(redis)}:
        queue, label = await backlog(redis, stream), stream.partition(":")[0]
        load.add("commands_waiting", label, amount=queue.waiting)
        load.add("commands_held", label, amount=queue.held)
        load.at_least("oldest_command_seconds", label, value=queue.oldest_seconds)
    return load
