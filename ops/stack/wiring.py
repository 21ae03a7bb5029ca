"""Builds the worker and the judge from this process's settings, and runs them."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, closing
from dataclasses import replace

from events.commands import WORK
from events.documents import Machine
from judge.machine import this_machine
from judge.process import Judge
from judge.tools import TOOLS
from ops.settings.credentials import fingerprint
from ops.stack import programs
from ops.stack.host import host_of
from ops.stack.service import Service
from subagent_worker.agent.session import WorkerServices
from subagent_worker.model.access import ModelAccess
from subagent_worker.model.throttle import Throttle
from subagent_worker.sandbox import Epoch
from subagent_worker.tools.mcp.servers import Servers
from subagent_worker.worker import Worker
from subagent_worker.workspace.host import epoch_file_of

JUDGE_SLOTS = 8


async def run_worker(service: Service) -> None:
    async with _worker(service, [WORK], service.config.settings.slots) as worker:
        loading = asyncio.ensure_future(worker.services.models.client())  # The SDK takes seconds.
        await service.consume(worker.consumer, worker.handle)
        loading.cancel()


async def run_judge(service: Service) -> None:
    has_model = fingerprint(service.config) is not None
    machine = this_machine(service.config.settings.judge_offers, has_model=has_model)
    async with _worker(service, machine.streams, JUDGE_SLOTS, machine) as worker:
        await service.consume(worker.consumer, Judge(worker, machine).handle)


@asynccontextmanager
async def _worker(
    service: Service, streams: list[str], slots: int, machine: Machine | None = None
) -> AsyncIterator[Worker]:
    programs.put_git_on_path()
    host, provider = host_of(service.config), service.config.settings.provider
    consumer = service.consumer(streams, slots, machine, host.name)
    throttle = Throttle(service.views.log.redis, consumer.member.credentials)
    with closing(await asyncio.to_thread(Epoch, str(epoch_file_of(host.home)))) as epoch:
        host = replace(host, epoch=epoch.name)
        async with aclosing(ModelAccess(provider)) as models, aclosing(Servers()) as servers:
            confirm, daily = consumer.confirm_claims, service.config.settings.daily_usd
            services = WorkerServices(host, TOOLS, servers, throttle, models, confirm, daily)
            yield Worker(services, service.views, consumer)
        await asyncio.to_thread(epoch.leave)
