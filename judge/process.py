"""A judge process. It runs exams, and is also the worker of the agents that give verdicts."""

from dataclasses import dataclass

from events.commands import Command
from events.documents import Machine
from events.store.consumer import Disposal
from judge.check_runner import CheckRunner
from judge.examiner import examine
from subagent_worker.worker import Worker


@dataclass(frozen=True)
class Judge:
    worker: Worker
    machine: Machine

    async def handle(self, command: Command) -> Disposal:
        view = await self.worker.views.current(command.run)
        exam = view.run.exams.get(command.subject)
        if exam is None:
            return await self.worker.handle(command)
        host, stopping = self.worker.services.host, self.worker.consumer.stopping
        runner = CheckRunner.of(view, host, stopping)
        await examine(view, exam, runner, self.machine)
        return None
