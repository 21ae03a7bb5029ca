"""Builds the worker and the judge from this process's settings, and runs them."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager

from events.commands import JUDGE, WORK, judge_stream
from events.store.consumer import Consumer
from judge.machine import this_machine
from judge.process import Judge
from judge.tools import TOOLS
from ops.stack import programs
from ops.stack.host import host_of
from ops.stack.service import Service
from subagent_worker.agent.session import WorkerServices
from subagent_worker.model.access import ModelAccess
from subagent_worker.model.throttle import Throttle
from subagent_worker.tools.mcp.servers import Servers
from subagent_worker.worker import Worker

JUDGE_SLOTS = 8


async def run_worker(service: Service) -> None:
    consumer = service.consumer([WORK], service.config.settings.slots)
    async with _worker(service, consumer) as worker:
        loading = asyncio.ensure_future(worker.services.models.client())  # The SDK takes seconds.
        await service.consume(consumer, worker.handle)
        loading.cancel()


async def run_judge(service: Service) -> None:
    machine = this_machine(service.config.settings.judge_offers)
    consumer = service.consumer([JUDGE, judge_stream(machine.name)], JUDGE_SLOTS, machine)
    async with _worker(service, consumer) as worker:
        await service.consume(consumer, Judge(worker, machine).handle)


@asynccontextmanager
async def _worker(service: Service, consumer: Consumer) -> AsyncIterator[Worker]:
    programs.put_git_on_path()
    host, provider = host_of(service.config), service.config.settings.provider
    throttle = Throttle(service.views.log.redis, consumer.member.credentials)
    async with aclosing(ModelAccess(provider)) as models, aclosing(Servers()) as servers:
        services = WorkerServices(host, TOOLS, servers, throttle, models, consumer.confirm_claims)
        yield Worker(services, service.views, consumer)
