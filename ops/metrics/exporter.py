"""What `GET /metrics` answers."""

import asyncio
from contextlib import suppress

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from redis.asyncio import Redis

from events import clock
from events.documents import GoalCriterion
from events.errors import ReportableError
from events.state.view import RunView, RunViews
from events.store.log import Log
from events.store.streams import backlog, members, outstanding
from ops.metrics.checkpoint import catch_up
from ops.metrics.samples import Families, Samples
from ops.runs.standing import HOLDS, standing

CONTENT_TYPE = CONTENT_TYPE_PLAIN_0_0_4


class Exporter:
    def __init__(self, log: Log) -> None:
        self._views = RunViews(log)
        self._catching_up = asyncio.Lock()

    async def scrape(self) -> bytes:
        async with self._catching_up:
            fleet = await catch_up(self._views)
        for run, counted in fleet.unfinished.items():
            if counted.counted_as != "paused":
                with suppress(ReportableError):  # `catch_up` has logged it.
                    view = await self._views.current(run)
                    _measure(view, clock.now(), counted.progressed_at, fleet.totals)
        fleet.totals.merge(await _load(self._views.log.redis))
        return generate_latest(Families(fleet.totals))


def _measure(view: RunView, now: float, progressed_at: float, gauges: Samples) -> None:
    run = view.run
    if run.state == "running":
        gauges.at_least("seconds_since_progress", value=now - progressed_at)
        gauges.at_least("usd_since_progress", value=run.budget.usd_used - run.usd_at_progress)
    for criterion in view.criteria:
        gauges.add("criteria", _standing(view, criterion))
    for question in run.dialogue.open.values():
        gauges.at_least("oldest_question_seconds", value=now - question.at)
    for agent in run.agents.live.values():
        window = agent.model(view.spec).window
        gauges.at_least("context_window_ratio", value=agent.context / window)


def _standing(view: RunView, criterion: GoalCriterion) -> str:
    """The metric has fewer standings than a person is shown."""
    if (now := standing(view, criterion)) == "broken":
        return "regressed"
    if view.run.checks.histories[criterion.id].latest[1] == "flaky":
        return "flaky"
    return "holding" if now in HOLDS else "open"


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
