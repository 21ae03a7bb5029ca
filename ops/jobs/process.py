"""The jobs process: enqueues each run's jobs, starts RQ workers, and finds logs to archive."""

import asyncio
import logging
import time
from collections import defaultdict
from contextlib import suppress
from typing import cast

from rq import Queue

from events import clock
from events.commands import JOBS, Command
from events.errors import ReportableError
from events.state.view import RunView
from events.store.connection import PREFIX, connect_sync
from events.store.streams import schedule
from ops.jobs import queues
from ops.jobs.kinds import ARCHIVE, needed_jobs
from ops.jobs.workers import run_worker
from ops.stack import redis_server
from ops.stack.service import Service

logger = logging.getLogger(__name__)

SLOTS = 16
MOST_WORKERS = {queues.NOTIFICATIONS: 8, queues.FILES: 2}
POLL_SECONDS = 0.5
SWEEP_SECONDS = 60.0
# Sorted set: runs by the time their log last grew. The jobs process archives the oldest. A timer
# for each would keep an embedded stack up until the day of archiving.
QUIET = f"{PREFIX}quiet"
SWEPT = f"{PREFIX}swept"  # The mark that `Log.changed` last returned.


async def run_jobs(service: Service) -> None:
    config, consumer, jobs_done = service.config, service.consumer([JOBS], SLOTS), asyncio.Event()
    redis = connect_sync(redis_server.url_of(config), retries=0)
    workers: dict[str, set[asyncio.Task[None]]] = defaultdict(set)

    async def handle(command: Command) -> float | None:
        """Enqueue a run's jobs. The command comes back until they are done.

        That keeps an embedded stack up, and replaces a worker that has died or gone idle.
        """
        view = await service.views.current(command.run)
        if not view.run.position:
            return None  # It was purged.
        wanted = needed_jobs(view, command.subject, config.settings)
        prefix = queues.id_prefix(command.run, command.subject)
        unfinished = await asyncio.to_thread(queues.submit, redis, prefix, wanted)
        if not unfinished:
            jobs_done.set()
            return None
        for queue, _ in unfinished:
            needed, running = await asyncio.to_thread(_workers_needed, queue), workers[queue.name]
            while len(running) < needed:
                running.add(task := asyncio.create_task(run_worker(config, queue.name)))
                task.add_done_callback(running.discard)
        return clock.now() + max(min(due for _, due in unfinished) - time.time(), POLL_SECONDS)

    logger.info("Serving as %s", consumer.member.name)
    sweeping = asyncio.create_task(_keep_sweeping(service, jobs_done))
    try:
        await consumer.serve(handle)  # Not `Service.consume`: a failure here must pause no run.
    finally:
        tasks = {sweeping}.union(*workers.values())
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        redis.close()


def _workers_needed(queue: Queue) -> int:
    """One for each waiting or running job, up to a limit; at least one, to schedule retries."""
    return max(1, min(queue.count + queue.started_job_registry.count, MOST_WORKERS[queue.name]))


async def _keep_sweeping(service: Service, jobs_done: asyncio.Event) -> None:
    while not service.stopping.is_set():
        jobs_done.clear()
        try:
            await _sweep(service)
        except Exception:
            logger.exception("Could not look for logs to archive")
        with suppress(TimeoutError):
            async with asyncio.timeout(SWEEP_SECONDS):
                await jobs_done.wait()


async def _sweep(service: Service) -> None:
    """Queue an archive command for each finished run whose log has not grown for long enough."""
    log = service.views.log
    grown, mark = await log.changed(int(await log.redis.get(SWEPT) or 0))
    if grown:
        await log.redis.zadd(QUIET, dict.fromkeys(grown, clock.now()))
        await log.redis.set(SWEPT, mark)
    long_ago = clock.now() - service.config.settings.archive_after_hours * 3600
    for run in cast(list[str], await log.redis.zrangebyscore(QUIET, 0, long_ago)):
        view = RunView(log, run)
        try:
            await view.refresh()
        except ReportableError as error:
            logger.warning("Not archiving: %s", error, extra={"run": run})
            continue
        if view.run.ended:
            await schedule(log.redis, Command(JOBS, run, ARCHIVE))
        await log.redis.zrem(QUIET, run)  # It is added again as soon as the log grows.
