"""The jobs process: hands each run's chores to RQ, and looks for logs to archive."""

import asyncio
import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import cast

from events.commands import JOBS, Command
from events.errors import ReportableError
from events.state.view import RunView
from events.store.connection import PREFIX
from events.store.consumer import AT_ONCE
from ops.jobs.chores import Chore, Occasion, chores
from ops.jobs.notifying import channels
from ops.stack import redis_server
from ops.stack.service import Service

logger = logging.getLogger(__name__)

SLOTS = 16
SWEEP_SECONDS = 60.0
# Not timers: one of those would keep an embedded stack up until the day of archiving.
QUIET = f"{PREFIX}quiet"  # Sorted set: run by the time that it was last seen to grow.
SWEPT = f"{PREFIX}swept"  # The mark for `Log.changed`.


async def run_jobs(service: Service) -> None:
    consumer, handled = service.consumer([JOBS], SLOTS), asyncio.Event()

    async def handle(command: Command) -> float | None:
        view = await service.views.current(command.run)
        if not view.run.position:
            return None  # It was purged.
        wanted = chores(view.run, list(channels(view.spec, service.config.settings)))
        back = await _work_off(service, command.run, "news", wanted)
        handled.set()
        return back

    logger.info("Serving as %s", consumer.member.name)
    sweeping = asyncio.create_task(_keep_sweeping(service, handled))
    try:
        await consumer.serve(handle)  # Not `Service.consume`: a failure here must pause no run.
    finally:
        sweeping.cancel()


async def _work_off(service: Service, run: str, lane: str, wanted: Sequence[Chore]) -> float | None:
    """A stop does not wait for a job. Whoever takes the command next does that one again."""

    def work() -> float | None:
        from ops.jobs import queues, tasks

        tasks.CONFIG.set(service.config)
        return queues.work_off(redis_server.url_of(service.config), run, lane, wanted)

    working = asyncio.create_task(asyncio.to_thread(work))
    stopping = asyncio.create_task(service.stopping.wait())
    try:
        await asyncio.wait([working, stopping], return_when=asyncio.FIRST_COMPLETED)
        return working.result() if working.done() else AT_ONCE
    finally:
        working.cancel()
        stopping.cancel()


async def _keep_sweeping(service: Service, handled: asyncio.Event) -> None:
    while not service.stopping.is_set():
        handled.clear()
        try:
            await _sweep(service)
        except Exception:
            logger.exception("Could not look for logs to archive")
        with suppress(TimeoutError):
            async with asyncio.timeout(SWEEP_SECONDS):
                await handled.wait()


async def _sweep(service: Service) -> None:
    log = service.views.log
    grown, mark = await log.changed(int(await log.redis.get(SWEPT) or 0))
    if grown:
        await log.redis.zadd(QUIET, dict.fromkeys(grown, time.time()))
        await log.redis.set(SWEPT, mark)
    long_ago = time.time() - service.config.settings.archive_after_hours * 3600
    for run in cast(list[str], await log.redis.zrangebyscore(QUIET, 0, long_ago)):
        view = RunView(log, run)
        try:
            await view.refresh()
        except ReportableError as error:
            logger.warning("Not archiving: %s", error, extra={"run": run})
            continue
        archive = Chore("archive", Occasion("ended", view.run.position))
        if not view.run.ended or await _work_off(service, run, "archive", [archive]) is None:
            await log.redis.zrem(QUIET, run)  # It is back as soon as it grows.
