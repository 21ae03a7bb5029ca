"""The intake process: polls each repository in turn, and has an RQ worker do the writing."""

import asyncio
import logging
from contextlib import AsyncExitStack, suppress
from pathlib import Path

from redis.exceptions import RedisError

from events.errors import InputError, ReportableError
from events.store.connection import connect_sync
from events.store.streams import set_clock
from ops.forge import tokens
from ops.forge.api.errors import ForgeUnusableError
from ops.forge.intake import jobs
from ops.forge.intake.jobs import ForgeJob
from ops.forge.intake.polling import Poll
from ops.forge.intake.shared import SharedState
from ops.forge.remote import Remote, address_of, open_remote
from ops.jobs.workers import run_worker
from ops.runs.session import Session
from ops.runs.starting import absolute
from ops.settings import Config
from ops.stack import redis_server
from ops.stack.service import Service

logger = logging.getLogger(__name__)

_JOB_SETTINGS = ("lease_seconds", "judge_offers", "pass_env", "upload")


class WatchedRepository:
    """It keeps its connection, whose cache makes most polls free of GitHub's rate limit."""

    def __init__(self, session: Session, directory: Path, exits: AsyncExitStack) -> None:
        self._session, self._directory, self._exits = session, directory, exits
        self.address = address_of(directory)
        self._token = tokens.require(session.config, self.address.site)
        self._shared = SharedState(session.log.redis, self.address)
        self._remote: Remote | None = None

    async def poll(self) -> list[ForgeJob]:
        config, shared = self._session.config, self._shared
        try:
            if await shared.is_backing_off(self._token):
                return []
            if self._remote is None:
                opening = open_remote(config, self._directory)
                self._remote = await self._exits.enter_async_context(opening)
                logger.info("Watching %s for %r", self.address.url, config.settings.intake_label)
            async with shared.exclusively("polling", config.settings.lease_seconds):
                return await Poll(self._session, self._directory, self._remote, shared).run()
        except ForgeUnusableError as error:
            logger.warning("%s", error)
            await shared.back_off(self._token, error)
        except ReportableError as error:
            logger.warning("Could not poll %s: %s", self.address.url, error)
        return []


def directories(config: Config) -> list[Path]:
    """The clones to watch. Mistakes are raised now, rather than logged at each poll."""
    found = list(map(Path, dict.fromkeys(absolute(config.settings.intake, config))))
    for directory in found:
        if not (directory / ".git").exists():
            raise InputError(f"intake names {directory}, which is not the top of a git clone.")
    sites = {address_of(directory).site for directory in found}
    if len(sites) > 1:
        named = " and ".join(sorted(sites))
        raise InputError(f"One token cannot serve {named}. Run one intake process for each.")
    for site in sites:
        tokens.require(config, site)
    return found


async def run_intake(service: Service) -> None:
    polling = asyncio.create_task(_keep_polling(service))
    stopping = asyncio.create_task(service.stopping.wait())
    try:
        await asyncio.wait([polling, stopping], return_when=asyncio.FIRST_COMPLETED)
    finally:
        stopping.cancel()
        polling.cancel()
        with suppress(asyncio.CancelledError):
            await polling


async def _keep_polling(service: Service) -> None:
    config, session = service.config, Session(service.config, service.views, logger.info)
    async with AsyncExitStack() as exits:
        redis = exits.enter_context(connect_sync(redis_server.url_of(config), retries=0))
        watched = [WatchedRepository(session, each, exits) for each in directories(config)]
        queue, worker = jobs.queue_of(redis, watched[0].address.site), None
        try:
            while True:
                try:
                    await set_clock(service.views.log.redis)
                    due = [job for repository in watched for job in await repository.poll()]
                    is_needed = await asyncio.to_thread(jobs.enqueue, queue, due)
                    if is_needed and (worker is None or worker.done()):
                        running = run_worker(config, queue.name, jobs.__name__, _JOB_SETTINGS)
                        worker = asyncio.create_task(running)
                except RedisError as error:
                    logger.warning("Redis refused a command: %s", error)
                except Exception:
                    logger.exception("A poll failed")
                await asyncio.sleep(config.settings.intake_seconds)
        finally:
            if worker:
                worker.cancel()
                await asyncio.wait([worker])
