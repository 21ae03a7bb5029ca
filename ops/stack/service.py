"""What every long-lived process does: wait for Redis, serve, and stop quickly when told."""

import asyncio
import logging
import os
import sys
from asyncio import AbstractEventLoop
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from coordinator.loop import coordinate
from events.commands import COORDINATOR
from events.documents import Machine
from events.pause_on_error import STORE_RETRY_SECONDS, pause_on_error
from events.state.view import RunViews
from events.store.connection import connect
from events.store.consumer import DRAIN_SECONDS, Consumer, Handler, process_name
from events.store.home import Home
from events.store.objects import StoreUnavailableError
from events.store.streams import Member
from ops.settings import Config
from ops.settings.credentials import fingerprint
from ops.stack import logs, redis_server
from ops.stack.connecting import log_of
from ops.stack.supervisor import stop_signals, stop_with_parent
from ops.stack.wait_for_redis import wait_for_redis, warnings_about

logger = logging.getLogger(__name__)

COORDINATOR_SLOTS = 32
THREADS = 128  # Mostly they wait, for git or the disk.


@dataclass(frozen=True)
class Service:
    """What the main function of a long-lived process is given."""

    kind: str
    config: Config
    views: RunViews
    stopping: asyncio.Event

    def consumer(
        self, streams: Sequence[str], slots: int, machine: Machine | None = None, host: str = ""
    ) -> Consumer:
        settings, credentials = self.config.settings, fingerprint(self.config)
        member = Member(process_name(self.kind), self.kind, slots, credentials, machine, host)
        drain = DRAIN_SECONDS
        if host and self.config.home.store:  # No other host can take over a running command.
            drain += settings.drain_seconds
        redis = self.views.log.redis
        return Consumer(redis, member, streams, settings.lease_seconds, self.stopping, drain)

    async def consume(self, consumer: Consumer, handle: Handler) -> None:
        logger.info("Serving as %s", consumer.member.name)
        timeout = 3 * self.config.settings.lease_seconds
        await consumer.serve(pause_on_error(self.views, handle, timeout))


Main = Callable[[Service], Awaitable[None]]


async def run_coordinator(service: Service) -> None:
    consumer = service.consumer([COORDINATOR], COORDINATOR_SLOTS)
    await service.consume(
        consumer, partial(coordinate, service.views, max_runs=service.config.settings.max_runs)
    )


def run_service(
    kind: str, config: Config, main: Main, new_loop: Callable[[], AbstractEventLoop] | None = None
) -> None:
    logs.configure(kind, config.settings.log_format)
    os.environ.update(config.environment)  # The SDK reads what .env added from here.
    stop_with_parent()
    asyncio.Runner(loop_factory=new_loop).run(_serve(kind, config, main))
    sys.stderr.flush()
    os._exit(0)  # Threads that are still in git or on the disk are safe to cut off.


async def _serve(kind: str, config: Config, main: Main) -> None:
    loop, stopping = asyncio.get_running_loop(), asyncio.Event()
    loop.set_default_executor(ThreadPoolExecutor(THREADS))
    for number in stop_signals():
        loop.add_signal_handler(number, stopping.set)
    url = redis_server.url_of(config)
    if not await wait_for_servers(url, config.home, stopping):
        return
    redis = connect(url, retries=-1)
    if config.settings.redis_url:
        for warning in await warnings_about(redis):
            logger.warning("%s", warning)
    await main(Service(kind, config, RunViews(log_of(config, redis)), stopping))


async def wait_for_servers(url: str, home: Home, stopping: asyncio.Event) -> bool:
    """A new host must also hear from the store once. False if it is told to stop first."""
    while not stopping.is_set():
        try:
            return await wait_for_redis(url, home, lambda _: not stopping.is_set(), logger.info)
        except StoreUnavailableError as error:
            logger.warning("%s", error)
            await asyncio.sleep(STORE_RETRY_SECONDS)
    return False
