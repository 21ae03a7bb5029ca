"""Keeps runs going while processes are killed and frozen, then audits every run."""

import asyncio
import os
import random
import signal
import tempfile
import time
from collections import Counter
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from benchmarks.chaos import long_job, workload
from benchmarks.chaos.audit import audit
from benchmarks.harness import Stack
from events import vocabulary as v
from ops.runs import steering
from tests.support.machine import eventually

LEASE = 1.0
SETTINGS = f'lease_seconds = {LEASE}\n[models."claude-opus-5-5"]\nsilence_seconds = 3'
AGREED_TO = ("confirm", "proposal")
CREW = {"worker": 3, "coordinator": 2, "judge": 2}
# Dealt like cards, so that a short storm has every kind of fault too.
DECK = [
    (fault, kind)
    for fault in ("kill", "freeze")
    for kind in ("worker", "worker", "worker", "coordinator", "judge", "redis")
]


@dataclass
class Outcome:
    faults: Counter
    harm: Counter
    happened: Counter
    runs: int
    steps: int
    takeovers: int


class Storm:
    def __init__(self, stack, seed, folder):
        self.stack, self.views, self.faults, self.deaths = stack, [], Counter(), 0
        self._chance, self._frozen, self._folder = random.Random(seed), set(), folder

    async def rage(self, faults):
        # Or a short storm would be over before the work begins.
        await eventually(lambda: any(view.run.dispatches.all for view in self.views))
        async with asyncio.TaskGroup() as thaws:
            deck = []
            while self.faults.total() < faults:
                deck = deck or self._chance.sample(DECK, len(DECK))
                fault, kind = deck.pop()
                await asyncio.sleep(self._chance.uniform(0.1, 0.7))
                self.replace_the_dead()
                victim = await self._victim(kind)
                self.faults[f"{fault} {kind}"] += 1
                if fault == "freeze":
                    self._frozen.add(victim)
                    _signal(victim, signal.SIGSTOP)
                    thaws.create_task(self._thaw(victim, self._chance.uniform(0.2, 3) * LEASE))
                elif kind == "redis":
                    self.stack.redis.kill()
                    await asyncio.to_thread(self.stack.redis.start)
                else:
                    self.stack.replace(victim)

    async def keep_busy(self, runs, raging):
        while not raging.done():
            if len(await self._attend()) < runs:
                job = len(self.views)
                workload.progress_file(self._folder, job).touch()
                self.views.append(await self.stack.start(f"Do job-{job}", clarify=True))
            else:
                await asyncio.sleep(0.2)

    async def settle(self, patience):
        """Nobody resumes anything: a run that needs that is stuck."""
        deadline = time.monotonic() + patience
        while await self._attend() and time.monotonic() < deadline:
            await asyncio.sleep(0.2)

    def replace_the_dead(self):
        for process in [each for each in self.stack.processes if not each.is_alive()]:
            lines = self.stack.log_file.read_text().splitlines()
            last_words = [line for line in lines if " info " not in line][-20:]
            print(f"A {process.name} exited with {process.exitcode}:", *last_words, sep="\n")
            self.deaths += 1
            self.stack.replace(process)

    async def _attend(self):
        """Say yes to each plan and proposal, and note the merges. Return the unfinished runs."""
        for job, view in enumerate(self.views):
            if not view.run.ended:
                await view.refresh()
                workload.note_progress(self._folder, job, len(view.run.branch.merges))
                if any(q.asked.topic in AGREED_TO for q in view.run.dialogue.open.values()):
                    await steering.answer(self.stack.session, view, "yes")
        return [view for view in self.views if not (view.run.ended or view.run.paused)]

    async def _victim(self, kind):
        draw = self._chance.random()
        while True:
            crew = [self.stack.redis.process] if kind == "redis" else self.stack.all(kind)
            if awake := [process for process in crew if process not in self._frozen]:
                return awake[int(draw * len(awake))]
            await asyncio.sleep(0.05)

    async def _thaw(self, victim, seconds):
        await asyncio.sleep(seconds)
        _signal(victim, signal.SIGCONT)
        self._frozen.remove(victim)


async def weather(seed, process_faults, *, runs=6, api_fault_rate=0.35, patience=300, prepare=None):
    async with AsyncExitStack() as exits:
        folder = Path(exits.enter_context(tempfile.TemporaryDirectory()))
        model = workload.Model(seed, api_fault_rate, folder)
        settings = f'allow_write = ["{folder}"]\n{SETTINGS}'  # So that any sandbox shows it.
        stack = Stack(model, settings, files=workload.FILES, prepare=prepare)
        await exits.enter_async_context(stack)
        for kind, size in CREW.items():
            for _ in range(size - 1):
                stack.spawn(kind)
        storm = Storm(stack, seed, folder)
        raging = asyncio.create_task(storm.rage(process_faults))
        await asyncio.gather(raging, storm.keep_busy(runs, raging))
        model.fault_rate = 0
        await storm.settle(patience)
        storm.replace_the_dead()

        harm, happened, takeovers = Counter(), Counter(), 0
        for job, view in enumerate(storm.views):
            if found := await audit(stack, model, job, view):
                print(f"job {job}: {dict(found)}; {view.run.paused or view.run.ended}")
            harm += found
            entries = await view.log.read(view.run.id)
            happened += long_job.happened(view, entries)
            takeovers += count_takeovers(entries)
        harm["requests that the API refused"] = len(stack.api.rejections)
        harm["processes that died by themselves"] = storm.deaths
    faults = storm.faults + model.faults
    return Outcome(faults, +harm, happened, len(storm.views), len(model.asked), takeovers)


def _signal(process, number):
    with suppress(ProcessLookupError):  # `replace_the_dead` counts it.
        os.kill(process.pid, number)


def count_takeovers(entries):
    """Claims on agents that their last holder never gave up."""
    held, count = set(), 0
    for entry in entries:
        match entry.event:
            case v.Claimed(agent):
                count += agent in held
                held.add(agent)
            case v.Parked(agent) | v.AgentEnded(agent):
                held.discard(agent)
    return count
