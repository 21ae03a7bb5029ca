"""The worker and the judge, put together from packages that do not know each other."""

import asyncio
from contextlib import aclosing

from events.commands import JUDGE, WORK, Command, judge_stream
from events.store.consumer import Consumer
from judge.check_runner import CheckRunner
from judge.examiner import examine
from judge.machine import this_machine
from judge.tools import FORMS
from ops.stack import programs
from ops.stack.host import host_of
from ops.stack.service import Service
from subagent_worker.agent.session import WorkerServices
from subagent_worker.context import briefing
from subagent_worker.context.recall import Indexes
from subagent_worker.model.access import ModelAccess
from subagent_worker.model.throttle import Throttle
from subagent_worker.tools.toolbox import Toolbox
from subagent_worker.worker import Worker

JUDGE_SLOTS = 8


async def run_worker(service: Service) -> None:
    consumer = service.consumer([WORK], service.config.settings.slots)
    services = _services(service, consumer)
    loading = asyncio.ensure_future(
        services.models.client()
    )  # While the first command is on its way.
    async with aclosing(services.models), aclosing(services.toolbox):
        await service.consume(consumer, Worker(services, service.views, consumer).handle)
    loading.cancel()


async def run_judge(service: Service) -> None:
    machine = this_machine(service.config.settings.judge_offers)
    consumer = service.consumer([JUDGE, judge_stream(machine.name)], JUDGE_SLOTS, machine)
    services = _services(service, consumer)
    worker = Worker(services, service.views, consumer)

    async def handle(command: Command) -> float | None:
        view = await service.views.current(command.run)
        if exam := view.run.exams.get(command.subject):
            await examine(
                view, exam, CheckRunner.of(view, services.host, service.stopping), machine
            )
            return None
        return await worker.handle(command)

    async with aclosing(services.models), aclosing(services.toolbox):
        await service.consume(consumer, handle)


def _services(service: Service, consumer: Consumer) -> WorkerServices:
    programs.put_git_on_path()
    return WorkerServices(
        host=host_of(service.config),
        toolbox=Toolbox(FORMS),
        throttle=Throttle(service.views.log.redis, consumer.member.credentials),
        indexes=Indexes(),
        models=ModelAccess(service.config.settings.provider),
        opening=briefing.first_message,
        letter=briefing.render_mail,
        confirm_claims=consumer.confirm_claims,
    )
