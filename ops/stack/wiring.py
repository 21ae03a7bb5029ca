"""The worker and the judge, put together from packages that do not know each other."""

import asyncio
from contextlib import aclosing

from coordinator import briefing
from events.commands import JUDGE, WORK, Command, judge_stream
from events.store.consumer import Consumer
from judge.examiner import examine
from judge.forms import FORMS
from judge.machine import this_machine
from ops.stack import programs
from ops.stack.bench import SandboxBench
from ops.stack.service import Service
from ops.stack.site import site_of
from subagent_worker.agent.shift import Kit
from subagent_worker.model.access import ModelAccess
from subagent_worker.model.throttle import Throttle
from subagent_worker.recall import Indexes
from subagent_worker.tools.toolbox import Toolbox
from subagent_worker.worker import Worker

JUDGE_SLOTS = 8


async def run_worker(service: Service) -> None:
    consumer = service.consumer([WORK], service.config.settings.slots)
    kit = _kit(service, consumer)
    loading = asyncio.ensure_future(kit.models.client())  # While the first command is on its way.
    async with aclosing(kit.models), aclosing(kit.toolbox):
        await service.consume(consumer, Worker(kit, service.views, consumer).handle)
    loading.cancel()


async def run_judge(service: Service) -> None:
    machine = this_machine(service.config.settings.judge_offers)
    consumer = service.consumer([JUDGE, judge_stream(machine.name)], JUDGE_SLOTS, machine)
    kit = _kit(service, consumer)
    worker = Worker(kit, service.views, consumer)

    async def handle(command: Command) -> float | None:
        view = await service.views.current(command.run)
        if exam := view.run.exams.get(command.subject):
            await examine(view, exam, SandboxBench.of(view, kit.site, service.stopping), machine)
            return None
        return await worker.handle(command)

    async with aclosing(kit.models), aclosing(kit.toolbox):
        await service.consume(consumer, handle)


def _kit(service: Service, consumer: Consumer) -> Kit:
    programs.put_git_on_path()
    return Kit(
        site=site_of(service.config),
        toolbox=Toolbox(FORMS),
        throttle=Throttle(service.views.log.redis, consumer.member.credentials),
        indexes=Indexes(),
        models=ModelAccess(service.config.settings.provider),
        opening=briefing.opening,
        letter=briefing.letter,
        confirm_claims=consumer.confirm_claims,
    )
